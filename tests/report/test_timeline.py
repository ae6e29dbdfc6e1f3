"""Tests the page's timeline in Chromium and Firefox. Every test must end without a script error."""

import os
import random
import re

import pytest
from selenium.webdriver.common.keys import Keys

from harness.browser import chromium, firefox
from harness.build import workload
from harness.daemon import Daemon
from harness.recording import Lab
from harness.reporting import Builder, folded, nested, packed, report, run_report, store_name
from harness.timeline import Timeline, total_shares
from harness.waits import TYPES as WALL_TYPES

START = 1_773_489_600
MILLISECOND = 10**6


@pytest.fixture(scope="module", params=[chromium, firefox], ids=["chromium", "firefox"])
def browser(request):
    with request.param() as page:
        yield page


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page that `unspool report` makes, and returns it and its timeline."""
    path = tmp_path / "flame.html"

    def show(*arguments, fragment="", **options):
        html = run_report("--format=html", *arguments, check=True, **options).stdout.decode()
        path.write_text(browser.prepared(html))
        return browser.open(f"{path.as_uri()}#{fragment}"), Timeline(browser)

    yield show
    assert browser.errors() == []
    assert {re.split("[?#]", url)[0] for url in browser.requests()} <= {path.as_uri()}


@pytest.fixture(scope="module")
def spikes(tmp_path_factory):
    if os.geteuid():
        pytest.skip("loading BPF programs needs root; run `sudo make test`")
    lab = Lab(tmp_path_factory.mktemp("spikes"))
    # With this priority, other work on the machine does not flatten the spikes.
    yield lab.record("-F", 99, "--", "nice", "-n", -20, workload("spikes"), 6).path
    lab.close()


@pytest.fixture
def phases(tmp_path):
    """Ten seconds in which `web` parses, then renders, and `db` runs only in the seventh."""
    web = {"pid": 10, "comm": "web", "tid": 11, "thread": "worker"}
    return (Builder(start=START, seconds=10)
            .add(["main", "serve", "parse"], 200, at=range(0, 4000, 20), **web)
            .add(["main", "serve", "render"], 600, at=range(4000, 10000, 10), **web)
            .add(["main", "flush", "sys_write"], 10, at=range(500, 10000, 1000),
                 **{**web, "tid": 12, "thread": "<b>log"})
            .add(["main", "query"], 100, at=range(6000, 7000, 10), pid=20, comm="db", tid=20,
                 thread="db")
            .save(tmp_path / "phases.pb.gz"))


@pytest.fixture
def waits(tmp_path):
    """Ten seconds of a thread that runs, sleeps and waits for a disk, beside an idle one."""
    def wait(leaf, state, spans, **labels):
        total = sum(length for _, length in spans) * MILLISECOND
        profile.add(["main", leaf], [len(spans), 0, total, total], at=spans, state=state,
                    **{"pid": 1, "tid": 1, "thread": "web", **labels})

    profile = Builder(types=WALL_TYPES, start=START, seconds=10)
    profile.add(["main", "work"], [200, 2 * 10**9, 0, 2 * 10**9], at=range(0, 2000, 10),
                state="running", pid=1, tid=1, thread="web")
    wait("lock", "sleeping", [(2000, 3001), (8000, 2000)])
    wait("save", "io", [(5001, 2999)])
    wait("take_job", "sleeping", [(0, 10000)], tid=2, thread="pool", idle="yes")
    return profile.save(tmp_path / "waits.pb.gz")


def own_values(page):
    return {row[2]: row[0].rsplit(" ", 1)[0] for row in page.table() if row[0][:2] != "0 "}


def go(page, fragment):
    page.run("location.hash = arguments[0]", fragment)
    page.wait_for_redraw()


def back(page):
    page.driver.back()
    page.wait_for_redraw()


def test_a_planted_spike_is_found_and_named(show, spikes):
    page, timeline = show(spikes)
    assert total_shares(page)["spike"] < 80
    assert timeline.select_spike()["spike"] > 90
    assert page.table()[0][2] == page.text("#details-name") == "spike"
    assert page.rows()[5][0] == "spike"
    since, until = timeline.seconds()
    # On a busy machine the spike's 300 ms of CPU time take longer.
    assert until - since > 0.1 and 0.9 < since % 3 < until % 3 < 2.5


def test_everything_follows_a_drag_while_it_lasts(show, phases):
    page, timeline = show(phases)
    heights = timeline.heights()
    assert [round(heights[int(place * len(heights))], 1) for place in (0.2, 0.5, 0.62)] == (
        pytest.approx([0.25, 0.5, 0.9], abs=0.11))
    page.pointer(timeline.point(0.62))
    facts = page.tooltip()
    assert facts["cpu"] in ("2.0 CPUs", "2.00 CPUs") and facts["From the start"][:4] in (
        "+6.1", "+6.2")
    assert re.fullmatch(r"2026-03-1\d \d\d:\d\d:06\.\d{3}", facts["Clock"])

    page.pointer(timeline.point(0.38), "down", timeline.point(0.3))
    assert list(own_values(page)) == ["parse", "sys_write"] and "range" not in timeline.fragment()
    assert page.text("#details-name") == "parse" and page.rows()[3][0] == "parse"
    assert re.match(r"cpu: 4\d\d ms in 4\d samples", page.text("#summary"))
    page.pointer(timeline.point(0.9), "up")
    assert timeline.seconds() == pytest.approx((3.8, 9), abs=0.02)
    assert list(own_values(page)) == ["render", "query", "parse", "sys_write"]

    page.pointer(timeline.point(0.1), "down", timeline.point(0.2))
    page.press(Keys.ESCAPE)
    page.pointer("up")
    assert page.table()[0][2] == "render" and page.text("#time-status").startswith("+3.")
    back(page)
    assert page.text("#summary").startswith("cpu: 9.10 s in 910 samples")


def test_a_range_is_adjusted_zoomed_and_cleared(show, phases):
    page, timeline = show(phases, fragment="range=2-3")
    timeline.drag(0.302, 0.502)
    assert timeline.seconds() == pytest.approx((2, 5), abs=0.02)
    timeline.drag(0.3, 0.95, y=10)
    assert timeline.seconds() == pytest.approx((7, 10), abs=0.02)
    page.find("#time-in").click()
    timeline.drag(1 / 3, 2 / 3)
    assert timeline.seconds() == pytest.approx((8, 9), abs=0.02)
    table, heights = page.table(), timeline.heights()
    page.open(page.driver.current_url)
    assert (page.table(), timeline.heights()) == (table, heights)
    page.pointer(timeline.point(0.1), "down", "up")
    assert list(timeline.fragment()) == ["span"]
    page.find("#time-out").click()
    assert timeline.fragment() == {}
    go(page, "range=20-30")
    assert "lies outside this profile" in page.find("#empty").text
    page.find("#empty-action").click()
    for nonsense in "3-2", "a-b", "1e9-", "-1-2", "NaN-Infinity", "1-1", "9" * 400 + "-1":
        go(page, f"range={nonsense}&base={nonsense}&span={nonsense}")
        assert page.text("#summary").startswith("cpu: 9.10 s")


def test_keys_and_touch_select_too(show, phases):
    page, timeline = show(phases)
    page.find("#time-plot").send_keys(Keys.RIGHT, Keys.RIGHT)
    assert timeline.seconds() == (4.55, 5.55)
    page.find("#time-range [data-part=until]").send_keys(Keys.PAGE_UP)
    page.press("c", Keys.LEFT)
    assert (timeline.seconds(), timeline.seconds("base")) == ((4.55, 6.55), (2.55, 4.55))
    page.press(Keys.ESCAPE, Keys.ESCAPE)
    assert timeline.fragment() == {}
    timeline.drag(0.1, 0.3, kind="touch")
    assert timeline.seconds() == pytest.approx((1, 3), abs=0.02)


def test_waits_are_divided_as_report_divides_them(show, waits):
    page, _ = show(waits, fragment="range=1.5-6")
    assert own_values(page) == {"[sleeping]": "3.00 s", "[io]": "999 ms", "work": "500 ms"}
    # Each range is reached from the one before, as in a drag.
    for since, until in (1.995, 6.2), (2.345, 8.9), (2.1, 9.999), (5.0, 5.002), (0.001, 3.6):
        go(page, f"range={since}-{until}&idle=on")
        for name in "wall", "samples":
            stacks = folded(f"--sample-type={name}", f"--since=+{since}s", f"--until=+{until}s",
                            waits)
            go(page, f"range={since}-{until}&idle=on&type={name}")
            expected = {stack[5:]: pytest.approx(100 * value / sum(stacks.values()), abs=0.006)
                        for stack, value in stacks.items() if value}
            assert {function: share for function, share in total_shares(page).items()
                    if function[0] != "[" and function != "main"} == expected


def test_states_colour_the_tracks_and_filters_apply(show, waits):
    page, timeline = show(waits)
    assert page.texts("#time-legend > span") == ["running", "io", "sleeping"]
    running, sleeping, io, again = map(timeline.colour, (0.1, 0.3, 0.6, 0.9))
    assert len({running, sleeping, io}) == 3 and again == sleeping
    assert page.text("#activity-peak") == "peak 1.00 threads"
    page.find("#idle").click()
    assert page.texts("#track-labels button") == ["web 1", "pool 2"]
    assert [timeline.colour(0.6, track) for track in (0, 1)] == [io, sleeping]
    page.choose("#state", "state:io")
    heights = timeline.heights()
    assert sum(heights) / len(heights) == pytest.approx(0.3, abs=0.01)


def test_a_second_range_is_compared_per_second(show, phases):
    page, timeline = show(phases, fragment="range=6-7")
    page.find("#compare").click()
    timeline.drag(0.1, 0.3)
    assert timeline.seconds("base") == pytest.approx((1, 3), abs=0.02)
    timeline.drag(0.8, 0.9, holding=Keys.SHIFT)
    assert (timeline.seconds(), timeline.seconds("base")[0]) == ((6, 7), pytest.approx(8, abs=0.02))

    go(page, "range=6-7&base=0-4")
    assert page.text("#summary").startswith("cpu: 510 ms/s → 2.01 s/s (+294.12%)")
    assert own_values(page) == {"render": "+1.00 s/s", "query": "+1.00 s/s", "parse": "−500 ms/s"}
    assert page.hover("serve") == {"Change": "+500 ms/s (+98.04%)", "Self": "0 (0.00%)",
                                   "In the base": "500 ms/s", "Module": "/bin/app",
                                   "In the range": "1.00 s/s (+100.00%)"}
    page.find("#swap").click()
    assert own_values(page)["parse"] == "+500 ms/s"
    go(page, "range=0.45-0.55&base=1-4")
    assert "within noise" in page.text("#summary")
    assert page.table()[0] == ["+90.0 ms/s ~ +17.65%"] * 2 + ["sys_write", "[kernel.kallsyms]"]


@pytest.mark.parametrize("options", [[], ["--normalize"]], ids=["plain", "normalized"])
def test_noise_is_marked_as_in_the_terminal(show, tmp_path, options):
    rng = random.Random(1)
    old, new = Builder(), Builder(period=5_000_000)
    for number in range(40):
        stack, count = ["main", f"g{number % 7}", f"f{number}"], rng.choice([0, 3, 30, 300])
        old.add(stack, count)
        new.add(stack, round(2 * count * rng.uniform(0.4, 1.8)) + rng.randrange(40))
    arguments = [*options, "--base", old.save(tmp_path / "old"), new.save(tmp_path / "new")]
    expected = {line.split()[-1]: ["~" in cell for cell in line.split("%")[:2]]
                for line in report("--limit=0", *arguments).splitlines()
                if re.search(r"%  (main|[fg]\d+)$", line)}
    page, _ = show(*arguments)
    assert {row[2]: ["~" in cell for cell in row[:2]] for row in page.table()
            if row[1] != "0 0.00%"} == expected
    assert 10 < sum(own for own, _ in expected.values()) < 35
    for name in page.rows()[2]:
        red, _, blue = page.colour(name)
        assert ("Noise" in page.hover(name)) == (abs(red - blue) < 10) == expected[name][1]


def test_tracks_choose_a_thread_whose_stacks_are_shown_in_order(show, phases):
    page, timeline = show(phases)
    assert page.texts("#track-labels button") == ["web 10", "worker 11", "<b>log 12", "db 20"]
    assert [timeline.colour(place, track=3)[3] for place in (0.5, 0.65, 0.8)] == [0, 255, 0]
    heights = timeline.heights(track=1)
    assert (heights[200], heights[1000]) == pytest.approx((0.5, 1), abs=0.1)
    page.find("#chart").click()
    assert page.text("#chart-thread").startswith("worker 11, the busiest of 3 threads")
    assert page.rows() == [["all"], ["main"], ["serve"], ["parse", "render"]]
    assert page.hover("render")["Time"] == "+4.000 s to +10.000 s (6.00 s)"
    page.click("parse")
    assert page.rows()[3] == ["parse"] and timeline.seconds() == (0, 4)
    back(page)
    page.find("#track-labels button:last-child").click()
    page.open(page.driver.current_url)
    assert page.rows() == [["all"], ["main"], ["query"]] and list(own_values(page)) == ["query"]
    assert page.position("query")[0] == pytest.approx(12 + 0.6 * 1360, abs=15)
    go(page, "view=chart&process=pid:20&span=1-2")
    assert "This thread has no samples in the time" in page.find("#empty").text


def test_a_search_shows_where_its_matches_lie(show, phases):
    page, timeline = show(phases)
    plain = timeline.colour(0.2)
    page.paste("parse")
    marked = [pixel[3] == 255 for _, pixel in timeline.columns()]
    assert marked.index(False) / len(marked) == pytest.approx(0.4, abs=0.01)
    assert not any(marked[marked.index(False):]) and timeline.colour(0.2) != plain


def test_thousands_of_threads(show):
    profile = Builder(start=START, seconds=10)
    for tid in range(3000):
        profile.add([f"f{tid % 9}"], 1 + (tid == 1234), at=[3 * tid, 9999][:1 + (tid == 1234)],
                    pid=tid // 1000 + 1, comm="pool", tid=tid + 100, thread="worker")
    page, _ = show("-", stdin=profile.bytes())
    assert page.texts("#track-labels button") == ["pool 2", "pool 1", "pool 3"]
    page.find("#track-labels button").click()
    labels = page.texts("#track-labels button")
    assert labels[:2] == ["pool 2", "worker 1334"] and len(labels) < 12
    page.run("document.getElementById('tracks').scrollTop = 1e6")
    page.wait_for_redraw()
    assert page.texts("#track-labels button")[-2:] == ["pool 1", "pool 3"]


def test_the_daemons_link_means_the_same_samples_in_another_range(browser, lab, cgroup):
    (lab.folder / "store").mkdir()
    for minute in range(2):
        profile = Builder(start=START + 60 * minute)
        for second in range(60):
            profile.add([f"f{60 * minute + second}"], 2, at=[1000 * second, 1000 * second + 999])
        profile.save(lab.folder / "store" / store_name(START + 60 * minute))
    daemon = Daemon(lab, ["--cgroup", cgroup], **{"max-age": "3650d", "interval": "1h"})

    def open_since(since, fragment):
        return browser.open(daemon.url(
            f"/?since=2026-03-14T12:{since}Z&until=2026-03-14T12:02:00Z#{fragment}"))

    page, timeline = open_since("01:00", ""), Timeline(browser)
    timeline.drag(10.5 / 60, 12.5 / 60)
    assert timeline.seconds() == pytest.approx((START + 70.5, START + 72.5), abs=0.1, rel=0)
    assert own_values(page) == {"f71": "20.0 ms", "f70": "10.0 ms", "f72": "10.0 ms"}
    assert re.match(r"\d\d:\d\d:10\.\d{3} to ", page.text("#time-status"))
    for since in "00:00", "00:30.250":
        page = open_since(since, f"range={START + 70.999}-{START + 72}")
        assert own_values(page) == {"f71": "20.0 ms", "f70": "10.0 ms"}
    assert page.errors() == []


def test_a_page_without_times_says_why_where_that_helps(show, shop, phases):
    page, _ = show(shop)
    assert not any(page.find(part).is_displayed() for part in ("#timeline", "#chart", "#notices"))
    page.press("c", "z", "o")
    go(page, "range=1-2&view=chart")
    assert "does not hold the times" in page.text("#notices") and page.rows()[1][0] == "main"

    damaged = Builder(start=START).add(["main"], 2, at=[5])
    damaged.times.append((70_000, 0, damaged.times[0][2]))
    page, _ = show("-", stdin=damaged.bytes())
    assert "the times of the samples are damaged" in page.text("#notices")
    assert own_values(page) == {"main": "20.0 ms"} and not page.find("#timeline").is_displayed()


def test_millions_of_samples_are_rounded_to_steps(show):
    # `early` and `late` each have a sample in every millisecond of their own half.
    half = 1_100_000
    profile = Builder(start=START, seconds=2 * half // 1000, period=MILLISECOND)
    profile.add(["early"], half).add(["late"], half)
    times = nested(31, packed(1, [0] + [1] * (2 * half - 1)) + packed(2, [1] * half + [2] * half)
                   + packed(3, [1] * 2 * half) + packed(4, [0, 1, MILLISECOND]))
    page, _ = show("-", stdin=profile.bytes() + times)
    assert "times are rounded to 2.00 ms" in page.text("#time-status")
    go(page, "range=1099.899-1100.3")
    assert own_values(page) == {"late": "300 ms", "early": "101 ms"}
