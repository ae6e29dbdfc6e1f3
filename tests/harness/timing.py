"""A command's own time, apart from that of the profiler which runs it."""

from typing import NamedTuple

from .build import compile_sources


class Times(NamedTuple):
    cpu: float
    wall: float


class Timer:
    def __init__(self, file):
        self.file = file

    def around(self, *command):
        # Static and relocatable, so that no mapping of the timer's is left to confuse a profiler
        # that does not forget them at exec.
        timed = compile_sources("timed", ["timed.c"], "gcc", ["-O2", "-static-pie"])
        return [timed, self.file, *command]

    def read(self):
        return Times(*map(float, self.file.read_text().split()))
