"""`record -e` with tracepoints, uprobes and USDT probes, and `record --memory`.

The uprobes are set only in copies of the workloads, which no other process runs.
"""

import json
import re
import select
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness.build import compile_sources, output_of
from harness.checks import MAIN, assert_chain, assert_refused
from harness.paths import UNSPOOL
from harness.recording import TIMEOUT, in_private_mounts, wait_until
from harness.waits import (assert_exact_hits, assert_growth, assert_whole, calls, printed_groups,
                           program, total)

WRITE = "syscalls:sys_enter_write"
EVENTS = {
    "system call": (WRITE, "count:bytes"),
    "uprobe": ("uprobe:./hits:probed", "arg1"),
    "usdt": ("usdt:./hits:shop:order", "arg0"),
    "usdt in memory": ("usdt:./hits:shop:order", "arg1"),
}


@pytest.fixture
def hits(lab):
    return shutil.copy(program("probes/hits"), lab.folder)


@pytest.mark.parametrize("kind", EVENTS)
def test_every_hit_with_its_size_and_in_children_too(lab, hits, kind):
    event, weight = EVENTS[kind]
    recording = lab.record("-e", event, "--weight", weight, "-c", 1, "--", hits, 300, 2, rate=None)
    assert_exact_hits(recording, 3 * 300)
    assert recording.profile.sample_types == [
        "samples/count", f"{event}/count", "count/bytes" if event == WRITE else f"{weight}/count"]


@pytest.mark.parametrize("options", [[], ["-c", 100], ["--weight", "count"]], ids=str)
def test_thinned_hits_give_unbiased_sums(lab, hits, options):
    """A fixed stride of 100 would always hit the same caller."""
    rounds = 200000
    rate = None if "-c" in options else 999
    recording = lab.record("-e", WRITE, *options, "--", hits, rounds, rate=rate)
    stacks = recording.profile.stacks
    assert f"  {4 * rounds} hits of " in recording.stderr and stacks.samples < rounds / 10
    assert total(stacks, 1) == pytest.approx(4 * rounds, rel=0.1 if "--weight" in options else 0.01)
    assert total(stacks.through("rare"), 1) == pytest.approx(rounds, rel=0.2)
    if "--weight" in options:
        assert total(stacks, 2) == pytest.approx(1030 * rounds, rel=0.1)
    assert_whole(stacks)


def test_a_tracepoint_has_the_kernels_frames_and_none_of_its_own(lab):
    stacks = lab.record("-e", "sched:sched_process_fork", "-c", 1, "--", "sh", "-c",
                        "for i in 1 2 3; do /bin/true; done", rate=None).profile.stacks
    assert stacks.samples == 3
    assert {stack.names[-1] for stack in stacks} <= {"kernel_clone", "_do_fork"}


def test_perf_still_sees_the_tracepoint(lab, hits):
    script = 'at=/sys/kernel/tracing; mountpoint -q $at || mount -t tracefs none $at; exec "$@"'
    recording = lab.record("-e", WRITE, "--", "perf", "stat", "-x,", "-e", WRITE, hits, 100,
                           under=in_private_mounts(script))
    assert f"400,,{WRITE}" in recording.stderr


def test_python_frames_at_a_system_call(lab):
    recording = lab.record("-e", WRITE, "-c", 1, "--", "/usr/bin/python3", "-S", "-c",
                           "import os, time\ndef save(): os.write(1, b'x')\n"
                           "time.sleep(0.3)\nfor _ in range(5): save()", rate=None)
    assert recording.profile.stacks.through("save").samples == 5


def test_registers_at_a_uprobe(lab, hits):
    lab.record("-e", "uprobe:./hits:probed", "-c", 1, "--regs", "rsi", "--samples", "lines.json",
               "--", hits, 1, rate=None)
    lines = map(json.loads, (lab.folder / "lines.json").read_text().splitlines())
    assert [(line["function"], int(line["regs"]["rsi"], 16)) for line in lines] == [
        ("probed", size) for size in (1000, 10, 10, 10)]


def has_breakpoint(process, file):
    offset = int(re.search(r"^(\w+) T probed$", output_of("nm", file), re.M)[1], 16)
    start = int(Path(f"/proc/{process.pid}/maps").read_text().split("-")[0], 16)
    with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
        memory.seek(start + offset)
        return memory.read(4) != Path(file).read_bytes()[offset:offset + 4]


def first_warning(session):
    assert select.select([session.process.stderr], [], [], TIMEOUT)[0], "no warning has come"
    return session.process.stderr.readline().decode()


def waiting(lab, hits, *arguments):
    process = lab.spawn(hits, 0, *arguments)
    wait_until(lambda: Path(f"/proc/{process.pid}/wchan").read_text().endswith("pipe_read"),
               "the workload's start")
    return process


def test_a_uprobe_spares_other_processes_and_ends_with_unspool(lab, hits):
    target, other = waiting(lab, hits), waiting(lab, hits)
    session = lab.start("-e", "uprobe:hits:probed", "-p", target.pid)
    session.wait_until_sampling()
    assert has_breakpoint(target, hits) and not has_breakpoint(other, hits)
    session.process.kill()
    wait_until(lambda: not has_breakpoint(target, hits), "the breakpoint to go")


def test_a_uprobe_follows_the_children_of_a_running_process(lab, hits):
    target = waiting(lab, hits, 1)
    session = lab.start("-e", "uprobe:hits:probed", "-c", 1, "-p", target.pid, rate=None)
    session.wait_until_sampling()
    target.stdin.write(b"0\n")
    assert "has started a process" in first_warning(session)
    target.finish(b"50\n")
    assert_exact_hits(session.finish(), 2 * 50, with_sizes=False)


def test_a_probe_that_cripples_its_target_is_detached(lab, hits):
    process = lab.spawn("nice", "-n", -9, "taskset", 1, hits, "tight", 600,
                        stdout=subprocess.DEVNULL)
    wait_until(lambda: Path(f"/proc/{process.pid}/comm").read_text() == "working\n", "the work")
    session = lab.start("-e", "uprobe:hits:probed", "-p", process.pid, rate=None)
    assert "so it is detached" in first_warning(session)
    assert not has_breakpoint(process, hits)
    session.process.send_signal(signal.SIGINT)
    assert any("was detached after" in text for text in session.finish().profile.comments)


def test_a_cplusplus_name_stands_for_its_overloads(lab):
    binary = shutil.copy(compile_sources("shop", ["probes/shop.cpp"], "g++", ["-O0"]), lab.folder)
    stacks = lab.record("-e", f"uprobe:{binary}:shop::Cart::add", "-c", 1, "--", binary,
                        rate=None).profile.stacks
    assert stacks.tally(lambda stack: stack.names[-1]) == {"shop::Cart::add": 2,
                                                           "shop::Cart::add<shop::Cart>": 1}


@pytest.mark.parametrize("options, words", [
    (["-e", "sched:sched_swich"], ["no tracepoint", "try sched:sched_switch"]),
    (["-e", "syscalls:write"], ["no tracepoint", "try "]),
    (["-e", "../../..:x"], ["no tracepoint"]),
    (["-e", "uprobe:./hits:probe"], ["no function", "try probed"]),
    (["-e", "uprobe:./missing:main"], ["cannot open ./missing"]),
    (["-e", "uprobe:/etc/passwd:main"], ["not an ELF file"]),
    (["-e", "uprobe:./hits"], ["uprobe:PATH:FUNCTION"]),
    (["-e", "uprobe:libc:strlen"], ["chooses among several"]),
    (["-e", "uretprobe:./hits:probed"], ["no return probe"]),
    (["-e", "usdt:./hits:shop:orders"], ["try shop:order"]),
    (["-e", "usdt:./hits:shop:order", "--weight", "arg3"], ["counting from arg0"]),
    (["-e", "uprobe:./hits:probed", "--weight", "size"], ["--weight arg0"]),
    (["-e", WRITE, "--weight", "size"], ["--weight fd or count"]),
    (["-e", WRITE, "--wall"], ["leave -e out"]),
    (["--weight", "count"], ["add -e"]),
    (["--memory", "-e", WRITE], ["leave -e out"]),
    (["--wall", "--samples", "lines.json"], ["--wall"]),
], ids=lambda value: " ".join(value))
def test_refusals_come_before_the_command(lab, hits, options, words):
    assert_refused(lab.record(*options, "--", "touch", "started", status=125), *words)
    assert not (lab.folder / "started").exists()


def test_stacks_go_through_another_tools_return_probes(lab):
    binary = shutil.copy(program("probes/return_probed"), lab.folder)
    assert_chain(lab.record("--", binary, 0.2), [*MAIN, "outer", "middle", "inner", "spin"])
    process = lab.spawn(binary, 0, "sleep")
    while process.read_line() != "ready\n":
        pass
    [(_, _, names)] = printed_groups(output_of(UNSPOOL, "stacks", process.pid, "--no-lines"))
    assert calls(names, *MAIN, "outer", "middle", "inner")


def test_the_growth_of_memory(lab):
    assert_growth(lab.record("--memory", "--", program("probes/growth"), 128, rate=None), 128)
