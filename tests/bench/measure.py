"""Measures one run of one profiler on one program. docs/benchmarks.md gives the method."""

import collections
import contextlib
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from harness.processes import family, is_sampling, proc_text
from harness.recording import wait_until
from harness.timing import Timer, Times

ANONYMOUS = re.compile(r"^Rss(?:Anon|Shmem):\s+(\d+) kB", re.M)
# The kernel counts the rings of BPF and of perf events as mapped files. Here they count as the
# profiler's own memory.
RING = re.compile(r"^([0-9a-f]+)-.* anon_inode:.*\n(?:.*\n)*?Rss: +(\d+) kB", re.M)


class Run(NamedTuple):
    own_cpu: float
    workload: Times
    stacks: collections.Counter

    @property
    def cost(self):
        return self.own_cpu / self.stacks.total()


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="unspool-bench-") as folder:
        yield Path(folder)


@contextlib.contextmanager
def running(command, folder):
    """Starts a command that must succeed, with its output in the files stdout and stderr."""
    # No profiler may fetch symbols, nor find any that an earlier run cached.
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    with open(folder / "stdout", "w") as stdout, open(folder / "stderr", "w") as stderr:
        with subprocess.Popen([str(word) for word in command], cwd=folder, env=environment,
                              stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr) as process:
            yield process
    if process.returncode:
        raise RuntimeError(f"{' '.join(process.args)} failed:\n{(folder / 'stderr').read_text()}")


def wait_until_sampling(wrapper):
    """Waits until the unspool that `wrapper` runs has started sampling, or has failed."""
    def has_begun():
        return any(proc_text(pid, "comm") == "unspool\n" and is_sampling(pid)
                   for pid in family(wrapper.pid)[1:])

    wait_until(lambda: wrapper.poll() is not None or has_begun(), "unspool to start sampling")


def cpu_of(pid):
    """The clock of a process has this id; see clock_getcpuclockid(3)."""
    return time.clock_gettime(~pid << 3 | 2)


def timed(command, folder, prefix=()):
    timer = Timer(folder / "outer.times")
    with running([*prefix, *timer.around(*command)], folder):
        pass
    return timer.read()


def alone(command):
    with scratch() as folder:
        return timed(command, folder)


def profiled(profiler, command, rate):
    """Measures a run. The profiler's own CPU is that of its process tree, less the workload's."""
    with scratch() as folder:
        timer = Timer(folder / "workload.times")
        total = sum(timed(step, folder, profiler.prefix).cpu
                    for step in profiler.steps(timer.around(*command), rate))
        workload = timer.read()
        return Run(total - workload.cpu, workload, profiler.stacks(folder))


def resident_bytes(pid, excluded):
    """Returns the memory of a process tree, less the subtrees that run the program `excluded`."""
    return 1024 * sum(int(size) for member in family(pid, excluded)
                      for size in [*ANONYMOUS.findall(proc_text(member, "status")),
                                   *dict(RING.findall(proc_text(member, "smaps"))).values()])


def peak_memory(profiler, command, rate):
    """Returns the peak memory of a separate run, since polling a process slows it down."""
    peak = 0
    with scratch() as folder:
        workload = Timer(folder / "workload.times").around(*command)
        for step in profiler.steps(workload, rate):
            with running([*profiler.prefix, *step], folder) as process:
                while process.poll() is None:
                    peak = max(peak, resident_bytes(process.pid, workload[0].resolve()))
                    time.sleep(0.002)
    return peak
