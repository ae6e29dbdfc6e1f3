"""What this build costs beside the last release. docs/benchmarks.md gives the method."""

import contextlib
import subprocess
from statistics import geometric_mean, median

import measure
from costs import PROGRAMS
from harness.processes import family
from harness.timing import Timer
from margin import RATE
from profilers import Released, Unavailable, Unspool, UnspoolWithRuntimes
from section import ALL_PROGRAMS, commands, print_table

# A difference of a few per cent needs more runs than a difference of several times.
PAIRS_FOR_EACH_REPEAT = 5


def ours_for(program):
    """Native programs get the defaults. In Python, the release saw only the native frames."""
    return Unspool() if program == "python3" else UnspoolWithRuntimes()


def in_turn(cost):
    return lambda profilers: [cost(profiler) for profiler in profilers]


def watch_together(profilers, command):
    """Attaches the profilers to one run, and returns the own CPU and the samples of each.

    Their start-up is left out, because it varies by as much as thousands of samples cost.
    """
    with contextlib.ExitStack() as cleanup:
        folders = [cleanup.enter_context(measure.scratch()) for _ in profilers]
        timers = [Timer(folder / "outer.times") for folder in folders]
        wrappers = []
        with contextlib.ExitStack() as running:
            # The workload starts when its input is closed, at the end of this block.
            with subprocess.Popen(["sh", "-c", 'read _; exec "$@"', "sh", *command],
                                  stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as workload:
                for profiler, folder, timer in zip(profilers, folders, timers):
                    step = timer.around(*profiler.attach(workload.pid, RATE))
                    wrappers.append(running.enter_context(measure.running(step, folder)))
                    measure.wait_until_sampling(wrappers[-1])
                starts = [sum(map(measure.cpu_of, family(wrapper.pid)[1:])) for wrapper in wrappers]
        return [(timer.read().cpu - start, profiler.stacks(folder).total())
                for profiler, folder, timer, start in zip(profilers, folders, timers, starts)]


def side_by_side(program, options, folder):
    """Measures one more sample, in microseconds, as a long run less a short one.

    That cost is mostly cache misses, whose price changes from second to second on a shared host.
    Profilers that watch the same run pay the same price.
    """
    def costs(profilers):
        short, long = (watch_together(profilers, ALL_PROGRAMS[program](folder, size))
                       for size in (1, 1 + 2 * options.size))
        return [1e6 * (cpu - short_cpu) / (samples - short_samples)
                for (short_cpu, short_samples), (cpu, samples) in zip(short, long)]

    return costs


def compare(options, folder):
    try:
        released = Released()
    except Unavailable as reason:
        print(f"The last release is skipped: {reason}")
        return

    count = PAIRS_FOR_EACH_REPEAT * options.repeat
    rows = []

    def add_row(name, ours, costs):
        # Each build goes first in every other pair.
        pairs = [costs([ours, released])[::-1] if number % 2 else costs([released, ours])
                 for number in range(count)]
        ratios = sorted(new / old for old, new in pairs)
        rows.append([name, *(f"{median(side):.1f}" for side in zip(*pairs)),
                     f"{median(ratios):.2f}",
                     f"{ratios[count // 4]:.2f} to {ratios[-1 - count // 4]:.2f}"])
        return median(ratios)

    add_row("Start-up, ms", ours_for("true"), in_turn(
        lambda profiler: 1e3 * measure.profiled(profiler, ["true"], options.rate).own_cpu))
    whole_runs = [
        add_row(f"A whole run of {name}, µs a sample", ours_for(name), in_turn(
            lambda profiler: 1e6 * measure.profiled(profiler, command, options.rate).cost))
        for name, command in commands(options, folder, PROGRAMS).items()]
    rows.append(["A whole run, geometric mean", "", "", f"{geometric_mean(whole_runs):.2f}", ""])
    for name in ["python3", "perl"]:
        add_row(f"One more sample of {name}, µs", ours_for(name),
                side_by_side(name, options, folder))
    print_table(f"Own CPU beside the last release: medians of {count} pairs",
                ["Measure", "Last release", "This build", "Ratio", "Middle half of the ratios"],
                rows)
