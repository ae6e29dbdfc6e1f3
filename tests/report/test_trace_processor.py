"""Perfetto's own trace processor reads what `--format perfetto` writes, with the right totals."""

import csv
import os
import subprocess
import tarfile
from collections import Counter, defaultdict

import pytest

from harness import traces
from harness.paths import ROOT
from harness.reporting import Builder, folded, run_report
from harness.traces import MILLISECOND, START, export, export_without_times

VARIABLE = "UNSPOOL_TRACE_PROCESSOR"
pytestmark = pytest.mark.skipif(
    not os.environ.get(VARIABLE),
    reason=f"{VARIABLE} does not name Perfetto's trace_processor_shell, v58 or later")

CALL_SITES = """
SELECT site.id, site.parent_id, 'x' || hex(frame.name) FROM stack_profile_callsite site
JOIN stack_profile_frame frame ON frame.id = site.frame_id ORDER BY site.id
"""
SAMPLES = """
SELECT thread.tid, sample.callsite_id, sample.ts, CAST(counter.value AS INT)
FROM stack_sample sample
JOIN stack_sample_task_context task ON task.id = sample.task_context_id
JOIN thread USING (utid)
JOIN stack_sample_counter counter ON counter.stack_sample_id = sample.id
JOIN stack_sample_counter_track track ON track.id = counter.track_id
WHERE track.name = '{}' ORDER BY sample.ts
"""
FRAMES = """
SELECT frame.name, frame.type, mapping.name, mapping.build_id, frame.rel_pc, symbol.source_file,
       symbol.line_number
FROM stack_profile_frame frame
JOIN stack_profile_mapping mapping ON mapping.id = frame.mapping
LEFT JOIN stack_profile_symbol symbol USING (symbol_set_id)
"""


def query(path, sql):
    result = subprocess.run([os.environ[VARIABLE], "-Q", sql, path], capture_output=True,
                            text=True, timeout=60)
    assert result.returncode == 0, result.stderr
    return [tuple(int(cell) if cell.lstrip("-").isdigit() and len(cell) < 20 else cell
                  for cell in row)
            for row in list(csv.reader(result.stdout.strip().splitlines()))[1:]]


def samples(path, sample_type):
    assert query(path, "SELECT name, value FROM stats WHERE severity != 'info' AND value") == []
    stacks = {}
    for site, parent, name in query(path, CALL_SITES):
        outer = stacks[parent] + ";" if parent in stacks else ""
        stacks[site] = outer + bytes.fromhex(name[1:]).decode()
    return [(tid, stacks[site], time, value)
            for tid, site, time, value in query(path, SAMPLES.format(sample_type))]


def totals(path, sample_type, unit=1):
    sums = defaultdict(Counter)
    for tid, stack, _, value in samples(path, sample_type):
        if value:
            sums[tid][stack] += value / unit
    return sums


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.pftrace"


def test_threads_samples_and_frames(tmp_path, output):
    busy = traces.busy_profile(tmp_path)
    assert totals(export(output, busy), "samples") == traces.by_thread(busy)
    assert [(time - START * 10**9) // MILLISECOND for tid, _, time, _ in samples(output, "cpu")
            if tid == 11] == [*range(100, 400, 10), *range(700, 800, 10)]
    assert query(output, """SELECT pid, process.name, tid, thread.name FROM thread JOIN process
                            USING (upid) WHERE tid IN (11, 20) ORDER BY tid""") == [
        (10, "web", 11, "worker"), (20, "db", 20, "db")]
    frames = {name: rest for name, *rest in query(output, FRAMES)}
    assert frames["next_token"] == ["native", "/bin/app", traces.BUILD_ID, 0x1010, "lex.h", 3]
    assert frames["sys_write"][0] == "kernel"
    assert query(output, "SELECT start_ts, end_ts FROM trace_bounds") == [
        (START * 10**9, (START + 1) * 10**9)]
    assert query(output, """INCLUDE PERFETTO MODULE stacks.cpu_profiling;
                            SELECT sum(cumulative_count) FROM cpu_profiling_summary_tree
                            WHERE name = 'main'""") == [(139,)]


def test_cpu_use(tmp_path, output):
    export(output, traces.busy_profile(tmp_path))
    steps = f"SELECT (ts - {START * 10**9}) / 1000000, CAST(value AS INT) FROM counter JOIN"
    assert query(output, f"""{steps} process_counter_track track ON track.id = track_id
                             JOIN process USING (upid) WHERE pid = 10 ORDER BY ts""") == [
        (100, 100), (400, 0), (700, 100), (800, 0)]
    assert query(output, f"""{steps} counter_track track ON track.id = track_id
                             WHERE name = 'CPU use of all processes' ORDER BY ts""") == [
        (0, 100), (100, 200), (400, 100), (700, 200), (800, 100)]


def test_waits(tmp_path, output):
    waiting = traces.waiting_profile(tmp_path)
    assert totals(export(output, waiting), "wall", MILLISECOND) == traces.WAITING_MILLISECONDS
    for sample_type in ("samples", "cpu", "off_cpu"):
        assert totals(output, sample_type) == traces.by_thread(waiting, "--sample-type",
                                                               sample_type)
    assert query(output, f"""SELECT slice.name, (ts - {START * 10**9}) / 1000000,
                                    (ts + dur - {START * 10**9}) / 1000000
                             FROM slice JOIN thread_track ON thread_track.id = track_id
                             JOIN thread USING (utid) WHERE tid = 11 ORDER BY ts""") == traces.WAITS


def test_the_query_in_the_docs(tmp_path, output):
    sql = (ROOT / "docs/other-tools.md").read_text().split("```sql")[1].split("```")[0]
    rows = query(export(output, traces.busy_profile(tmp_path)), sql)
    assert [(name, float(value)) for name, value in rows] == [("db", 1000), ("worker", 400)]


def test_two_traces_open_on_one_timeline(tmp_path):
    later = Builder(start=START + 5, seconds=1).add(["late"], 1, at=[7], pid=30, tid=30)
    with tarfile.open(tmp_path / "both.tar", "w") as archive:
        for profile in (traces.busy_profile(tmp_path), later.save(tmp_path / "later.pb.gz")):
            archive.add(export(profile.with_suffix(".pftrace"), profile), profile.stem + ".pftrace")
    found = samples(tmp_path / "both.tar", "samples")
    assert len(found) == 141
    assert found[-1] == (30, "late", START * 10**9 + 5007 * MILLISECOND, 1)


def test_real_recordings(own_profiles, output):
    assert totals(export(output, *own_profiles), "cpu") == traces.by_thread(
        *own_profiles, "--sample-type=cpu")


def test_real_waits(tmp_path, output):
    recording = traces.real_waits(tmp_path)
    assert totals(export(output, recording), "wall") == traces.by_thread(recording)


def test_a_script_keeps_each_of_its_lines(script, output):
    frames = query(export_without_times(output, script), FRAMES)
    assert {(kind, file, line) for name, kind, *_, file, line in frames if name == "Cart.total"
            } == {("Python", "/app/shop.py", 21), ("Python", "/app/shop.py", 22)}


def test_without_times_or_date_or_threads(script, output):
    assert list(totals(export_without_times(output, script), "samples").values()) == [
        folded(script)]


def test_odd_names_and_ids(tmp_path, output):
    sums = totals(export(output, traces.odd_profile(tmp_path)), "samples")
    assert sum(sums.values(), Counter()) == {
        traces.ODD_NAME: 1, "[no stack]": 2, "sys_idle": 4, "far": 8, "reused": 16}


def test_no_samples(tmp_path, output):
    run_report("-o", output, traces.busy_profile(tmp_path), "--comm=nobody")
    assert samples(output, "cpu") == []
