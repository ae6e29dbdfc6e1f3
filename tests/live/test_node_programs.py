"""The TypeScript compiler and an HTTP server have whole stacks, which agree with V8's profiler."""

import collections
import itertools
import json
import os
import re
import signal
import time

from harness.checks import assert_share
from harness.language_programs import NodeShop, has_language_frames, is_whole
from harness.node_stacks import script_frames
from harness.nodes import TSC_STATUS, every_release, tsc

LEAST_SHARE = 0.99
RATE = 997
HOTTEST = 10
# Each profiler has over ten thousand samples, so this is five standard errors of the hottest.
LARGEST_GAP = 0.03
CPU_PROF = ["--cpu-prof", "--cpu-prof-name=v8.cpuprofile"]
ENTRY = "v8::internal::(anonymous namespace)::Invoke"
ENTRY_BUILTIN = re.compile(r"Builtins_(JS\w*Entry|Call_|CallFunction|CallBound)")
FRAMELESS = re.compile(r"Builtins_(?!\w*(Handler$|Interpreter))")
COLLECTOR = "v8::internal::Heap::CollectGarbage"


def is_entering(stack):
    """V8 is on its way into the first function or out of it, so there is no frame to show."""
    return is_whole(stack) and not has_language_frames(stack) and all(
        ENTRY_BUILTIN.match(name) for name in stack.names if name.startswith("Builtins_"))


def assert_whole(figure, title, stacks):
    """The event loop, and the threads of the collector and the compilers, run no JavaScript."""
    called = stacks.through(ENTRY).where(lambda stack: not is_entering(stack))
    named = called.where(is_whole).where(has_language_frames)
    figure(f"{title}: {stacks.where(is_whole).samples / stacks.samples:.2%} of {stacks.samples} "
           f"stacks are whole; of the {called.samples} in a call of JavaScript, "
           f"{named.samples / called.samples:.2%} are whole and have its frames")
    assert not stacks.labelled(unwind="runtime-depth")
    assert called.samples > stacks.samples / 3
    assert_share(stacks, is_whole, least=LEAST_SHARE)
    assert_share(called, lambda stack: is_whole(stack) and has_language_frames(stack),
                 least=LEAST_SHARE)


def our_leaves(stacks):
    """Counts as V8's profiler does. That one does not charge the collector's time to a function,
    stops in exit(), and skips the function that has called a builtin without a frame."""
    def innermost(stack):
        frames = script_frames(stack)
        is_skipped = (len(frames) > 1 and stack.frames[-2] is frames[-1]
                      and FRAMELESS.match(stack.names[-1]))
        frame = frames[-2 if is_skipped else -1]
        return frame.name, frame.source

    return stacks.where(lambda stack: script_frames(stack)
                        and {COLLECTOR, "exit"}.isdisjoint(stack.names)).tally(innermost)


def v8s_leaves(path, since):
    """Counts the samples of a builtin for the function that called it. `since` is a Unix time."""
    profile = json.loads(path.read_text())
    functions, callers = {}, {}
    for node in profile["nodes"]:
        frame = node["callFrame"]
        functions[node["id"]] = (
            (frame["functionName"] or "(anonymous)", frame["url"].removeprefix("file://"))
            if frame["url"] else callers.get(node["id"]))
        callers.update(dict.fromkeys(node.get("children", []), functions[node["id"]]))
    skipped = (since - time.time() + time.monotonic()) * 1e6 - profile["startTime"]
    samples = zip(profile["samples"], itertools.accumulate(profile["timeDeltas"]))
    return collections.Counter(functions[node] for node, elapsed in samples
                               if functions[node] and elapsed >= skipped)


def assert_agreement(figure, title, profile, path):
    ours, theirs = our_leaves(profile.stacks), v8s_leaves(path, profile.start)
    hottest = [{name for name, _ in leaves.most_common(HOTTEST)} for leaves in (ours, theirs)]
    shares = {name: (ours[name] / ours.total(), theirs[name] / theirs.total())
              for name in set.union(*hottest)}
    gap = max(abs(one - other) for one, other in shares.values())
    shared = len(set.intersection(*hottest))
    figure(f"{title}: {shared} of the {HOTTEST} hottest functions are those of --cpu-prof, and the "
           f"largest gap is {gap * 100:.1f} points")
    assert gap <= LARGEST_GAP and shared >= HOTTEST / 2, sorted(
        shares.items(), key=lambda item: -max(item[1]))


def serve(lab, release, units, *options):
    """The server warms up while it is recorded."""
    with NodeShop(lab.folder, release, options) as server:
        # V8's profiler also counts the time in which the woken client has taken the server's CPU.
        # Its thread must share the server's CPU. On the client's, it wakes in step with the
        # requests, and its shares are off by 8 points.
        for thread in map(int, os.listdir(f"/proc/{server.pid}/task")):
            os.setpriority(os.PRIO_PROCESS, thread, -15)
            os.sched_setaffinity(thread, {min(os.sched_getaffinity(0))})
        session = lab.start("-p", server.pid, rate=RATE)
        session.wait_until_sampling()
        server.work(units)
        session.process.send_signal(signal.SIGINT)
        return session.finish().profile


def compile_with(lab, release, *options, rate=RATE):
    return lab.record("--", *tsc(release, *options), rate=rate, status=TSC_STATUS).profile


@every_release
def test_tsc_is_whole(lab, figure, release):
    assert_whole(figure, f"tsc on node {release}", compile_with(lab, release).stacks)


@every_release
def test_server_is_whole(lab, figure, release):
    """libuv may lack frame pointers, and then BPF scans the stack for the caller of writev()."""
    stacks = serve(lab, release, 5).stacks
    assert_whole(figure, f"A server on node {release}", stacks)
    assert_share(stacks.through("writev").where(script_frames), lambda stack: (
        script_frames(stack)[-1].name == "writevGeneric" and script_frames(stack)[-1].line), 0.95)


@every_release
def test_tsc_agrees_with_cpu_prof(lab, figure, release):
    """Few functions reach 1%, so it takes a high rate to rank them."""
    profile = compile_with(lab, release, *CPU_PROF, "--cpu-prof-interval=200", rate=4999)
    assert_agreement(figure, f"tsc on node {release}", profile, lab.folder / "v8.cpuprofile")


@every_release
def test_server_agrees_with_cpu_prof(lab, figure, release):
    """Where V8's profiler skips a frame, it also skips all that is inlined there."""
    options = {"22": ["--no-turbo-inlining"], "24": ["--no-maglev-inlining"]}.get(release, [])
    profile = serve(lab, release, 30, *CPU_PROF, *options)
    assert_agreement(figure, f"A server on node {release}", profile, lab.folder / "v8.cpuprofile")
