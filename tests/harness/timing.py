"""Measures a command's own time, apart from that of the profiler which runs it."""

from typing import NamedTuple

from .build import compile_sources


class Times(NamedTuple):
    cpu: float
    wall: float


class Timer:
    def __init__(self, file):
        self.file = file

    def around(self, *command):
        # The timer is static and relocatable, so that it leaves no mapping to confuse a profiler
        # that keeps mappings across an exec.
        timed = compile_sources("timed", ["timed.c"], "gcc", ["-O2", "-static-pie"])
        return [timed, self.file, *command]

    def read(self):
        return Times(*map(float, self.file.read_text().split()))
