"""Commands that run real programs, and a test of whether their stacks are whole.

Each entry of PROGRAMS takes a scratch folder and a size, which is roughly seconds of CPU, and
returns a command to run in that folder.
"""

import os
import random
import re

from .build import RUSTC, compile_sources, go_program
from .paths import ROOT, WORKLOADS

INPUTS = WORKLOADS / "programs"


def interpreter(program, script):
    return lambda folder, size: [program, INPUTS / script, str(size)]


def compiler(program):
    return lambda folder, size: [program, "-std=c++17", "-O2", f"-DTYPES={2 * size}", "-c",
                                 INPUTS / "templates.cpp", "-o", folder / "templates.o"]


def xz(folder, size):
    rng = random.Random(1)
    words = [rng.randbytes(rng.randint(1, 5)).hex() for _ in range(20000)]
    text = folder / "words.txt"
    text.write_text(" ".join(rng.choices(words, k=300000 * size)))
    return ["/usr/bin/xz", "-6", "--threads=1", "--keep", "--force", text]


def openssl(folder, size):
    """Runs four tests, each for whole seconds: a hash, a cipher, signing and verifying."""
    return ["/usr/bin/openssl", "speed", "-seconds", str(max(1, size // 4)), "-bytes", "16384",
            "sha256", "aes-128-cbc", "rsa2048"]


def go(folder, size):
    return [go_program("orders", ["programs/orders.go"]), str(size)]


def rust(folder, size):
    return [compile_sources("words", ["programs/words.rs"], RUSTC, ["-O", "-g"]), str(size)]


def parallel_build(folder, size):
    """Builds this project, whatever the size."""
    return ["/usr/bin/make", "--always-make", f"--jobs={os.cpu_count()}", "-C", ROOT,
            f"BUILD={folder}/build", "CCACHE="]


PROGRAMS = {
    "python3": interpreter("/usr/bin/python3", "script.py"),
    "clang++": compiler("/usr/bin/clang++"),
    "g++": compiler("/usr/bin/g++"),
    "xz": xz,
    "perl": interpreter("/usr/bin/perl", "script.pl"),
    "openssl": openssl,
    "go": go,
    "rust": rust,
}
# Only the benchmark runs these. test_jits.py has its own test of node, and the build is too slow
# for a test.
MORE_PROGRAMS = {"node": interpreter("/usr/bin/node", "script.js"), "make": parallel_build}

# Profilers choose different aliases, and samply drops a leading underscore.
ENTRY = re.compile(r"_*(start|dl_start_user|(GI_+)?clone3?)|EntryPoint")
CALLED_BY_ENTRY = re.compile(r"_*(libc_start_main\w*|dl_start|dl_init|start_thread)(@.*)?")
# These are the roots of a goroutine and of a thread, and the two functions that start afresh at the
# top of a system stack.
GO_ENTRY = re.compile(r"runtime\.(goexit|rt0_go|mstart|clone|mcall|morestack)")
KERNEL_ENTRY = re.compile(r"entry_SYSCALL\w*|asm_\w+|ret_from_fork\w*")
WITHOUT_USER_STACK = {"do_exit", "bprm_execve"}


def reaches_root(names):
    """Tells whether a stack, given root first, is whole.

    It goes by the names alone, so that the test is the same for every profiler. The root must be
    entry code. In a stripped program that code has no name, and is known by the function that it
    calls. A task that is exiting, or in the middle of an exec, has only a kernel stack.
    """
    if not names or names[0].startswith("[truncated"):
        return False
    if names[0] == "[no user stack]":
        return reaches_root(names[1:])
    return bool(ENTRY.fullmatch(names[0]) or GO_ENTRY.fullmatch(names[0])
                or len(names) > 1 and CALLED_BY_ENTRY.fullmatch(names[1])
                or KERNEL_ENTRY.fullmatch(names[0]) and WITHOUT_USER_STACK.intersection(names))
