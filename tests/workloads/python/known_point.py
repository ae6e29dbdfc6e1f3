"""Works at one line, and prints the stack that Python itself sees there."""

import functools
import json
import os
import sys
import time
import traceback

SECONDS = float(os.environ.get("SECONDS_AT_POINT", 0.1))
burn = functools.partial(sum, range(100000))


def thread_namer():
    """Returns a function that names the calling thread. It has no Python frame of its own."""
    return functools.partial(os.write, os.open("/proc/thread-self/comm", os.O_WRONLY))


def print_stack(point):
    caller = sys._getframe(1)
    codes = [frame.f_code for frame, _ in traceback.walk_stack(caller)]
    stack = [(getattr(code, "co_qualname", entry.name), entry.filename, entry.lineno)
             for code, entry in zip(reversed(codes), traceback.extract_stack(caller))]
    print(f"stack {json.dumps([point, stack])}\n", end="", flush=True)


def steps(point, before, after):
    name_thread = thread_namer()
    yield functools.partial(print_stack, point)
    end = time.thread_time() + SECONDS
    yield from before
    yield functools.partial(name_thread, point.encode())
    while time.thread_time() < end:
        yield burn
    yield functools.partial(name_thread, b"between")
    yield from after


def spin(point, before=(), after=()):
    """The thread is named `point` while it works. Each step is called from the same line."""
    for step in steps(point, before, after):
        step()


def warm_up():
    """unspool learns of an interpreter from its mapping, so the first samples lack its frames."""
    while time.process_time() < 2 * SECONDS:
        burn()
