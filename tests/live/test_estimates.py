"""Proportions and sums are right at every rate and period, whatever the program's own rhythm."""

import math

import pytest

from harness.account import recording_account
from harness.build import workload
from harness.checks import assert_samples_are_due, assert_work_sampled


def weight(stacks):
    return sum(stack.values[1] for stack in stacks)


def assert_first_has_a_quarter(recording):
    """Within four standard deviations of what independent samples would give."""
    first, second = (recording.working.through(name) for name in ["first", "second"])
    deviation = math.sqrt(0.25 * 0.75 / (first.samples + second.samples))
    assert weight(first) / weight(first + second) == pytest.approx(0.25, abs=4 * deviation)


@pytest.mark.parametrize("flags, loop_rate, seconds", [
    (["-F", 100], 100, 2), (["-F", 500], 1000, 0.6), (["-c", 1000000], 1000, 0.5)])
def test_a_loop_at_the_samplers_rate(lab, flags, loop_rate, seconds):
    assert_first_has_a_quarter(
        lab.record(*flags, "--", workload("rhythms"), "loop", loop_rate, seconds, rate=None))


def test_callers_that_take_page_faults_in_turn(lab):
    recording = lab.record("-e", "page-faults", "-c", 100, "--", "taskset", 1, workload("rhythms"),
                           "faults", 400, rate=None)
    assert_first_has_a_quarter(recording)
    assert weight(recording.working) == pytest.approx(40000, abs=200)


def test_a_burst_of_page_faults_at_the_default_rate(lab):
    stacks = lab.record("-e", "page-faults", "--", workload("rhythms"), "burst", rate=None).working
    assert weight(stacks.through("first")) == pytest.approx(1000, rel=0.1)
    assert weight(stacks.through("second")) == pytest.approx(40000, rel=0.1)
    assert stacks.samples < 2000


def test_short_work_on_a_cpu_that_was_idle(lab):
    """An idle CPU has no scheduler ticks, so the kernel would throttle a timer that ran on."""
    recording = lab.record("--", workload("rhythms"), "naps", 10, rate=19999)
    assert recording_account(recording).throttles == 0
    assert_work_sampled(recording)


@pytest.mark.parametrize("rate, seconds", [(999, 1.5), (9999, 0.5)])
def test_cpu_time_is_that_of_the_tasks_own_clock(lab, rate, seconds):
    """A task's own CPU clock leaves out steal time, so the samples must too."""
    recording = lab.record("--", workload("chain"), seconds, rate=rate)
    assert weight(recording.working) == recording.working.samples * recording.profile.period
    assert_samples_are_due(recording)


def test_commands_that_are_shorter_than_the_period(lab):
    """Each has a sample with a chance of 0.4, so all 24 lack one once in 200,000 runs."""
    chain = workload("chain")
    runs = (lab.record("--", chain, 0.4, rate=1).working for _ in range(24))
    sampled = next(filter(None, runs))
    assert weight(sampled) == sampled.samples * 10 ** 9


def test_samples_that_the_kernel_skips_are_counted_as_lost(lab):
    recording = lab.record("--", workload("map_reader"), 0.5)
    account, due = recording_account(recording), recording.seconds_worked() * recording.rate
    assert account.written < 0.9 * due
    assert 0.25 * (due - account.written) < account.skipped < 1.1 * due - account.written
