"""What all interpreters share: loading on first need, recipes, limits, and the other outputs.

test_python.py compares the frames themselves with Python's own answer.
"""

import json
import re
import signal
from pathlib import Path

import pytest

from harness.checks import assert_share
from harness.daemon import Daemon
from harness.python_stacks import UNKNOWN, is_whole, python_frames
from harness.recording import wait_until

PYTHON = "/usr/bin/python3"
PERF_EVENT_PROGRAM = "prog_type:\t7\n"
MAX_ENTRIES = 4000
SPIN = """
import os, sys, time
def spin(seconds):
    # A text file would run the Python code of its codec while the thread has the name.
    name = os.open("/proc/thread-self/comm", os.O_WRONLY)
    os.write(name, b"spinning")
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(1000):
            pass
    os.write(name, b"done")
    os.close(name)
"""


def script(text):
    return [PYTHON, "-S", "-c", SPIN + text]


def spinning(recording):
    return recording.profile.stacks.labelled(thread="spinning")


def functions(stack):
    return [name for name, _, _ in python_frames(stack)]


def sampling_programs(pid):
    return sum(PERF_EVENT_PROGRAM in file.read_text()
               for file in Path(f"/proc/{pid}/fdinfo").iterdir()
               if "bpf-prog" in str(Path(f"/proc/{pid}/fd/{file.name}").resolve()))


def test_the_walker_is_loaded_on_first_need(lab):
    target = lab.spawn("sh", "-c", f"read line; exec {PYTHON} -S -c 'input()'")
    session = lab.start("-p", target.pid)
    session.wait_until_sampling()
    native = sampling_programs(session.process.pid)
    target.stdin.write(b"\n")
    target.stdin.flush()
    wait_until(lambda: sampling_programs(session.process.pid) == native + 1, "the walker")
    session.process.send_signal(signal.SIGINT)
    session.finish()


def test_a_brief_command_is_named(lab):
    recording = lab.record("--", *script("spin(0.05)"))
    assert_share(spinning(recording), lambda stack: functions(stack) == ["<module>", "spin"])


def test_an_exec_drops_the_recipe_and_gets_a_new_one(lab):
    """Debian's python3 is always at one address, so both programs use the same memory."""
    second = script("def after(): spin(0.2)\nafter()")
    recording = lab.record("--", *script(f"def before(): spin(0.2)\nbefore()\n"
                                         f"os.execv({PYTHON!r}, {second!r})"))
    calls = spinning(recording).tally(lambda stack: tuple(functions(stack)))
    assert {call for call in calls if UNKNOWN not in call} == {
        ("<module>", "before", "spin"), ("<module>", "after", "spin")}


@pytest.mark.parametrize("depth, reason", [(MAX_ENTRIES - 10, "complete"),
                                           (MAX_ENTRIES + 10, "runtime-depth")])
def test_deep_recursion(lab, depth, reason):
    recording = lab.record("--ring-size", "64M", "--", *script(f"""
sys.setrecursionlimit(10000)
def down(n): return down(n - 1) if n else spin(0.3)
down({depth})"""), rate=199)
    expected = ["<module>", *["down"] * (depth + 1), "spin"][-MAX_ENTRIES:]
    assert_share(spinning(recording), lambda stack: stack.labels["unwind"] == reason
                 and functions(stack) == expected)


def test_a_long_name_is_cut(lab):
    name = "f" * 2000
    recording = lab.record("--", *script(f"def {name}(): spin(0.1)\n{name}()"))
    assert_share(spinning(recording), lambda stack: functions(stack)[1] == name[:1024] + "...")


def test_names_stay_when_old_code_is_forgotten(lab):
    """Each function has 15,000 lines, so the process passes its limit several times."""
    recording = lab.record("--", *script("""
text = "def made():\\n spin(0.005)\\n return\\n"
scope = {"spin": spin}
exec(text, scope)
made = scope["made"]
lines = made.__code__.co_linetable + b"\\xe8\\x02" * 15000
for number in range(350):
    made.__code__ = made.__code__.replace(co_qualname=f"made_{number}", co_linetable=lines)
    made()"""))
    assert_share(spinning(recording), lambda stack: is_whole(stack) and re.fullmatch(
        r"<module> made_\d+ spin", " ".join(functions(stack))), least=0.9)
    last = spinning(recording).where(lambda stack: re.search(r"made_34\d", " ".join(stack.names)))
    assert last.samples


def test_several_unwinding_threads(lab):
    recording = lab.record("--threads", 4, "--", *script("os.fork(); spin(0.3)"), rate=9999)
    assert_share(spinning(recording),
                 lambda stack: is_whole(stack) and functions(stack) == ["<module>", "spin"])


def test_sample_lines_have_both_kinds_of_frame(lab):
    lab.record("--samples", "samples.json", "--", *script("spin(0.2)"))
    lines = map(json.loads, (lab.folder / "samples.json").read_text().splitlines())
    samples = [line for line in lines if "spin" in line["stack"]]
    assert all("<module>" in sample["stack"] for sample in samples)
    # The interrupted instruction is always in native code.
    assert any(sample["stack"][0] == "spin" and sample["function"] == "_PyEval_EvalFrameDefault"
               for sample in samples)


def test_the_service_can_do_without_runtimes(lab):
    target = lab.spawn(*script("input(); spin(0.3)"))
    daemon = Daemon(lab, target, runtimes="no")
    assert sampling_programs(daemon.process.pid) == 1
    target.finish(b"\n")
    daemon.finish()
    stacks = daemon.stored()
    assert stacks.through("_PyEval_EvalFrameDefault") and not stacks.where(python_frames)
