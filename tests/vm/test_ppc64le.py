"""ppc64le, on Debian's 6.12: POWER9 with 64 KB pages, and POWER8 with 4 KB ones and the hash MMU."""

import pytest

import portable
import system
from harness.cases import assert_spins_in
from harness.checks import MAIN, assert_share, assert_work_counted, is_truncated_part
from harness.guest import cross_workload, guest_fixture, part, record, shell
from portable import SECONDS

LEAVES = {"red_zone": "in_red_zone", "other_register": "in_register", "stale_slot": "unsaved_link"}


def cases():
    odd = cross_workload("ppc64le", "ppc64le/odd_frames")
    return {
        **portable.cases("ppc64le"),
        **{case: part(odd, SECONDS, case) for case in [*LEAVES, "other_endian"]},
        "page-size": shell("grep -m 1 KernelPageSize /proc/self/smaps"),
    }


def power8_cases():
    holes = record("--", cross_workload("ppc64le", "shapes"), system.SECONDS, "untouched_frame")
    return {"holes": holes, **system.cases("ppc64le")}


guest = guest_fixture("ppc64le", cases, *portable.OPTIONS, *portable.DEBIAN_PROGRAMS,
                      "--kernel", "64k")
whole_system = guest_fixture("ppc64le", power8_cases, *system.OPTIONS, "--cpu", "power8")


class TestPortable(portable.Checks):
    target = "ppc64le"


class TestSystem(system.Checks):
    target = "ppc64le"


def test_pages_are_large(guest):
    assert guest["page-size"].stdout.split() == ["KernelPageSize:", "64", "kB"]


@pytest.mark.parametrize("case", LEAVES)
def test_leaf_has_its_caller_once(guest, case):
    assert_spins_in(guest[case], [*MAIN[1:], case, "repeat", LEAVES[case]])


def test_big_endian_task_gets_its_address_and_a_reason(guest):
    recording = guest["other_endian"]
    assert_work_counted(recording)
    assert_share(recording.working, lambda stack: is_truncated_part(stack, ["big_endian"])
                 and stack.labels["unwind"] == "unsupported-architecture")


def test_hash_mmu(whole_system):
    system.assert_all_worked(whole_system["holes"], portable.HOLES[1:])
