"""Processes and threads that start and end in every way that Linux offers."""

import math
import os
import shlex
import shutil
import signal

import pytest

from harness.build import workload
from harness.cases import (SECONDS, assert_chains, assert_chains_in_order, freeze, read_until_ready,
                           record_attached, scenario, twin, twin_chain, twin_library, workers)
from harness.checks import (CHAIN, MAIN, THREAD, assert_chain, assert_count,
                            assert_samples_are_due, assert_share, assert_work_sampled, has_chain,
                            spinning)
from harness.paths import UNSPOOL

NEW_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--kill-child"]
FORKED = [*MAIN, "fork_many", "fork_only", "spin"]


def test_800_processes_of_4_ms_at_99_hz(lab):
    command = scenario("life", "spawn_many", 800, workload("chain"), 0.003)
    recording = lab.record("--", *command, rate=99)
    assert len(workers(recording)) == 800
    # Each process gets one sample or none, by chance: allow four standard deviations.
    due = recording.seconds_worked() * 99
    assert abs(recording.working.samples - due) <= 4 * math.sqrt(due)
    assert_share(spinning(recording), lambda stack: has_chain(stack, CHAIN))
    assert_share(recording.profile.stacks, lambda stack: stack.labels["unwind"] == "complete")


def test_short_processes_at_a_high_rate(lab):
    recording = lab.record("--", *scenario("life", "spawn_many", 150, workload("chain"), 0.003))
    assert_chain(recording, CHAIN)
    assert_share(recording.profile.stacks, lambda stack: stack.labels["unwind"] == "complete")


@pytest.mark.parametrize("case, chain", [
    ("fork_only", [*MAIN, "fork_only", "spin"]),
    ("vfork_only", [*MAIN, "vfork_only", "spin"]),
    ("fork_from_thread", [*THREAD, "forking_thread", "fork_only", "spin"]),
    ("clone_vm", ["clone", "cloned", "spin"]),
    ("relay", [*THREAD, "relay_runner", "spin"]),
    ("failed_exec", [*MAIN, "failed_exec", "spin"]),
], ids=lambda value: value if isinstance(value, str) else "")
def test_without_exec(lab, case, chain):
    assert_chain(lab.record("--", *scenario("life", case)), chain)


@pytest.mark.parametrize("case", ["spawn", "vfork_and_exec", "exec_from_thread",
                                  "exec_after_leader_exits", "exec_from_memfd"])
def test_exec(lab, case):
    # Both programs have fixed addresses, so a mapping that outlived the exec would give wrong
    # frames.
    command = scenario("life", case, workload("chain", "-no-pie"), SECONDS, flags=["-no-pie"])
    assert_chain(lab.record("--", *command), CHAIN)


@pytest.mark.parametrize("mode", [0o4755, 0o2755, 0o711], ids=["setuid", "setgid", "unreadable"])
def test_exec_that_makes_a_process_undumpable(lab, publish, mode):
    program = publish(workload("chain"))
    if os.statvfs(program).f_flag & os.ST_NOSUID:
        pytest.skip("/tmp is mounted nosuid")
    program.chmod(mode)
    recording = lab.record("--user", "nobody", "--", "sh", "-c", '"$0" 0.1; exec "$0" 0.1',
                           program)
    assert_chain(recording, CHAIN)


def test_daemon_is_followed_after_its_parents_have_gone(lab):
    recording = lab.record("-d", 100, "--", *scenario("life", "daemonize"))
    assert_chain(recording, [*MAIN, "daemonize", "spin"])


@pytest.mark.parametrize("attach", [False, True], ids=["command", "attached"])
def test_threads_that_outlive_their_leader(lab, attach):
    command = scenario("life", "leader_exits", seconds=0.1)
    recording = record_attached(lab, command) if attach else lab.record("--", *command)
    assert_chains_in_order(recording, [[*THREAD, "survivor", "spin"], [*THREAD, "worker", "spin"]])


def test_short_forks_of_an_attached_process(lab):
    recording = record_attached(lab, scenario("life", "fork_many", 80, seconds=0.003))
    assert_chain(recording, FORKED)
    assert_samples_are_due(recording)


def test_one_pid_for_two_programs_in_turns(lab):
    script = 'for i in 1 2 3 4 5; do for p; do "$0" 0 spawn_as 77 "$p" 0.02; done; done'
    recording = lab.record("--", "sh", "-ec", script, workload("life"), twin("alpha", "-no-pie"),
                           twin("omega", "-no-pie"), under=[*NEW_PID_NAMESPACE, "--mount-proc"])
    assert {stack.labels["pid"] for stack in recording.working} == {77}
    assert_chains(recording,
                  lambda stack: twin_chain("alpha" if "alpha" in stack.names else "omega"))
    assert_share(recording.working, lambda stack: "alpha" in stack.names, 0.4)
    assert_share(recording.working, lambda stack: "omega" in stack.names, 0.4)


def test_unrelated_process_that_reuses_the_pid_of_a_target_is_not_sampled(lab):
    """Process 77 works and ends, and an unrelated process then gets its pid.

    A second target keeps the recording going meanwhile.
    """
    script = """
        mkfifo go end
        "$1" 0 spawn_as 77 /bin/sh -c 'read word < go; exec "$0" 0.15' "$2" & first=$!
        cat end & keeper=$!
        until [ -e /proc/77 ]; do sleep 0.01; done
        "$0" record -F 4999 --no-lines -p 77,$keeper & profiler=$!
        until grep -q poll /proc/$profiler/wchan; do sleep 0.01; done
        echo > go; wait $first
        "$1" 0 spawn_as 77 "$3" 0.1 > /dev/null
        echo > end; wait $profiler"""
    session = lab.start(under=[*NEW_PID_NAMESPACE, "--mount-proc", "sh", "-ec", script, UNSPOOL,
                               workload("life"), twin("alpha"), twin("omega")])
    assert_chain(session.finish(), twin_chain("alpha"))


@pytest.mark.parametrize("proc", [["--mount-proc"], []], ids=["own-proc", "foreign-proc"])
def test_unspool_in_a_pid_namespace(lab, proc):
    """The program deletes itself at once, so /proc is the only way to its file."""
    shutil.copy(workload("chain"), lab.folder)
    script = f"exec 3< chain; rm chain; exec {workload('life')} 0 exec_from_memfd /dev/fd/3 0.15"
    recording = lab.record("--", "sh", "-ec", script, under=[*NEW_PID_NAMESPACE, *proc])
    assert_chain(recording, CHAIN)
    assert {stack.labels["tid"] for stack in recording.working} == {*workers(recording)}


@pytest.mark.parametrize("outer", [[], [*NEW_PID_NAMESPACE, "--mount-proc"]],
                         ids=["from-outside", "nested"])
def test_command_in_a_pid_namespace(lab, outer):
    recording = lab.record("--", *NEW_PID_NAMESPACE, "--mount-proc", workload("chain"), SECONDS,
                           under=outer)
    assert_chain(recording, CHAIN)
    assert workers(recording) == [1]
    assert all(stack.labels["pid"] > 1 for stack in recording.working)


@pytest.mark.parametrize("offset", [100000, -5])
def test_unspool_in_a_time_namespace(lab, offset):
    """unspool's clock then differs from the one that gives samples and mappings their times."""
    if not os.path.exists("/proc/self/ns/time"):
        pytest.skip("this kernel has no time namespaces")
    command = scenario("life", "fork_many", 20, seconds=0.012)
    under = ["unshare", "--time", f"--monotonic={offset}"]
    assert_chain(record_attached(lab, command, under=under), FORKED)


def resume(session):
    """Lets a stopped unspool continue, and waits until it has caught up."""
    session.process.send_signal(signal.SIGCONT)
    session.wait_until_sampling()


def storm(**options):
    return scenario("loader", "storm", twin_library("alpha"), twin_library("omega"), **options)


@pytest.mark.floods
def test_lost_mapping_records_truncate_stacks_until_proc_is_read(lab):
    session = lab.start("--", "taskset", "-c", min(os.sched_getaffinity(0)), *storm())
    read_until_ready(session.process)
    freeze(session.process)
    session.process.stdin.write(b"\n")
    read_until_ready(session.process)
    resume(session)
    recording = session.finish()

    assert "mapping records" in recording.stderr
    assert_work_sampled(recording)
    lost = recording.working.labelled(unwind="mappings-lost")
    before, during, after = (seconds * recording.rate for _, seconds in recording.work_reports)
    assert_count(lost, during)
    assert_share(lost, lambda stack: stack.user_names == ["[truncated: mappings-lost]"], 1)
    for user, name, due in ("use_first", "alpha", before), ("use_second", "omega", after):
        stacks = spinning(recording).through(user)
        assert_count(stacks, due)
        assert_share(stacks,
                     lambda stack: has_chain(stack, twin_chain(name, [*MAIN, "storm", user])))


@pytest.mark.parametrize("born", ["before", "during"])
@pytest.mark.floods
def test_short_children_are_whole_again_after_a_loss(lab, born):
    """The children's parent hardly runs, so it has no sample that would make unspool read its
    mappings again.
    """
    server = shlex.join(map(str, scenario("life", "fork_many", 80, seconds=0.003)))
    flood = shlex.join(map(str, storm(seconds=0))) + " < /dev/null > /dev/null"
    script = {"before": f"(read word < go; {flood}; echo ready) & {server}",
              "during": f"echo ready; read word < go; {flood}; {server}; :"}[born]
    os.mkfifo(lab.folder / "go")
    session = lab.start("--", "taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-ec", script)
    read_until_ready(session.process)
    freeze(session.process)
    (lab.folder / "go").write_text("\n")
    read_until_ready(session.process)
    resume(session)
    recording = session.finish()
    children = workers(recording)[-80:]
    stacks = spinning(recording).where(lambda stack: stack.labels["tid"] in children)
    assert_count(stacks, recording.seconds_worked(children) * recording.rate)
    assert_share(stacks, lambda stack: has_chain(stack, FORKED))
