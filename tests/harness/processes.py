"""Reads /proc for a process and its descendants, any of which may end meanwhile."""

import contextlib
from pathlib import Path


def unless_gone():
    return contextlib.suppress(FileNotFoundError, ProcessLookupError)


def proc_text(pid, name):
    with unless_gone():
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    return ""


def entries(pid, folder):
    with unless_gone():
        return list(Path(f"/proc/{pid}/{folder}").iterdir())
    return []


def family(pid, excluded=None):
    """Returns the pids of a process tree, less the subtrees that run the program `excluded`."""
    with unless_gone():
        if excluded and Path(f"/proc/{pid}/exe").readlink() == excluded:
            return []
    return [pid, *(member for task in entries(pid, "task")
                   for child in proc_text(pid, f"task/{task.name}/children").split()
                   for member in family(int(child), excluded))]


def is_sampling(pid):
    """Tells whether unspool has enabled its events.

    It then polls two descriptors. While it waits for the I/O helper, it polls only one.
    """
    return "poll" in proc_text(pid, "wchan") and proc_text(pid, "syscall").split()[2:3] == ["0x2"]
