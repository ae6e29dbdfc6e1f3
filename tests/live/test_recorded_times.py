"""Compares the times of recorded samples with the program's own clock."""

import gzip
import re

import pytest

from harness.build import output_of
from harness.profile import Profile, message_class
from harness.reporting import folded

PHASES = """
import time
def first(end):
    while time.time() < end: pass
def nap(end):
    time.sleep(end - time.time())
def second(end):
    while time.time() < end: pass
for phase in first, nap, second:
    start = time.time()
    phase(start + 0.2)
    print(phase.__name__, start, time.time())
"""


def phases(lab, *flags, under=()):
    recording = lab.record(*flags, "--", "/usr/bin/python3", "-c", PHASES, under=under)
    return recording.path, {name: (float(start), float(end)) for name, start, end
                            in map(str.split, recording.stdout.splitlines())}


def amounts(path, since, until, *flags):
    """Returns the amount in each phase's function."""
    stacks = folded(path, f"--since={since:.6f}", f"--until={until:.6f}", *flags)
    found = {name: sum(value for stack, value in stacks.items() if name in stack.split(";"))
             for name in ("first", "nap", "second")}
    return {name: value for name, value in found.items() if value}


@pytest.mark.parametrize("flags, under", [
    ([], []), (["--threads=2"], []), ([], ["unshare", "--time", "--monotonic=86400"])])
def test_each_sample_is_within_a_millisecond_of_its_time(lab, flags, under):
    path, spans = phases(lab, *flags, under=under)
    for name in "first", "second":
        start, end = spans[name]
        whole = amounts(path, start - 10, end + 10)[name]
        assert amounts(path, start - 0.001, end)[name] == whole
        assert 0 < amounts(path, start, (start + end) / 2)[name] < whole


def test_a_wait_covers_the_time_that_it_lasted(lab):
    path, spans = phases(lab, "--wall")
    start, _ = spans["nap"]
    assert amounts(path, start + 0.1, start + 0.15, "--sample-type=wall") == {
        "nap": pytest.approx(0.05e9, abs=1e6)}


def test_go_tool_pprof_reads_the_same_totals_and_records(lab):
    path, _ = phases(lab, "--wall")
    message = message_class().FromString(gzip.decompress(path.read_bytes()))
    size = message.ByteSize()
    raw = output_of("go", "tool", "pprof", "-symbolize=none", "-raw", path)
    records = [tuple(map(int, values.split()))
               for values in re.findall(r"^((?: +\d+){4}):", raw, re.M)]
    assert sorted(records) == sorted(tuple(stack.values) for stack in Profile(path).stacks)
    keys = {(tuple(sample.location_id), str(sample.label)) for sample in message.sample}
    assert len(keys) == len(message.sample)
    message.DiscardUnknownFields()
    assert message.ByteSize() < size
