"""Measures the resources that the daemon's processes hold, and whether those grow."""

import os
import re
from statistics import median

from harness.processes import entries, family, proc_text, unless_gone

# Each gauge may rise by a share and a constant between the first and the last third of the run
# after warm-up. The gauges with the larger allowed rise vary with what each interval sampled.
ALLOWED_RISE = {
    "Anonymous, KB": (0.05, 256),
    "Shared, KB": (0.15, 512),
    "BPF maps, KB": (0.01, 64),
    "Descriptors": (0.15, 8),
    "Mappings": (0.15, 8),
    "Threads": (0, 0),
    "Processes": (0, 0),
    "Discarded but held": (0.15, 8),
    "Dying cgroups": (0.15, 8),
}


def total(pattern, texts):
    return sum(int(number) for text in texts for number in re.findall(pattern, text, re.M))


def read(pid, cgroup, pins):
    pids = family(pid)
    statuses = [proc_text(member, "status") for member in pids]
    return dict(zip(ALLOWED_RISE, [
        total(r"^(?:RssAnon|VmSwap):\s+(\d+)", statuses),
        total(r"^RssShmem:\s+(\d+)", statuses),
        total(r"^memlock:\s+(\d+)", (proc_text(pid, f"fdinfo/{link.name}")
                                     for link in entries(pid, "fd"))) // 1024,
        sum(len(entries(member, "fd")) for member in pids),
        sum(proc_text(member, "maps").count("\n") for member in pids),
        total(r"^Threads:\s+(\d+)", statuses),
        len(pids),
        len(pins.held()),
        total(r"^nr_dying_descendants (\d+)", [(cgroup / "cgroup.stat").read_text()]),
    ], strict=True))


def levels(readings):
    """Returns each gauge's usual level, without the short-lived writers and request threads."""
    return {name: round((median if any(rise) else min)(reading[name] for reading in readings))
            for name, rise in ALLOWED_RISE.items()}


def growth(readings):
    """Returns a message for each gauge that has risen too much."""
    third = len(readings) // 3
    early, late = levels(readings[:third]), levels(readings[-third:])
    return [f"{name} rose from {early[name]} to {late[name]}"
            for name, (share, constant) in ALLOWED_RISE.items()
            if late[name] > early[name] * (1 + share) + constant]


def leftovers(pid):
    """Returns the deleted files and the namespaces that the process tree has open or mapped."""
    paths = set()
    for member in family(pid):
        for link in [*entries(member, "fd"), *entries(member, "map_files")]:
            with unless_gone():
                paths.add(os.readlink(link))
    return sorted(path for path in paths if re.fullmatch(
        r"(?!/memfd:unspool|/dev/zero).* \(deleted\)|(mnt|pid|user|cgroup):\[\d+\]", path))
