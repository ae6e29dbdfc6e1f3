"""Checks the Java frames of a profile, against the workloads in tests/workloads/java."""

import re

from .checks import assert_share

JAVA = "[java]"
UNKNOWN = "[unknown java]"
# The JVM gives a hidden class its address, and before 21 it also numbers each lambda.
PARTICULAR = re.compile(r"((?<=\$\$Lambda)\$\d+)?/(0x)?[0-9a-f]+$")
WORK = "known.Spot.work"
BURNS = {"known.Spot.burn", "known.Native.burn"}
BOOKKEEPING = {"known.Native.threadSeconds", "known.Native.nameThread"}


def is_java(frame):
    return frame.path == JAVA or frame.name == UNKNOWN


def is_stub(frame):
    return frame.name.startswith("[stub ")


def java_frames(stack):
    return [(frame.name, frame.source, frame.line) for frame in stack.frames
            if is_java(frame) and not is_stub(frame)]


def java_names(stack):
    return [name for name, _, _ in java_frames(stack)]


def is_whole(stack):
    return stack.labels["unwind"] == "complete" and UNKNOWN not in stack.names


def printed_frame(text):
    holder, method, file, line = text.split(";")
    holder = PARTICULAR.sub("", holder)
    folder = "".join(f"{part}/" for part in holder.split(".")[:-1])
    return f"{holder}.{method}", "" if file == "null" else folder + file, max(int(line), 0)


def printed_stacks(stdout):
    """Maps each point that Spot has worked at to the JVM's own stack there."""
    return {point: list(map(printed_frame, frames.split(" ")))
            for point, frames in re.findall(r"^stack (\S+) (.+)$", stdout, re.M)}


def up_to_work(stack):
    names = java_names(stack)
    return java_frames(stack)[:names.index(WORK) if WORK in names else None]


def assert_points(stacks, stdout, points):
    """Asserts that the samples at each point have the stack that the workload printed there.

    No whole stack may differ from it. Some are not whole, such as those that interrupt the JVM
    while it moves a frame to other code, so their share has a wide margin.
    """
    printed = printed_stacks(stdout)
    assert printed.keys() >= set(points)
    for point, expected in printed.items():
        sampled = stacks.labelled(thread=point)
        assert sampled.samples, f"no samples at {point}"
        assert_share(sampled, is_whole, least=0.9)
        for stack in sampled.where(is_whole):
            assert up_to_work(stack) == expected, point
            callees = java_names(stack)[len(expected) + 1:]
            assert len(callees) <= 1 and set(callees) <= BURNS | BOOKKEEPING, point
        assert_share(sampled, lambda stack: BURNS.intersection(stack.names), least=0.5)
