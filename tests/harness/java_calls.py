"""Generates Java methods whose names say who may call them, and checks their stacks.

A method or its class is named call_NUMBER_from_CALLER_at_LINE_by_MEANS_of_TAG, and has the lines
from 100 * (NUMBER + 1) on. LegalCalls.run() calls number 0, and names the thread after the tag.
"""

import itertools
import re

from .checks import assert_no_faults
from .java_stacks import UNKNOWN, is_java, is_stub

FUNCTIONS = 40
CALLEES = 3
BODY_LINES = 7
# The three callees of one function are all called by the same means.
MEANS = ["static", "interface", "virtual", "static", "lock", "static", "throw", "static", "jni"]
GENERATED = re.compile(r"made\..*call_(\d+)_from_(\d+)_at_(\d+)_by_([a-z]+)_of_(\d+)(\.\w+)?")
GENERATION = re.compile(r"tag-(\d+)")
RELAY = "known.Native.relay"
# The first use of a class makes the JVM call the class loader.
OTHER_CALLEES = {RELAY, "java.lang.ClassLoader.loadClass", "java.lang.System.arraycopy",
                 "java.lang.ClassLoader.checkPackageAccess"}
HEAD = """package made;
import java.util.function.IntUnaryOperator;
public class Calls_of_00 {
static abstract class Base_of_00 { abstract int apply(int n); }
static final RuntimeException THROWN = new RuntimeException();
static final int[] SOURCE = new int[64];
static int[] kept;
"""


def first_line(number):
    return 100 * (number + 1)


def callees_of(number):
    return range(CALLEES * number + 1, min(CALLEES * (number + 1) + 1, FUNCTIONS))


def means_from(caller):
    return MEANS[caller % len(MEANS)]


def is_object(means):
    return means in ("interface", "virtual", "jni")


def name_of(number):
    if not number:
        return "call_0_from_0_at_0_by_interface_of_00"
    caller, order = divmod(number - 1, CALLEES)
    means = means_from(caller)
    line = first_line(caller) + 2 + order * (not is_object(means))
    return f"call_{number}_from_{caller}_at_{line}_by_{means}_of_00"


def calls_of(number):
    """Objects are called from one place, so that the call goes through a table's stub."""
    means, names = means_from(number), list(map(name_of, callees_of(number)))
    if names and is_object(means):
        call = {"interface": "step.applyAsInt(n)", "virtual": "step.apply(n)",
                "jni": "known.Native.relay(step, n)"}[means]
        return [f"for (var step : STEPS_{number}) n += {call};"]
    return [f"try {{ n += {name}(n); }} catch (RuntimeException error) {{ n++; }}"
            if means == "throw" else f"n += {name}(n);" for name in names]


def source_of(number):
    name = name_of(number)
    means = re.search(r"_by_([a-z]+)", name)[1]
    start = {"virtual": f"static class {name} extends Base_of_00 {{ int apply(int n) {{",
             "lock": f"static synchronized int {name}(int n) {{",
             "static": f"static int {name}(int n) {{", "throw": f"static int {name}(int n) {{"}
    lines = [start.get(means, f"static class {name} implements IntUnaryOperator {{ "
                              "public int applyAsInt(int n) {"),
             f"for (int i = 0; i < {8 + number % 5 * 16}; i++) n = n * 31 + (n >>> 5);",
             *calls_of(number),
             "System.arraycopy(SOURCE, 0, kept = new int[n & 63], 0, n & 63);" * (number % 7 == 6),
             "if (n % 16 == 0) throw THROWN;" * (means == "throw"),
             "return n; }" + "}" * is_object(means)]
    return "\n".join(lines + [""] * (100 - len(lines))) + "\n"


def generated_source():
    head = HEAD + f"public static final IntUnaryOperator ROOT = new {name_of(0)}();\n"
    for number in range(FUNCTIONS):
        if callees_of(number) and is_object(means_from(number)):
            kind = "Base_of_00" if means_from(number) == "virtual" else "IntUnaryOperator"
            objects = ", ".join(f"new {name_of(callee)}()" for callee in callees_of(number))
            head += f"static final {kind}[] STEPS_{number} = {{{objects}}};\n"
    return (head + "\n" * (first_line(0) - 1 - head.count("\n"))
            + "".join(map(source_of, range(FUNCTIONS))) + "}\n")


def frame_fault(frame, tag):
    generated = GENERATED.fullmatch(frame.name)
    if not generated:
        return "is not one that runs" if frame.name.startswith("made.") else None
    if set(re.findall(r"_of_(\d+)", frame.name)) != {tag}:
        return "is of another generation"
    if frame.source != f"made/Calls_of_{tag}.java":
        return "has another file"
    if frame.line and not 0 <= frame.line - first_line(int(generated[1])) <= BODY_LINES:
        return "is at a line that it does not have"
    return None


def call_fault(callers, callee):
    """`callers` are all the Java frames above `callee`."""
    below = GENERATED.fullmatch(callee.name)
    if below and below[4] == "jni" and callers[-1].name != UNKNOWN:
        if callers[-1].name != RELAY:
            return "is not called through JNI"
        callers = callers[:-1]
    if not callers or UNKNOWN in (callers[-1].name, callee.name):
        return None
    caller = callers[-1]
    above = GENERATED.fullmatch(caller.name)
    if not below:
        return "is not generated" if above and callee.name not in OTHER_CALLEES else None
    if below[1] == "0":
        return None if caller.name == "known.LegalCalls.run" else "is the root"
    if not above or above[1] != below[2]:
        return "has an illegal caller"
    return None if caller.line in (0, int(below[3])) else f"is called from line {caller.line}"


def faults_of(stack):
    tag = f"{int(GENERATION.fullmatch(stack.labels['thread'])[1]):02}"
    found = [frame for frame in stack.frames if is_java(frame) and not is_stub(frame)]
    faults = [(frame, frame_fault(frame, tag)) for frame in found]
    faults += [(found[depth], call_fault(found[:depth], found[depth]))
               for depth in range(1, len(found))]
    if stack.labels["unwind"] == "complete" and found and found[0].name not in (
            UNKNOWN, "known.LegalCalls.main", "java.lang.Thread.run"):
        faults.append((found[0], "has no caller"))
    faults += [(callee, "lacks the C frames of its call")
               for caller, callee in itertools.pairwise(stack.frames)
               if caller.name == RELAY and GENERATED.fullmatch(callee.name)]
    return [f"{frame.name} at {frame.source}:{frame.line} {fault}"
            for frame, fault in faults if fault]


def assert_legal(stacks):
    """Asserts that no sample of LegalCalls is false. Returns those that it has checked."""
    return assert_no_faults(stacks, GENERATION, faults_of)
