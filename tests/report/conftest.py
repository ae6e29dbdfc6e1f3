"""Profiles that several tests of `report` share."""

import os

import pytest

from harness.build import go_program, output_of
from harness.profile import KERNEL
from harness.programs import PROGRAMS
from harness.recording import Lab
from harness.reporting import Builder, ScriptBuilder
from harness.waits import TYPES as WALL_TYPES


@pytest.fixture(scope="session")
def go_profiles(tmp_path_factory):
    """Two CPU profiles and two heap profiles, which Go's runtime has written."""
    folder = tmp_path_factory.mktemp("go")
    for run, rounds in enumerate([8, 5]):
        output_of(go_program("profiled", ["report/profiled.go"]),
                  folder / f"cpu{run}", folder / f"heap{run}", rounds)
    return {kind: [folder / f"{kind}{run}" for run in range(2)] for kind in ("cpu", "heap")}


@pytest.fixture(scope="session")
def own_profiles(tmp_path_factory):
    """Two recordings of Python, with lines, inlined functions and the kernel."""
    if os.geteuid():
        pytest.skip("loading BPF programs needs root; run `sudo make test`")
    lab = Lab(tmp_path_factory.mktemp("own"))
    yield [lab.record("-o", name, "--", *PROGRAMS["python3"](lab.folder, 0.4), output=name,
                      lines=True).path
           for name in ("0.pb.gz", "1.pb.gz")]
    lab.close()


@pytest.fixture
def shop(tmp_path):
    """100 samples of two processes, with recursion and each kind of frame."""
    web = {"pid": 10, "comm": "web", "cgroup": "/system.slice/web.service", "unit": "web.service"}
    db = {"pid": 20, "tid": 20, "comm": "db", "thread": "db", "cgroup": "/system.slice/web"}
    worker, logger = {"tid": 11, "thread": "worker", **web}, {"tid": 12, "thread": "log", **web}
    serve = ["main@main.c:5", "serve@web.c:20"]
    return (Builder(start=1_700_000_000)
            .add([*serve, ("parse@parse.c:7", "next_token@lex.h:3")], 30, **worker)
            .add([*serve, "parse@parse.c:9"], 10, **worker)
            .add([*serve, "render@web.c:40", "render@web.c:40", "render@web.c:44"], 20, **worker)
            .add(["main@main.c:6", "flush@web.c:60", "sys_write"], 15, **logger)
            .add(["main@main.c:8", "query@db.c:12", "parse@parse.c:9"], 20, **db)
            .add(["[truncated: no-rule]", "query@db.c:14"], 5, **db)
            .save(tmp_path / "shop.pb.gz"))


@pytest.fixture
def waiting(tmp_path):
    """Ten seconds of a server's wall time, beside ninety of an idle pool."""
    def add(stack, state, seconds, **labels):
        cpu, wall = seconds * 10**9 * (state == "running"), seconds * 10**9
        profile.add(stack, [1, cpu, wall - cpu, wall], state=state, **{"thread": "web", **labels})

    profile = Builder(types=WALL_TYPES)
    add(["main", "serve", "render"], "running", 2)
    add(["main", "serve", "render"], "runnable", 1)
    add(["main", "serve", "lock", "sys_futex"], "sleeping", 4, waker_thread="<b>log",
        waker="start;flush;unlock;try_to_wake_up_[k]")
    add(["main", "serve", "save", "sys_fsync"], "io", 3)
    add(["start", "take_job", "sys_futex"], "sleeping", 90, thread="pool", idle="yes")
    return profile.save(tmp_path / "waiting.pb.gz")


@pytest.fixture
def script(tmp_path):
    """100 samples of a Python program, with an extension, a callback and the start-up."""
    def own(*names):
        return [f"{name}@{ScriptBuilder.INTERPRETER}" for name in names]

    start = ["__libc_start_main@/lib/libc.so.6", *own("Py_RunMain")]
    evaluate = own("_PyEval_EvalFrameDefault")
    module = [*start, *evaluate, "<module>@/app/shop.py:11"]
    solve = [*module, *own("cfunction_call"), "solve@/app/fast.so"]
    return (ScriptBuilder()
            .add([*module, "Cart.total@/app/shop.py:21"], 10)
            .add([*module, "Cart.total@/app/shop.py:22", *own("PyNumber_Add", "long_add")], 30)
            .add([*module, "save@/app/store.py:31", *own("_Py_write"), "write@/lib/libc.so.6",
                  f"ksys_write@{KERNEL}"], 20)
            .add([*solve, *own("PyList_Append")], 15)
            .add([*solve, *own("PyObject_Call"), *evaluate, "cost@/app/shop.py:41"], 12)
            .add([*start, *evaluate, "[unknown python]@", *own("long_add")], 5)
            .add([*start, *own("Py_Initialize")], 8)
            .save(tmp_path / "script.pb.gz"))
