# make install, make uninstall and make deb.

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),,$(PREFIX))/etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions
# What is installed. It must run here, as the manuals come from its --help.
UNSPOOL_BINARY ?= $(BUILD)/unspool

MANUALS := $(BUILD)/manuals
CONFIG := $(SYSCONFDIR)/unspool/unspool.conf
CONFIG_FLAG := $(if $(filter /etc,$(SYSCONFDIR)),, --config $(CONFIG))
# The unit needs its group. Only an installation that systemd will find creates it.
CREATES_USER := $(and $(if $(DESTDIR),,yes),$(filter /usr /usr/local,$(PREFIX)), \
	$(wildcard /run/systemd/system))
DEB_SOURCE := $(BUILD)/deb/unspool-$(VERSION)

.PHONY: manuals install uninstall deb

manuals: $(UNSPOOL_BINARY)
	$(RM) -r $(MANUALS)
	scripts/manuals $(UNSPOOL_BINARY) $(MANUALS)

install: manuals
	install -D -m 755 $(UNSPOOL_BINARY) "$(DESTDIR)$(PREFIX)/bin/unspool"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man1" $(MANUALS)/*.1
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man8" $(MANUALS)/*.8
	install -D -m 644 $(MANUALS)/bash "$(DESTDIR)$(PREFIX)/share/bash-completion/completions/unspool"
	install -D -m 644 $(MANUALS)/zsh "$(DESTDIR)$(ZSHDIR)/_unspool"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/unspool" README.md CHANGELOG.md
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/unspool/docs" docs/*.*
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/unspool/docs/development" docs/development/*
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/unspool/kernel-patches" kernel-patches/README.md
	sed 's|=/usr/bin/unspool daemon|=$(PREFIX)/bin/unspool daemon$(CONFIG_FLAG)|' \
		systemd/unspool.service >$(MANUALS)/unspool.service
	install -D -m 644 -t "$(DESTDIR)$(UNITDIR)" $(MANUALS)/unspool.service
	install -D -m 644 systemd/unspool.sysusers "$(DESTDIR)$(SYSUSERSDIR)/unspool.conf"
	$(if $(CREATES_USER),systemd-sysusers "$(SYSUSERSDIR)/unspool.conf")
	test -e "$(DESTDIR)$(CONFIG)" || install -D -m 644 systemd/unspool.conf "$(DESTDIR)$(CONFIG)"

# Leaves the settings, the store and the user.
uninstall:
	$(RM) -r "$(DESTDIR)$(PREFIX)"/bin/unspool "$(DESTDIR)$(PREFIX)"/share/doc/unspool \
		"$(DESTDIR)$(PREFIX)"/share/man/man1/unspool.1 \
		"$(DESTDIR)$(PREFIX)"/share/man/man?/unspool-*.? \
		"$(DESTDIR)$(PREFIX)"/share/bash-completion/completions/unspool \
		"$(DESTDIR)$(ZSHDIR)"/_unspool "$(DESTDIR)$(UNITDIR)"/unspool.service \
		"$(DESTDIR)$(SYSUSERSDIR)"/unspool.conf

# Packages the binary that the tests ran. dpkg-buildpackage writes beside its source, so it gets a copy.
deb:
	scripts/install-packages build deb
	$(MAKE) -j$$(nproc) $(UNSPOOL_BINARY)
	$(RM) -r $(BUILD)/deb
	mkdir -p $(DEB_SOURCE)
	cp -r Makefile README.md CHANGELOG.md bpf daemon debian docs kernel-patches scripts systemd \
		unwind $(DEB_SOURCE)
	cd $(DEB_SOURCE) && env -u BUILD MAKEFLAGS= UNSPOOL_BINARY=$(abspath $(UNSPOOL_BINARY)) \
		dpkg-buildpackage --build=binary --no-sign --no-pre-clean
	$(RM) -r $(DEB_SOURCE)
	UNSPOOL_BUILD=$(BUILD) scripts/return-build
	@echo "The package is" $(BUILD)/deb/unspool_*.deb
