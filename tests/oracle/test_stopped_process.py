"""On a stopped process, our stacks equal eu-stack's, address for address."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.build import compile_sources, output_of
from harness.paths import BUILD

# Each level passes through C: map, sorted and the evaluator.
PYTHON = """
import os, signal, threading
parked = threading.Semaphore(0)

def descend(depth, then):
    return sorted(map(lambda n: descend(n, then) if n else then(), [depth - 1]))

def park():
    parked.release()
    threading.Event().wait()

for depth in 1, 30:
    threading.Thread(target=descend, args=(depth, park)).start()
    parked.acquire()
descend(100, lambda: os.kill(os.getpid(), signal.SIGSTOP))
"""
PERL = "sub d { my $n = shift; $n ? (@_ = sort { d($n - 1) } 1, 2) : kill 'STOP', $$ } d(50)"
BASH = "d() { if (($1)); then d $(($1 - 1)); else kill -STOP $$; fi; }; d 50"


def eu_stack(pid):
    """Maps each thread to its addresses. Like us, eu-stack takes 1 from a return address."""
    text = output_of("eu-stack", "--pid", pid, "-n", 0, "--activation", "--quiet",
                     env={"DEBUGINFOD_URLS": ""})
    return {int(tid): [int(address, 16) - bool(less)
                       for address, less in re.findall(r"^#\d+ +(0x\w+)( - 1)?", frames, re.M)]
            for tid, frames in re.findall(r"^TID (\d+):\n((?:#.*\n)+)", text, re.M)}


def compare(command):
    """Runs a command until it stops itself. Returns the depth of each thread."""
    with subprocess.Popen(command) as process:
        try:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            tids = os.listdir(f"/proc/{process.pid}/task")
            ours = output_of(BUILD / "tests/tools/stack_of", process.pid, *tids).splitlines()
            theirs = eu_stack(process.pid)
        finally:
            process.kill()
    assert len(ours) == len(theirs)
    for tid, status, *frames in map(str.split, ours):
        assert [int(address, 16) for address in frames] == theirs[int(tid)]
        assert status == "complete"
    return [len(frames) for frames in theirs.values()]


@pytest.mark.parametrize("program, flag, script, threads", [
    pytest.param("/usr/bin/python3", "-c", PYTHON, 3, id="python3"),
    pytest.param("/usr/bin/perl", "-e", PERL, 1, id="perl"),
    pytest.param("/bin/bash", "-c", BASH, 1, id="bash"),
])
def test_interpreter_in_a_deep_call(program, flag, script, threads, figure):
    depths = compare([program, flag, script])
    figure(f"{program}: {sum(depths):,} frames equal eu-stack's")
    assert len(depths) == threads and max(depths) > 100


# No -m32: eu-stack 0.188 misreads i386 signal frames. The single-step test covers them.
@pytest.mark.parametrize("build", ["gcc -O2", "clang -O2", "gcc -O0 -static"])
def test_threads_and_signal_handlers(build, figure):
    compiler, *flags = build.split()
    depths = compare([compile_sources("parked", [Path(__file__).with_name("parked.c")],
                                      compiler, [*flags, "-pthread"])])
    figure(f"parked.c, {build}: {sum(depths):,} frames equal eu-stack's")
    assert len(depths) == 5 and max(depths) > 1000
