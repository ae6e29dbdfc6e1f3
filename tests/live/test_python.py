"""Python's frames among the native ones, compared with what the interpreter itself says."""

import itertools
import os
import re

import pytest

from harness.build import NO_FRAME_POINTERS, compile_sources, output_of
from harness.cases import read_until_ready, record_attached
from harness.checks import MAIN, THREAD, assert_share
from harness.daemon import Daemon, held
from harness.python_stacks import (SCRIPTS, UNKNOWN, assert_legal, assert_points, is_python,
                                   is_whole, printed_stacks, python_frames)
from harness.pythons import (DEBIAN, embedding_program, every_release, for_releases, interpreter,
                             minor_of, prefix_of)
from harness.recording import in_private_mounts

POINTS = ["function", "method", "constructor", "attribute", "generator", "coroutine", "fork",
          "threads", "sort_key", "callback", "native_thread", "handler", "traced",
          "wide_names", "long_function", "deep"]
SOME_POINTS = ["function", "generator", "fork", "threads"]
DAMAGES = ["own_caller", "cycle", "wild_link", "junk_link", "wild_code", "junk_code", "none_code",
           "wild_name", "number_name", "bytes_name"]
# Each run of generated functions works for this many seconds.
LEGAL_SECONDS = float(os.environ.get("UNSPOOL_PYTHON_SECONDS", 1))


def points(program, *names):
    return [program, SCRIPTS / "points.py", *names]


def assert_recorded(recording, names):
    assert_points(recording.profile.stacks, recording.stdout, names)
    assert "cannot read Python" not in recording.stderr


@every_release
def test_stacks_are_those_of_traceback(lab, release):
    relay = compile_sources("relay.so", ["python/relay.c"], "gcc",
                            [*NO_FRAME_POINTERS, "-shared", "-fPIC"])
    recording = lab.record("--", "env", f"RELAY={relay}", *points(interpreter(release), *POINTS))
    assert_recorded(recording, POINTS)

    def landmarks(stack):
        return [frame.name.rpartition(".")[2] for frame in stack.frames
                if is_python(frame) or frame.name.startswith("relay_") or frame.name in THREAD]

    relayed = ["relay_outer", "relay_inner", "called_back", "spin"]
    roots = {"callback": ["<module>", "callback", "relay"], "native_thread": THREAD}
    for point, callers in roots.items():
        assert_share(recording.profile.stacks.labelled(thread=point),
                     lambda stack: landmarks(stack)[:len(callers) + 4] == callers + relayed)


@every_release
def test_exception_thrown_into_generators(lab, release):
    """Before 3.11, the delegating generator has a frame but no call of the interpreter."""
    recording = lab.record("--", *points(interpreter(release), "thrown"))
    if minor_of(release) >= 11:
        assert_recorded(recording, ["thrown"])
    expected = printed_stacks(recording.stdout)["thrown"]
    assert_share(recording.profile.stacks.labelled(thread="thrown"),
                 lambda stack: python_frames(stack) == expected, least=0.95)


@every_release
def test_attached(lab, release):
    assert_recorded(record_attached(lab, points(interpreter(release), "wait", *SOME_POINTS)),
                    SOME_POINTS)


@every_release
def test_in_the_service(lab, release):
    """The frames of a long call are in several profiles, each of which has to name them."""
    target = lab.spawn("env", "SECONDS_AT_POINT=0.4",
                       *points(interpreter(release), "wait", "function", "fork"))
    read_until_ready(target)
    daemon = Daemon(lab, target, interval=0.25)
    _, stdout, _ = target.finish()
    daemon.finish()
    assert len(daemon.files()) > 1
    assert_points(daemon.stored(), stdout, ["function", "fork"])


def test_the_service_counts_unknown_frames(lab):
    """The shell outlives the script, so that the daemon can still be asked."""
    target = held(lab, "sh", "-c", '"$@"; echo ready; exec sleep 600', "sh",
                  interpreter(DEBIAN), SCRIPTS / "damage.py", "wild_name")
    daemon = Daemon(lab, target, interval=0.1)
    target.stdin.close()
    read_until_ready(target)
    daemon.wait_for_more("store_writes_total", 2)
    counted = daemon.metrics()["samples_with_unknown_frames_total"]
    daemon.stop()
    assert counted == daemon.stored().through(UNKNOWN).samples > 0


@every_release
def test_in_a_container_under_another_name(lab, release):
    """The interpreter's file is stripped, and exists only in the container."""
    inside = in_private_mounts(f"""
        mkdir private; mount -t tmpfs none private; strip -o private/app {interpreter(release)}
        export PYTHONHOME={prefix_of(release)}; exec "$@" """)
    assert_recorded(lab.record("--", "unshare", "--pid", "--fork", "--mount-proc", *inside,
                               *points("private/app", *SOME_POINTS)), SOME_POINTS)


def assert_embedded(lab, release, linking):
    recording = lab.record("--", "env", f"PYTHONHOME={prefix_of(release)}",
                           *points(embedding_program(release, linking), *SOME_POINTS))
    assert_recorded(recording, SOME_POINTS)
    return recording.profile.stacks.labelled(thread="function")


@every_release
def test_shared_libpython(lab, release):
    assert_share(assert_embedded(lab, release, "shared"),
                 lambda stack: stack.names[:len(MAIN) + 1] == [*MAIN, "Py_BytesMain"])


@pytest.mark.parametrize("linking", ["loaded", "stripped", "unexported"])
def test_embedded_interpreter(lab, linking):
    assert_embedded(lab, DEBIAN, linking)


def assert_native_only(recording):
    stacks = recording.profile.stacks
    assert not stacks.where(python_frames)
    assert_share(stacks.labelled(thread="function"),
                 lambda stack: stack.labels["unwind"] == "complete")


def test_no_runtimes(lab):
    recording = lab.record("--no-runtimes", "--", *points(interpreter(DEBIAN), "function"))
    assert_native_only(recording)
    assert "cannot read Python" not in recording.stderr


def test_unreadable_build_keeps_its_native_stack(lab):
    program = embedding_program(DEBIAN, "anonymous")
    recording = lab.record("--", "env", "PYTHONHOME=/usr", *points(program, "function"))
    assert_native_only(recording)
    assert re.search(r"cannot read Python.* it is stripped and exports no", recording.stderr)


@for_releases("3.8")
def test_unknown_version_keeps_its_native_stack(lab, release):
    recording = lab.record("--", *points(interpreter(release), "function"))
    assert_native_only(recording)
    assert re.search(r"cannot read Python 3\.8 .* only versions 3\.9 to", recording.stderr)


@every_release
@pytest.mark.parametrize("mode", ["steady", "churn", "threads", "forks", "brief"])
def test_no_illegal_call(lab, figure, release, mode):
    recording = lab.record("--", interpreter(release), SCRIPTS / "legal_calls.py", mode,
                           LEGAL_SECONDS)
    checked = assert_legal(recording.profile.stacks)
    assert checked.samples > LEGAL_SECONDS * recording.rate / 10
    # A process's first samples have no Python frames, and on a busy machine those are many.
    seen = checked.where(python_frames)
    assert seen.samples > checked.samples / 2
    assert_share(seen, is_whole, least=0.95)
    figure(f"Python {release}, {mode}: no illegal call in {checked.samples} samples, of which "
           f"{checked.where(is_whole).samples / checked.samples:.2%} are whole")


@for_releases("3.9", "3.10", "3.14t")
def test_no_illegal_call_in_a_stripped_interpreter(lab, release):
    """Without symbols, nothing tells where the cold part of the interpreter's function is."""
    output_of("strip", "-o", lab.folder / "python3", interpreter(release))
    recording = lab.record("--", "env", f"PYTHONHOME={prefix_of(release)}", "./python3",
                           SCRIPTS / "legal_calls.py", "churn", LEGAL_SECONDS)
    assert_share(assert_legal(recording.profile.stacks), is_whole, least=0.9)


@every_release
def test_damaged_frames_give_no_false_name(lab, release):
    recording = lab.record("--", "env", "SECONDS_AT_POINT=0.05", interpreter(release),
                           SCRIPTS / "damage.py", *DAMAGES)
    printed = printed_stacks(recording.stdout)
    assert list(printed) == DAMAGES
    for damage, frames in printed.items():
        true_calls = set(itertools.pairwise([*(name for name, _, _ in frames), "steps"]))

        def is_true_and_marked(stack):
            names = [name for name, _, _ in python_frames(stack)]
            return not is_whole(stack) and names and all(
                UNKNOWN in call or call in true_calls for call in itertools.pairwise(names)
            ) and set(names) <= {UNKNOWN}.union(*true_calls)

        assert_share(recording.profile.stacks.labelled(thread=damage), is_true_and_marked, least=1)
