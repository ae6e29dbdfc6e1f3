"""Checks the structure of what `--format perfetto` writes. test_trace_processor.py imports it."""

import os
import pty
import subprocess
from collections import Counter, defaultdict

import pytest

from harness import traces
from harness.paths import UNSPOOL
from harness.perfetto import DEFAULTS, fields, packets, samples
from harness.reporting import refusal, run_report
from harness.traces import MILLISECOND, export, export_without_times


def totals(path, unit=1):
    sums = defaultdict(Counter)
    for tid, stack, _, weight in samples(path):
        sums[tid][stack] += weight / unit
    return sums


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.pftrace"


def test_samples_have_their_threads_stacks_times_and_weights(tmp_path, output):
    busy = traces.busy_profile(tmp_path)
    assert totals(export(output, busy)) == traces.by_thread(busy, "--sample-type=cpu")
    assert [time for tid, _, time, _ in samples(output) if tid == 11] == [
        *range(100, 400, 10), *range(700, 800, 10)]


def test_the_default_type_is_the_primary_weight_and_the_others_follow(tmp_path, output):
    export(output, traces.waiting_profile(tmp_path))
    assert totals(output, MILLISECOND) == traces.WAITING_MILLISECONDS
    defaults, = [fields(fields(*packet[DEFAULTS])[100][0])
                 for packet in packets(output.read_bytes()) if packet[DEFAULTS]]
    assert [fields(counter)[2][0] for counter in defaults[2] + defaults[3]] == [
        b"wall", b"samples", b"cpu", b"off_cpu"]


def test_without_times_all_samples_stand_at_the_start(shop, output):
    assert totals(export_without_times(output, shop)) == traces.by_thread(shop, "--sample-type=cpu")
    assert {time for _, _, time, _ in samples(output)} == {0}


def test_a_difference_is_refused_and_the_earlier_file_stays(shop, output):
    output.write_text("earlier")
    assert "--format firefox" in refusal(shop, "--base", shop, "-o", output)
    assert output.read_text() == "earlier"


@pytest.mark.parametrize("name", ["a.pftrace", "a.perfetto-trace", "a.perfetto"])
def test_the_name_chooses_the_format(tmp_path, name):
    busy = traces.busy_profile(tmp_path)
    assert export(tmp_path / name, busy).read_bytes() == run_report(
        "--format=perfetto", busy).stdout


def test_a_trace_is_not_written_to_a_terminal(shop):
    descriptors = pty.openpty()
    result = subprocess.run([UNSPOOL, "report", "--format=perfetto", shop], stdout=descriptors[1],
                            stderr=subprocess.PIPE, timeout=60)
    for descriptor in descriptors:
        os.close(descriptor)
    assert result.returncode == 125 and b"add -o FILE.pftrace" in result.stderr
