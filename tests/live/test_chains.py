"""In programs without frame pointers, known call chains have no missing and no extra frame."""

import functools
import re

import pytest

from harness.build import workload
from harness.checks import (CHAIN, MAIN, THREAD, assert_chain, assert_share, assert_work_sampled,
                            has_chain)
from harness.elf import symbol_addresses
from harness.profile import VDSO


@pytest.fixture(params=["gcc", "clang"])
def build(request):
    return functools.partial(workload, compiler=request.param)


@pytest.mark.parametrize("linking", ["-pie", "-no-pie"])
def test_plain_calls(lab, build, linking):
    assert_chain(lab.record("--", build("chain", linking), 0.4), CHAIN)


def test_callback_through_libc(lab, build):
    # qsort jumps to qsort_r, and so has no frame.
    sorting = ["qsort_r", re.compile(r"msort_with_tmp(\.part\.\d+)?")]
    assert_chain(lab.record("--", build("callback"), 0.4), [*MAIN, *sorting, "compare", "spin"])


def test_noreturn_call_that_ends_its_function(lab, build):
    recording = lab.record("--", build("noreturn", "-falign-functions=1"), 0.4)
    assert_chain(recording, [*MAIN, "ends_in_a_call", "never_returns", "spin"])


def test_noreturn_workload_returns_into_its_neighbour():
    """The test above proves little unless the return address really lies in the next function."""
    addresses = symbol_addresses(workload("noreturn", "-falign-functions=1"))
    assert 0 < addresses["innocent_neighbour"] - addresses["ends_in_a_call"] < 16


def test_recursion_1000_deep(lab, build):
    recording = lab.record("--", build("recursion"), 0.4, 1000)
    assert_chain(recording, [*MAIN, *["descend"] * 1000, "spin"])


def test_200_threads(lab, build):
    recording = lab.record("--", build("threads"), 0.005, 200)
    assert_chain(recording, [*THREAD, "worker", "spin"])
    assert len(recording.working.tally(lambda stack: stack.labels["tid"])) == 200
    assert len(recording.working.tally(lambda stack: stack.labels["pid"])) == 1


def test_inside_a_system_call(lab, build):
    recording = lab.record("--", build("syscall"), 0.4)
    assert_chain(recording, [*MAIN, "read_zeros", "read"])
    assert_share(recording.working, lambda stack: "vfs_read" in stack.kernel_names, 0.98)
    assert_share(recording.profile.stacks,
                 lambda stack: stack.names == stack.user_names + stack.kernel_names, 1)


def test_inside_the_vdso(lab, build):
    recording = lab.record("--", build("vdso"), 0.4)
    assert_work_sampled(recording)

    def in_vdso(stack):
        return [frame.name for frame in stack.frames if frame.path == VDSO]

    def right_in_vdso(stack):
        # The kernel's compiler decides whether the vDSO's entry point calls a helper.
        own = in_vdso(stack)
        return len(set(own)) == len(own) <= 2 and has_chain(
            stack, [*MAIN, "read_clock", "clock_gettime", *own])

    def right_outside(stack):
        stub = re.compile(r"vdso\+0x[0-9a-f]+|clock_gettime@plt")
        return any(has_chain(stack, [*MAIN, "read_clock", *leaf])
                   for leaf in ([], [stub], ["clock_gettime"]))

    assert_share(recording.working, in_vdso, 0.5)
    assert_share(recording.working.where(in_vdso), right_in_vdso)
    assert_share(recording.working, lambda stack: in_vdso(stack) or right_outside(stack))


def test_through_fork_and_exec(lab):
    recording = lab.record("--", "sh", "-c", '"$0" 0.2 & "$0" 0.2; wait; exec "$0" 0.2',
                           workload("chain"))
    assert_chain(recording, CHAIN)
    assert len(recording.working.tally(lambda stack: stack.labels["pid"])) == 3


def test_exiting_tasks_say_that_they_have_no_user_stack(lab):
    recording = lab.record("--", workload("faults"), 50000)
    unmapping = recording.profile.stacks.through("do_exit").through("exit_mmap")
    assert_share(unmapping, lambda stack: stack.labels["unwind"] == "complete"
                 and stack.user_names == stack.names[:1] == ["[no user stack]"], 1)
