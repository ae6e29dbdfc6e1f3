"""Waits and probes, whose hooks differ from one kernel to the next.

The guest needs --icount. To use these cases, a test module adds cases(ARCH) to those of its guest,
and derives a class from Checks.
"""

import functools

import pytest

from harness.checks import assert_share
from harness.guest import cross_workload, record, shell
from harness.waits import (assert_deadlock, assert_exact_hits, assert_growth, assert_stall, calls,
                           own_seconds, program, seconds, state_shares)
from system import finished

# unspool is slow to start here, so one recording has all the scenarios. The guest has one CPU.
WALL = """mkdir /sys/fs/cgroup/limited
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
echo 10000 50000 >/sys/fs/cgroup/limited/cpu.max
"$1" deadlock 0 >ready & hung=$!
"$2" 0 sleep >probed & probed=$!
until [ -s ready ] && grep -q ready probed; do sleep 0.05; done
start -a --wall
"$1" stall 0 0.1
"$1" spinners 2 0.15
sh -c 'echo $$ >/sys/fs/cgroup/limited/cgroup.procs; exec "$0" spinners 1 0.6' "$1" >limited
"$2" 0.03 >probed
kill $recorder; wait $recorder
kill $hung $probed
echo -cpu >/sys/fs/cgroup/cgroup.subtree_control"""
ROUNDS = 20
MEGABYTES = 16


def cases(target):
    build = functools.partial(program, build=functools.partial(cross_workload, target))
    hits = build("probes/hits")
    return {
        "wall": shell(WALL, build("waits/waits"), build("probes/return_probed"), rate=4999),
        "usdt": shell('unspool record --no-lines -c 1 -e "usdt:$1:shop:order" --weight arg1 -- '
                      f'"$1" {ROUNDS}', hits),
        "memory": record("--memory", "--", build("probes/growth"), MEGABYTES),
    }


class Checks:
    def test_a_stall_and_its_waker(self, guest):
        assert_stall(finished(guest["wall"]))

    def test_threads_that_never_wake(self, guest):
        profile = finished(guest["wall"]).profile
        assert_deadlock(profile.stacks, profile.duration)

    def test_two_spinners_on_one_cpu(self, guest):
        recording = finished(guest["wall"])
        stacks = recording.profile.stacks.through("spin_for_a_while").labelled(cgroup="/")
        assert seconds(stacks) == pytest.approx(own_seconds(recording, "spinner"), rel=0.02)
        shares = state_shares(stacks)
        assert (shares["running"], shares["runnable"]) == pytest.approx((0.5, 0.5), abs=0.1)

    def test_a_throttled_cgroup(self, guest):
        stacks = finished(guest["wall"]).profile.stacks.labelled(cgroup="/limited")
        assert state_shares(stacks.through("spin_for_a_while"))["throttled"] == pytest.approx(
            0.8, abs=0.07)

    def test_stacks_go_through_return_probes(self, guest):
        stacks = finished(guest["wall"]).profile.stacks.through("inner")
        assert {"running", "sleeping"} <= set(state_shares(stacks))
        assert_share(stacks, lambda stack: calls(stack.names, "main", "outer", "middle", "inner"),
                     least=0.95)

    def test_a_usdt_probe_and_its_argument(self, guest):
        assert_exact_hits(guest["usdt"], ROUNDS)

    def test_the_growth_of_memory(self, guest):
        assert_growth(guest["memory"], MEGABYTES)
