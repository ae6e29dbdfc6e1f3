"""Steps a daemon's clocks and holds up its writes, through workloads/steered.c."""

import os
import struct

from .build import compile_sources

HOUR, DAY = 3600, 86400


class Steering:
    """Pass `under` to Daemon. The offsets are seconds, and apply at once to every such daemon."""

    def __init__(self, lab, **values):
        self.path = lab.folder / "steering"
        self.path.touch()
        self.values = {"date": 0, "uptime": 0, "holds_writes": False}
        self.set(**values)
        library = compile_sources("steered.so", ["steered.c"], "gcc", ["-shared", "-fPIC", "-O2"])
        self.under = ["env", f"LD_PRELOAD={library}", f"UNSPOOL_STEERING={self.path}"]

    def set(self, **values):
        self.values |= values
        date, uptime, holds_writes = self.values.values()
        with open(self.path, "r+b") as file:
            os.pwrite(file.fileno(), struct.pack("3q", round(date * 1e9), round(uptime * 1e9),
                                                 holds_writes), 0)

    def let_pass(self, seconds):
        """As if the machine had been up for that much longer."""
        self.set(date=self.values["date"] + seconds, uptime=self.values["uptime"] + seconds)
