"""`record --wall` and the service's `wall`, against the workloads' own clocks."""

import re
import signal
from pathlib import Path

import pytest

from harness.checks import assert_share
from harness.daemon import Daemon
from harness.jdks import compile_java, every_release, home_of
from harness.paths import UNSPOOL, WORKLOADS
from harness.profile import Profile
from harness.python_stacks import is_whole, python_frames
from harness.recording import wait_until
from harness.reporting import report
from harness.waits import (CPU, OFF_CPU, TYPES, WALL, assert_deadlock, assert_stall, assert_whole,
                           calls, deadlocked, own_seconds, seconds, state_shares, thread_states,
                           waits)

PYTHON = "/usr/bin/python3"


def test_a_stall_on_a_lock_leads_to_its_holder(lab):
    recording = lab.record("--wall", "--", *waits("stall", 8, 0.3), rate=None)
    assert_stall(recording)
    profile = recording.profile
    assert (profile.sample_types, profile.period_type) == (TYPES, "cpu/nanoseconds")
    for stack in profile.stacks:
        assert stack.values[WALL] == stack.values[CPU] + stack.values[OFF_CPU]
        assert not stack.values[OFF_CPU if stack.labels["state"] == "running" else CPU]
    assert {stack.labels["thread"] for stack in profile.stacks.labelled(idle="yes")} == {"pool"}
    assert re.search(r"sleeping +\w*pthread_mutex_lock <- stall <- main\n"
                     r" +woken by holder, in .*hold_lock", recording.stderr)
    assert re.search(r"Idle threads: .* <- await_work", recording.stderr)


def test_a_timer_wakes_without_the_stack_that_it_interrupted(lab):
    """The napper is often woken on the CPU on which the other thread spins."""
    process = lab.spawn("taskset", "1", *waits("busy", 0))
    process.read_line()
    naps = lab.record("--wall", "-p", process.pid, "-d", 0.2).profile.stacks.where(
        lambda stack: stack.labels["thread"] == "napper" and "waker" in stack.labels)
    assert_share(naps, lambda stack: stack.labels["waker_thread"] == "[interrupt]" and all(
        name.endswith("_[k]") for name in stack.labels["waker"].split(";")), least=0.9)


def test_long_waits_are_exact_among_many_short_ones(lab):
    recording = lab.record("--wall", "--", *waits("mixture", 20000, 0.1), rate=None)
    stacks = recording.profile.stacks
    assert seconds(stacks.through("long_wait"), OFF_CPU) == pytest.approx(
        own_seconds(recording, "long_wait"), rel=0.01)
    assert seconds(stacks.through("short_waits")) == pytest.approx(
        own_seconds(recording, "short_waits"), rel=0.15)
    # Copying the waker's stack takes a fifth of such a wait, and must not shorten the sleep.
    assert seconds(stacks.through("short_waits").labelled(state="sleeping")) > 20000 * 40e-6
    assert stacks.samples < 2000
    assert_whole(stacks.through("mixture"))


@pytest.mark.parametrize("scenario, function, name", [
    (["switches", 400000], "take_turns", "take_turns"),
    (["spinners", 2, 0.7], "spin_for_a_while", "spinner")], ids=["switches", "spinners"])
def test_wall_time_sums_to_the_lifetimes(lab, scenario, function, name):
    """Other programs may take a share of the CPU too, which only adds to the runnable time."""
    recording = lab.record("--wall", "--threads", 2, "--", *waits(*scenario))
    stacks = recording.profile.stacks.through(function)
    assert seconds(stacks) == pytest.approx(own_seconds(recording, name), rel=0.02)
    shares = state_shares(stacks)
    assert shares["running"] < 0.52
    assert name != "spinner" or shares["running"] + shares["runnable"] > 0.99


@pytest.mark.parametrize("state", ["sleeping", "stopped"])
def test_threads_that_never_wake(lab, state):
    process = deadlocked(lab)
    if state == "stopped":
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: thread_states(process) == {"T"}, "the stop")
    recording = lab.record("--wall", "-p", process.pid, "-d", 1, rate=None)
    assert_deadlock(recording.profile.stacks, recording.profile.duration)
    assert set(state_shares(recording.profile.stacks)) == {state}
    assert recording.profile.stacks.samples == 2


def test_threads_that_are_killed_midway(lab):
    process = deadlocked(lab)
    session = lab.start("--wall", "-p", process.pid)
    session.wait_until_sampling()
    lab.spawn("sleep", 0.3).finish()
    process.kill()
    recording = session.finish()
    locked = recording.profile.stacks.through("lock_both")
    assert len({stack.labels["tid"] for stack in locked}) == 2
    assert 2 * 0.3 < seconds(locked) < 2 * recording.profile.duration
    assert_whole(locked)


def test_only_the_chosen_thread_and_time_count(lab):
    process = deadlocked(lab, 2)
    recording = lab.record("--wall", "-t", process.pid, "--delay", 0.2, "-d", 0.5)
    assert {stack.labels["tid"] for stack in recording.profile.stacks} == {process.pid}
    assert seconds(recording.profile.stacks) == pytest.approx(recording.profile.duration, rel=0.02)


def test_a_cgroup_has_its_own_threads(lab, cgroup):
    inside, _ = deadlocked(lab), deadlocked(lab)
    (cgroup / "inner/cgroup.procs").write_text(str(inside.pid))
    recording = lab.record("--wall", "--cgroup", cgroup, "-d", 0.5)
    assert {stack.labels["pid"] for stack in recording.profile.stacks} == {inside.pid}
    assert_deadlock(recording.profile.stacks, recording.profile.duration)


def test_waits_for_a_child_and_for_a_disk(lab):
    recording = lab.record("--wall", "--", *waits("states", 0.2, 20))
    stacks = recording.profile.stacks
    assert 0.2 <= seconds(stacks.through("await_child").labelled(state="blocked")) <= own_seconds(
        recording, "await_child")
    if stacks.through("submit_bio") or stacks.through("io_schedule"):
        assert stacks.through("await_disk").labelled(state="io")


@pytest.mark.floods
def test_a_crowd_raises_the_period_and_loses_nothing(lab):
    recording = lab.record("--wall", "--", *waits("crowd", 2000, 1.5), rate=None)
    assert "picked at random" in recording.stderr and "ring was full" not in recording.stderr
    timed = recording.profile.stacks.through("wake_often").where(
        lambda stack: not re.search("barrier_wait|dprintf", " ".join(stack.names)))
    assert seconds(timed) == pytest.approx(own_seconds(recording, "wake_often"), rel=0.15)


def test_python_frames_of_waits_and_wakers(lab):
    """One thread is asleep before the start, and stays so. Another is woken during the run."""
    process = lab.spawn(PYTHON, "-S", WORKLOADS / "waits/locks.py")
    process.read_line()
    session = lab.start("--wall", "-p", process.pid)
    session.wait_until_sampling()
    process.stdin.write(b"\n")
    process.read_line()
    session.process.send_signal(signal.SIGINT)
    recording = session.finish()

    def waiting_in(function):
        return recording.profile.stacks.labelled(state="sleeping").where(
            lambda stack: function in [name for name, _, _ in python_frames(stack)])

    assert seconds(waiting_in("forever")) >= 0.9 * recording.profile.duration
    assert all(map(is_whole, waiting_in("forever") + waiting_in("briefly")))
    assert any(re.search("<module>;release;.*sem_post", stack.labels.get("waker", ""))
               for stack in waiting_in("briefly"))


@every_release
def test_java_frames_of_a_deadlock(lab, release):
    classes = compile_java([WORKLOADS / "waits/Deadlock.java"])
    process = lab.spawn(home_of(release) / "bin/java", "-cp", classes, "Deadlock")
    process.read_line()
    recording = lab.record("--wall", "-p", process.pid, "-d", 0.3)
    locked = recording.profile.stacks.through("Deadlock.lockBoth")
    assert seconds(locked) == pytest.approx(2 * recording.profile.duration, rel=0.05)
    assert_whole(locked)
    assert calls(locked.labelled(thread="backwards")[0].names, "Deadlock.run", "Deadlock.lockBoth")
    assert "Deadlock.lockBoth  Deadlock.java:" in lab.spawn(
        UNSPOOL, "stacks", "-p", process.pid, "--no-lines").finish()[1]


def test_each_interval_and_scrape_has_its_part_of_a_long_wait(lab):
    daemon = Daemon(lab, deadlocked(lab), wall="yes", interval=0.7, frequency=19)
    scrape = daemon.profile("/debug/pprof/profile?seconds=1")
    assert_deadlock(scrape.stacks, scrape.duration)
    daemon.wait_for_more("store_writes_total", 1)
    taken, written, lost = daemon.stop()
    assert (taken, lost) == (written, 0)
    profiles = list(map(Profile, daemon.files()))
    assert len(profiles) >= 3
    for profile in profiles:
        assert seconds(profile.stacks) == pytest.approx(2 * profile.duration, rel=0.02, abs=0.02)
        assert_whole(profile.stacks)


def test_a_store_opens_whole_after_the_setting_has_changed(lab, busy):
    daemon = Daemon(lab, busy, interval=0.2, frequency=499)
    for wall in "yes", "no":
        daemon.wait_for_more("store_writes_total", 1)
        daemon.reload(wall=wall)
    daemon.wait_for_more("store_writes_total", 2)
    served = daemon.profile("/profile")
    daemon.stop()
    assert served.sample_types == TYPES and "could not be read" not in " ".join(served.comments)
    assert "recorded without --wall" in report(daemon.store, "-o", "-")
    report(daemon.store, "-o", lab.folder / "sum.pb.gz")
    assert Profile(lab.folder / "sum.pb.gz").stacks.samples == daemon.stored().samples


def scheduler_hooks(pid):
    return re.findall(r"tp_name:\s*(sched_(?:switch|waking|exit_tp))",
                      "".join(file.read_text() for file in Path(f"/proc/{pid}/fdinfo").iterdir()))


@pytest.mark.parametrize("options", [[], ["--wall"]])
def test_only_wall_hooks_the_scheduler(lab, idle, options):
    session = lab.start(*options, "-p", idle.pid)
    session.wait_until_sampling()
    assert ("sched_switch" in scheduler_hooks(session.process.pid)) == bool(options)
    assert options or not scheduler_hooks(session.process.pid)


def test_a_cpu_recording_of_a_target_that_waits_suggests_wall(lab):
    assert "--wall shows where" in lab.record("--", *waits("stall", 8, 0.3)).stderr
    assert "add --wall" in lab.record("-p", deadlocked(lab).pid, "-d", 0.1).stderr
