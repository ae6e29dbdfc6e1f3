"""Measures the daemon with its default settings. docs/benchmarks.md gives the method."""

import contextlib
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from harness.daemon import Daemon
from harness.processes import family, proc_text
from harness.recording import Lab
from peers import CLASS_PATH, copy_mix
from section import ALL_PROGRAMS, print_table

# This is one interval, plus time for its profile to be written and counted.
SECONDS = 64
# An interval ends on the minute, so a run that starts just before one has a first interval of 61 s.
START_SECOND = 59
HEAD_START = 15  # of the target
CASES = [("services", "no"), ("python3", "no"), ("make", "no"), ("make", "yes")]


def tree(pid, name):
    """Returns the file `name` in /proc of a process and of each of its descendants."""
    return [proc_text(member, name) for member in family(pid)]


def cpu_seconds(pid):
    """Returns the user and system time of a process tree, including children that have ended."""
    return sum(int(ticks) for stat in tree(pid, "stat")
               for ticks in stat.rpartition(")")[2].split()[11:15]) / os.sysconf("SC_CLK_TCK")


def resident_bytes(pid):
    return 1024 * sum(map(int, re.findall(r"VmRSS:\s+(\d+)", "".join(tree(pid, "status")))))


def start_target(lab, name, cleanup):
    if name != "services":
        return lab.spawn("sh", "-ec", 'while :; do "$@" >/dev/null; done', "sh",
                         *ALL_PROGRAMS[name](lab.folder, SECONDS))
    copy_mix(lab.folder)
    target = lab.spawn(sys.executable, Path(__file__).with_name("service_mix.py"), CLASS_PATH,
                       stderr=subprocess.DEVNULL)
    cleanup.callback(target.finish)
    assert target.read_line() == "ready\n"
    return target


def watch(folder, name, lines):
    time.sleep((START_SECOND - HEAD_START - time.time()) % 60)
    with contextlib.ExitStack() as cleanup:
        lab = cleanup.enter_context(contextlib.closing(Lab(folder)))
        target = start_target(lab, name, cleanup)
        time.sleep((START_SECOND - time.time()) % 60)
        daemon = Daemon(lab, target, frequency=19, lines=lines)
        start_up, before = daemon.metrics()["cpu_seconds_total"], cpu_seconds(target.pid)
        start, peak = time.monotonic(), 0
        while (elapsed := time.monotonic() - start) < SECONDS:
            peak = max(peak, resident_bytes(daemon.process.pid))
            time.sleep(0.002 if 60 < elapsed < 63 else 0.25)
        watched, metrics = cpu_seconds(target.pid) - before, daemon.metrics()
        assert target.poll() is None and metrics["store_writes_total"] == 1
    own = metrics["cpu_seconds_total"] - start_up
    whole = metrics["samples_complete_total"] / metrics["samples_total"]
    return [f"{watched:.0f}", f"{own * 1e3:.0f}", f"{own / watched:.3%}", f"{start_up * 1e3:.0f}",
            f"{peak / 1e6:.1f}", f"{whole:.1%}"]


def footprint(options, folder):
    rows = []
    for number, (name, lines) in enumerate(CASES):
        print(f"Watching {name}", file=sys.stderr)
        place = folder / str(number)
        place.mkdir()
        rows.append([name, lines, *watch(place, name, lines)])
    print_table(f"The daemon at 19 Hz, over {SECONDS} s",
                ["Program", "Lines", "Watched CPU, s", "Own CPU, ms", "Share", "Start-up, ms",
                 "Peak MB", "Whole stacks"], rows)
