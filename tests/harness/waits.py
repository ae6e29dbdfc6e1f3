"""The workloads of waits and of probes, and the checks that the host and the guests share."""

import re

import pytest

from .build import workload
from .checks import assert_share
from .processes import entries, proc_text
from .recording import wait_until

TYPES = ["samples/count", "cpu/nanoseconds", "off_cpu/nanoseconds", "wall/nanoseconds"]
CPU, OFF_CPU, WALL = 1, 2, 3
# sys/sdt.h is for every architecture, but Debian puts it among this machine's headers.
FLAGS = ["-D_GNU_SOURCE", "-idirafter", "/usr/include/x86_64-linux-gnu"]
MEGABYTE = 1 << 20


def program(name, *flags, build=workload):
    return build(name, *FLAGS, *flags)


def waits(*arguments):
    return [program("waits/waits"), *arguments]


def thread_states(process):
    return {proc_text(process.pid, f"task/{task.name}/stat").rpartition(") ")[2][:1]
            for task in entries(process.pid, "task")}


def deadlocked(lab, pool_size=0):
    """A thread that has just been woken may still read as asleep, so this looks twice."""
    process = lab.spawn(*waits("deadlock", pool_size))
    process.read_line()
    wait_until(lambda: thread_states(process) == thread_states(process) == {"S"}, "the deadlock")
    return process


def total(stacks, value):
    return sum(stack.values[value] for stack in stacks)


def seconds(stacks, value=WALL):
    return total(stacks, value) / 1e9


def own_seconds(recording, name):
    """Sums the spans of that name which the workload has measured on its own clock."""
    spans = re.findall(rf"^time {name} (\S+)$", recording.stdout, re.M)
    assert spans, f"status {recording.status}: {recording.stderr}"
    return sum(map(float, spans))


def state_shares(stacks):
    return {state: seconds(stacks.labelled(state=state)) / seconds(stacks)
            for state in {stack.labels["state"] for stack in stacks}}


def calls(names, *chain):
    """Tells whether `names` has those functions in a row."""
    return f";{';'.join(chain)};" in f";{';'.join(names)};"


def assert_whole(stacks):
    assert_share(stacks, lambda stack: stack.labels["unwind"] == "complete", least=1)


def assert_stall(recording):
    """Checks a recording of `waits stall`: the wait for the lock leads to the code that held it."""
    stall = recording.profile.stacks.where(
        lambda stack: stack.labels["state"] != "running" and calls(stack.names, "main", "stall")
        and any(name.endswith("pthread_mutex_lock") for name in stack.names))
    assert seconds(stall) == pytest.approx(own_seconds(recording, "stall"), rel=0.01, abs=0.003)
    assert_whole(stall)
    longest = max(stall, key=lambda stack: stack.values[WALL])
    assert longest.labels["state"] == "sleeping" and "futex" in longest.names[-1]
    assert longest.labels["waker_thread"] == "holder"
    assert re.search(r";hold_lock;\w*pthread_mutex_unlock.*;try_to_wake_up_\[k]$",
                     longest.labels["waker"])


def assert_deadlock(stacks, duration):
    """Checks the two threads of `waits deadlock`."""
    locked = stacks.through("lock_both")
    assert seconds(locked) == pytest.approx(2 * duration, rel=0.02)
    assert_whole(locked)
    assert {stack.names[stack.names.index("lock_both") - 1] for stack in locked} == {
        "deadlock", "lock_backwards"}
    assert not locked.where(lambda stack: "idle" in stack.labels)


def printed_groups(text):
    """Parses what `unspool stacks` prints: the count, the state and the names, root first."""
    return [(int(count), state, [line.split("  ")[2] for line in frames.splitlines()][::-1])
            for count, state, frames in re.findall(
                r"^(\d+) threads?, (\w+):.*\n(?:  \d.*\n)*((?:    .*\n)+)", text, re.M)]


def assert_exact_hits(recording, rounds, with_sizes=True):
    """Checks a recording of hits.c with `-c 1`."""
    assert recording.status == 0, recording.stderr
    stacks = recording.profile.stacks
    assert f"  {4 * rounds} hits of " in recording.stderr
    for caller, count, size in ("rare", rounds, 1000), ("common", 3 * rounds, 10):
        own = stacks.where(lambda stack: calls(stack.names, "main", "rounds_do", caller))
        assert (own.samples, total(own, 1)) == (count, count)
        assert not with_sizes or total(own, 2) == count * size
    assert_whole(stacks)


def assert_growth(recording, megabytes):
    """Checks a recording of growth.c. Each sum may be off by a sample at either end."""
    assert recording.status == 0, recording.stderr
    assert recording.profile.sample_types == ["samples/count", "mapped/bytes", "touched/bytes"]
    # huge_pages() maps 2 MB more, for its alignment.
    expected = {"small_pages": (1, 1), "huge_pages": (1 + 2 / megabytes, 1), "only_read": (1, 0),
                "remapped": (1, 0), "heap": (1, 0), "nothing": (0, 0)}
    for function, shares in expected.items():
        own = recording.profile.stacks.through(function)
        assert [total(own, value) / MEGABYTE / megabytes for value in (1, 2)] == pytest.approx(
            shares, abs=0.07), function
    assert_whole(recording.profile.stacks.through("main"))
