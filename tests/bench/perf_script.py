"""`report` beside `perf script` on one perf.data. docs/benchmarks.md has the method."""

from statistics import median

import measure
from harness import perf_data
from harness.paths import UNSPOOL
from section import commands, print_table


def compare(options, folder):
    rows = []
    for name, command in commands(options, folder, ["python3", "clang++", "perl", "go"]).items():
        for kind in ["dwarf", "fp"] if name == "go" else ["dwarf"]:
            path = perf_data.record(folder, "-ecpu-clock", f"-F{options.rate}", "-m16M",
                                    f"--call-graph={kind}", *command)
            counts, _ = perf_data.compare(path, perf_data.convert(path))
            ours, perfs = (
                median(measure.timed(reader, folder).cpu for _ in range(options.repeat))
                for reader in ([UNSPOOL, "report", "--format=folded", path],
                               ["perf", "script", "--no-inline", "-i", path]))
            rows.append([name, kind, counts["samples"], counts["true"], counts["held"],
                         counts["ours"], f"{ours:.2f}", f"{perfs:.2f}"])
    print_table(f"`report` and `perf script`: median of {options.repeat} runs",
                ["Program", "Stacks", "Samples", "perf's true frames", "Of those, in ours",
                 "Our frames", "unspool, CPU-s", "perf, CPU-s"], rows)
