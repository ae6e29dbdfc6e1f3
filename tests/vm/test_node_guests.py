"""JavaScript's frames on arm64, and on Debian's older kernel, whose verifier differs."""

import pytest

from harness.guest import as_command, cross_compiler, guest_fixture, shell, with_the_machine
from harness.node_stacks import (POINTS, TIERS, assert_callees, assert_legal, assert_points,
                                 is_whole)
from harness.nodes import OPTIONS, SCRIPTS, addon

RATE = 9973
GUEST = ["--icount", "0", "--memory", "2048", "--package", "nodejs", "--kernel", "6.1"]


def cases(target):
    def case(script, *arguments, recorded=as_command):
        command = f'node {" ".join(OPTIONS)} "$2/{script}" {" ".join(arguments)}'
        return shell(recorded(f'env SECONDS_AT_POINT=0.02 ADDON="$1" {command}', RATE),
                     addon(cross_compiler(target)[0]), SCRIPTS, rate=RATE)

    return {"points": case("points.js", *POINTS),
            "machine": case("points.js", *TIERS, recorded=with_the_machine),
            "calls": case("legal_calls.js", "deoptimization", "1.5")}


arm64 = guest_fixture("arm64", lambda: cases("arm64"), *GUEST)
x86_64 = guest_fixture("x86_64", lambda: cases("x86_64"), *GUEST)


@pytest.mark.parametrize("guest", ["arm64", "x86_64"])
def test_debians_node(request, figure, guest):
    recordings = request.getfixturevalue(guest)
    points, calls = recordings["points"], recordings["calls"]
    assert (points.status, calls.status) == (0, 0), points.stderr + calls.stderr
    assert_points(points.profile.stacks, points.stdout, POINTS)
    assert_callees(points.profile.stacks)
    assert_points(recordings["machine"].profile.stacks, recordings["machine"].stdout, TIERS)
    checked = assert_legal(calls.profile.stacks)
    whole = checked.where(is_whole).samples
    assert whole > 0.98 * checked.samples > 1000
    figure(f"node in the {guest} guest: no illegal call in {checked.samples} samples, of which "
           f"{whole / checked.samples:.2%} are whole")
