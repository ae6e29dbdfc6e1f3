"""Checks the Python frames of a profile, against the workloads in tests/workloads/python."""

import collections
import itertools
import json
import re

from .checks import assert_no_faults, assert_share
from .paths import WORKLOADS
from .profile import IN_KERNEL

SCRIPTS = WORKLOADS / "python"
PYTHON = "[python]"
UNKNOWN = "[unknown python]"
# In a stripped file, the interpreter's cold part has no name.
INTERPRETER = re.compile(r"_PyEval_EvalFrameDefault(\..+)?|\S+\+0x\w+")
GENERATED = re.compile(r"call_(\d+)_from_(\d+)_at_(\d+)_by_(\w+)_of_(\d+)")
GENERATION = re.compile(r"(name|file|lines)-(\d+)")


def is_python(frame):
    return frame.path == PYTHON or frame.name == UNKNOWN


def python_frames(stack):
    return [(frame.name, frame.source, frame.line) for frame in stack.frames if is_python(frame)]


def is_interleaved(stack):
    """Tells whether each run of Python frames is called by the interpreter's native function."""
    return all(is_python(caller) or INTERPRETER.fullmatch(caller.name)
               for caller, callee in itertools.pairwise(stack.frames) if is_python(callee))


def is_whole(stack):
    return (stack.labels["unwind"] == "complete" and python_frames(stack)
            and UNKNOWN not in stack.names)


def printed_stacks(stdout):
    """Maps each point that known_point.py has worked at to Python's own stack there."""
    return {point: list(map(tuple, stack))
            for point, stack in map(json.loads, re.findall(r"^stack (.+)$", stdout, re.M))}


def is_at(stack, expected):
    """Between two steps, spin() is at the line before, and reads the clock in a generator."""
    frames = python_frames(stack)
    *callers, (name, file, line) = expected
    return is_whole(stack) and is_interleaved(stack) and (
        frames == expected or frames[:len(expected)] == [*callers, (name, file, line - 1)])


def assert_points(stacks, stdout, points):
    """Asserts that the samples at each point have the stack that the workload printed there."""
    printed = printed_stacks(stdout)
    assert printed.keys() >= set(points)
    for point, expected in printed.items():
        sampled = stacks.labelled(thread=point)
        assert sampled.samples, f"no samples at {point}"
        (commonest, _), = sampled.tally(lambda stack: tuple(python_frames(stack))).most_common(1)
        assert list(commonest) == expected, point
        assert_share(sampled, lambda stack: is_at(stack, expected), least=0.99)


def frame_fault(frame, tags):
    number, _, _, _, tag = GENERATED.fullmatch(frame.name).groups()
    first = 100 * int(number) + 1
    if int(tag) != tags["name"] or frame.source != f"generated_{tags['file']:02}.py":
        return "is of another generation"
    if frame.line not in (0, first) and not 1 <= frame.line - first - tags["lines"] <= 5:
        return "is at a line that it does not have"
    return None


def call_fault(caller, callee, is_adjacent, tags):
    """`is_adjacent` says that the stack has native frames, and none between these two."""
    above, below = GENERATED.fullmatch(caller.name), GENERATED.fullmatch(callee.name)
    if UNKNOWN in (caller.name, callee.name) or not (above or below):
        return None
    if not below:
        return "calls a function that is not generated"
    if below[1] == "0":
        return None if caller.name == "run" else "is not the caller of the root"
    if not above or above[1] != below[2]:
        return "is not the legal caller"
    if caller.line not in (0, int(below[3]) + tags["lines"]):
        return "calls from the wrong line"
    return "lacks the C frames of its call" if below[4] == "c" and is_adjacent else None


def faults_of(stack):
    """Lists what is false in a stack of legal_calls.py, which explains the names."""
    place, tag = GENERATION.fullmatch(stack.labels["thread"]).groups()
    tags = collections.Counter({place: int(tag)})
    user = [frame for frame in stack.frames if frame.path not in IN_KERNEL]
    found = [(depth, frame) for depth, frame in enumerate(user) if is_python(frame)]
    is_complete = stack.labels["unwind"] == "complete"
    faults = [(frame, frame_fault(frame, tags))
              for _, frame in found if GENERATED.fullmatch(frame.name)]
    faults += [(caller, call_fault(caller, callee, is_complete and below == above + 1, tags))
               for (above, caller), (below, callee) in itertools.pairwise(found)]
    if is_complete and found and GENERATED.fullmatch(found[0][1].name):
        faults.append((found[0][1], "has no caller"))
    if is_complete and found and not is_interleaved(stack):
        faults.append((found[0][1], "is in a stack whose native frames do not fit"))
    return [f"{frame.name} at {frame.source}:{frame.line} {fault}"
            for frame, fault in faults if fault]


def assert_legal(stacks):
    """Asserts that no sample of legal_calls.py is false. Returns those that it has checked."""
    return assert_no_faults(stacks, GENERATION, faults_of)
