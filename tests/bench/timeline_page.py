"""Measures the page's timeline with a million samples. docs/benchmarks.md gives the method."""

import random
import statistics

from harness.browser import chromium
from harness.reporting import Builder, folded, folded_counts, report
from harness.timeline import Timeline
from reports import NEXT_FRAME, many_stacks, recording, thread_time
from section import print_table

SAMPLES = 1_000_000
SECONDS = 100
# Each drag starts at the left end, so its last steps select nearly all samples.
PLACES = [step / 10 - 0.01 for step in range(1, 11)]
# These are the fragment before a drag, and its modifier keys in Chromium's protocol.
DRAGS = {"a range": ("", 0), "a second range": ("range=50-100", 8), "time order": ("view=chart", 0)}


def timed_profile(stacks, threads):
    """Spreads a million samples over `stacks`, by their counts, and over times and threads."""
    rng = random.Random(1)
    builder = Builder(start=1_700_000_000, seconds=SECONDS, period=1_000_000)
    names = list(stacks)
    copies = -(-threads // len(names))
    records = [(name, rng.randrange(threads)) for name in names for _ in range(copies)]
    times = [[] for _ in records]
    weights = [stacks[name] for name, _ in records]
    for own in [*times, *rng.choices(times, weights, k=SAMPLES - len(records))]:
        own.append(rng.randrange(1000 * SECONDS))
    for (name, thread), own in zip(records, times):
        builder.add(name.split(";"), len(own), at=own, pid=100 + thread // 50, comm="clang++",
                    tid=1000 + thread, thread="worker")
    return builder, len(records)


def first_draw(browser, url):
    """Returns the wall and CPU milliseconds of the first draw."""
    browser.open(url)
    drawn = browser.driver.execute_async_script(NEXT_FRAME)
    browser.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
    before = thread_time(browser)
    browser.driver.refresh()
    browser.wait_for_redraw()
    return drawn, thread_time(browser) - before


def drag_steps(browser, fragment, modifiers):
    """Returns the CPU milliseconds of each move of a drag, until the page has been drawn."""
    browser.run("location.hash = arguments[0]", fragment)
    browser.texts("#summary")
    timeline, steps = Timeline(browser), []
    button = {"button": "left", "modifiers": modifiers}
    browser.mouse("mousePressed", *timeline.point(0.001), clickCount=1, **button)
    for place in PLACES:
        point, status = timeline.point(place), browser.text("#time-status")
        before = thread_time(browser)
        browser.mouse("mouseMoved", *point, buttons=1, **button)
        browser.driver.execute_async_script(NEXT_FRAME)
        steps.append(thread_time(browser) - before)
        assert browser.text("#time-status") != status
    browser.mouse("mouseReleased", *point, clickCount=1, **button)
    return steps


def measure(browser, path, repeat):
    draws, drags = [], {name: [] for name in DRAGS}
    for _ in range(repeat):
        draws.append(first_draw(browser, path.as_uri()))
        for name, steps in drags.items():
            steps += drag_steps(browser, *DRAGS[name])
        browser.driver.execute_cdp_cmd("Performance.disable", {})
        assert not browser.errors()
    return [f"{path.stat().st_size / 1e6:.1f}",
            *(f"{statistics.median(times):.0f}" for times in zip(*draws)),
            *(f"{statistics.median(steps):.0f} / {max(steps):.0f}" for steps in drags.values())]


def timeline(options, folder):
    real = folded(recording(folder, "timeline.pb.gz", "clang++", 999))
    rows = []
    with chromium(watch_canvas=False) as browser:
        for stacks, threads in (real, 1), (real, 5000), (folded_counts(many_stacks(real)), 16):
            builder, count = timed_profile(stacks, threads)
            path = folder / f"timeline-{len(rows)}.html"
            report("-", "-o", path, stdin=builder.bytes())
            rows.append([count, threads, *measure(browser, path, options.repeat)])
    print_table("The timeline of a million samples (targets: 2000 ms to draw, 100 ms to follow a "
                "drag); CPU-ms of a move, median / most",
                ["distinct stacks", "threads", "MB", "ms to draw", "CPU-ms", *DRAGS], rows)
