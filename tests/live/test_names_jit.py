"""Names for generated code, from the perf-PID.map that its process writes."""

import re
import shutil
from pathlib import Path

import pytest

from harness.build import output_of, workload
from harness.checks import assert_share, assert_work_sampled
from harness.recording import in_private_mounts, wait_until

NAME = "JS:*<anonymous> (app.js:1)"
MAP = "/tmp/perf-$2.map"
LINE = f'echo "$1 1000 {NAME}"'
# The workload's /tmp is its own, and ends with it.
OWN_TMP = in_private_mounts('mount -t tmpfs tmpfs /tmp; exec "$@"')
CONTAINER = ["unshare", "--pid", "--fork", *OWN_TMP]


def record_jit(lab, script, memory="anonymous", within=OWN_TMP):
    program = lab.folder / "jit"
    program.write_bytes(workload("names/jit").read_bytes())
    program.chmod(0o755)
    return lab.record("--", "env", f"AT_EXIT={script}", *within, "./jit", 0.6, memory)


def assert_leaf(recording, name):
    assert_work_sampled(recording)
    assert_share(recording.working, lambda stack: stack.user_names[-1] == name, least=0.98)


@pytest.mark.parametrize("memory, within", [("anonymous", OWN_TMP), ("memfd", OWN_TMP),
                                            ("anonymous", CONTAINER)],
                         ids=["anonymous", "memfd", "container"])
def test_map_written_at_exit(lab, memory, within):
    recording = record_jit(lab, f"{LINE} > {MAP}; {LINE} >> {MAP}", memory, within)
    assert_leaf(recording, NAME)
    assert "warning" not in recording.stderr
    assert NAME in output_of("go", "tool", "pprof", "-top", recording.path)


def test_code_that_was_replaced_is_ambiguous(lab):
    assert_leaf(record_jit(lab, f'echo "$1 1000 replaced" > {MAP}; {LINE} >> {MAP}'), "[ambiguous]")


def jit_with_replaced_code(lab, memory):
    """A running process and its map, which is written from outside."""
    shutil.copy(workload("names/jit"), lab.folder)
    process = lab.spawn(*OWN_TMP, "./jit", 600, memory)
    maps = Path(f"/proc/{process.pid}/maps")
    wait_until(lambda: " rwx" in maps.read_text(), "the generated code")
    address = re.search(r"^(\w+)-\w+ rwx", maps.read_text(), re.M)[1]
    path = Path(f"/proc/{process.pid}/root/tmp/perf-{process.pid}.map")
    path.write_text(f"{address} 1000 replaced\n{address} 1000 {NAME}\n")
    return process, path


@pytest.mark.parametrize("memory, grows", [("anonymous", False), ("anonymous", True),
                                           ("memfd", True)])
def test_code_that_was_replaced_before_the_recording_has_the_newer_name(lab, memory, grows):
    process, path = jit_with_replaced_code(lab, memory)
    if grows:
        lab.spawn("sh", "-c", f"while echo 1000 10 other; do sleep 0.002; done >> {path}")
        wait_until(lambda: "other" in path.read_text(), "the map to grow")
    recording = lab.record("-p", process.pid, "-d", 0.3)
    assert_share(recording.profile.stacks, lambda stack: stack.user_names[-1] == NAME, least=0.9)


def test_malformed_lines_are_counted(lab):
    recording = record_jit(lab, f"(echo nonsense; {LINE}; echo; echo $1 1000) > {MAP}")
    assert_leaf(recording, NAME)
    assert "skipped 2 malformed lines of /tmp/perf-" in recording.stderr


def test_code_without_a_map_is_one_function(lab):
    recording = record_jit(lab, "")
    assert_leaf(recording, "[anon]")
    assert "warning" not in recording.stderr


def test_map_is_kept_if_it_is_deleted_and_read_as_it_has_grown(lab):
    """The shell makes the map empty and holds it open; the workload inherits both pid and file."""
    early = [*OWN_TMP, "sh", "-c", 'exec "$@" 9> /tmp/perf-$$.map', "sh"]
    assert_leaf(record_jit(lab, f"rm {MAP}; {LINE} >&9", within=early), NAME)


@pytest.mark.parametrize("script, reason", [
    (f"mkfifo {MAP}", "not a regular file"),
    # unspool keeps a map that was good when it looked, so these are bad from their first moment.
    (f"{LINE} > /tmp/new; chown 1234 /tmp/new; mv /tmp/new {MAP}", "another user"),
    (f"{LINE} > /tmp/new; touch -d yesterday /tmp/new; mv /tmp/new {MAP}",
     "older than its process"),
    # The test's folder is under the /tmp that the workload's own hides.
    (f"{LINE} > outside; ln -s FOLDER/outside {MAP}", "symbolic link"),
    (f"{LINE} > outside; ln -s /proc/self/cwd/outside {MAP}", "symbolic link"),
], ids=["fifo", "owner", "stale", "link", "magic link"])
def test_refused_map(lab, script, reason):
    recording = record_jit(lab, script.replace("FOLDER", str(lab.folder)))
    assert_leaf(recording, "[anon]")
    assert recording.stderr.count("is refused") == 1 and reason in recording.stderr
