"""Tests of tests/vm/run, the script that boots the guests."""

import random
import subprocess

import pytest

from harness.guest import RUN, boot

WORDS = ["a  b", "it's", '"$HOME"', "", "*", "line\nbreak", "--", "\\", "é"]
SCRIPT = r"""
cat 'some data'
printf '<%s>' "$@" >/dev/stderr
{ nproc; ls /sys/class/net; unspool --version; /lib/ld-linux-armhf.so.3 --version; } >facts
folder/script >>facts
sleep 1000 &
exit 42"""


def run(*arguments, **options):
    return subprocess.run([RUN, *arguments], capture_output=True, timeout=1800, **options)


def test_command_gets_and_gives_exactly_what_it_should(tmp_path):
    data = random.Random(1).randbytes(3 << 20)
    (tmp_path / "some data").write_bytes(data)
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/script").write_text("#!/usr/bin/env sh\necho from a script\n")
    (tmp_path / "folder/script").chmod(0o755)
    result = run("arm64", "--copy", "some data", "--copy", "folder", "--fetch", "facts",
                 "--into", "back", "--", "sh", "-c", SCRIPT, "sh", *WORDS, cwd=tmp_path)
    assert result.returncode == 42, result.stderr.decode()
    assert result.stdout == data
    assert result.stderr.decode().endswith("".join(f"<{word}>" for word in WORDS))
    facts = (tmp_path / "back/facts").read_text().splitlines()
    assert facts[:2] == ["2", "lo"] and facts[2].startswith("unspool")
    assert "GLIBC" in facts[3] and facts[-1] == "from a script"


def test_panic_is_a_failure_and_shows_the_console():
    result = run("ppc64le", "--", "sh", "-c", "echo c >/proc/sysrq-trigger")
    assert (result.returncode, result.stdout) == (125, b"")
    assert b"Kernel panic" in result.stderr


@pytest.mark.parametrize("oops, boots", [("Oops: int3: 0000 [#1]", 2), ("Oops: 0000 [#1]", 1)],
                         ids=["emulators-fault", "kernels-fault"])
def test_a_guest_is_booted_again_only_after_a_fault_of_the_emulator(tmp_path, recwarn, oops, boots):
    crashes_once = tmp_path / "run"
    crashes_once.write_text(f"""#!/bin/sh
        echo >>"$0.boots"; [ -e "$0.crashed" ] && exit
        touch "$0.crashed"; echo '{oops}' >&2; exit 125""")
    crashes_once.chmod(0o755)
    assert boot(run=crashes_once).returncode == (0 if boots > 1 else 125)
    assert (tmp_path / "run.boots").read_text() == "\n" * boots and len(recwarn) == boots - 1


def test_time_limit():
    result = run("ppc64le", "--timeout", "1", "--", "sleep", "1000")
    assert (result.returncode, result.stdout) == (125, b"")
    assert b"--timeout" in result.stderr


@pytest.mark.parametrize("arguments, word", [
    (["riscv64", "--", "true"], "riscv64"),
    (["arm64", "true"], "true"),
    (["arm64", "--"], "no command"),
    (["ppc64le", "--kernel", "6.1", "--", "true"], "no kernel"),
    (["ppc64le", "--copy", "absent", "--", "true"], "absent"),
], ids=["architecture", "no-dashes", "no-command", "kernel", "file"])
def test_refusal(arguments, word):
    result = run(*arguments, text=True)
    assert (result.returncode, result.stdout) == (125, "")
    assert word in result.stderr.splitlines()[-1]
