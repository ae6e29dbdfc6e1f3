"""Measures whether unspool's time and memory grow faster than a job that grows tenfold."""

import collections
import gzip
import os
import re
import shutil
import sys
import time
from statistics import median
from typing import NamedTuple

import measure
from harness import crowds
from harness.paths import UNSPOOL
from harness.processes import proc_text
from harness.profile import message_class
from harness.programs import reaches_root
from harness.recording import Lab, wait_until
from harness.timing import Timer
from section import print_table

RATE = 4999
# At this rate, a million samples take only seconds.
STACKS_RATE = 49999
# This is the default ring size at RATE. The default at STACKS_RATE would hide all other memory.
RING_SIZE = "32M"
PAGE = """<script>
for (let i = 0, start = Date.now(); Date.now() - start < 2000; i++) {
  document.documentElement.innerHTML = `<table>${`<tr><td>${i}`.repeat(200)}</table>`;
  document.documentElement.offsetHeight;
}</script>"""


class Run(NamedTuple):
    cpu: float
    memory: int
    samples: int
    distinct: int
    whole: int
    lost: int
    lost_mappings: int


def contents(path):
    """Returns the fields of a Run that the profile gives.

    It does not use Profile, which would make an object for each of a million stacks.
    """
    message = message_class().FromString(gzip.decompress(path.read_bytes()))
    text = list(message.string_table)
    functions = {function.id: text[function.name] for function in message.function}
    names = {place.id: functions[place.line[-1].function_id] for place in message.location}
    counts = collections.Counter()
    for sample in message.sample:
        counts[reaches_root([*map(names.get, sample.location_id[::-1])])] += sample.value[0]
    comments = " ".join(text[index] for index in message.comment)
    return [counts.total(), len(message.sample), counts[True],
            *(sum(map(int, re.findall(rf"(\d+) {loss}", comments)))
              for loss in ("lost", "mapping records lost"))]


def peak_until_end(timer, excluded=None):
    peak = 0
    while timer.poll() is None:
        for child in proc_text(timer.pid, f"task/{timer.pid}/children").split():
            peak = max(peak, measure.resident_bytes(int(child), excluded))
        time.sleep(0.01)
    return peak


def recorder(folder, rate, *target):
    timer = Timer(folder / "unspool.times")
    return timer, timer.around(UNSPOOL, "record", "-F", rate, "--no-lines", "--ring-size",
                               RING_SIZE, *target)


def launched(command, rate, folder):
    inner = Timer(folder / "workload.times")
    workload = inner.around(*command)
    outer, step = recorder(folder, rate, "--", *workload)
    with measure.running(step, folder) as process:
        memory = peak_until_end(process, workload[0].resolve())
    return Run(outer.read().cpu - inner.read().cpu, memory, *contents(folder / "profile.pb.gz"))


def attached(command, rate, folder):
    """Attaches to the workload after it has set up, and before it works."""
    lab, output = Lab(folder), folder / "workload.out"
    try:
        with open(output, "w") as file:
            target = lab.spawn(*command, stdout=file)
        wait_until(output.read_text, "the workload to set up")
        timer, step = recorder(folder, rate, "-p", target.pid)
        with measure.running(step, folder) as process:
            measure.wait_until_sampling(process)
            target.stdin.close()
            memory = peak_until_end(process)
        assert target.wait() == 0
    finally:
        lab.close()
    return Run(timer.read().cpu, memory, *contents(folder / "profile.pb.gz"))


def chromium(folder):
    """Returns a command that runs Chromium in a namespace without a network."""
    (folder / "page.html").write_text(PAGE)
    return ["unshare", "--net", "chromium", "--headless", "--no-sandbox", "--disable-gpu",
            "--dump-dom", folder / "page.html"]


def summarize(way, command, rate, repeat):
    runs = []
    for _ in range(repeat):
        with measure.scratch() as folder:
            runs.append(way(command, rate, folder))
    return Run(*map(median, zip(*runs)))


def row(name, way, run, smaller=None):
    growth = [f"{getattr(run, cost) / getattr(smaller, cost):.1f}" if smaller else ""
              for cost in ("cpu", "memory")]
    return [name, way.__name__, f"{run.samples:,.0f}", f"{run.distinct:,.0f}",
            f"{run.cpu * 1e3:,.0f}", growth[0], f"{run.memory / 1e6:.1f}", growth[1],
            f"{run.whole / run.samples:.2%}", f"{run.lost:.0f}, {run.lost_mappings:.0f}"]


def pair(name, usual, make, folder, ways, rate, repeat):
    print(f"Measuring {name}", file=sys.stderr)
    for way in ways:
        small, large = (summarize(way, make(folder, count), rate, repeat)
                        for count in (usual, 10 * usual))
        yield row(f"{usual:,} {name}", way, small)
        yield row(f"{10 * usual:,} {name}", way, large, small)


def tenfold(options, folder):
    both, usual = [launched, attached], (RATE, options.repeat)
    rows = [row("1 thread", launched, summarize(launched, crowds.threads(folder, 1), *usual)),
            *pair("threads", 1000, crowds.threads, folder, both, *usual),
            *pair("libraries", 100, crowds.libraries, folder, both, *usual),
            *pair("mappings", 5000, crowds.mappings, folder, both, *usual),
            *pair("stacks", 100000, lambda _, count: crowds.stacks(count, STACKS_RATE), folder,
                  [launched], STACKS_RATE, 1)]
    if os.uname().machine == "x86_64":
        rows += pair("functions", 50000, crowds.functions, folder, [launched], *usual)
    else:
        print("The large library is skipped: its source is for x86-64")
    if shutil.which("chromium"):
        rows.append(row("Chromium", launched, summarize(launched, chromium(folder), RATE, 1)))
    else:
        print("Chromium is skipped: it is not on PATH")
    print_table(f"Ten times the usual size, at {RATE} Hz (stacks: {STACKS_RATE} Hz)",
                ["Job", "Way", "Samples", "Distinct stacks", "Own CPU, ms", "Growth", "Peak MB",
                 "Growth", "Whole stacks", "Lost: samples, mapping records"], rows)
