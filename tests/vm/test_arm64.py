"""arm64: Debian's 6.12 and 6.1, and CPUs with and without SVE and pointer authentication."""

import re

import pytest

import hidden_pages
import hooks
import portable
import system
from harness.cases import assert_truncated
from harness.checks import MAIN, assert_chain, assert_share, has_chain, spinning
from harness.guest import cross_workload, guest_fixture, part, record, shell
from portable import (CALL_SECONDS, FRAME_POINTERS, NO_TABLES, RETURN, SECONDS, THREAD, WORK,
                      calls_program)
from runner import host

SVE_BUILDS = {
    "gcc": ["gcc"], "clang": ["clang"],
    "gcc-fp": ["gcc", *FRAME_POINTERS], "clang-fp": ["clang", *FRAME_POINTERS],
    "gcc-signed": ["gcc", "-mbranch-protection=pac-ret+leaf"],
}
LENGTHS = ["at_16", "at_32", "at_48", "at_256"]
VECTOR_FRAMES = ["vector_outer", "vector_argument", "vector_inner", "vector_leaf"]
WIDER = ["work_wider", "vector_inner", "spin_below_vectors", "spin"]
CHANGES = {
    "changed_in_handler": ["send", "syscall", RETURN, "handler"],
    "changed_in_fault_handler": ["faulting", RETURN, "fault_handler"],
    "saved": ["saves_vg"],
}

SIGNED_BUILDS = {
    f"{compiler}-{name}": [compiler, f"-mbranch-protection={protection}", *flags]
    for compiler in ["gcc", "clang"]
    for name, (protection, *flags) in {
        "a": ["standard"],
        "a-leaves": ["pac-ret+leaf", "-march=armv8.3-a"],
        "b-leaves": ["pac-ret+leaf+b-key"],
        "b-no-tables": ["pac-ret+leaf+b-key", "-march=armv8.3-a", *FRAME_POINTERS, *NO_TABLES],
    }.items()}

TAGGED = {
    "tagged": [*MAIN, "tagged", "tagging", *WORK],
    "tagged_thread": [*THREAD, "worker", *WORK],
    "tagged_alternate": [*MAIN, "tagged_alternate", RETURN, "handler", *WORK],
}


def vectors(compiler="gcc", *flags):
    return cross_workload("arm64", "arm64/vectors", "-march=armv8.2-a+sve", *flags,
                          compiler=compiler)


def odd_frames(*flags):
    return cross_workload("arm64", "arm64/odd_frames", *flags)


def cases():
    fixed_vg = host.make("arm64", "fixed-vg/unspool", ["tests/vm/fixed_vg.mk"])
    return {
        **portable.cases("arm64"),
        **{f"{case}-{name}": part(vectors(*build), SECONDS, case)
           for case in ["switching", "two_threads"] for name, build in SVE_BUILDS.items()},
        **{case: part(vectors(), SECONDS, case) for case in [*CHANGES, "impossible"]},
        "fixed-vg": record("--", vectors(), SECONDS, "switching", program=fixed_vg, rate=9973),
        **{f"signed-{name}": part(calls_program("arm64", *build), CALL_SECONDS)
           for name, build in SIGNED_BUILDS.items()},
        **{f"signatures-{key}": shell('for i in 1 2 3 4 5 6 7 8; do "$1" 0 signature; done',
                                      odd_frames(f"-mbranch-protection=pac-ret{suffix}"))
           for key, suffix in [("a", ""), ("b", "+b-key")]},
        "signed-signal": part(cross_workload("arm64", "shapes", "-mbranch-protection=pac-ret+leaf"),
                              SECONDS, "nested_on_alternate"),
        **{case: part(odd_frames(), SECONDS, case) for case in [*TAGGED, "needs_vg"]},
        "tagged-attached": shell(portable.ATTACH, odd_frames(), SECONDS, "tagged_thread",
                                 rate=9973),
        **system.cases("arm64"),
        **hidden_pages.cases("arm64"),
        **hooks.cases("arm64"),
    }


def old_kernel_cases():
    return {"switching": part(vectors(), SECONDS, "switching"),
            "signed": part(calls_program("arm64", *SIGNED_BUILDS["gcc-b-leaves"]), CALL_SECONDS),
            "signal": part(cross_workload("arm64", "shapes"), SECONDS, "alternate_in_thread"),
            "syscall": part(cross_workload("arm64", "syscall"), SECONDS),
            "inaccessible": hidden_pages.case("arm64", "inaccessible"),
            "doctor": shell("unspool doctor")}


def plain_cpu_cases():
    signals = cross_workload("arm64", "shapes", "-mbranch-protection=standard")
    return {"signal": part(signals, SECONDS, "plain_signal"),
            "needs_vg": part(odd_frames(), SECONDS, "needs_vg"),
            "forked": hidden_pages.case("arm64", "forked"),
            "features": shell("grep -m 1 Features /proc/cpuinfo")}


guest = guest_fixture("arm64", cases, *portable.OPTIONS, *portable.DEBIAN_PROGRAMS)
old_kernel = guest_fixture("arm64", old_kernel_cases, *portable.OPTIONS, "--kernel", "6.1")
plain_cpu = guest_fixture("arm64", plain_cpu_cases, *portable.OPTIONS, "--cpu", "cortex-a72")


class TestPortable(portable.Checks):
    target = "arm64"


class TestHiddenPages(hidden_pages.Checks):
    target = "arm64"


class TestHooks(hooks.Checks):
    pass


class TestSystem(system.Checks):
    target = "arm64"


def is_vector_chain(stack, callers):
    """The workload calls these functions over and over, so a sample may end in any of them."""
    return any(has_chain(stack, [*callers, "rotate", length, *VECTOR_FRAMES[:depth]])
               for length in LENGTHS for depth in range(1, len(VECTOR_FRAMES) + 1))


def assert_lengths(recording, callers, lengths):
    def sets_length(stack):
        return any(has_chain(stack, [*callers, "rotate", length, *call])
                   for length in LENGTHS for call in [[], ["prctl"]])

    assert_share(portable.at_work(recording, "rotate"),
                 lambda stack: is_vector_chain(stack, callers) or sets_length(stack))
    for length in lengths:
        assert recording.working.through(length).through("vector_leaf").samples > 50


@pytest.mark.parametrize("build", SVE_BUILDS)
def test_one_thread_switches_vector_length(guest, build):
    assert_lengths(guest[f"switching-{build}"], [*MAIN, "switching"], LENGTHS)


@pytest.mark.parametrize("build", SVE_BUILDS)
def test_two_threads_have_different_vector_lengths(guest, build):
    assert_lengths(guest[f"two_threads-{build}"], THREAD, ["at_16", "at_256"])


def test_a_constant_vg_fails_the_check_of_lengths(guest):
    """The constant is right for one of the four lengths, so a quarter of the stacks is whole."""
    recording = guest["fixed-vg"]
    with pytest.raises(AssertionError, match="not as expected"):
        assert_lengths(recording, [*MAIN, "switching"], LENGTHS)
    # In the first instructions of vector_outer, no frame depends on the length yet.
    whole = recording.working.through("vector_argument").where(
        lambda stack: is_vector_chain(stack, [*MAIN, "switching"]))
    assert whole.samples == whole.through("at_32").samples
    assert 0.15 < whole.samples / recording.working.samples < 0.35


@pytest.mark.parametrize("case", CHANGES)
def test_callers_keep_their_own_vector_length(guest, case):
    assert_chain(guest[case], [*MAIN, case, "vector_inner", *CHANGES[case], *WIDER])


def test_impossible_vg(guest):
    assert_truncated(guest["impossible"], "bad-vector-length",
                     ["vector_inner", "saves_impossible_vg", *WIDER])


@pytest.mark.parametrize("key", ["a", "b"])
def test_return_addresses_really_are_signed(guest, key):
    """One signature in 128 is all zeros, so several runs are checked."""
    assert any(int(address, 16) >> 48 for address in guest[f"signatures-{key}"].stdout.split())


@pytest.mark.parametrize("build", SIGNED_BUILDS)
def test_signed_return_addresses(guest, build):
    portable.assert_calls_whole(guest[f"signed-{build}"], "arm64")


def test_signed_return_addresses_across_signals(guest):
    assert_chain(guest["signed-signal"], portable.SHAPES["nested_on_alternate"])


@pytest.mark.parametrize("case", TAGGED)
def test_tagged_pointers(guest, case):
    assert_chain(guest[case], TAGGED[case])


def test_attaching_to_a_thread_on_a_tagged_stack(guest):
    assert_chain(guest["tagged-attached"], TAGGED["tagged_thread"])


def assert_kernel_leaf_has_its_caller(recording):
    """The leaf is assembly that makes no frame record. It also takes the buffer's page faults."""
    clearing = recording.working.through("__arch_clear_user")
    faulting = clearing.where(lambda stack: stack.names[-1] != "__arch_clear_user")
    assert 0 < faulting.samples < clearing.samples
    assert_share(clearing, lambda stack: ";vfs_read;read_zero;__arch_clear_user" in ";".join(
        stack.names), least=1)
    assert_share(recording.working, lambda stack: stack.labels["unwind"] != "kernel-stack")


def test_kernel_leaf_has_its_caller(guest):
    assert_kernel_leaf_has_its_caller(guest["syscall"])


def test_kernel_leaf_has_its_caller_on_linux_6_1(old_kernel):
    assert_kernel_leaf_has_its_caller(old_kernel["syscall"])


def test_linux_6_1(old_kernel):
    assert_lengths(old_kernel["switching"], [*MAIN, "switching"], LENGTHS)
    portable.assert_calls_whole(old_kernel["signed"], "arm64")
    assert_chain(old_kernel["signal"], portable.SHAPES["alternate_in_thread"])


def test_cpu_without_sve(plain_cpu):
    assert not re.search(r"\b(sve|paca)\b", system.finished(plain_cpu["features"]).stdout)
    assert_chain(plain_cpu["signal"], portable.SHAPES["plain_signal"])


def test_frame_that_needs_vg_where_there_is_none(guest, plain_cpu):
    assert_chain(guest["needs_vg"], [*MAIN, "needs_vg", *WORK])
    assert_truncated(plain_cpu["needs_vg"], "no-vector-length", ["needs_vg", *WORK])


def test_kernel_that_does_not_name_its_variables(old_kernel):
    hidden_pages.assert_true_parts(spinning(old_kernel["inaccessible"]),
                                   hidden_pages.chain("arm64", "inaccessible"))
    assert re.search(r"^absent +NUMA .*CONFIG_KALLSYMS_ALL", old_kernel["doctor"].stdout, re.M)


def test_child_on_a_cpu_that_leaves_the_access_flag_to_the_kernel(plain_cpu):
    assert_chain(plain_cpu["forked"], hidden_pages.chain("arm64", "forked"))
