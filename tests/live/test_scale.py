"""Processes with a great many threads, libraries, mappings and functions."""

import re

import pytest

from harness import crowds
from harness.account import profile_account
from harness.cases import record_attached, twin_chain
from harness.checks import MAIN, THREAD, assert_share, assert_work_sampled, has_chain, spinning

BOTH_WAYS = pytest.mark.parametrize("attach", [False, True], ids=["command", "attached"])
GENERATED = re.compile(r"blink::internal::GeneratedLayoutNode<\d+>::UpdateAfterStyleChanged.*")


def record(lab, command, attach=False):
    """Records the command, and checks that the ring lost nothing and that the stacks are whole."""
    recording = record_attached(lab, command) if attach else lab.record("--", *command)
    account = profile_account(recording.profile)
    assert account.written > 0 and account.lost == 0
    assert_share(recording.profile.stacks, lambda stack: stack.labels["unwind"] == "complete")
    return recording


def assert_twins(recording, case):
    def is_right(stack):
        return any(has_chain(stack, twin_chain(name, [*MAIN, case, f"use_{name}"]))
                   for name in crowds.TWINS)

    # Each piece of work gets five samples or a few more, which is too few to check the count to
    # within 8%.
    assert recording.working.samples > 3 * len(recording.work_reports) > 0
    assert_share(spinning(recording), is_right)


@BOTH_WAYS
@pytest.mark.floods
def test_threads(lab, attach):
    recording = record(lab, crowds.threads(lab.folder, 600), attach)
    assert_share(spinning(recording), lambda stack: has_chain(stack, [*THREAD, "member", "spin"]))
    sampled = {stack.labels["tid"] for stack in recording.working}
    assert sampled <= {tid for tid, _ in recording.work_reports} and len(sampled) > 540


@BOTH_WAYS
@pytest.mark.floods
def test_libraries(lab, attach):
    recording = record(lab, crowds.libraries(lab.folder, 300), attach)
    assert_twins(recording, "libraries")
    places = {(frame.path, frame.name) for stack in recording.working for frame in stack.frames
              if frame.name in crowds.TWINS}
    assert places <= {(f"{lab.folder}/{n}.so", crowds.TWINS[n % 2]) for n in range(300)}
    assert len(places) > 270


@BOTH_WAYS
@pytest.mark.floods
def test_mappings(lab, attach):
    assert_twins(record(lab, crowds.mappings(lab.folder, 20000), attach), "mappings")


def test_functions(lab):
    recording = record(lab, crowds.functions(lab.folder, 20000))
    chain = [*MAIN, "functions", *["hop", GENERATED] * 8, "hop", "leaf"]
    assert_work_sampled(recording)
    assert_share(recording.working.through("leaf"), lambda stack: has_chain(stack, chain))
    assert len({name for stack in recording.working for name in stack.names}) > 1000
