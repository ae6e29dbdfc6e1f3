"""Runs unspool, and holds what a run left behind."""

import functools
import os
import re
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from .paths import UNSPOOL
from .processes import is_sampling
from .profile import Profile

RATE = 4999
# No test waits longer than this many seconds for a process or a condition.
TIMEOUT = 120


@dataclass
class Recording:
    """The result of a run. It is plain data, so a run in a guest is checked like any other."""
    status: int
    stdout: str
    stderr: str
    path: Path
    rate: int = RATE

    @functools.cached_property
    def profile(self):
        assert self.path.exists(), f"no profile; status {self.status}, stderr:\n{self.stderr}"
        return Profile(self.path)

    @property
    def working(self):
        """The stacks taken while a workload was at work; see workload.h."""
        return self.profile.stacks.labelled(thread="working")

    @property
    def work_reports(self):
        """The tid and the CPU time of each piece of work, in order, as the workload reports."""
        return [(int(tid), float(seconds))
                for tid, seconds in re.findall(r"^work (\d+) (\S+)$", self.stdout, re.M)]

    def seconds_worked(self, tids=None):
        return sum(seconds for tid, seconds in self.work_reports if tids is None or tid in tids)


def wait_until(condition, what):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)


class Process(subprocess.Popen):
    """A process on pipes, in a session of its own so that its descendants can be ended too."""

    def __init__(self, command, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        # A shell's background jobs ignore SIGINT, and sudo sets variables that unspool obeys.
        reset = ["env", "--default-signal", "-uSUDO_UID", "-uSUDO_GID", "-uDEBUGINFOD_URLS"]
        super().__init__([*reset, *map(str, command)], start_new_session=True, bufsize=0,
                         **pipes | options)
        self.lines_read = ""

    def read_line(self):
        line = self.stdout.readline().decode()
        assert line, f"stdout ended early; stderr:\n{self.stderr and self.stderr.read().decode()}"
        self.lines_read += line
        return line

    def finish(self, stdin=None):
        """Closes stdin, waits, and returns the status, all of stdout, and stderr."""
        stdout, stderr = (
            (data or b"").decode(errors="replace") for data in self.communicate(stdin, TIMEOUT))
        return self.returncode, self.lines_read + stdout, stderr

    def dispose(self):
        if self.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.__exit__(None, None, None)


class Session:
    """One `unspool record` that is still running."""

    def __init__(self, process, path, rate):
        self.process, self.path, self.rate = process, path, rate

    def wait_until_sampling(self):
        def polling():
            assert self.process.poll() is None, self.process.finish()
            return is_sampling(self.process.pid)

        wait_until(polling, "unspool to start sampling")

    def finish(self, status=0, stdin=None):
        """Waits for the end, and expects that exit status; None accepts any."""
        recording = Recording(*self.process.finish(stdin), self.path, self.rate)
        assert status in (None, recording.status), f"status {recording.status}: {recording.stderr}"
        return recording


class Lab:
    """Starts processes in one folder; close() ends those that a failed test left running."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []

    def spawn(self, *command, **options):
        self.processes.append(Process(command, cwd=self.folder, **options))
        return self.processes[-1]

    def start(self, *arguments, rate=RATE, output="profile.pb.gz", lines=False, under=(),
              program=UNSPOOL, **options):
        """Starts `UNDER... unspool record [-F RATE] [--no-lines] ARGUMENTS...`.

        `output` is where the profile is expected: pass -o among the arguments to move it.
        """
        flags = ["-F", rate] * bool(rate) + ["--no-lines"] * (not lines)
        process = self.spawn(*under, program, "record", *flags, *arguments, **options)
        return Session(process, self.folder / output, rate)

    def record(self, *arguments, status=0, stdin=None, **options):
        return self.start(*arguments, **options).finish(status, stdin)

    def close(self):
        for process in self.processes:
            process.dispose()


def in_private_mounts(script):
    """Returns a prefix that runs a script in a new mount namespace, with the command in "$@"."""
    return ["unshare", "--mount", "--propagation=private", "sh", "-ec", script, "sh"]
