"""The summaries that make long ranges quick: their sums, their upkeep, and their deletion."""

import json
import os
import random
import re
import time

import pytest

from harness.daemon import Daemon
from harness.recording import wait_until
from harness.reporting import Builder, folded, report, store_name

HOUR = 3600
# The store starts at a block of six hours, and ends at least six hours ago.
START = (int(time.time()) // (6 * HOUR) - 3) * 6 * HOUR
STEP, FILES = 150, 7 * 24
# Two kinds for each five minutes, each hour, and the first six hours.
SUMMARIES = 2 * (7 * 12 + 7 + 1)


def minute(number):
    start = START + STEP * number
    return (Builder(start=start, seconds=STEP)
            .add(["main", f"job{number % 5}"], 1 + number, at=range(1 + number), pid=number,
                 comm="cc", unit=f"build{number % 3}.service")
            .add(["main", "serve"], 50, at=range(0, 1000 * STEP, 3000), pid=1, comm="web"))


@pytest.fixture
def store(lab):
    (lab.folder / "store").mkdir()
    for number in range(FILES):
        minute(number).save(lab.folder / "store" / store_name(START + STEP * number, STEP))
    return lab.folder / "store"


def summaries(store):
    return sorted(store.glob(".summary-*"))


def serving(lab, idle, store, count=SUMMARIES):
    daemon = Daemon(lab, idle, interval="1h")
    wait_until(lambda: len(summaries(store)) >= count, "the summaries")
    return daemon


def sums(daemon, query):
    stacks = daemon.profile(f"/profile?{query}").stacks
    return stacks.tally(lambda stack: (*stack.names, *map(stack.labels.get, ["comm", "unit"])))


def chart(daemon, query):
    return {key: value for key, value in json.loads(daemon.get(f"/activity?{query}").body).items()
            if key in ("recorded", "series", "step")}


def test_summaries_give_the_sums_of_the_profiles(lab, idle, store):
    rng = random.Random(1)
    ranges = [(0, 7 * HOUR), *(sorted(rng.sample(range(7 * HOUR), 2)) for _ in range(5))]
    queries = [f"since={START + since}&until={START + until}" for since, until in ranges]
    daemon = serving(lab, idle, store)
    for query in [*queries, f"{queries[0]}&focus=job[12]&unit=build1"]:
        assert sums(daemon, f"{query}&summaries=yes") == sums(daemon, query)

    # Without the profiles' contents, only the summaries can answer.
    exact = sums(daemon, queries[0])
    for file in daemon.files():
        file.write_bytes(b"")
    assert sums(daemon, f"{queries[0]}&summaries=yes") == exact
    for columns in 7, 42, 420, 2520:
        answer = chart(daemon, f"{queries[0]}&columns={columns}&by=comm")
        assert answer["recorded"] == [7 * HOUR * 1000 / columns] * columns
        assert {series["name"]: sum(series["cpu"]) for series in answer["series"]} == pytest.approx(
            {"web": 500 * FILES, "cc": 10 * sum(range(FILES + 1))}, abs=0.001 * columns)


def test_a_query_for_a_process_reads_the_profiles(lab, idle, store):
    daemon = serving(lab, idle, store)
    assert sum(sums(daemon, f"since={START}&summaries=yes&pid=9").values()) == 10


def test_summaries_follow_the_profiles(lab, idle, store):
    """One profile is deleted, and one summary is damaged."""
    daemon = serving(lab, idle, store)
    before, query = summaries(store), f"since={START}&until={START + 7 * HOUR}"
    daemon.files()[30].unlink()
    (damaged,) = store.glob(f".summary-stacks-{START + 6 * HOUR}-60m-*")
    damaged.write_bytes(b"\x1f\x8b damaged")
    assert sums(daemon, f"{query}&summaries=yes") == sums(daemon, query)
    daemon.stop()
    assert len(summaries(store)) == len(before) - 2 * 3 - 1
    # Five minutes with one profile need no summary.
    daemon = serving(lab, idle, store, SUMMARIES - 2)
    assert damaged.exists() and sums(daemon, f"{query}&summaries=yes") == sums(daemon, query)


def test_summaries_go_with_their_profiles_and_count_towards_the_size(lab, idle, store):
    serving(lab, idle, store).stop()
    assert {file.stat().st_mode & 0o777 for file in summaries(store)} == {0o640}
    assert sum(folded(store, f"--until={START + 7 * HOUR}").values()) == (
        50 * FILES + sum(range(FILES + 1)))
    # This summary is too large to keep, so the first profile of its hour must go, and no later one.
    (grown,) = store.glob(f".summary-stacks-{START + 5 * HOUR}-60m-*")
    os.truncate(grown, 1 << 20)
    daemon = Daemon(lab, idle, max_size="1M", interval="1h")
    assert daemon.files()[0].name == store_name(START + 5 * HOUR + STEP, STEP)
    assert min(int(file.name.split("-")[2]) for file in summaries(store)) == START + 5 * HOUR + 300
    assert daemon.metrics()["store_bytes"] == sum(
        file.stat().st_size for file in daemon.files() + summaries(store))


def test_a_block_with_a_damaged_profile_is_not_summarized(lab, idle, store):
    damaged = sorted(store.iterdir())[0]
    content = damaged.read_bytes()
    damaged.write_bytes(content[:40])
    daemon = serving(lab, idle, store, SUMMARIES - 2 * 3)
    query = f"since={START}&summaries=yes"
    assert any(damaged.name in line for line in daemon.profile(f"/profile?{query}").comments)
    damaged.write_bytes(content)
    assert sums(daemon, query) == sums(daemon, f"since={START}")


def test_rare_stacks_are_thinned_without_bias(lab, idle):
    """Five minutes have 12,000 different stacks, of which a summary keeps 5,000."""
    store, rng = lab.folder / "store", random.Random(1)
    store.mkdir()
    for number in range(2):
        profile = Builder(start=START + STEP * number, seconds=STEP)
        profile.add(["main", "hot"], 5000, comm="web")
        for rare in range(6000):
            profile.add(["main", f"caller{rare % 7}", f"a{number}-{rare // 100}", f"b{rare % 100}",
                         "cheap" if rare % 2 else "dear"], rng.randint(1, 1 if rare % 2 else 5),
                        comm=f"job{rare % 3}")
        profile.save(store / store_name(START + STEP * number, STEP))
    daemon = serving(lab, idle, store, 2)
    exact, thinned = (daemon.profile(f"/profile?since={START}&until={START + 300}&summaries={word}")
                      for word in ("no", "yes"))
    assert 3500 < len(thinned.stacks) <= 5010
    assert any("Rare stacks were sampled again" in line for line in thinned.comments)
    assert {tuple(stack.names) for stack in thinned.stacks} < {
        tuple(stack.names) for stack in exact.stacks}
    for key, tolerance in [(lambda stack: stack.labels["comm"], 0),
                           (lambda stack: stack.names[1] == "hot", 0),
                           (lambda stack: stack.names[1], 0.005),
                           (lambda stack: stack.names[-1], 0.04)]:
        assert thinned.stacks.tally(key) == pytest.approx(exact.stacks.tally(key), rel=tolerance)


def test_thinning_is_not_taken_for_a_change(lab, idle):
    """Two blocks have the same samples, of which their summaries keep different ones."""
    store, rng = lab.folder / "store", random.Random(1)
    store.mkdir()
    for number in range(4):
        profile = Builder(start=START + STEP * number, seconds=STEP)
        for rare in rng.sample(range(number % 2, 20000, 2), 10000):
            profile.add([f"a{rare // 141}", f"b{rare % 141}", f"leaf{rare % 1999}"], 20)
        profile.save(store / store_name(START + STEP * number, STEP))
    answer = serving(lab, idle, store, 4).get(
        f"/profile?since={START + 300}&until={START + 600}&base_since={START}&summaries=yes")
    table = report("-", stdin=answer.body)
    changes = re.findall(r"^.* leaf\d+$", table, re.M)
    assert len(changes) > 1000 and all("~" in row for row in changes)
