"""The DWARF worker: what it may do, and what its crash or hang costs."""

import os
import random
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness.build import compile_sources, output_of, workload
from harness.checks import CHAIN, assert_chain
from harness.elf import section_span
from harness.naming import code_addresses, symbolize
from harness.paths import UNSPOOL
from harness.recording import wait_until


def endless():
    """The chain workload, with DWARF that takes minutes to read."""
    return compile_sources("endless", ["chain.c", "workload.c", "names/endless.s"], "gcc",
                           ["-O2", "-Wl,--wrap=main"])


def busy_worker(session):
    """The /proc folder of the worker, once it has mapped the endless program."""
    pid = session.process.pid
    found = []

    def look():
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            try:
                folder = Path("/proc", child)
                if ((folder / "comm").read_text() == "unspool-reader\n"
                        and "libdw" in (folder / "maps").read_text()):
                    found.append(folder)
            except OSError:
                pass
        return found

    wait_until(look, "the worker")
    return found[0]


def assert_only_its_lines_are_lost(recording, reason):
    warning, = re.findall(r"warning: .*", recording.stderr)
    assert "endless" in warning and reason in warning
    assert_chain(recording, [*CHAIN[:3], "slow::read", *CHAIN[3:]])
    has_lines = {frame.name: frame.line > 0 for frame in recording.working[0].frames}
    assert has_lines["__libc_start_call_main"] and not has_lines["slow::read"]


def test_worker_has_no_privileges_and_its_crash_costs_one_files_lines(lab):
    with open(lab.folder / "inherited", "w") as inherited:
        session = lab.start("--", endless(), 0.3, lines=True, pass_fds=[inherited.fileno()])
    worker = busy_worker(session)
    status = dict(re.findall(r"^(\w+):\s*(.*?)\s*$", (worker / "status").read_text(), re.M))
    assert status["Uid"].split() == status["Gid"].split() == ["65534"] * 4
    assert int(status["CapPrm"], 16) == 0 and status["NoNewPrivs"] == "1"
    assert re.search(r"^Groups:\s*$", (worker / "status").read_text(), re.M)
    assert re.search(r"Max data size +4294967296", (worker / "limits").read_text())
    assert (worker / "environ").read_bytes() == b""
    assert sorted(os.readlink(fd).split(":")[0] for fd in (worker / "fd").iterdir()) == [
        *["/dev/null"] * 4, "socket"]
    os.kill(int(worker.name), signal.SIGSEGV)
    assert_only_its_lines_are_lost(session.finish(), "crashed")


def test_hang_costs_one_files_lines(lab):
    assert_only_its_lines_are_lost(lab.record("--", endless(), 0.3, lines=True), "took too long")


@pytest.mark.parametrize("lines", [False, True])
def test_worker_starts_only_when_needed_and_never_as_root(lab, lines):
    """Without the right to change its user the worker refuses to work, which shows if it ran."""
    recording = lab.record("--", workload("chain", "-g"), 0.3, lines=lines,
                           under=["setpriv", "--bounding-set=-setuid"])
    assert recording.stderr.count("cannot start a child as user nobody") == lines
    assert_chain(recording, CHAIN)
    assert not any(frame.line for stack in recording.profile.stacks for frame in stack.frames)


def test_rarely_needed_libraries_are_not_loaded_at_start():
    assert not re.search("libdw|debuginfod|curl|lzma", output_of("ldd", UNSPOOL))


@pytest.mark.parametrize("section", ["info", "abbrev", "line", "rnglists", "str"])
def test_corrupt_dwarf_leaves_the_symbols(tmp_path, section):
    program = workload("chain", "-g")
    addresses = code_addresses(program, 200)
    span = section_span(program, f".debug_{section}")
    rng = random.Random(section)

    def outermost(path):
        return {address: chain[-1].name for address, chain in symbolize(path, addresses)[0].items()}

    expected = outermost(program)
    copy = Path(shutil.copy(program, tmp_path))
    for _ in range(4):
        data = bytearray(program.read_bytes())
        for offset in rng.sample(span, 8):
            data[offset] = rng.randrange(256)
        copy.write_bytes(data)
        assert outermost(copy) == expected
