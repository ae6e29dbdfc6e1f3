"""Measures `unspool report` and the flame graph. docs/benchmarks.md gives the method."""

import os
import random
import statistics

from harness.browser import chromium
from harness.build import output_of
from harness.paths import UNSPOOL
from harness.profile import Profile
from harness.programs import PROGRAMS
from harness.reporting import Builder, folded, report, store_name
from section import print_table

FILES_A_DAY = 1440
PAGE_STACKS = 100_000

# This script returns the time from a click to the end of the frame that shows its result.
TIMED_CLICK = """
const [x, y, done] = arguments, canvas = document.getElementById("canvas"), before = location.hash;
const {left, top} = canvas.getBoundingClientRect(), start = performance.now();
canvas.dispatchEvent(new MouseEvent("click", {clientX: left + x, clientY: top + y}));
requestAnimationFrame(() => setTimeout(() =>
  done(location.hash === before ? null : performance.now() - start)));
"""
NEXT_FRAME = "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"


def recording(folder, name, program, rate):
    output_of(UNSPOOL, "record", "-F", rate, "-o", folder / name, "--",
              *PROGRAMS[program](folder, 1), cwd=folder)
    return folder / name


def store(folder, minutes, count):
    folder.mkdir()
    for minute in range(count):
        os.link(minutes[minute % len(minutes)], folder / store_name(1_700_000_000 + 60 * minute))
    return folder


def usage(command, folder, repeat):
    """Returns the medians of seconds, CPU-seconds and peak resident MB."""
    runs = []
    for _ in range(repeat):
        output_of("/usr/bin/time", "-f", "%e %U %S %M", "-o", folder / "usage", *command)
        wall, user, system, peak = map(float, (folder / "usage").read_text().split())
        runs.append((wall, user + system, peak / 1000))
    return [statistics.median(column) for column in zip(*runs)]


def build_host(options, folder):
    """Measures a day in which every minute has the same 5,000 stacks, in 500 new processes."""
    rng, builder, day = random.Random(1), Builder(), folder / "build-host"
    day.mkdir()
    for number in range(5000):
        builder.add([f"f{rng.randrange(3000)}" for _ in range(30)], 1, pid=number // 10,
                    comm="cc1plus")
    pids = [sample.label[0] for sample in builder.message.sample]
    for minute in range(FILES_A_DAY):
        for pid in pids:
            pid.num += 500
        builder.save(day / store_name(1_700_000_000 + 60 * minute))
    figures = usage([UNSPOOL, "report", "-o", folder / "table.txt", day], folder, options.repeat)
    print_table("The table of a build host's day", ["seconds", "CPU-seconds", "peak MB"],
                [[f"{figure:.1f}" for figure in figures]])


def merge(options, folder):
    minutes = [recording(folder, f"{number}.pb.gz", program, 999)
               for number, program in enumerate(["clang++", "python3", "perl"] * 4)]
    day = store(folder / "day", minutes, FILES_A_DAY)
    ours, theirs = folder / "ours.pb.gz", folder / "theirs.pb.gz"
    rows = []
    for files in (store(folder / "few", minutes[:3], FILES_A_DAY),
                  store(folder / "hours", minutes, FILES_A_DAY // 10), day):
        figures = usage([UNSPOOL, "report", "-o", ours, files], folder, options.repeat)
        rows.append(["unspool report", len(os.listdir(files)), len(Profile(ours).stacks), *figures])
    # pprof runs only once, since it takes minutes.
    figures = usage(["go", "tool", "pprof", "-symbolize=none", "-proto", "-output", theirs,
                     *sorted(day.iterdir())], folder, 1)
    rows.append(["go tool pprof", FILES_A_DAY, len(Profile(theirs).stacks), *figures])
    assert folded(ours) == folded(theirs)

    size = sum(file.stat().st_size for file in day.iterdir())
    print_table(f"Merging a day of {size / 1e6:.0f} MB: {rows[3][3] / rows[2][3]:.1f}x faster "
                "(target: 3x, in less memory)",
                ["tool", "files", "distinct samples", "seconds", "CPU-seconds", "peak MB"],
                [[*row[:3], *(f"{figure:.1f}" for figure in row[3:])] for row in rows])
    build_host(options, folder)


def many_stacks(real):
    """Returns folded text of real stacks, each with up to eight more functions at its leaf."""
    rng = random.Random(1)
    stacks, names = list(real), sorted({name for stack in real for name in stack.split(";")})
    made = set()
    while len(made) < PAGE_STACKS:
        made.add(";".join([rng.choice(stacks), *rng.choices(names, k=rng.randint(1, 8))]))
    return "".join(f"{stack} {rng.randint(1, 20)}\n" for stack in sorted(made))


def thread_time(browser):
    """Returns the milliseconds of CPU that the page's main thread has taken."""
    metrics = browser.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")


def visit(browser, path):
    """Returns the wall and CPU milliseconds of the first draw, and of each zoom."""
    browser.open(path.as_uri())
    drawn = browser.driver.execute_async_script(NEXT_FRAME)
    browser.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
    # The thread's time can be read only once its process exists, so the page is loaded again.
    before = thread_time(browser)
    browser.driver.refresh()
    browser.wait_for_redraw()
    first, zooms = (drawn, thread_time(browser) - before), []
    # The clicks zoom in at several places, and out again at the top row.
    for x, y in [(x, y) for x in (50, 400, 700, 1000) for y in (150, 250, 250, 10)]:
        before = thread_time(browser)
        if elapsed := browser.driver.execute_async_script(TIMED_CLICK, x, y):
            zooms.append((elapsed, thread_time(browser) - before))
    browser.driver.execute_cdp_cmd("Performance.disable", {})
    assert not browser.errors()
    return first, zooms


def page(options, folder):
    profile = recording(folder, "clang.pb.gz", "clang++", 999)
    report(profile, "-o", folder / "clang.html")
    report("-", "-o", folder / "large.html", stdin=many_stacks(folded(profile)).encode())
    report("-", "-o", folder / "empty.html", stdin=b"main 0")
    rows = []
    with chromium(watch_canvas=False) as browser:
        for name, stacks in ("clang", len(folded(profile))), ("large", PAGE_STACKS):
            path = folder / f"{name}.html"
            draws, zooms = zip(*(visit(browser, path) for _ in range(options.repeat)))
            rows.append([stacks, f"{path.stat().st_size / 1e6:.2f}",
                         *(f"{statistics.median(times):.0f}" for times in zip(*draws)),
                         *(f"{statistics.median(times):.0f} / {max(times):.0f}"
                           for times in zip(*sum(zooms, [])))])
    print_table(f"The page, {(folder / 'empty.html').stat().st_size / 1000:.0f} kB when empty "
                "(targets: 2000 ms to draw, 100 ms to zoom)",
                ["distinct stacks", "MB", "ms to draw", "CPU-ms", "ms to zoom, median / most",
                 "CPU-ms"], rows)
