"""Programs that are easy to mistake for each other, and checks of stacks by thread."""

import re
import signal
from pathlib import Path

from .build import NO_FRAME_POINTERS, compile_sources, workload
from .checks import MAIN, assert_share, assert_work_sampled, has_chain, is_truncated_part, spinning
from .recording import wait_until

SECONDS = 0.15
# With these flags, -m32 finds the kernel's headers without gcc-multilib.
I386 = ["-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"]
# Debian has no symbols for the 32-bit shared libc's local functions; the static one has them all.
I386_STATIC = [*I386, "-static"]
FRAME_SIZES = {"alpha": 256, "omega": 512}


def twin_flags(name):
    return [f"-DNAME={name}", f"-DFRAME_SIZE={FRAME_SIZES[name]}"]


def twin(name, *flags):
    """Builds alpha or omega, two programs with different functions at the same addresses."""
    return compile_sources(name, ["twin.c", "workload.c"], "gcc",
                           [*NO_FRAME_POINTERS, *twin_flags(name), *flags])


def twin_library(name, *flags):
    return compile_sources(f"{name}.so", ["twin.c"], "gcc", [
        *NO_FRAME_POINTERS, *twin_flags(name), "-DLIBRARY", "-shared", "-fPIC", *flags])


def twin_chain(name, callers=MAIN):
    return [*callers, "enter", name, "spin"]


def scenario(program, case, *arguments, seconds=SECONDS, flags=(), compiler="gcc"):
    """Returns the command for one case of a workload that uses scenario.h."""
    return [workload(program, *flags, compiler=compiler), seconds, case, *arguments]


def workers(recording):
    """Returns the id of the thread that did each piece of work, in order."""
    return [int(tid) for tid in re.findall(r"^work (\d+) ", recording.stdout, re.M)]


def assert_chains(recording, choose):
    """Like assert_chain(), but choose(stack) gives the chain that each stack must have."""
    assert_work_sampled(recording)
    assert_share(spinning(recording), lambda stack: has_chain(stack, choose(stack)))


def assert_chains_in_order(recording, chains):
    """Asserts that the thread of the Nth piece of work shows the Nth chain."""
    by_tid = dict(zip(workers(recording), chains, strict=True))
    assert_chains(recording, lambda stack: by_tid[stack.labels["tid"]])


def assert_truncated(recording, reason, chain):
    """Like assert_chain(), for stacks that are exactly `chain` below [truncated: REASON]."""
    assert_work_sampled(recording)
    assert_share(spinning(recording), lambda stack: is_truncated_part(stack, chain)
                 and stack.labels["unwind"] == reason and len(stack.user_names) == len(chain) + 1)


def record_attached(lab, command, *options, **keywords):
    """Attaches with -p once the command has printed "ready", and then lets it go on."""
    target = lab.spawn(*command)
    target.read_line()
    return record_running(lab, target, *options, **keywords)


def record_running(lab, target, *options, **keywords):
    session = lab.start(*options, "-p", target.pid, **keywords)
    session.wait_until_sampling()
    status, stdout, stderr = target.finish()
    assert status == 0, stderr
    recording = session.finish()
    recording.stdout = stdout
    return recording


def read_until_ready(process):
    while process.read_line() != "ready\n":
        pass


def freeze(process):
    """Stops a process, as a busy machine might. SIGCONT lets it go on."""
    process.send_signal(signal.SIGSTOP)
    status = Path(f"/proc/{process.pid}/status")
    wait_until(lambda: "State:\tT" in status.read_text(), "the process to stop")
