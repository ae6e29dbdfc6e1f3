"""Tests the times of samples: cutting by them, keeping them, and files in which they are wrong."""

import gzip
import random

import pytest

from harness.perf_data import Samples
from harness.profile import Profile, message_class
from harness.reporting import (Builder, folded, folded_counts, nested, packed, refusal, report,
                               run_report, store_name, warned)
from harness.waits import TYPES as WALL_TYPES

START = 1_773_489_600  # 2026-03-14 12:00:00 UTC


def phases(start=START):
    """Returns three seconds in which `steady` runs throughout, and `spike` from 1.5 s to 1.8 s."""
    return (Builder(start=start, seconds=3)
            .add(["main", "steady"], 300, at=range(0, 3000, 10), pid=1)
            .add(["main", "spike"], 30, at=range(1500, 1800, 10), pid=2))


@pytest.fixture
def file(tmp_path):
    return phases().save(tmp_path / "phases.pb.gz")


@pytest.fixture
def store(tmp_path):
    """Three adjoining profiles, of which the first is of format 1."""
    (tmp_path / "store").mkdir()
    Builder(start=START, seconds=3).add(["old"], 7).save(tmp_path / "store" / store_name(START, 3))
    for start in START + 3, START + 6:
        phases(start).save(tmp_path / "store" / store_name(start, 3))
    return tmp_path / "store"


@pytest.mark.parametrize("flags, steady, spike", [
    (["--since=+1.5s", "--until=+1.8s"], 30, 30),
    (["--since", " +1501ms", "--until", "+1.791"], 29, 29),
    (["--since=+0s"], 300, 30),
    (["--until=+1.5s"], 150, 0),
    (["--since=2026-03-14 12:00:01.7"], 130, 10),
    (["--since=+1.7s", "--until=2026-03-14 12:00:02"], 30, 10),
    (["--since=+1.7s", "--until=+1h", "--pid=2"], 0, 10)])
def test_a_range_cuts_exactly(file, flags, steady, spike):
    expected = {"main;steady": steady, "main;spike": spike}
    assert folded(file, *flags) == {stack: count for stack, count in expected.items() if count}
    assert folded("-", *flags, stdin=file.read_bytes()) == folded(file, *flags)


def test_the_heading_is_that_of_the_part(file):
    heading = report(file, "--since=+1.5s", "--until=+2s")
    assert "cpu: 800.00ms in 80 samples" in heading
    assert "Recorded: 2026-03-14 12:00:01 UTC, for 0.50 s" in heading


def test_a_plus_counts_from_the_earliest_input(store, tmp_path):
    assert folded(store, "--since=+4.5s", "--until=+7.6s") == {"main;steady": 310, "main;spike": 40}
    _, earlier, later = sorted(store.iterdir())
    assert folded(later, earlier, "--since=+1.7s", "--until=+3.1s") == {
        "main;steady": 140, "main;spike": 10}
    assert "pipe" in refusal(later, "-", "--since=+1s", stdin=earlier.read_bytes())


def test_a_profile_without_a_date_has_times_from_its_start(tmp_path):
    builder = phases(start=0)
    builder.message.duration_nanos = 3 * 10**9
    file = builder.save(tmp_path / "undated.pb.gz")
    assert folded(file, "--since=+1.7s") == {"main;steady": 130, "main;spike": 10}
    report(file, "--since=+1s", "-o", tmp_path / "part.pb.gz")
    assert folded(tmp_path / "part.pb.gz", "--since=+0.7s") == folded(file, "--since=+1.7s")
    assert "+1.5s" in refusal(file, "--since=2h")


@pytest.mark.parametrize("flags, words", [
    (["--since=+2s", "--until=+1s"], "swap them"), (["--until=+0s"], "give a later time"),
    (["--since=+soon"], "such as +1.5s"), (["--base-since=+1M"], "--base-since cannot be")])
def test_ranges_that_make_no_sense(file, flags, words):
    assert words in refusal(file, *flags)


def test_profiles_without_times_are_taken_whole_and_the_report_says_so(store):
    notice = ("lacks the times of samples, so whole profiles were taken, which cover "
              "2026-03-14 12:00:00 UTC to 2026-03-14 12:00:03 UTC")
    text, warning = warned(store, "--format=folded", "--since=+1s", "--until=+4s")
    assert folded_counts(text) == {"old": 7, "main;steady": 100} and notice in warning
    assert notice in report(store, "--since=+1s")
    assert "whole" not in report(store, "--until=+4s")


def test_two_ranges_of_one_profile_are_compared(file):
    table = report(file, "--base-since=+1s", "--base-until=+1.5s", "--since=+1.5s", "--until=+2s")
    assert "Base: 500.00ms; change: +60.00% of the base" in table
    assert "neither" not in table and "overlap" not in table
    assert "overlap" in report(file, "--base-until=+2s", "--since=+1s")


def test_a_wait_is_divided_between_ranges(tmp_path):
    file = (Builder(types=WALL_TYPES, start=START, seconds=10)
            .add(["lock"], [2, 0, 5 * 10**9, 5 * 10**9], at=[(1000, 4000), (8000, 1000)],
                 state="sleeping")
            .save(tmp_path / "waits.pb.gz"))
    for flags, seconds in [(["--since=+2s", "--until=+2.5s"], 0.5), (["--since=+4s"], 2),
                           (["--until=+8.25s"], 4.25), (["--since=+5s", "--until=+8s"], 0)]:
        assert sum(folded(file, "--sample-type=wall", *flags).values()) == seconds * 10**9


@pytest.mark.parametrize("seed", range(4))
def test_the_parts_of_any_profile_add_up_to_it(tmp_path, seed):
    """The file is written again by `report` first, which rounds the shares of waits."""
    rng, builder = random.Random(seed), Builder(types=WALL_TYPES, start=START, seconds=2)
    for number in range(40):
        at = [(rng.randrange(1000), rng.choice([0, 1, rng.randrange(1000)]))
              for _ in range(rng.randint(1, 9))]
        cpu, off_cpu = rng.randrange(10**rng.randint(1, 15)), rng.randrange(10**9)
        builder.add([f"f{number % 30}"], [len(at), cpu, off_cpu, cpu + off_cpu], at=at)
    report(builder.save(tmp_path / "made.pb.gz"), "-o", tmp_path / "whole.pb.gz")

    ends = [0, *sorted(rng.sample(range(1, 2_000_000), 3)), 2_000_000]
    parts = [tmp_path / f"{end}.pb.gz" for end in ends[1:]]
    for since, until, part in zip(ends, ends[1:], parts):
        report(tmp_path / "whole.pb.gz", f"--since=+{since / 1e6:f}s", f"--until=+{until / 1e6:f}s",
               "-o", part)
    for name in "samples", "cpu", "off_cpu", "wall":
        assert folded(*parts, f"--sample-type={name}") == folded(
            tmp_path / "made.pb.gz", f"--sample-type={name}")


@pytest.mark.parametrize("flags", [[], ["--focus=spike"], ["--hide=main"], ["--group-by=pid"],
                                   ["--sample-type=cpu"], ["--since=+1s"]])
def test_a_written_profile_keeps_the_times(store, tmp_path, flags):
    inputs, part = sorted(store.iterdir())[1:], ["--since=2026-03-14 12:00:04.6",
                                                 "--until=2026-03-14 12:00:07.7"]
    report(*reversed(inputs), *flags, "-o", tmp_path / "merged.pb.gz")
    kept = [flag for flag in flags if "since" not in flag]
    assert folded(tmp_path / "merged.pb.gz", *part) == folded(*inputs, *kept, *part) != {}
    assert len(Profile(tmp_path / "merged.pb.gz").stacks) == 1 + ("--focus=spike" not in flags)


def test_a_merge_with_an_old_profile_has_no_times(store, tmp_path):
    report(store, "-o", tmp_path / "merged.pb.gz")
    assert "whole profiles" in report(tmp_path / "merged.pb.gz", "--since=+4s")


def test_a_part_keeps_its_share_of_the_losses(tmp_path):
    builder = phases().comment("samples: 440 taken, 330 written, 110 lost (ring-full)")
    whole = report(builder.save(tmp_path / "lossy.pb.gz"))
    assert "25.0% lost" in whole
    assert "(55 of 205)" in report(tmp_path / "lossy.pb.gz", "--until=+1.5s")


WEIGHT = [0, 1, 10**7]


@pytest.mark.parametrize("fields, fault", [
    ({1: [5, -3]}, "run backwards"),
    ({1: [5, 3000]}, "lie outside the profile"),
    ({4: [2999, 1, 10**7]}, "lie outside the profile"),
    ({4: [-1, 1, 10**7]}, "run backwards"),
    ({1: [5], 2: [0]}, "do not match the counts"),
    ({1: [5, 5, 5], 2: [0, 1, 1]}, "do not match the counts"),
    ({2: [0, 0]}, "do not match the counts"),
    ({2: [0]}, "do not match the counts"),
    ({4: [0, 1, 10**8]}, "do not match the counts"),
    ({1: [], 2: []}, "do not match the counts"),
    ({3: [0, 7]}, "are malformed"),
    ({4: [0, 1]}, "are malformed")])
def test_wrong_times_get_a_message_and_the_sums_still_open(tmp_path, fields, fault):
    def saved(fields):
        times = nested(31, b"".join(packed(*field) for field in fields.items()))
        content = Builder(start=START, seconds=3).add(["work"], 2).bytes() + times
        (tmp_path / "a.pb.gz").write_bytes(gzip.compress(content))
        return tmp_path / "a.pb.gz"

    right = {1: [5, 5], 2: [0, 1], 4: WEIGHT}
    assert folded(saved(right), "--since=+6ms") == {"work": 1}
    text, warning = warned(saved(right | fields), "--format=folded", "--since=+6ms")
    assert folded_counts(text) == {"work": 2}
    assert f"a.pb.gz {fault}, so only its sums are used" in warning and "whole profiles" in warning


@pytest.mark.parametrize("offsets", [(300_000, 800_000), (800_000, 300_000)])
def test_a_merge_keeps_the_times_of_its_last_millisecond(tmp_path, offsets):
    """A real profile starts between two milliseconds, and a merge states its end in whole ones."""
    for number, offset in enumerate(offsets):
        builder = (Builder(types=WALL_TYPES, start=START + number, seconds=1)
                   .add(["nap"], [1, 0, 10**9, 10**9], at=[(0, 1000)])
                   .add(["work"], [2, 2000, 0, 2000], at=[1000, 1000]))
        builder.message.time_nanos += offset
        builder.save(tmp_path / f"{number}.pb.gz")
    report(tmp_path / "0.pb.gz", tmp_path / "1.pb.gz", "-o", tmp_path / "merged.pb.gz")
    assert folded(tmp_path / "merged.pb.gz", "--since=+1.5s", "--sample-type=wall") == {
        "nap": pytest.approx(0.5e9, abs=2e6), "work": 2000}


def test_times_without_a_date_do_not_get_the_date_of_another_profile(file, tmp_path):
    undated = Builder().add(["work"], 2, at=[100, 2000], pid=7)
    undated.message.duration_nanos = 3 * 10**9
    report(undated.save(tmp_path / "undated.pb.gz"), file, "--pid=7", "-o", tmp_path / "sum.pb.gz")
    assert "whole profiles" in report(tmp_path / "sum.pb.gz", "--since=+1s")


def test_an_empty_file_is_not_the_start_of_the_input(file, tmp_path):
    (tmp_path / "empty.pb.gz").touch()
    text, _ = warned(tmp_path / "empty.pb.gz", file, "--format=folded", "--since=+1.7s")
    assert folded_counts(text) == folded(file, "--since=+1.7s")


@pytest.mark.parametrize("events, has_times", [(7, True), (8, False), (60, False)])
def test_a_recording_of_many_events_has_its_sums(tmp_path, events, has_times):
    made = Samples(range(100, 100 + events)).exec(7, "a")
    for event in range(events):
        made.sample(7, [4100], event=event)
    (tmp_path / "perf.data").write_bytes(made.bytes())
    assert run_report(tmp_path / "perf.data", "-o", tmp_path / "a.pb.gz").returncode == 0
    profile = Profile(tmp_path / "a.pb.gz")
    assert profile.stacks.samples == events
    assert b"warning" not in run_report(tmp_path / "a.pb.gz", "--sample-type=samples").stderr
    message = message_class().FromString(gzip.decompress((tmp_path / "a.pb.gz").read_bytes()))
    size = message.ByteSize()
    message.DiscardUnknownFields()
    assert (message.ByteSize() < size) == has_times
