"""What this build costs beside the last release. docs/benchmarks.md gives the method."""

from statistics import geometric_mean, median

import measure
from costs import PROGRAMS
from margin import marginal_cost
from profilers import Released, Unavailable, Unspool
from section import commands, print_table

# A difference of a few per cent needs more runs than a difference of several times.
PAIRS_FOR_EACH_REPEAT = 5


def pairs_of(cost, profilers, count):
    """Runs the two in turn, and lets each go first in every other pair."""
    for number in range(count):
        order = profilers[::-1] if number % 2 else profilers
        costs = {profiler: cost(profiler) for profiler in order}
        yield [costs[profiler] for profiler in profilers]


def compare(options, folder):
    try:
        profilers = [Released(), Unspool()]
    except Unavailable as reason:
        print(f"The last release is skipped: {reason}")
        return

    count = PAIRS_FOR_EACH_REPEAT * options.repeat
    rows = []

    def add_row(name, cost):
        pairs = list(pairs_of(cost, profilers, count))
        ratios = sorted(ours / released for released, ours in pairs)
        rows.append([name, *(f"{median(side):.1f}" for side in zip(*pairs)),
                     f"{median(ratios):.2f}",
                     f"{ratios[count // 4]:.2f} to {ratios[-1 - count // 4]:.2f}"])
        return median(ratios)

    add_row("Start-up, ms", lambda profiler: 1e3 * measure.profiled(profiler, ["true"],
                                                                    options.rate).own_cpu)
    whole_runs = [
        add_row(f"A whole run of {name}, µs a sample",
                lambda profiler: 1e6 * measure.profiled(profiler, command, options.rate).cost)
        for name, command in commands(options, folder, PROGRAMS).items()]
    rows.append(["A whole run, geometric mean", "", "", f"{geometric_mean(whole_runs):.2f}", ""])
    add_row("One more sample, µs", lambda profiler: marginal_cost(profiler, options, folder)[0])
    print_table(f"Own CPU beside the last release: medians of {count} pairs",
                ["Measure", "Last release", "This build", "Ratio", "Middle half of the ratios"],
                rows)
