"""`record -o` writes the formats of the Firefox Profiler and of Perfetto by their extensions."""

import gzip
import json

import pytest

from harness import perfetto
from harness.build import workload


def test_firefox_format_has_the_cpu_time_and_the_times_of_the_run(lab):
    recording = lab.record("-o", "out.json.gz", "--", workload("chain"), 0.2, output="out.json.gz")
    profile = json.loads(gzip.decompress(recording.path.read_bytes()))
    thread, = profile["threads"]
    samples = thread["samples"]
    assert thread["name"] == "working" and "spin" in profile["shared"]["stringArray"]
    assert sum(samples["threadCPUDelta"]) / 1e6 == pytest.approx(
        sum(samples["weight"]) * profile["meta"]["interval"], rel=0.01)
    assert 150 < sum(samples["timeDeltas"]) <= profile["meta"]["profilingEndTime"]
    assert "Next: open out.json.gz in the Firefox Profiler" in recording.stderr


def test_perfetto_format_has_the_waits_of_the_run(lab):
    recording = lab.record("--wall", "-o", "out.pftrace", "--", "sleep", 0.2, output="out.pftrace")
    slept = sum(weight for _, stack, _, weight in perfetto.samples(recording.path)
                if stack.endswith("[sleeping]"))
    assert slept > 0.19e9
    assert "Next: open out.pftrace in Perfetto" in recording.stderr
