"""ppc64le, on Debian's 6.12: POWER9 with 64 KB pages; POWER8 with 4 KB and the hash MMU."""

import pytest

import hidden_pages
import hooks
import portable
import system
from harness.checks import MAIN, assert_chain, assert_share, has_chain
from harness.guest import cross_workload, guest_fixture, part, record, shell
from portable import SECONDS

LEAVES = {"red_zone": "in_red_zone", "other_register": "in_register", "stale_slot": "unsaved_link"}


def cases():
    odd = cross_workload("ppc64le", "ppc64le/odd_frames")
    return {
        **portable.cases("ppc64le"),
        **{case: part(odd, SECONDS, case) for case in [*LEAVES, "other_endian"]},
        "page-size": shell("grep -m 1 KernelPageSize /proc/self/smaps"),
        **system.cases("ppc64le"),
        **hidden_pages.cases("ppc64le"),
        **hooks.cases("ppc64le"),
    }


def power8_cases():
    return {"holes": record("--", cross_workload("ppc64le", "shapes"), 0.08, "untouched_frame"),
            "inaccessible": hidden_pages.case("ppc64le", "inaccessible")}


guest = guest_fixture("ppc64le", cases, *portable.OPTIONS, *portable.DEBIAN_PROGRAMS,
                      "--kernel", "64k")
power8 = guest_fixture("ppc64le", power8_cases, *portable.OPTIONS, "--cpu", "power8")


class TestPortable(portable.Checks):
    target = "ppc64le"


class TestHiddenPages(hidden_pages.Checks):
    target = "ppc64le"


class TestHooks(hooks.Checks):
    pass


class TestSystem(system.Checks):
    target = "ppc64le"


def test_pages_are_large(guest):
    assert guest["page-size"].stdout.split() == ["KernelPageSize:", "64", "kB"]


@pytest.mark.parametrize("case", LEAVES)
def test_leaf_has_its_caller_once(guest, case):
    assert_share(portable.at_work(guest[case], "repeat"),
                 lambda stack: has_chain(stack, [*MAIN[1:], case, "repeat", LEAVES[case]]))


def test_big_endian_task_gets_its_address_and_a_reason(guest):
    assert_share(portable.at_work(guest["other_endian"], "repeat"), lambda stack: stack.user_names
                 == ["[truncated: unsupported-architecture]", "big_endian"])


def test_hash_mmu(power8):
    assert_chain(power8["holes"], portable.HOLES[1:])
    assert_chain(power8["inaccessible"], hidden_pages.chain("ppc64le", "inaccessible"))
