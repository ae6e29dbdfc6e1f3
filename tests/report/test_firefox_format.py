"""Checks the structure of what `--format firefox` writes. test_firefox_profiler.py opens it."""

import gzip
import itertools
import json
from collections import Counter

import pytest

from harness import traces
from harness.reporting import Builder, refusal, report, run_report
from harness.traces import START, WORKER, export, export_without_times


def rows(table):
    columns = {name: column for name, column in table.items() if isinstance(column, list)}
    assert {len(column) for column in columns.values()} == {table["length"]}
    return [dict(zip(columns, row)) for row in zip(*columns.values())]


class Export:
    def __init__(self, path):
        self.json = json.loads(gzip.decompress(path.read_bytes()))
        self.meta, shared = self.json["meta"], self.json["shared"]
        strings, sources = shared["stringArray"], rows(shared["sources"])
        functions, self.frames = rows(shared["funcTable"]), rows(shared["frameTable"])
        for frame in self.frames:
            function = functions[frame["func"]]
            source = function["source"]
            frame.update(name=strings[function["name"]], is_script=function["isJS"],
                         file=None if source is None else strings[sources[source]["filename"]],
                         category=self.meta["categories"][frame["category"]]["name"])
        stacks = []
        for index, node in enumerate(rows(shared["stackTable"])):
            outer = stacks[index - node["prefixOffset"]] + ";" if node["prefixOffset"] else ""
            stacks.append(outer + self.frames[node["frame"]]["name"])
        self.threads = {thread["tid"]: thread for thread in self.json["threads"]}
        for thread in self.json["threads"]:
            thread["rows"] = rows(thread["samples"])
            for row, time in zip(thread["rows"],
                                 itertools.accumulate(thread["samples"]["timeDeltas"])):
                row.update(time=time, stack=None if row["stack"] is None else stacks[row["stack"]])
                assert row["timeDeltas"] >= 0 and time < self.meta["profilingEndTime"]
            thread["waits"] = [(strings[row["name"]], row["startTime"], row["endTime"])
                               for row in rows(thread["markers"])]

    def frame(self, name):
        return next(frame for frame in self.frames if frame["name"] == name)

    def totals(self, since=0, until=float("inf")):
        totals = {}
        for thread in self.json["threads"]:
            for row in thread["rows"]:
                if row["weight"] and since <= row["time"] < until:
                    totals.setdefault(thread["tid"], Counter())[row["stack"]] += row["weight"]
        return totals

    def cpu_shown(self, tid):
        """Sums the milliseconds of CPU time that fit between the rows, as the graph does."""
        return sum(min(row["threadCPUDelta"] / 1e6, row["timeDeltas"])
                   for row in self.threads[tid]["rows"][1:])


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.json.gz"


def test_threads_have_their_names_and_their_samples_at_their_times(tmp_path, output):
    busy = traces.busy_profile(tmp_path)
    result = Export(export(output, busy))
    assert [(thread["pid"], thread["processName"], thread["name"], thread["isMainThread"])
            for thread in result.threads.values()] == [("10", "web", "worker", False),
                                                       ("20", "db", "db", True)]
    assert result.totals() == traces.by_thread(busy)
    assert [row["time"] for row in result.threads[11]["rows"] if row["weight"]] == [
        *range(100, 400, 10), *range(700, 800, 10)]
    assert (result.meta["startTime"], result.meta["interval"]) == (START * 1000, 10)
    assert (result.cpu_shown(11), result.cpu_shown(20)) == pytest.approx((400, 1000))
    assert [row["time"] for row in result.threads[11]["rows"]
            if row["stack"] == "[no samples]"] == [100, 400, 800]


def test_frames_have_their_place_and_their_kind(tmp_path, output):
    result = Export(export(output, traces.busy_profile(tmp_path)))
    outer, inner = result.frame("parse"), result.frame("next_token")
    assert [(frame["file"], frame["line"], frame["inlineDepth"], frame["address"])
            for frame in (outer, inner)] == [("parse.c", 7, 0, 0x1010), ("lex.h", 3, 1, 0x1010)]
    assert outer["nativeSymbol"] == inner["nativeSymbol"] is not None
    library = result.json["libs"][inner["lib"]]
    assert (library["path"], library["codeId"], library["breakpadId"]) == (
        "/bin/app", traces.BUILD_ID, "33221100554477668899AABBCCDDEEFF0")
    assert (inner["category"], result.frame("sys_write")["category"]) == ("Native", "Kernel")


def test_a_line_of_another_file_is_not_put_into_the_file_of_its_function(tmp_path, output):
    profile = Builder().add(["f@table.inc:9"], 1).add(["f@f.c:1"], 1).add(["f@f.c:2"], 1)
    result = Export(export_without_times(output, profile.save(tmp_path / "in.pb.gz")))
    places = [(frame["file"], frame["line"]) for frame in result.frames if frame["line"]]
    assert {("f.c", 1), ("f.c", 2)} <= set(places) and ("f.c", 9) not in places


def test_a_script_and_its_interpreter_are_told_apart(script, output):
    result = Export(export_without_times(output, script))
    assert [(result.frame(name)["category"], result.frame(name)["is_script"])
            for name in ("Cart.total", "long_add", "solve")] == [
        ("Python", True), ("Interpreter", False), ("Native", False)]
    assert not result.meta["usesOnlyOneStackType"]


def test_waits_weigh_their_time_and_a_range_gets_its_part(tmp_path, output):
    result = Export(export(output, traces.waiting_profile(tmp_path)))
    assert result.threads[11]["samples"]["weightType"] == "tracing-ms"
    assert result.totals() == traces.WAITING_MILLISECONDS
    assert result.totals(300, 600)[11] == {"main;lock;sys_futex;[sleeping]": 300}
    assert result.threads[11]["waits"] == traces.WAITS
    assert (result.cpu_shown(11), result.cpu_shown(12)) == (50, 0)
    assert result.meta["initialSelectedThreads"] == [0], "the idle pool is not the first choice"


@pytest.mark.parametrize("sample_type, total", [("cpu", 50), ("wall", 1080), ("samples", 8)])
def test_a_chosen_sample_type_gives_the_weights(tmp_path, output, sample_type, total):
    result = Export(export(output, traces.waiting_profile(tmp_path), "--sample-type", sample_type))
    assert sum(result.totals()[11].values()) == total


def test_samples_of_one_millisecond_fill_it(tmp_path, output):
    profile = Builder(start=START, seconds=1, period=250_000)
    profile.add(["spin"], 400, at=[time // 4 for time in range(400)], **WORKER)
    result = Export(export(output, profile.save(tmp_path / "in.pb.gz")))
    assert result.cpu_shown(11) == pytest.approx(100)


def test_cpu_time_that_a_wait_cuts_short_is_drawn_after_it(tmp_path, output):
    """The thread runs for 5 ms of every 20, and is sampled 1 ms before every other sleep."""
    profile = Builder(types=traces.WALL_TYPES, start=START, seconds=1)
    profile.add(["run"], [25, 250 * 10**6, 0, 250 * 10**6], at=range(4, 1000, 40),
                state="running", **WORKER)
    profile.add(["nap"], [50, 0, 750 * 10**6, 750 * 10**6],
                at=[(start, 15) for start in range(5, 1000, 20)], state="sleeping", **WORKER)
    result = Export(export(output, profile.save(tmp_path / "in.pb.gz")))
    assert result.cpu_shown(11) > 210
    assert sum(result.threads[11]["samples"]["threadCPUDelta"]) == 250 * 10**6


def test_a_sample_in_the_first_millisecond_of_a_wait_does_not_end_it(tmp_path, output):
    profile = Builder(types=traces.WALL_TYPES, start=START, seconds=1)
    profile.add(["nap"], [1, 0, 10**8, 10**8], at=[(5, 100)], state="sleeping", **WORKER)
    profile.add(["run"], [1, 10**7, 0, 10**7], at=[5], state="running", **WORKER)
    result = Export(export(output, profile.save(tmp_path / "in.pb.gz")))
    assert result.threads[11]["waits"] == [("sleeping", pytest.approx(5), pytest.approx(105))]


def test_the_pieces_of_waits_are_bounded(tmp_path, output):
    week = 7 * 86400
    profile = Builder(types=traces.WALL_TYPES, start=START, seconds=week)
    profile.add(["nap"], [1, 0, week * 10**9, week * 10**9], at=[(0, week * 1000)],
                state="sleeping", **WORKER)
    text = report("--format=firefox", profile.save(tmp_path / "in.pb.gz"))
    weights = json.loads(text)["threads"][0]["samples"]["weight"]
    assert 1000 < len(weights) < 250_010 and sum(weights) == pytest.approx(week * 1000, rel=1e-9)


def test_a_selection_keeps_the_totals_of_the_table(tmp_path, output):
    arguments = [traces.busy_profile(tmp_path), "--since=+0.25s", "--until=+0.75s", "--comm=web"]
    result = Export(export(output, *arguments))
    assert result.totals() == {11: {"main;parse;next_token": 15, "main;flush;sys_write": 5}}
    assert result.meta["startTime"] == START * 1000 + 250


def test_without_times_all_samples_stand_at_the_start(shop, output):
    result = Export(export_without_times(output, shop))
    assert result.totals(0, 1e-9) == traces.by_thread(shop)
    assert "no times" in json.dumps(result.meta["extra"])
    assert "threadCPUDelta" not in result.threads[11]["samples"]


def test_a_difference_is_one_thread_with_negative_weights(tmp_path, output):
    base = Builder().add(["main", "old"], 7, pid=1).add(["main", "both"], 5, pid=1)
    newer = Builder().add(["main", "new"], 2, pid=2).add(["main", "both"], 8, pid=2)
    export(output, newer.save(tmp_path / "new.pb.gz"), "--base", base.save(tmp_path / "old.pb.gz"))
    assert list(Export(output).totals().values()) == [
        {"main;old": -7, "main;new": 2, "main;both": 3}]


@pytest.mark.parametrize("unit, weight_type, weight", [
    ("bytes", "bytes", 1500), ("microseconds", "tracing-ms", 1.5), ("count", "samples", 1500)])
def test_other_units(tmp_path, output, unit, weight_type, weight):
    profile = Builder(types=[f"used/{unit}"]).add(["f"], [1500]).save(tmp_path / "in.pb.gz")
    samples = Export(export_without_times(output, profile)).json["threads"][0]["samples"]
    assert (samples["weightType"], samples["weight"]) == (weight_type, [weight])


def test_odd_names_and_ids_lose_nothing(tmp_path, output):
    threads = Export(export(output, traces.odd_profile(tmp_path))).json["threads"]
    weights = {thread["name"]: sum(thread["samples"]["weight"]) for thread in threads}
    assert (weights[traces.ODD_NAME], weights["nameless"], weights["swapper/0"]) == (1, 2, 4)
    assert sum(sum(thread["samples"]["weight"]) for thread in threads) == 31
    assert len({thread["pid"] for thread in threads}) == 5


def test_no_samples_still_make_a_thread(tmp_path):
    result = run_report("--format=firefox", traces.busy_profile(tmp_path), "--comm=nobody")
    assert [thread["samples"]["length"] for thread in json.loads(result.stdout)["threads"]] == [0]


def test_the_name_chooses_the_format_and_the_compression(tmp_path):
    busy = traces.busy_profile(tmp_path)
    plain = report("--format=firefox", busy).encode()
    assert export(tmp_path / "a.firefox.json", busy).read_bytes() == plain
    assert export(tmp_path / "a.json", busy, "--format=firefox").read_bytes() == plain
    assert gzip.decompress(export(tmp_path / "A.JSON.GZ", busy).read_bytes()) == plain
    assert "no format for" in refusal(busy, "-o", tmp_path / "a.pftrace.gz")


@pytest.mark.parametrize("name", ["full.json.gz", "full.firefox.json", "full.pftrace"])
def test_a_full_disk_is_reported(tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    assert "No space left" in refusal(traces.busy_profile(tmp_path), "-o", tmp_path / name)
