"""`make install`: the files, the manuals and the completion, and a real run."""

import os
import re
import shutil
import subprocess

import pytest

from harness.build import output_of, workload
from harness.checks import CHAIN, assert_chain
from harness.package import make
from harness.paths import ROOT, UNSPOOL

COMMANDS = ["record", "report", "annotate", "stacks", "daemon", "doctor", "spe", "spe dump",
            "spe convert", "spe record"]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    make(folder, "install", f"DESTDIR={folder}/root", "PREFIX=/opt/u")
    return folder / "root/opt/u"


def flags_of(command):
    text = output_of(UNSPOOL, *command.split(), "--help").replace("[no-]", "no-")
    return set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", text, re.M))


def test_the_installed_command_records_with_lines(lab, prefix):
    recording = lab.record("--", workload("chain", "-g"), 0.3, program=prefix / "bin/unspool",
                           lines=True)
    assert_chain(recording, CHAIN)
    assert any(frame.line for frame in recording.working[0].frames)


def test_the_unit_follows_the_prefix(prefix):
    assert ("ExecStart=/opt/u/bin/unspool daemon --config /opt/u/etc/unspool/unspool.conf\n"
            in (prefix / "lib/systemd/system/unspool.service").read_text())
    assert "\nu unspool " in (prefix / "lib/sysusers.d/unspool.conf").read_text()
    assert [path.name for path in prefix.parents[1].iterdir()] == ["opt"]


def test_settings_outlast_another_install_and_uninstall(tmp_path):
    config = tmp_path / "root/etc/unspool/unspool.conf"
    make(tmp_path, "install", f"DESTDIR={tmp_path}/root")
    config.write_text("lines = yes\n")
    make(tmp_path, "install", "uninstall", f"DESTDIR={tmp_path}/root")
    assert [path for path in (tmp_path / "root").rglob("*") if path.is_file()] == [config]
    assert config.read_text() == "lines = yes\n"


def test_every_page_of_the_docs_is_installed(prefix):
    installed = prefix / "share/doc/unspool"
    pages = [*(ROOT / "docs").rglob("*.*"), ROOT / "README.md", ROOT / "kernel-patches/README.md"]
    assert [page for page in pages if not (installed / page.relative_to(ROOT)).exists()] == []


def test_a_package_for_another_architecture_is_refused(tmp_path):
    other = "ppc64le" if os.uname().machine != "ppc64le" else "arm64"
    result = subprocess.run(["make", "-C", ROOT, f"BUILD={tmp_path}", f"ARCH={other}", "deb"],
                            capture_output=True, text=True, env=os.environ | {"MAKEFLAGS": ""})
    assert result.returncode and f"run `make deb` on {other}" in result.stderr


def test_a_build_made_under_sudo_goes_to_the_checkouts_owner(lab):
    (lab.folder / "scripts").mkdir()
    script = shutil.copy(ROOT / "scripts/return-build", lab.folder / "scripts")
    (lab.folder / "build").mkdir()
    (lab.folder / "build/link").symlink_to(script)
    os.chown(lab.folder, 1234, 1234)
    for caller, owner in (99, 0), (1234, 1234):
        output_of(script, env={"SUDO_UID": str(caller)})
        assert (lab.folder / "build/link").lstat().st_uid == owner
    assert os.stat(script).st_uid == 0


def test_the_package_asks_for_what_the_build_needs():
    control = (ROOT / "debian/control").read_text().partition("Standards-Version")[0]
    needed = set(output_of(ROOT / "scripts/list-packages", "build").split())
    assert needed - {"gcc", "libc6-dev", "make"} <= set(re.findall(r"^ ([\w.+-]+)", control, re.M))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_man_page_has_every_option(prefix, command):
    page, = prefix.glob(f"share/man/man?/unspool-{command.replace(' ', '-')}.?")
    result = subprocess.run(["man", "--warnings", "-l", page], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert flags_of(command) <= set(re.findall(r"--[a-z-]+", result.stdout.replace("[no-]", "no-")))


def bash_offers(prefix, line):
    script = '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _unspool; echo "${COMPREPLY[@]}"'
    return set(output_of("bash", "-c", script, prefix / "share/bash-completion/completions/unspool",
                         *line.split(" ")).split())


def test_bash_completes_commands_and_options(prefix):
    assert bash_offers(prefix, "unspool ") == {command.split()[0] for command in COMMANDS}
    assert bash_offers(prefix, "unspool spe c") == {"convert"}
    assert bash_offers(prefix, "unspool report --u") == {"--until", "--unit"}
    assert bash_offers(prefix, "unspool report --format ") == {
        "top", "folded", "html", "pprof", "json", "firefox", "perfetto", "llvm-sample"}
    assert bash_offers(prefix, "unspool record -F ") == set()
    assert "bash" in bash_offers(prefix, "unspool record -F 9 -- bas")
    for command in COMMANDS:
        assert flags_of(command) <= bash_offers(prefix, f"unspool {command} --")


@pytest.mark.parametrize("typed, completed", [
    ("dae", "daemon"), ("daemon --no-li", "--no-lines"), ("spe dump --head", "--headings"),
    ("record --max-s", "--max-stack"), ("report --norm", "--normalize"),
    ("record --unwind dw", "dwarf")])
def test_zsh_completes_on_a_real_terminal(prefix, tmp_path, typed, completed):
    """The line is completed, and then run by a function that echoes it."""
    script = """zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell "fpath=($1 \\$fpath); autoload compinit; compinit -u -D; bindkey -e"
        zpty -w shell 'unspool() { echo "ran:$*:$((1+1))" }'
        zpty -w shell "unspool $2"$'\\t'
        zpty -r shell line '*ran:*:2*'; print -r -- "$line" """
    screen = output_of("zsh", "-fc", script, "zsh", prefix / "share/zsh/site-functions", typed,
                       cwd=tmp_path, timeout=120)
    assert re.search(rf"ran:[^$]*{completed}:2", screen), screen


def test_a_system_without_the_security_archive_is_told_to_add_it(lab):
    """debootstrap leaves that archive out, and only that archive has Linux 6.12."""
    for name, script in ("dpkg-query", "exit 0"), ("apt-get", "exit 100"):
        (lab.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (lab.folder / name).chmod(0o755)
    status, _, stderr = lab.spawn("env", f"PATH={lab.folder}:{os.environ['PATH']}",
                                  ROOT / "scripts/install-packages", "kernel").finish()
    assert status == 1 and "bookworm-security" in stderr.splitlines()[-1]
