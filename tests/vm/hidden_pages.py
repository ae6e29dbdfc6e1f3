"""Stack pages that fault when they are touched, for every form of page table.

The guest needs --icount. To use these cases, a test module adds cases(ARCH) to those of its guest,
and derives a class from Checks that sets `target`.
"""

from harness.checks import (MAIN, assert_chain, assert_share, assert_work_sampled,
                            is_truncated_part, spinning)
from harness.guest import cross_workload, record, shell
from portable import FIBER_START, rooted
from system import finished

SECONDS = 0.08
BALANCED_SECONDS = 0.2

# This turns on NUMA balancing, as on a host with two nodes, and makes the kernel scan early and
# often.
BALANCING = """trap 'echo 0 >/proc/sys/kernel/numa_balancing' EXIT
mkdir debug; mount -t debugfs none debug
echo 20 >debug/sched/numa_balancing/scan_delay_ms
echo 16 >debug/sched/numa_balancing/scan_size_mb
echo 10 >debug/sched/numa_balancing/scan_period_min_ms
echo 10 >debug/sched/numa_balancing/scan_period_max_ms
umount debug
echo 1 >/proc/sys/kernel/numa_balancing
"$@\""""

# With one node and no balancing, a recording does not prepare for hidden pages.
SLOW_BALANCING = """trap 'echo 0 >/proc/sys/kernel/numa_balancing' EXIT
echo 1 >/proc/sys/kernel/numa_balancing
"$@\""""

SWAP = """insmod /lib/modules/brd.ko rd_nr=1 rd_size=8192
mkswap /dev/ram0 >&2; swapon /dev/ram0
trap 'swapoff /dev/ram0; rmmod brd' EXIT
"$@\""""

RESTRICTED_POINTERS = """trap 'echo 0 >/proc/sys/kernel/kptr_restrict' EXIT
echo 2 >/proc/sys/kernel/kptr_restrict
"$@\""""


def within(script, case):
    return shell(script, *case.words)


def case(target, name, *options, seconds=SECONDS):
    plain = record(*options, "--", cross_workload(target, "unreachable"), seconds, name)
    return plain if target == "arm64" else within(SLOW_BALANCING, plain)


def chain(target, name):
    return rooted(target, [*MAIN, name, "far_below", "spin"])


def cases(target):
    balanced = within(BALANCING, case(target, "balanced", seconds=BALANCED_SECONDS))
    return {
        "inaccessible": case(target, "inaccessible"),
        "huge": case(target, "huge", "--max-stack", "32K"),
        "balanced": balanced,
        "balanced-restricted": within(RESTRICTED_POINTERS, balanced),
        "swapped": within(SWAP, case(target, "swapped")),
    }


def assert_true_parts(stacks, whole):
    assert_share(stacks, lambda stack: stack.labels["unwind"] == "stack-not-captured"
                 and is_truncated_part(stack, whole))


class Checks:
    target = None

    def test_page_without_access_rights(self, guest):
        assert_chain(finished(guest["inaccessible"]), chain(self.target, "inaccessible"))

    def test_huge_page_without_access_rights(self, guest):
        assert_chain(finished(guest["huge"]), [FIBER_START, "fiber_main", "far_below", "spin"])

    def test_numa_balancing(self, guest):
        assert_chain(finished(guest["balanced"]), chain(self.target, "balanced"))
        assert "warning" not in guest["balanced"].stderr

    def test_numa_balancing_without_the_page_tables(self, guest):
        """This also shows that the kernel does hide pages in the test above."""
        recording = finished(guest["balanced-restricted"])
        assert "warning: NUMA" in recording.stderr and "kptr_restrict" in recording.stderr
        assert_true_parts(
            spinning(recording).where(lambda stack: stack.labels["unwind"] != "complete"),
            chain(self.target, "balanced"))

    def test_swap_entry_is_not_taken_for_an_address(self, guest):
        assert_work_sampled(finished(guest["swapped"]))
        assert_true_parts(spinning(guest["swapped"]), chain(self.target, "swapped"))
