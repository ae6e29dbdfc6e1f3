"""Which tasks are sampled for a command, -p, -t and --cgroup. The tests start all of them."""

import re
import signal
from pathlib import Path

import pytest

from harness.build import workload
from harness.checks import (CHAIN, MAIN, THREAD, assert_chain, assert_count, assert_share,
                            has_chain)
from harness.recording import wait_until

CHAINS = {
    "leader": [*MAIN, "member", "spin"],
    "sibling": [*THREAD, "member", "spin"],
    "parent": [*THREAD, "parent", "member", "spin"],
    "child": [*MAIN, "start_child", "member", "spin"],
    "late-thread": [*THREAD, "member", "spin"],
    "late-child": [*THREAD, "parent", "start_child", "member", "spin"],
}


class Family:
    """A running family.c, whose members wait until work() is called."""

    def __init__(self, lab, under=()):
        # Without inlining, each member's chain is the one in the source.
        self.process = lab.spawn(*under, workload("family", "-fno-inline"), 0.2)
        for _ in range(4):
            self.process.read_line()

    @property
    def tids(self):
        rows = (line.split() for line in self.process.lines_read.splitlines())
        return {role: int(tid) for word, role, tid in rows if word == "ready"}

    def work(self):
        status, self.process.lines_read, _ = self.process.finish()
        assert status == 0

    def assert_sampled(self, recording, roles):
        recording.stdout = self.process.lines_read
        for role, tid in self.tids.items():
            stacks = recording.working.labelled(tid=tid)
            if role in roles:
                assert_count(stacks, recording.seconds_worked([tid]) * recording.rate)
                assert_share(stacks, lambda stack: has_chain(stack, CHAINS[role]))
            else:
                assert not recording.profile.stacks.labelled(tid=tid), f"{role} was sampled"


@pytest.fixture
def bystander(lab):
    """A busy process that is no test's target."""
    return lab.spawn(workload("split"), 600)


def inside(cgroup):
    return ["sh", "-ec", 'echo $$ > "$0/cgroup.procs"; exec "$@"', cgroup]


def attach(lab, *arguments):
    session = lab.start(*arguments)
    session.wait_until_sampling()
    return session


def test_command_alone_is_sampled(lab, bystander):
    recording = lab.record("--", workload("chain"), 0.3)
    assert_chain(recording, CHAIN)
    assert len(recording.profile.stacks.tally(lambda stack: stack.labels["pid"])) == 1


def test_pid_takes_threads_and_descendants_present_and_future(lab, bystander):
    family = Family(lab)
    session = attach(lab, "-p", family.process.pid)
    family.work()
    recording = session.finish()  # The target's death ends the run.
    family.assert_sampled(recording, CHAINS)
    assert {stack.labels["tid"] for stack in recording.profile.stacks} == {*family.tids.values()}


def test_several_pids_are_followed_until_the_last_one_ends(lab):
    families = [Family(lab), Family(lab)]
    session = attach(lab, "-p", ",".join(str(family.process.pid) for family in families))
    for family in families:
        family.work()
    recording = session.finish()
    for family in families:
        family.assert_sampled(recording, CHAINS)


@pytest.mark.parametrize("roles", [["parent"], ["leader", "sibling"]], ids="+".join)
def test_tid_takes_only_those_threads(lab, roles):
    family = Family(lab)
    session = attach(lab, "-t", ",".join(str(family.tids[role]) for role in roles))
    family.work()
    family.assert_sampled(session.finish(), roles)


@pytest.mark.parametrize("place", ["", "inner"])
def test_cgroup_takes_its_members_and_those_below(lab, cgroup, bystander, place):
    family = Family(lab, inside(cgroup / place))
    session = attach(lab, "--cgroup", cgroup)
    family.work()
    session.process.send_signal(signal.SIGINT)
    recording = session.finish()
    family.assert_sampled(recording, CHAINS)
    labels = {stack.labels["cgroup"] for stack in recording.profile.stacks}
    assert labels == {str(Path("/", cgroup.name, place))}


def test_cgroup_takes_a_process_that_joins_later(lab, cgroup):
    session = attach(lab, "--cgroup", cgroup)
    family = Family(lab, inside(cgroup))
    family.work()
    session.process.send_signal(signal.SIGINT)
    family.assert_sampled(session.finish(), CHAINS)


def test_cgroup_takes_a_running_process_that_is_moved_in(lab, cgroup):
    family = Family(lab)
    session = attach(lab, "--cgroup", cgroup)
    (cgroup / "cgroup.procs").write_text(str(family.process.pid))
    family.work()
    session.process.send_signal(signal.SIGINT)
    family.assert_sampled(session.finish(), CHAINS.keys() - {"child"})


def test_waiting_for_samples_reads_no_event(lab):
    """Reading a perf event interrupts its CPU, even if no target runs there."""
    def counter(file, name):
        text = Path(f"/proc/{session.process.pid}/{file}").read_text()
        return int(re.search(rf"^{name}:\s+(\d+)", text, re.M)[1])

    def reads_after(sleeps):
        wanted = counter("status", "voluntary_ctxt_switches") + sleeps
        wait_until(lambda: counter("status", "voluntary_ctxt_switches") >= wanted,
                   "unspool to wake again")
        return counter("io", "syscr")

    if not Path("/proc/self/io").exists():
        pytest.skip("this kernel does not count reads: it lacks CONFIG_TASK_IO_ACCOUNTING")
    target = lab.spawn("cat")
    target.stdin.write(b"started\n")
    target.read_line()
    session = lab.start("-p", target.pid)
    session.wait_until_sampling()
    assert reads_after(3) == reads_after(8)
