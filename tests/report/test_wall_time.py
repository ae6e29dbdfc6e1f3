"""Tests how the table and folded text show waits, idle threads and wakers."""

import re

import pytest

from harness.profile import Profile
from harness.reporting import Builder, folded, folded_counts, refusal, report, top_rows, warned
from harness.waits import TYPES

SECOND = 10**9


def rows(*arguments):
    """Maps each function to its share of the total, and to the text of the column of states."""
    found = (re.fullmatch(r"(\w+ +\d+%  )?(.*)", text).groups("") + (row,)
             for text, row in top_rows(report(*arguments)).items())
    return {name: (row.total_share, " ".join(state.split())) for state, name, row in found}


def test_the_table_tells_the_states_apart_and_folds_idle_threads(waiting):
    text = report(waiting)
    assert text.startswith("wall: 10.00s in 4 samples")
    assert "States: sleeping 40.0%, io 30.0%, running 20.0%, runnable 10.0%\n" in text
    assert re.search(r"^Idle threads .*: 90.00s more, most of it in .*take_job", text, re.M)
    assert "Selected" not in text
    table = rows(waiting)
    assert (table["lock"], table["render"]) == ((40, "sleeping 100%"), (30, "running 67%"))
    assert "take_job" not in table
    assert rows("--idle", waiting)["take_job"] == (90, "sleeping 100%")


def test_a_selection_of_only_idle_threads_is_shown(waiting):
    assert rows("--thread=pool", "--relative", waiting)["take_job"] == (100, "sleeping 100%")


@pytest.mark.parametrize("option, expected", [
    ("--sample-type=cpu", {"render": (100, "")}),
    ("--sample-type=off_cpu", {"render": (12.5, "runnable 100%"), "lock": (50, "sleeping 100%")}),
    ("--state=io", {"save": (3, "io 100%")})])
def test_switching_between_kinds_of_time(waiting, option, expected):
    assert rows(option, waiting).items() >= expected.items()


def test_folded_text_has_all_wall_time_even_if_the_weights_are_equal(waiting):
    assert folded(waiting)["start;take_job;sys_futex"] == 90 * SECOND
    equal = Builder(types=TYPES).add(["a"], [1, 0, SECOND, SECOND])
    equal.add(["b"], [1, 0, SECOND, SECOND])
    assert folded("-", stdin=equal.bytes()) == {"a": SECOND, "b": SECOND}


def test_wakers_continue_the_stack(waiting):
    assert folded("--wakers", "--focus=flush", waiting) == {
        "main;serve;lock;sys_futex;[sleeping until woken by <b>log];waker: start;waker: flush;"
        "waker: unlock;waker: try_to_wake_up_[k]": 4 * SECOND}
    assert sum(folded("--wakers", waiting).values()) == 100 * SECOND


@pytest.mark.parametrize("text", [";", ";;a;", "a;" * 100000, "\x1b" * 1000000], ids=len)
def test_any_text_of_a_waker_is_bounded(text):
    profile = Builder(types=TYPES).add(["wait"], [1, 0, 5, 5], waker=text)
    [(stack, time)] = folded("--wakers", "-", stdin=profile.bytes()).items()
    assert time == 5 and stack.count(";") < 100 and "\x1b" not in stack


@pytest.mark.parametrize("order", [1, -1])
def test_a_cpu_profile_merges_with_one_of_wall_time(waiting, shop, tmp_path, order):
    report(*[waiting, shop][::order], "-o", tmp_path / "sum.pb.gz")
    merged = Profile(tmp_path / "sum.pb.gz")
    assert merged.sample_types == TYPES
    assert [sum(stack.values[type] for stack in merged.stacks.labelled(state="running"))
            for type in range(4)] == [101, 3 * SECOND, 0, 3 * SECOND]
    text = report(*[waiting, shop][::order])
    assert text.startswith("wall: 11.00s") and "recorded without --wall" in text
    assert "Selected" not in text


def test_a_type_of_waits_is_chosen_from_profiles_of_which_only_some_have_it(waiting, shop):
    for name, seconds in ("wall", 101), ("off_cpu", 98):
        text, warning = warned("--format=folded", f"--sample-type={name}", shop, waiting)
        assert sum(folded_counts(text).values()) == seconds * 10**9 and "without --wall" in warning
    assert "record with --wall" in refusal("--sample-type=wall", shop)
