"""Several threads unwind, and the fast path gives the stacks that the general one does."""

import re
from pathlib import Path

import pytest

from harness.build import workload
from harness.cases import assert_chains, twin_chain, twin_library
from harness.checks import MAIN, THREAD, assert_chain, assert_refused, assert_share, matches
from harness.daemon import Daemon, held
from harness.paths import BUILD
from harness.programs import PROGRAMS
from harness.recording import wait_until

DEEP = [*THREAD, "run", *["descend"] * 40, "spin"]


def worker_threads(daemon):
    tasks = Path(f"/proc/{daemon.process.pid}/task").iterdir()
    return len(list(tasks)) - 1


@pytest.mark.parametrize("name, threads", [("python3", 1), ("clang++", 3), ("go", 2), ("rust", 2),
                                           ("openssl", 1)])
def test_fast_and_general_paths_agree_on_real_samples(lab, figure, name, threads):
    """record_twice is built with the sanitizers, which also check each walk."""
    command = PROGRAMS[name](lab.folder, 1)
    recording = lab.record("--threads", threads, "--ring-size", "128M", "-d", 1, "--", *command,
                           program=BUILD / "tests/tools/record_twice", rate=1999)
    walks, frames, differences = map(int, re.search(
        r"compared (\d+) walks, (\d+) frames: (\d+) differ", recording.stdout).groups())
    assert walks > 50 and frames > 3 * walks and differences == 0
    figure(f"{name}: both paths agree on {walks} samples, {frames} frames")


def test_threads_share_the_samples(lab):
    """The product shows that the stacks are right, and record_twice which threads walked them."""
    arguments = ["--threads", 4, "--ring-size", "64M", "--", workload("heavy"), 0.2, 40, 3]
    assert_chain(lab.record(*arguments, rate=9999), DEEP)
    recording = lab.record(*arguments, program=BUILD / "tests/tools/record_twice", rate=9999)
    assert int(re.search(r"(\d+) walks were on worker threads", recording.stdout)[1]) > 0
    assert_share(recording.working.through("spin"),
                 lambda stack: matches(stack.user_names[:len(DEEP)], DEEP))


def test_samples_that_wait_in_a_batch_keep_the_mappings_of_their_time(lab):
    """Two libraries take turns at one address."""
    recording = lab.record("--threads", 4, "--", workload("loader"), 0.02, "in_turns",
                           twin_library("alpha"), twin_library("omega"), rate=9999)
    assert_chains(recording, lambda stack: twin_chain(*(
        ("alpha", [*MAIN, "in_turns", "use_first"]) if "use_first" in stack.names
        else ("omega", [*MAIN, "in_turns", "use_second"]))))


def test_the_daemon_takes_a_new_number_of_threads(lab):
    target = held(lab, "sh", "-c", '"$0" 0.2 40 2; read -r _ <go; "$0" 0.2 40 2', workload("heavy"))
    lab.spawn("mkfifo", "go").finish()
    daemon = Daemon(lab, target, threads=4)
    assert worker_threads(daemon) == 3
    target.stdin.close()
    target.read_line(), target.read_line()
    daemon.reload(threads=2)
    wait_until(lambda: worker_threads(daemon) == 1, "the old threads to end")
    (lab.folder / "go").write_text("\n")
    target.read_line(), target.read_line()
    taken, written, lost = daemon.finish()
    stacks = daemon.stored()
    assert (taken, lost) == (written, 0) and written == stacks.samples
    working = stacks.labelled(thread="working")
    assert len(working.tally(lambda stack: stack.labels["tid"])) == 4
    assert_share(working.through("spin"), lambda stack: matches(stack.user_names[:len(DEEP)], DEEP))


@pytest.mark.parametrize("arguments, words", [
    (["--threads", "33"], ["--threads", "32"]),
    (["--threads", "2", "--samples", "lines"], ["--samples", "--threads"])])
def test_refusals(lab, arguments, words):
    assert_refused(lab.record(*arguments, "--", "true", status=None), *words)
