"""Checks the stacks of the workloads in tests/workloads/jitdump, whose names say who calls them."""

import re

from .checks import describe
from .paths import WORKLOADS

UNNAMED = "[anon]"
CHURN_JS = WORKLOADS / "jitdump/churn.js"
NODE_FLAGS = ["--perf-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining",
              "--allow-natives-syntax", "--expose-gc", "--no-compilation-cache",
              "--no-short-builtin-calls"]
ROLES = ["caller", "outer", "inner", "leaf"]


def churn_frames(stack):
    """The frames of churn.c's chain, without those of the kernel."""
    return [frame for frame in stack.frames
            if frame.name == UNNAMED or re.fullmatch(rf"({'|'.join(ROLES)})_\d", frame.name)]


def is_named(stack):
    return UNNAMED not in stack.names and stack.labels["unwind"] == "complete"


def assert_churn_is_legal(stacks):
    """Asserts that no frame has a wrong name or line. Returns the stacks with generated code."""
    generated = stacks.where(lambda stack: any(
        frame.path in (UNNAMED, "[jit]") for frame in stack.frames))
    for stack in generated:
        frames = churn_frames(stack)
        kinds = {int(frame.name[-1]) for frame in frames if frame.name != UNNAMED}
        roles = "".join("?" if frame.name == UNNAMED else frame.name[0] for frame in frames)
        whole = stack.labels["unwind"] == "complete"
        assert len(kinds) <= 1, describe(stack)
        assert re.fullmatch("c[o?]([i?]l?)?" if whole else "[o?]?([i?]l?)?", roles), describe(stack)
        for frame in frames:
            if frame.source and frame.path == "[jit]":
                kind = int(frame.name[-1])
                lines = {100 + kind, 1 + kind} if frame is frames[-1] else {100 + kind}
                assert frame.source == f"kind_{kind}.src" and frame.line in lines, frame
    return generated


def assert_node_churn_is_legal(stacks):
    """Asserts that each function of churn.js has its only caller. Returns their stacks."""
    def own_name(name):
        found = re.match(r"\w+:[~^+*]?'?(driver_\d|g\d+_\d) ", name)
        return found and found[1]

    def may_be_any(frame):
        """V8's interpreter runs some functions without a frame of their own name."""
        return re.search(r"^\[anon\]$|InterpreterEntry|^libnode.*\+0x", frame.name)

    def caller_of(name):
        generation, depth = map(int, name[1:].split("_"))
        return f"g{generation}_{depth - 1}" if depth else f"driver_{generation % 7}"

    checked = stacks.where(lambda stack: any(
        (own_name(name) or "").startswith("g") for name in stack.names))
    for stack in checked:
        frames = [frame for frame in stack.frames if may_be_any(frame) or frame.path == "[jit]"
                  and not frame.name.startswith(("Builtin:", "BytecodeHandler:"))]
        for caller, callee in zip([None, *frames], frames):
            name = own_name(callee.name)
            if not name or not name.startswith("g"):
                continue
            if caller and not may_be_any(caller):
                assert own_name(caller.name) == caller_of(name), describe(stack)
            if callee.line:
                assert (callee.source, callee.line) == (f"{name[:-2]}.js", int(name[-1]) + 1)
    return checked
