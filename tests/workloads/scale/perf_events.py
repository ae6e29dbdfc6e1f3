"""Borrows the perf events of a profiler, to switch them on and off."""

import contextlib
import ctypes
import fcntl
import os
from pathlib import Path

SYS_PIDFD_GETFD = 438
# _IO('$', 0) and _IO('$', 1); POWER marks a request without data.
ENABLE, DISABLE = (0x2400 + number + (1 << 29) * os.uname().machine.startswith("ppc")
                   for number in (0, 1))


def events_of(pid):
    process = os.pidfd_open(pid)
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(link) == "anon_inode:[perf_event]":
                yield ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, process, int(link.name), 0)


def clocks_among(events):
    """Returns the events that count. The others only report on processes, and stay on."""
    return [event for event in events if any(os.read(event, 64)[:8])]


def switch(events, request):
    for event in events:
        fcntl.ioctl(event, request)
