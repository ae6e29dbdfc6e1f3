VERSION := 0.2.0

# ARCH is the kernel architecture that the product is for; by default, this machine's.
HOST_ARCH := $(subst aarch64,arm64,$(shell uname -m))
ARCH := $(HOST_ARCH)
BUILD ?= build
ifeq ($(origin ARCH),command line)
override BUILD := $(BUILD)/$(ARCH)
endif

CC := gcc
CLANG ?= clang
# sbin may not be on PATH. Ubuntu's /usr/sbin/bpftool is a script that works only if the tools of
# the running kernel are installed, though any kernel's will do.
BPFTOOL ?= $(firstword $(wildcard /usr/local/sbin/bpftool /usr/lib/linux-tools/*/bpftool \
	/usr/sbin/bpftool) bpftool)
CFLAGS ?= -O2 -g
GENERATED := $(BUILD)/generated

# The tests install ccache, and every checkout shares their cache: so no object names its checkout.
export CCACHE_DIR ?= $(or $(UNSPOOL_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/unspool)/ccache
export CCACHE_MAXSIZE ?= 1G
CCACHE ?= $(wildcard /usr/bin/ccache)
ANYWHERE = "-ffile-prefix-map=$$PWD=."
COMPILE = $(CCACHE) $(CC) $(ANYWHERE) -c

WARNINGS := -Werror -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wundef -Wvla
SOURCE_FLAGS := -std=gnu17 -D_GNU_SOURCE -DVERSION=\"$(VERSION)\" -iquote . \
	-isystem $(GENERATED) $(WARNINGS)
# A packager's flags may choose a level of their own, and some compilers define one by themselves.
FORTIFY := $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,-D_FORTIFY_SOURCE=2)
HARDENING := -U_FORTIFY_SOURCE $(FORTIFY) -fstack-protector-strong -fstack-clash-protection
# On x86, gcc clears and copies a struct with a string instruction, whose start-up takes longer than
# libc takes for the whole. Several structs are filled for each sample.
TUNING := $(if $(and $(filter x86_64,$(ARCH)),$(findstring gcc,$(CC))),-mstringop-strategy=libcall)
SANITIZERS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu17 -ffreestanding -O2 -g -iquote . -Werror -Wall \
	-DARCH_HEADER=\"bpf/arch/$(ARCH).h\"
# A few functions are not worth loading a library at each start. Not every distribution has archives.
static_library = $(if $(findstring /,$(shell $(CC) -print-file-name=lib$1.a)),-l:lib$1.a,-l$1)
LIBRARIES = -lbpf -lelf -lz -lzstd -liberty \
	$(call static_library,deflate) $(call static_library,unistring)

SOURCES := $(sort $(shell find daemon unwind -name '*.c'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/objects/%.o)
GENERATED_FILES := $(patsubst bpf/%.bpf.c,$(GENERATED)/%.skel.h,$(wildcard bpf/*.bpf.c))

# Unit tests and test tools link the product's code, built again under the sanitizers.
CHECKED_OBJECTS := $(filter-out %/main.o,$(OBJECTS:$(BUILD)/objects/%=$(BUILD)/checked/%))
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c tests/tools/*.c))
TEST_SUPPORT := $(patsubst %.c,$(BUILD)/checked/%.o,$(wildcard tests/support/*.c))

.PHONY: all generated unit-programs test-programs demo test test-host test-guests test-kernels \
	test-runtimes test-all test-bochs bench lint clean print-cflags print-bpf-cflags
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/unspool
generated: $(GENERATED_FILES)
unit-programs: $(filter $(BUILD)/tests/unit/%,$(TEST_PROGRAMS))
test-programs: $(TEST_PROGRAMS)

include scripts/otlp.mk

ifneq ($(ARCH),$(HOST_ARCH))
include scripts/cross.mk
else
include scripts/compat.mk
endif

$(BUILD)/unspool: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,-z,relro,-z,now -o $@ $^ $(LIBRARIES)

$(BUILD)/objects/%.o: %.c Makefile | $(GENERATED_FILES)
	@mkdir -p $(@D)
	$(COMPILE) $(SOURCE_FLAGS) $(HARDENING) $(TUNING) $(CPPFLAGS) $(CFLAGS) -MD -MP -o $@ $<

$(BUILD)/checked/%.o: %.c Makefile | $(GENERATED_FILES)
	@mkdir -p $(@D)
	$(COMPILE) $(SOURCE_FLAGS) $(SANITIZERS) -MD -MP -o $@ $<

$(foreach kind,objects checked,$(addprefix $(BUILD)/$(kind)/daemon/views/, \
	flamegraph_assets.o annotation/pane.o)): \
	$(wildcard daemon/views/assets/*)

# These include BPF's code, which reads the fields of other programs' objects out of bytes.
%/remote_capture.o %/test_v8_code_search.o: SOURCE_FLAGS += -fno-strict-aliasing

$(BUILD)/checked/libunspool.a: $(CHECKED_OBJECTS) $(TEST_SUPPORT)
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/tests/%: $(BUILD)/checked/tests/%.o $(BUILD)/checked/libunspool.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZERS) $(WRAPPED) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES) -lcmocka

$(BUILD)/tests/tools/record_twice: WRAPPED := -Wl,--wrap=unwind
$(BUILD)/tests/tools/load_with_paging: WRAPPED := -Wl,--wrap=paging_learn,--wrap=paging_try

$(GENERATED)/%.bpf.o: bpf/%.bpf.c $(wildcard bpf/*.h bpf/*/*.h bpf/*/*/*.h) Makefile
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) $(ANYWHERE) -c -o $@.debug $<
	$(BPFTOOL) gen object $@ $@.debug

$(GENERATED)/%.skel.h: $(GENERATED)/%.bpf.o
	$(BPFTOOL) gen skeleton $< name $*_bpf > $@

# These start on a machine that has nothing but make.
demo:
	scripts/install-packages build demo
	$(MAKE) -j$$(nproc) all
	UNSPOOL_BUILD=$(BUILD) scripts/demo

# tests/tiers.py says which test is in which tier. Each tier needs these groups of packages.txt.
TIERS := kernels guests runtimes host quick
PACKAGES_quick := build test cross-arm64
PACKAGES_host := $(PACKAGES_quick) test-host deb cross-armhf cross-ppc64le
PACKAGES_guests := $(PACKAGES_host) vm vm-systemd vm-x86_64 vm-arm64 vm-ppc64le
PACKAGES_runtimes := $(PACKAGES_guests) test-runtimes
PACKAGES_kernels := $(PACKAGES_guests) kernel
# The slowest folders come first, so that the workers end together.
TEST_FOLDERS := $(addprefix tests/,vm oracle live report spe fuzz unit)

test: TIERS := quick
test-host: TIERS := host
test-guests: TIERS := guests
test-kernels: TIERS := kernels
test-runtimes: TIERS := runtimes
test test-host test-guests test-kernels test-runtimes test-all:
	scripts/install-packages $(sort $(foreach tier,$(TIERS),$(PACKAGES_$(tier))))
	$(MAKE) -s -j$$(nproc) all $(if $(filter-out quick,$(TIERS)),test-programs,unit-programs)
	$(if $(filter kernels,$(TIERS)),kernel-patches/build)
	UNSPOOL_BUILD=$(BUILD) tests/run -n $$(nproc) --dist loadfile $(TIERS:%=--tier %) $(TEST_FOLDERS)
	$(if $(filter kernels,$(TIERS)),kernel-patches/needs-test --passed)

# ZMM on the patched kernel, which QEMU cannot emulate. It takes minutes, so no tier has it.
test-bochs:
	scripts/install-packages build test test-host vm bochs
	UNSPOOL_BUILD=$(BUILD) tests/run -s tests/bochs

bench:
	scripts/install-packages build demo test test-host test-runtimes bench
	$(MAKE) -j$$(nproc) all
	UNSPOOL_BUILD=$(BUILD) tests/bench/run

lint:
	scripts/install-packages build lint test-host
	UNSPOOL_BUILD=$(BUILD) scripts/lint

include scripts/install.mk
include scripts/portable.mk
include scripts/image.mk
include scripts/fuzz.mk
include scripts/soak.mk

print-cflags:
	@echo $(SOURCE_FLAGS)

print-bpf-cflags:
	@echo $(BPF_FLAGS)

clean:
	$(RM) -r $(BUILD)

-include $(shell find $(BUILD)/objects $(BUILD)/checked -name '*.d' 2>/dev/null)
