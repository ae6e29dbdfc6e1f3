"""Measures how much each profiler slows the workload.

The machine's speed and the cost of an interrupt drift by more than the profilers differ. So all
profilers watch one process, and each is switched on for a few milliseconds in every round.
"""

import collections
import math
import re
from statistics import median

import measure
from harness.paths import WORKLOADS
from profilers import Perf, PerfFramePointers, Unspool
from section import print_table

RATES = [999, 9999]
# The kinds of work in slices.py, and the CPU-seconds of one run of each.
SECONDS = {"compute": 20, "converse": 4}
# The profilers are nested. They are listed from the innermost out, which is the order in which they
# end.
PROFILERS = [Unspool(), Perf(), PerfFramePointers()]
NAMES = [profiler.name for profiler in PROFILERS]


def estimate(values):
    """Formats the median and its 95% interval, by order statistics, which fit any distribution."""
    values = sorted(values)
    rank = int(len(values) / 2 - 0.98 * math.sqrt(len(values)))
    return f"{median(values):+.2%} ({values[rank]:+.2%} to {values[-1 - rank]:+.2%})"


class Trial:
    def __init__(self, work, rate):
        self.work, self.rate = work, rate
        self.rounds, self.samples = [], collections.Counter()

    def run(self):
        command = ["/usr/bin/python3", "-B", WORKLOADS / "scale/slices.py", self.work,
                   SECONDS[self.work], len(PROFILERS)]
        for profiler in PROFILERS:
            program, verb, *rest = profiler.steps(command, self.rate)[0]
            command = [program, verb, "-o", profiler.name.replace(" ", ""), *rest]
        with measure.scratch() as folder:
            measure.timed(command, folder)
            self.rounds += [dict(zip(["off", "none", *NAMES], map(int, line.split()), strict=True))
                            for line in (folder / "stdout").read_text().splitlines()]
            counts = re.findall(r"(\d+) samples(?: in |\))", (folder / "stderr").read_text())
            self.samples.update(dict(zip(NAMES, map(int, counts), strict=True)))

    def excess(self, name, other):
        return estimate(times[name] / times[other] - 1 for times in self.rounds)

    def share_of_expected_samples(self, name):
        """Returns the samples taken as a share of those expected.

        A share far from 100% means that switching failed, or that many samples were lost.
        """
        return self.samples[name] / (sum(times[name] for times in self.rounds) / 1e9 * self.rate)

    def rows(self):
        trial = [self.work, self.rate, len(self.rounds)]
        yield [*trial, "none", self.excess("none", "off"), "", ""]
        for name in NAMES:
            yield [*trial, name, self.excess(name, "off"),
                   "" if name == "unspool" else self.excess(name, "unspool"),
                   f"{self.share_of_expected_samples(name):.0%}"]


def paired(options, folder):
    trials = [Trial(work, rate) for work in SECONDS for rate in RATES]
    for _ in range(options.repeat):
        for trial in trials:
            trial.run()
    print_table("More CPU time for python3: median (95% interval) over rounds of slices",
                ["Work", "Hz", "Rounds", "Profiler", "Slowdown", "Beyond unspool's",
                 "Samples, of those due"], [row for trial in trials for row in trial.rows()])
