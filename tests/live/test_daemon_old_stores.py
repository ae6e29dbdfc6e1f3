"""The stores in tests/fixtures/stores open whole. Google's protobuf library says what they hold."""

import collections
import gzip
import itertools
import shutil

import pytest
from google.protobuf.internal.decoder import _DecodeVarint

from harness.daemon import Daemon
from harness.paths import ROOT
from harness.profile import Profile, Stacks, message_class
from harness.recording import wait_until
from harness.reporting import folded, report

STORES = ROOT / "tests/fixtures/stores"
SAMPLES = {"1b4cbe1": 269, "0.1.0": 272, "format-2": 472}


def stacks_in(files):
    return Stacks(stack for file in files for stack in Profile(file).stacks)


def profiles_of(version):
    return sorted((STORES / version).glob("*.pb.gz"))


def totals(stacks):
    """Each value, for each chain of names with its labels. Beside waits, CPU time is running."""
    sums, has_waits = collections.Counter(), any("state" in stack.labels for stack in stacks)
    for stack in stacks:
        labels, values = stack.labels, stack.values
        if has_waits and "state" not in labels:
            labels, values = {**labels, "state": "running"}, [*values, 0, values[1]]
        for kind, value in enumerate(values):
            sums[tuple(stack.names), frozenset(labels.items()), kind] += value
    return sums


@pytest.mark.parametrize("version", SAMPLES)
def test_report_reads_every_stack(tmp_path, version):
    expected = stacks_in(profiles_of(version))
    assert expected.samples == SAMPLES[version]
    report(STORES / version, "-o", tmp_path / "merged.pb.gz")
    assert totals(Profile(tmp_path / "merged.pb.gz").stacks) == totals(expected)
    assert sum(folded(STORES / version, "--sample-type=samples").values()) == SAMPLES[version]


@pytest.mark.parametrize("version", SAMPLES)
def test_the_daemon_keeps_and_serves_every_stack(lab, idle, version):
    shutil.copytree(STORES / version, lab.folder / "store")
    daemon = Daemon(lab, idle, interval=0.1)
    daemon.wait_for_more("store_writes_total")
    first, *_, last = map(Profile, profiles_of(version))
    served = daemon.profile(
        f"/profile?since={first.start - 1:.3f}&until={last.start + last.duration + 1:.3f}")
    assert totals(served.stacks) == totals(stacks_in(profiles_of(version)))
    assert all((daemon.store / file.name).read_bytes() == file.read_bytes()
               for file in profiles_of(version))


def milliseconds_in(file):
    """Reads the field `steps` of docs/time.md, which unspool writes first."""
    message = message_class().FromString(gzip.decompress(file.read_bytes()))
    for field, _ in message.ListFields():
        message.ClearField(field.name)
    data, numbers = message.SerializeToString(), []
    at = 0
    for _ in range(4):  # the tag and the length of the times, and then of their steps
        size, at = _DecodeVarint(data, at)
    end = at + size
    while at < end:
        number, at = _DecodeVarint(data, at)
        numbers.append(number)
    return list(itertools.accumulate(numbers))


def test_report_reads_the_times_of_format_2():
    for file in profiles_of("format-2")[:2]:
        times = milliseconds_in(file)
        for until in times[len(times) // 4], times[len(times) // 2] + 1, times[-1]:
            assert sum(folded(file, f"--until=+{until}ms").values()) == sum(
                time < until for time in times) > 0
    whole, *parts = (sum(folded(*profiles_of("format-2")[3:], *flags).values())
                     for flags in ([], ["--until=+2.5s"], ["--since=+2.5s"]))
    assert sum(parts) == whole > max(parts)


def test_push_resumes_from_the_old_position(lab, idle, pyroscope):
    shutil.copytree(STORES / "0.1.0", lab.folder / "store")
    pyroscope.checks_dates = False
    due = stacks_in(profiles_of("0.1.0")[2:])
    daemon = Daemon(lab, idle, push=pyroscope.url)
    wait_until(lambda: daemon.metrics()["push_samples_total"] >= due.samples, "the push")
    daemon.stop()

    def names(stack):
        return stack.labels["comm"], *stack.names

    assert pyroscope.received.tally(names) == pyroscope.stacks.tally(names) == due.tally(names)
