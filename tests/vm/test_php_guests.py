"""PHP's frames on arm64, and on Debian's older kernel, whose verifier differs."""

import pytest

from harness.checks import assert_share
from harness.guest import as_command, guest_fixture, record, shell, with_the_machine
from harness.php_stacks import SCRIPTS, assert_legal, assert_points, is_whole
from harness.phps import ENGINES, options
from harness.waits import seconds

POINTS = ["function", "leaf_line", "method", "callback", "yield_from", "iterator", "destructor",
          "fiber", "resumed_fiber", "fork"]
PATTERNS = ["simple", "groups", "recursive"]
GUEST_ENGINES = ["plain", "function", "tracing"]
RATE = 9973
OPTIONS = ["--icount", "0", "--package", "php8.2-cli"]
WORK = f"""
    export ROUNDS_AT_POINT=24 SECONDS=0.2 FOLDER=$PWD
    $1 "$2/points.php" {' '.join(POINTS)}
    $1 "$2/patterns.php"
    $1 "$2/legal_calls.php"
"""


def case(engine, recorded=as_command):
    php = " ".join(["php8.2", *options(ENGINES[engine], "opcache")])
    return shell(recorded('sh -ec "$1" sh "$2" "$3"', RATE), WORK, php, SCRIPTS, rate=RATE)


def cases():
    return {**{engine: case(engine) for engine in GUEST_ENGINES},
            "machine": case("plain", with_the_machine),
            "wall": record("--wall", "--", "php8.2", "-n", "-r",
                           "function nap() { usleep(200000); } nap();")}


arm64 = guest_fixture("arm64", cases, *OPTIONS)
older_kernel = guest_fixture("x86_64", cases, *OPTIONS, "--kernel", "6.1")
every_guest = pytest.mark.parametrize("guest", ["arm64", "older_kernel"])


@every_guest
@pytest.mark.parametrize("engine", GUEST_ENGINES)
def test_debians_php(request, figure, guest, engine):
    recording = request.getfixturevalue(guest)[engine]
    assert recording.status == 0, recording.stderr
    stacks = recording.profile.stacks
    assert_points(stacks, recording.stdout, POINTS + PATTERNS, engine)
    assert_share(stacks.labelled(thread="leaf_line"),
                 lambda stack: ("execute_ex" in stack.names) == (engine == "plain"), least=0.9)
    checked = assert_legal(stacks)
    figure(f"PHP on {guest}, {engine}: no illegal call in {checked.samples} samples, of which "
           f"{checked.where(is_whole).samples / checked.samples:.2%} are whole")
    assert checked.samples > 1000
    assert_share(checked, is_whole, least=0.95)


@every_guest
def test_whole_machine(request, guest):
    recording = request.getfixturevalue(guest)["machine"]
    assert_points(recording.profile.stacks, recording.stdout, POINTS + PATTERNS, "plain")


@every_guest
def test_a_wait_has_its_php_frames(request, guest):
    stacks = request.getfixturevalue(guest)["wall"].profile.stacks
    assert seconds(stacks.through("nap").where(is_whole)) >= 0.2
