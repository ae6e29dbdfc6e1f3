"""Profiles with known times, for the tests of the formats of the Firefox Profiler and Perfetto."""

import contextlib
import os
from collections import Counter

import pytest

from .recording import Lab
from .reporting import Builder, folded, report, run_report
from .waits import TYPES as WALL_TYPES

START = 1_700_000_000
BUILD_ID = "00112233445566778899aabbccddeeff01234567"
MILLISECOND = 10**6
ODD_NAME = '</script>"\\\x1b[2J\u202e;é'

WORKER = {"pid": 10, "tid": 11, "comm": "web", "thread": "worker"}
DATABASE = {"pid": 20, "tid": 20, "comm": "db", "thread": "db"}


def busy_profile(folder):
    """One second in which a worker runs twice, and a shell becomes a database that runs on."""
    profile = Builder(start=START, seconds=1)
    profile.message.mapping[0].build_id = profile.string(BUILD_ID)
    profile.message.mapping[0].file_offset = 0x1000
    return (profile
            .add(["main@main.c:5", ("parse@parse.c:7", "next_token@lex.h:3")], 30,
                 at=range(100, 400, 10), **WORKER)
            .add(["main@main.c:6", "flush@web.c:60", "sys_write"], 10, at=range(700, 800, 10),
                 **WORKER)
            .add(["start_shell"], 1, at=[0], **{**DATABASE, "comm": "sh", "thread": "sh"})
            .add(["main@main.c:8", "query@db.c:12"], 99, at=range(10, 1000, 10), **DATABASE)
            .save(folder / "busy.pb.gz"))


def waiting_profile(folder):
    """Two seconds in which a worker runs, sleeps, and waits for a CPU and a disk."""
    def add(stack, state, at, milliseconds, **labels):
        cpu, wall = milliseconds * MILLISECOND * (state == "running"), milliseconds * MILLISECOND
        profile.add(stack, [len(at), cpu, wall - cpu, wall], at=at, state=state,
                    **{**WORKER, **labels})

    profile = Builder(types=WALL_TYPES, start=START, seconds=2)
    add(["main", "render"], "running", [0, 10, 20, 30, 40], 50)
    add(["main", "lock", "sys_futex"], "sleeping", [(50, 1000)], 1000)
    add(["main", "lock", "sys_futex"], "runnable", [(1050, 20)], 20)
    # A short wait that was picked weighs a whole period.
    add(["main", "save", "sys_fsync"], "io", [(1500, 2)], 10)
    add(["start", "take_job"], "sleeping", [(0, 2000)], 2000, tid=12, thread="pool", idle="yes")
    return profile.save(folder / "waiting.pb.gz")


WAITING_MILLISECONDS = {
    11: {"main;render": 50, "main;lock;sys_futex;[sleeping]": 1000,
         "main;lock;sys_futex;[runnable]": 20, "main;save;sys_fsync;[io]": 10},
    12: {"start;take_job;[sleeping]": 2000},
}
WAITS = [("sleeping", 50, 1050), ("runnable", 1050, 1070), ("io", 1500, 1502)]


def odd_profile(folder):
    """Has names that need escapes, an empty stack, and ids that are missing, 0 or too large."""
    return (Builder(start=START, seconds=1)
            .add([f"{ODD_NAME}@{ODD_NAME}:1"], 1, at=[1], pid=5, tid=5, comm=ODD_NAME,
                 thread=ODD_NAME)
            .add([], 2, at=[2, 2], comm="nameless")
            .add(["sys_idle"], 4, at=[3] * 4, pid=0, tid=0, comm="swapper/0", thread="swapper/0")
            .add(["far"], 8, at=[4] * 8, pid=2**40, tid=-1)
            .add(["reused"], 16, at=[5] * 16, pid=6, tid=5)
            .save(folder / "odd.pb.gz"))


def real_waits(folder):
    """Records the wall time of a pipeline, whose processes wait for each other."""
    if os.geteuid():
        pytest.skip("loading BPF programs needs root; run `sudo make test`")
    with contextlib.closing(Lab(folder)) as lab:
        return lab.record("--wall", "--", "sh", "-c",
                          "head -c 2000000 /dev/urandom | gzip >/dev/null; sleep 0.2").path


def export(path, *arguments):
    report("-o", path, *arguments)
    return path


def export_without_times(path, *arguments, **options):
    result = run_report("-o", path, *arguments, **options)
    assert result.returncode == 0 and b"the samples have no times" in result.stderr, result.stderr
    return path


def by_thread(*arguments):
    """Returns what folded text has for each tid. A frame for the state ends each wait's stack."""
    threads = {}
    for stack, value in folded("--group-by=tid", "--group-by=state", *arguments).items():
        tid, state, *frames = stack.split(";")
        if state.startswith("[state: ") and state != "[state: running]":
            frames.append(state.replace("state: ", ""))
        threads.setdefault(int(tid[len("[tid: "):-1]), Counter())[";".join(frames)] += value
    return threads
