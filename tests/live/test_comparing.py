"""What a job in CI does: `record -q`, and `report --fail-above` on real recordings."""

import json
import sys

from harness.build import workload
from harness.reporting import run_report


def test_a_planted_regression_fails_the_check(lab):
    """The workload works for a given CPU time, so only sampling tells two runs apart."""
    base, same, slower = (
        lab.record("-q", "-o", name, "--", workload("recursion"), seconds, 5, output=name)
        for name, seconds in [("base.pb.gz", 0.3), ("same.pb.gz", 0.3), ("slower.pb.gz", 0.45)])
    assert all(line.startswith("unspool: warning: ") for line in base.stderr.splitlines())
    assert run_report("--fail-above=20", "--base", base.path, same.path).returncode == 0
    result = run_report("--fail-above=20", "--format=json", "--base", base.path, slower.path)
    assert result.returncode == 3 and b"unspool: spin has grown by" in result.stderr
    assert 40 < json.loads(result.stdout)["change"]["percent"] < 60


def test_a_longer_sleep_fails_the_check(lab):
    short, long = (lab.record("--wall", "-o", name, "--", "sleep", name[:3], output=name).path
                   for name in ("0.1.pb.gz", "0.5.pb.gz"))
    assert run_report("--fail-above=50", "--base", short, long).returncode == 3


CROWD = """
import threading, time
for _ in range(200):
    threading.Thread(target=lambda: [time.sleep(0.012) for _ in range(60)]).start()
"""


def test_a_profile_says_that_the_period_for_waits_was_raised(lab):
    recording = lab.record("--wall", "--no-runtimes", "--", sys.executable, "-c", CROWD, rate=99)
    assert "there were so many waits" in recording.stderr
    assert any(text.startswith("waits: at times picked") for text in recording.profile.comments)


def test_quiet_keeps_the_warning_of_an_empty_recording(lab):
    recording = lab.record("-q", "-e", "major-faults", "-c", 10**9, "--", "true", rate=None)
    assert recording.stderr.startswith("unspool: warning: no samples in")
    assert recording.stderr.count("\n") == 1


def test_record_writes_json(lab):
    recording = lab.record("-o", "out.json", "--", workload("recursion"), 0.1, 5, output="out.json")
    assert "spin" in [row["name"] for row in json.loads(recording.path.read_text())["rows"]]
