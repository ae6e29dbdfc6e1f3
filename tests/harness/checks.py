"""The assertions that live tests share. A chain lists names, or patterns, from root to leaf."""

import dataclasses
import itertools
import re

from .profile import Stacks

LEAST_SHARE = 0.995
COUNT_TOLERANCE = 0.08

# glibc's frames below main and below a thread's function. libc6-dbg names the local ones.
MAIN = ["_start", "__libc_start_main", "__libc_start_call_main", "main"]
THREAD = ["clone3", "start_thread"]
# These are the frames of chain.c, the workload of every test that needs no special one.
CHAIN = [*MAIN, "outer", "inner", "spin"]
# These are the same chains in a guest without libc6-dbg, which boots and names frames faster.
IN_LIBC = re.compile(r"libc\.so\.6\+0x\w+")
BARE_MAIN = ["_start", "__libc_start_main", IN_LIBC, "main"]
BARE_THREAD = [IN_LIBC, IN_LIBC]
BARE_CHAIN = [*BARE_MAIN, *CHAIN[len(MAIN):]]
# spin() calls these functions to read the clock and to name its thread.
BOOKKEEPING = re.compile(r"work_(begin|lasted|end)|thread_seconds|_*(clock_gettime|prctl)\S*")
# Every other working function calls these, for the same purposes.
WORK_CALL = re.compile(r"work_(begin|lasted|end)")
TRUNCATED = re.compile(r"\[truncated: (.+)\]")


def matches(names, chain):
    return len(names) == len(chain) and all(
        name == wanted if isinstance(wanted, str) else wanted.fullmatch(name)
        for name, wanted in zip(names, chain))


def describe(stack):
    runs = ((name, len(list(run))) for name, run in itertools.groupby(stack.names))
    return ";".join(name if length == 1 else f"{name}*{length}" for name, length in runs)


def assert_share(stacks, predicate, least=LEAST_SHARE):
    assert stacks.samples, "no samples"
    rest = stacks.where(lambda stack: not predicate(stack))
    commonest = "\n".join(f"{n:6} {text}" for text, n in rest.tally(describe).most_common(8))
    assert rest.samples <= (1 - least) * stacks.samples, (
        f"{rest.samples} of {stacks.samples} samples are not as expected:\n{commonest}")


def assert_no_faults(stacks, thread, faults_of):
    """Checks the stacks of the threads whose names match the pattern `thread`, and returns them."""
    checked = stacks.where(lambda stack: thread.fullmatch(stack.labels["thread"]))
    false = checked.where(faults_of)
    assert not false, f"{false.samples} of {checked.samples} samples are false:\n" + "\n".join(
        f"in {stack.labels['thread']}, {faults_of(stack)[0]}: {';'.join(stack.names[-14:])}"
        for stack in false[:8])
    return checked


def assert_count(stacks, due):
    assert due > 0, "the workload reported no work"
    assert abs(stacks.samples - due) <= COUNT_TOLERANCE * due, (
        f"{stacks.samples} samples where {due:.0f} are due")


def up_to_spin(names):
    """Removes the bookkeeping calls below spin(). In a short run they take nearly 0.5%."""
    for depth, (caller, callee) in enumerate(itertools.pairwise(names), 1):
        if caller == "spin" and BOOKKEEPING.fullmatch(callee):
            return names[:depth]
    return names


def has_chain(stack, chain):
    """Tells whether the user frames are exactly `chain`, and the stack is labelled complete.

    A function in the middle of the chain may be the one that times the work. A sample that caught
    it doing so must show the chain as far as that function.
    """
    names = up_to_spin(stack.user_names)
    callers = list(itertools.takewhile(lambda name: not WORK_CALL.fullmatch(name), names))
    if callers and callers != names:
        names, chain = callers, chain[:len(callers)]
    return matches(names, chain) and stack.labels["unwind"] == "complete"


def is_truncated_part(stack, chain):
    """Tells whether the user frames are the leaf end of `chain`, below [truncated: REASON].

    The reason must be the one in the stack's label.
    """
    root, *rest = up_to_spin(stack.user_names) or [""]
    marker = TRUNCATED.fullmatch(root)
    return bool(marker and marker[1] == stack.labels["unwind"]
                and rest and matches(rest, chain[-len(rest):]))


def assert_samples_are_due(recording):
    """Asserts that the number of samples fits the work's CPU time. Use it to test counts."""
    assert_count(recording.working, recording.seconds_worked() * recording.rate)


def assert_work_sampled(recording):
    """Asserts that most of the work was sampled, so that a share of the samples is meaningful."""
    samples, due = recording.working.samples, recording.seconds_worked() * recording.rate
    assert samples > due / 2 > 0, f"only {samples} samples where {due:.0f} are due"


def spinning(recording):
    """Returns the working stacks, without the frames that up_to_spin() removes."""
    return Stacks(dataclasses.replace(stack, frames=stack.frames[:len(up_to_spin(stack.names))])
                  for stack in recording.working)


def assert_chain(recording, chain):
    """Asserts that the workload's work was sampled, and that the samples show `chain`."""
    assert_work_sampled(recording)
    assert_share(spinning(recording), lambda stack: has_chain(stack, chain))


def assert_refused(recording, *words, status=125):
    """Asserts a refusal: one line, `unspool: cause; cure`, that holds each of the words.

    There must be no profile and no other output.
    """
    assert recording.status == status, f"status {recording.status}: {recording.stderr}"
    assert re.fullmatch(r"unspool: .+; .+\n", recording.stderr), recording.stderr
    for word in words:
        assert str(word).lower() in recording.stderr.lower(), f"no '{word}' in {recording.stderr}"
    assert recording.stdout == ""
    assert not recording.path.is_file()
