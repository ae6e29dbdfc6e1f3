"""The stores in tests/fixtures/stores open whole. Google's protobuf library says what they hold."""

import collections
import shutil

import pytest

from harness.daemon import Daemon
from harness.paths import ROOT
from harness.profile import Profile, Stacks
from harness.recording import wait_until
from harness.reporting import folded, report

STORES = ROOT / "tests/fixtures/stores"
SAMPLES = {"1b4cbe1": 269, "0.1.0": 272}


def stacks_in(files):
    return Stacks(stack for file in files for stack in Profile(file).stacks)


def profiles_of(version):
    return sorted((STORES / version).glob("*.pb.gz"))


def totals(stacks):
    """Each value, for each chain of names with its labels."""
    sums = collections.Counter()
    for stack in stacks:
        for kind, value in enumerate(stack.values):
            sums[tuple(stack.names), frozenset(stack.labels.items()), kind] += value
    return sums


@pytest.mark.parametrize("version", SAMPLES)
def test_report_reads_every_stack(tmp_path, version):
    expected = stacks_in(profiles_of(version))
    assert expected.samples == SAMPLES[version]
    report(STORES / version, "-o", tmp_path / "merged.pb.gz")
    assert totals(Profile(tmp_path / "merged.pb.gz").stacks) == totals(expected)
    assert sum(folded(STORES / version).values()) == SAMPLES[version]


@pytest.mark.parametrize("version", SAMPLES)
def test_the_daemon_keeps_and_serves_every_stack(lab, idle, version):
    shutil.copytree(STORES / version, lab.folder / "store")
    daemon = Daemon(lab, idle, interval=0.1)
    daemon.wait_for_more("store_writes_total")
    served = daemon.profile("/profile?since=2026-12-29T06:00:00Z&until=2026-12-29T06:18:00Z")
    assert totals(served.stacks) == totals(stacks_in(profiles_of(version)))
    assert all((daemon.store / file.name).read_bytes() == file.read_bytes()
               for file in profiles_of(version))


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
