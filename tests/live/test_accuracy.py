"""Samples fall where the CPU time goes, and their number matches that time."""

import pytest

from harness.build import workload
from harness.checks import MAIN, assert_count, assert_share, has_chain
from harness.programs import PROGRAMS, reaches_root
from harness.timing import Timer


def test_70_20_10_split(lab):
    timer = Timer(lab.folder / "times")
    recording = lab.record("--", *timer.around(workload("split"), 1.5))
    stacks = recording.profile.stacks
    assert_count(stacks, timer.read().cpu * recording.rate)
    for function, percent in {"seventy": 70, "twenty": 20, "ten": 10}.items():
        part = stacks.where(lambda stack: has_chain(stack, [*MAIN, function, "spin"]))
        assert 100 * part.samples / stacks.samples == pytest.approx(percent, abs=2.5), function


@pytest.mark.parametrize("name", PROGRAMS)
def test_debian_program_reaches_its_root(lab, name):
    timer = Timer(lab.folder / "times")
    recording = lab.record("--", *timer.around(*PROGRAMS[name](lab.folder, 1)))
    stacks = recording.profile.stacks
    assert_count(stacks, timer.read().cpu * recording.rate)
    assert_share(stacks, lambda stack: reaches_root(stack.names))
    assert_share(stacks, lambda stack: stack.labels["unwind"] == "complete")


@pytest.mark.parametrize("names", [
    [],
    ["main", "work"],
    ["__libc_start_main", "__libc_start_call_main", "main"],
    ["[truncated: no unwind table]", "__libc_start_main", "__libc_start_call_main", "main"],
    ["[unknown]", "_PyEval_EvalFrameDefault"],
    ["entry_SYSCALL_64_after_hwframe", "do_syscall_64", "ksys_read"],
])
def test_reaches_root_rejects_a_stack_that_stops_short(names):
    assert not reaches_root(names)
