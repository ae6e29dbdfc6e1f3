"""The Firefox Profiler itself opens what `--format firefox` writes, and shows the right totals."""

import pytest

from harness import traces
from harness.firefox_profiler import firefox_profiler
from harness.reporting import Builder, run_report
from harness.traces import export, export_without_times


@pytest.fixture(scope="module")
def viewer():
    with firefox_profiler() as viewer:
        yield viewer


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.json.gz"


def stacks(threads):
    return {tid: thread["stacks"] for tid, thread in threads.items()}


def test_threads_frames_and_cpu_use(viewer, tmp_path, output):
    busy = traces.busy_profile(tmp_path)
    threads = viewer.open(export(output, busy)).threads()
    assert stacks(threads) == traces.by_thread(busy)
    assert [(thread["process"], thread["name"], thread["cpu"]) for thread in threads.values()] == [
        ("web", "worker", 400), ("db", "db", 1000)]
    nodes = {node["stack"][-1]: node for node in threads[11]["nodes"]}
    assert [name for name, node in nodes.items() if node["inlined"]] == ["next_token"]
    assert (nodes["flush"]["category"], nodes["sys_write"]["category"]) == ("Native", "Kernel")
    assert nodes["next_token"]["origin"].startswith("lex.h")
    assert "[no samples]" not in nodes
    assert viewer.threads([695, 900])[11]["stacks"] == {"main;flush;sys_write": 10}


def test_waits(viewer, tmp_path, output):
    threads = viewer.open(export(output, traces.waiting_profile(tmp_path))).threads()
    assert stacks(threads) == traces.WAITING_MILLISECONDS
    assert list(map(tuple, threads[11]["markers"])) == traces.WAITS
    assert viewer.threads([300, 600])[11]["stacks"] == {"main;lock;sys_futex;[sleeping]": 300}


def test_a_real_recording(viewer, own_profiles, output):
    assert stacks(viewer.open(export(output, *own_profiles)).threads()) == traces.by_thread(
        *own_profiles)


def test_real_waits(viewer, tmp_path, output):
    recording = traces.real_waits(tmp_path)
    shown = stacks(viewer.open(export(output, recording)).threads())
    assert {tid: {stack: round(time * traces.MILLISECOND) for stack, time in own.items()}
            for tid, own in shown.items()} == traces.by_thread(recording)


def test_without_times(viewer, shop, output):
    threads = viewer.open(export_without_times(output, shop)).threads()
    assert stacks(threads) == traces.by_thread(shop)


def test_a_difference(viewer, tmp_path, output):
    base = Builder().add(["main", "old"], 7).add(["main", "both"], 5).save(tmp_path / "old.pb.gz")
    newer = Builder().add(["main", "both"], 8).save(tmp_path / "new.pb.gz")
    threads = viewer.open(export(output, newer, "--base", base)).threads()
    assert list(stacks(threads).values()) == [{"main;old": -7, "main;both": 3}]


def test_odd_names_and_ids(viewer, tmp_path, output):
    viewer.open(export(output, traces.odd_profile(tmp_path)))
    shown = {stack: count for thread in viewer.all_threads()
             for stack, count in thread["stacks"].items()}
    assert shown == {traces.ODD_NAME: 1, "[no stack]": 2, "sys_idle": 4, "far": 8, "reused": 16}


def test_no_samples(viewer, tmp_path, output):
    run_report("-o", output, traces.busy_profile(tmp_path), "--comm=nobody")
    assert list(stacks(viewer.open(output).threads()).values()) == [{}]
