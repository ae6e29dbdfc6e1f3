"""Measures what a sample costs each profiler, with and without lines and inlined functions."""

import collections
import sys
from statistics import geometric_mean, median

import measure
from profilers import Perf, Samply, Unavailable, Unspool
from section import commands, print_table, whole_share

PROGRAMS = ["python3", "clang++", "xz"]
# On clang++, perf takes more than five minutes to look for inlined functions.
PROGRAMS_WITH_LINES = ["python3", "xz", "rust"]
PROFILERS = {profiler.name: profiler for profiler in (Unspool, Perf, Samply)}


def cost_cells(runs, baseline, memory):
    costs = [run.cost * 1e6 for run in runs]
    slowdowns = (median(getattr(run.workload, clock) / getattr(bare, clock)
                        for run, bare in zip(runs, baseline)) - 1 for clock in ("cpu", "wall"))
    return [round(median(run.stacks.total() for run in runs)),
            f"{median(costs):.1f} ({min(costs):.1f}-{max(costs):.1f})",
            f"{memory / 1e6:.1f}",
            whole_share(sum((run.stacks for run in runs), collections.Counter())),
            ", ".join(f"{slowdown:+.1%}" for slowdown in slowdowns)]


def compare(title, profilers, programs, options):
    rows, costs = [], collections.defaultdict(list)
    for program, command in programs.items():
        print(f"Measuring {program}", file=sys.stderr)
        baseline, runs = [], collections.defaultdict(list)
        measure.alone(command)  # Fills the page cache.
        # The profilers alternate, so that a drift in the machine's speed affects all alike.
        for _ in range(options.repeat):
            baseline.append(measure.alone(command))
            for profiler in profilers:
                runs[profiler].append(measure.profiled(profiler, command, options.rate))
        for profiler in profilers:
            memory = measure.peak_memory(profiler, command, options.rate)
            rows.append([program, profiler.name, *cost_cells(runs[profiler], baseline, memory)])
            costs[profiler.name].append(median(run.cost for run in runs[profiler]))

    print_table(f"{title} at {options.rate} Hz: median (range) of {options.repeat} runs",
                ["Program", "Profiler", "Samples", "Own CPU, µs a sample", "Peak MB",
                 "Whole stacks", "Slowdown: CPU, wall"], rows)
    means = {name: geometric_mean(values) for name, values in costs.items()}
    first = profilers[0].name
    print_table("Geometric mean over the programs",
                ["Profiler", "Own CPU, µs a sample", f"Times {first}'s"],
                [[name, f"{mean * 1e6:.1f}", f"{mean / means[first]:.1f}"]
                 for name, mean in means.items()])


def available(names):
    for name in names:
        try:
            yield PROFILERS[name]()
        except Unavailable as reason:
            print(f"{name} is skipped: {reason}")


def without_lines(options, folder):
    if profilers := list(available(options.profilers)):
        compare("Cost", profilers, commands(options, folder, PROGRAMS), options)


def with_lines(options, folder):
    """Leaves out samply, whose only way of naming frames without_lines() measures."""
    if profilers := [profiler(lines=True) for profiler in (Unspool, Perf)
                     if profiler.name in options.profilers]:
        compare("Cost with lines", profilers, commands(options, folder, PROGRAMS_WITH_LINES),
                options)
