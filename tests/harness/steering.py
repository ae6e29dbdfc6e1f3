"""Steps a daemon's clocks and holds up its writes, through workloads/steered.c."""

import os
import stat
import struct

from .build import compile_sources

HOUR, DAY = 3600, 86400
# A writer syncs a profile under its temporary name, renames it, and then syncs the folder.
BEFORE_RENAME, AFTER_RENAME, NOWHERE = stat.S_IFREG, stat.S_IFDIR, 0


class Steering:
    """Pass `under` to Daemon. A change applies at once to every daemon that was started so.

    `date`, `uptime` and `monotonic` are the offsets of three clocks, in seconds. `holds_writer`
    is the step at which writers wait.
    """

    def __init__(self, lab, **values):
        self.path = lab.folder / "steering"
        self.path.touch()
        self.values = {"date": 0, "uptime": 0, "monotonic": 0, "holds_writer": NOWHERE}
        self.set(**values)
        library = compile_sources("steered.so", ["steered.c"], "gcc", ["-shared", "-fPIC", "-O2"])
        self.under = ["env", f"LD_PRELOAD={library}", f"UNSPOOL_STEERING={self.path}"]

    def set(self, **values):
        self.values |= values
        *offsets, step = self.values.values()
        with open(self.path, "r+b") as file:
            os.pwrite(file.fileno(), struct.pack("4q", *(round(s * 1e9) for s in offsets), step), 0)

    def let_pass(self, seconds):
        """Ages the store, as if the machine had been up for that much longer."""
        self.set(date=self.values["date"] + seconds, uptime=self.values["uptime"] + seconds)
