"""`unspool stacks`, against eu-stack and the runtimes' own answers."""

import re
import shutil

import pytest

from harness.build import go_program, output_of
from harness.paths import UNSPOOL, WORKLOADS
from harness.processes import entries, proc_text
from harness.pythons import every_release, interpreter
from harness.recording import wait_until
from harness.waits import calls, deadlocked, printed_groups, program, thread_states, waits


def stacks(lab, *arguments, status=0):
    result = lab.spawn(UNSPOOL, "stacks", *arguments).finish()
    assert result[0] == status, result
    return result[1] if status == 0 else result[2]


def switches(process):
    return [re.findall(r"ctxt_switches:.*", proc_text(process.pid, f"task/{task.name}/status"))
            for task in entries(process.pid, "task")]


def test_a_deadlock_is_shown_without_waking_it(lab):
    process = deadlocked(lab, 30)
    before = switches(process)
    text = stacks(lab, "-p", process.pid)
    assert switches(process) == before
    assert text.startswith(f"Process {process.pid} (waits), 32 threads\n")
    main, backwards, pool = printed_groups(text)
    assert main[:2] == backwards[:2] == (1, "sleeping") and pool[:2] == (30, "sleeping")
    assert main[2][0] == "_start" and calls(main[2], "main", "deadlock", "lock_both")
    assert calls(backwards[2], "start_thread", "lock_backwards", "lock_both")
    assert "await_work" in pool[2] and "(pool)\n" in text and "  [kernel]\n" in text


def test_the_frames_are_those_of_eu_stack(lab):
    process = lab.spawn("perl", "-e", "$| = 1; @a = sort { print qq(ready\\n); <STDIN> } 1, 2")
    process.read_line()
    wait_until(lambda: thread_states(process) == {"S"}, "the read")
    [(_, _, ours)] = printed_groups(stacks(lab, process.pid, "--no-kernel", "--no-lines"))
    theirs = re.findall(r"^#\d+ +0x\w+ ?([^@\n]*)", output_of("eu-stack", "-p", process.pid), re.M)
    assert len(ours) == len(theirs) > 8
    assert [name for name in ours if "Perl" in name] == [
        name for name in theirs[::-1] if "Perl" in name]


def test_threads_that_run_or_hardly_sleep_are_there_too(lab):
    process = lab.spawn(*waits("busy", 3))
    process.read_line()
    groups = printed_groups(stacks(lab, "-p", process.pid, "--no-lines"))
    assert sum(count for count, _, _ in groups) == 6
    assert all(names[0] in ("_start", "clone3") for _, _, names in groups)


@every_release
def test_python_threads(lab, release):
    process = lab.spawn(interpreter(release), "-S", WORKLOADS / "waits/locks.py")
    process.read_line()
    wait_until(lambda: thread_states(process) == thread_states(process) == {"S"}, "the waits")
    text = stacks(lab, "-p", process.pid, "--no-lines")
    lines = (WORKLOADS / "waits/locks.py").read_text().splitlines()
    for function in "forever", "briefly":
        line = lines.index(f"def {function}(lock):") + 2
        assert re.search(rf"^    {function}  \S+/locks.py:{line}\n    (Thread.)?run  ", text, re.M)
    assert "_PyEval_EvalFrameDefault" not in text
    assert "_PyEval_EvalFrameDefault" in stacks(lab, process.pid, "--no-lines",
                                                "--interpreter-frames")


def test_an_interpreter_of_another_name_is_noticed(lab):
    process = lab.spawn(shutil.copy("/usr/bin/python3", lab.folder / "shop"), "-S", "-c",
                        "def ask(): input('ready\\n')\nask()")
    process.read_line()
    wait_until(lambda: thread_states(process) == {"S"}, "the read")
    assert "    ask  <string>:1\n" in stacks(lab, process.pid, "--no-lines")


def test_a_goroutine_in_a_system_call(lab):
    process = lab.spawn(go_program("reading", ["waits/reading.go"]))
    process.read_line()
    wait_until(lambda: any(calls(names, "runtime.main", "main.main", "main.ask")
                           for _, _, names in printed_groups(
                               stacks(lab, process.pid, "--no-lines"))),
               "the goroutine's stack")


def test_memory_that_does_not_answer_leaves_the_kernel_frames(lab):
    process = lab.spawn(program("waits/locked"))
    wait_until(lambda: len(entries(process.pid, "task")) == 2 and thread_states(process) == {"S"},
               "the sleep")
    process.stdin.close()
    if process.read_line() != "ready\n":
        pytest.skip("this kernel has no userfaultfd")
    wait_until(lambda: thread_states(process) == {"S"}, "the sleep")
    names = printed_groups(stacks(lab, process.pid))[0][2]
    assert names[0] == "[truncated: memory-locked]" and any("pause" in name for name in names)


def test_names_stay_text(lab):
    process = lab.spawn(shutil.copy("/bin/cat", lab.folder / "a\x1b[2Jb"))
    wait_until(lambda: "[2J" in proc_text(process.pid, "comm"), "the exec")
    text = stacks(lab, process.pid, "--no-lines")
    assert "\x1b" not in text and r"(a\x1b[2Jb)" in text


@pytest.mark.parametrize("arguments, words", [([], "add -p PID"), (["-p", 1 << 22], "no process"),
                                              (["nginx"], "pgrep")])
def test_refusals(lab, arguments, words):
    assert words in stacks(lab, *arguments, status=125)
