"""What a hook adds to a switch and to a probe's hit. docs/benchmarks.md gives the method."""

import shutil
import signal
import subprocess
import time
from statistics import median

from harness.paths import UNSPOOL
from harness.processes import is_sampling
from harness.recording import wait_until
from harness.waits import program, waits
from section import print_table

SWITCHES = 200000
ROUNDS = 50000
# Differences of a tenth of a microsecond need more runs than those of other sections.
RUNS_FOR_EACH_REPEAT = 5
# The peers give no sign that they have attached.
PEER_START_SECONDS = 1
DWARF = ["perf", "record", "--call-graph", "dwarf", "--no-buildid-cache", "-o", "perf.data"]
UNSPOOL_RECORD = [UNSPOOL, "record", "--no-lines"]
FOR_SWITCHES = {
    "None": [],
    "unspool": UNSPOOL_RECORD,
    "unspool --wall": [*UNSPOOL_RECORD, "--wall"],
    "perf -e cs": [*DWARF, "-e", "cs"],
    "perf -e cs -c 1": [*DWARF, "-e", "cs", "-c", 1],
    "offcputime": ["/usr/sbin/offcputime"],
}
FOR_HITS = {
    "None": [],
    "System call": [*UNSPOOL_RECORD, "-e", "syscalls:sys_enter_write"],
    "System call, -c 1": [*UNSPOOL_RECORD, "-e", "syscalls:sys_enter_write", "-c", 1],
    "USDT": [*UNSPOOL_RECORD, "-e", "usdt:./hits:shop:order"],
    "USDT, -c 1": [*UNSPOOL_RECORD, "-e", "usdt:./hits:shop:order", "-c", 1],
}


def watched_seconds(profiler, command, folder):
    """Attaches a profiler to a shell, lets that become `command`, and returns the time it takes."""
    with subprocess.Popen(["sh", "-c", 'read _; exec "$@"', "sh", *map(str, command)], cwd=folder,
                          stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as workload:
        def run():
            start = time.monotonic()
            workload.communicate()
            return time.monotonic() - start

        if not profiler:
            return run()
        with subprocess.Popen([*map(str, profiler), "-p", str(workload.pid)], cwd=folder,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as watcher:
            if profiler[0] == UNSPOOL:
                wait_until(lambda: is_sampling(watcher.pid), "unspool to start sampling")
            else:
                time.sleep(PEER_START_SECONDS)
            seconds = run()
            watcher.send_signal(signal.SIGINT)
            return seconds


def added_table(title, profilers, command, count, options, folder):
    rounds = [{name: 1e6 * watched_seconds(profiler, command, folder) / count
               for name, profiler in profilers.items()}
              for _ in range(RUNS_FOR_EACH_REPEAT * options.repeat)]
    rows = []
    for name in profilers:
        added = sorted(times[name] - times["None"] for times in rounds)
        rows.append([name, f"{median(times[name] for times in rounds):.2f}", f"{median(added):.2f}",
                     f"{added[len(added) // 4]:.2f} to {added[-1 - len(added) // 4]:.2f}"])
    print_table(title, ["Profiler", "Time, µs", "Added, µs", "Middle half of those"], rows)


def compare(options, folder):
    added_table("One switch between two threads", FOR_SWITCHES, waits("switches", SWITCHES),
                SWITCHES, options, folder)
    hits = shutil.copy(program("probes/hits"), folder)
    added_table("One hit of a probe", FOR_HITS, [hits, ROUNDS], 4 * ROUNDS, options, folder)
