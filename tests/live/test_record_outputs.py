"""`record` replaces its own earlier output, but -o and --samples destroy no other file."""

import json
import os
import re
import shutil
import stat
from pathlib import Path

import pytest

from harness.build import output_of, workload
from harness.checks import assert_refused
from harness.profile import Profile

SUDO = ["env", "SUDO_UID=1234", "SUDO_GID=5678"]
# The stack pointer has this name on every architecture but POWER.
REGISTER = "r1" if os.uname().machine == "ppc64le" else "sp"


def work(seconds=0.05):
    return ["--", workload("chain"), seconds]


def access(path):
    status = path.stat()
    return stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid


def assert_file_kept(lab, name, cause, *arguments, **options):
    before = (lab.folder / name).read_bytes()
    assert_refused(lab.record(*arguments, status=None, **options), cause)
    assert (lab.folder / name).read_bytes() == before


def test_rerun_keeps_mode_and_owner(lab):
    path = lab.record(*work()).path
    os.chown(path, 111, 222)
    path.chmod(0o640)
    earlier = path.read_bytes()
    assert lab.record(*work(), under=SUDO).working.through("spin")
    assert path.read_bytes() != earlier and access(path) == (0o640, 111, 222)


def test_register_values_are_private(lab):
    arguments = ["--regs", REGISTER, "--reg-labels", *work()]
    path = lab.record(*arguments, under=SUDO, umask=0).path
    assert access(path) == (0o600, 1234, 5678)
    path.chmod(0o666)
    assert access(lab.record(*arguments).path) == (0o600, 1234, 5678)
    lab.record("-o", "-", *arguments, under=["sh", "-c", '"$@" > piped', "sh"], umask=0)
    assert access(lab.folder / "piped")[0] == 0o600


@pytest.mark.parametrize("flag, name, advice", [
    ("-o", "flame.svg", ".html"), ("-o", "stacks.folded.gz", ".pb.gz"),
    ("--samples", "samples.csv", ".jsonl"), ("--samples", "samples.jsonl.gz", ".jsonl")])
def test_name_of_another_format_is_refused(lab, flag, name, advice):
    assert_refused(lab.record(flag, name, "--", "echo", "ran", status=None), name, advice)
    assert os.listdir(lab.folder) == []


@pytest.mark.parametrize("flag", ["-o", "--samples"])
def test_the_program_is_not_replaced(lab, flag):
    shutil.copy(workload("chain"), lab.folder / "app")
    (lab.folder / "link").symlink_to("app")
    assert_file_kept(lab, "app", "program", flag, "app", "--", "./app", 0.01)
    assert_file_kept(lab, "app", "program", flag, "link", "--", "sh", "-c", "./a?p 0.01")


@pytest.mark.parametrize("command", [
    ["sh", "job"], ["sh", "-c", "sh <./job"], ["dd", "if=job"], ["job"]], ids=" ".join)
def test_what_the_command_names_is_not_replaced(lab, command):
    (lab.folder / "job").write_text("exit 0\n")
    (lab.folder / "job").chmod(0o755)
    assert_file_kept(lab, "job", "uses it", "-o", "job", "--", *command,
                     under=["env", f"PATH={lab.folder}:{os.environ['PATH']}"])


def test_the_script_of_a_running_process_is_not_replaced(lab):
    (lab.folder / "job").write_text("echo ready; read line\n")
    target = lab.spawn("sh", "job")
    target.read_line()
    assert_file_kept(lab, "job", "uses it", "-o", "job", "-d", 0.1, "-p", target.pid)


def test_earlier_outputs_that_the_command_happens_to_name_are_replaced(lab):
    for seconds in 0.02, 0.05:
        recording = lab.record("-o", "test", "--samples", "all", "--", "sh", "-c",
                               f'"$0" {seconds}', workload("chain"), "test", "all", output="test")
        lines = (lab.folder / "all").read_text().splitlines()
        assert len(lines) == recording.profile.stacks.samples > 0


def test_read_only_file_is_not_replaced(lab):
    (lab.folder / "kept.pb.gz").write_text("earlier")
    (lab.folder / "kept.pb.gz").chmod(0o444)
    assert_file_kept(lab, "kept.pb.gz", "read-only", "-o", "kept.pb.gz", *work())


def test_mistyped_command_keeps_the_earlier_files(lab):
    (lab.folder / "tmp").mkdir()
    samples = ["--samples", "samples.jsonl"]
    paths = [lab.record(*samples, *work(0.3)).path, lab.folder / "samples.jsonl"]
    earlier = [path.read_bytes() for path in paths]
    for command, status in [(["./typo"], 127), (["env", "typo"], 127), (["cat", "typo"], 1)]:
        recording = lab.record(*samples, "--", *command, status=status, under=["env", "TMPDIR=tmp"])
        assert [path.read_bytes() for path in paths] == earlier
    assert "the earlier profile.pb.gz is kept" in recording.stderr
    assert sorted(os.listdir(lab.folder)) == ["profile.pb.gz", "samples.jsonl", "tmp"]


def test_short_failed_run_is_kept_elsewhere_and_a_long_one_replaces(lab):
    def fail_after(seconds):
        return lab.record("--", "sh", "-c", f'"$0" {seconds}; exit 3', workload("chain"), status=3,
                          under=["env", f"TMPDIR={lab.folder}"])

    (lab.folder / "profile.pb.gz").write_text("earlier")
    short = fail_after(0.02)
    assert short.path.read_text() == "earlier"
    assert Profile(Path(re.search(r"profile is in (.*)", short.stderr)[1])).stacks.through("spin")
    assert fail_after(0.6).working.through("spin")


@pytest.mark.parametrize("name", ["profile.pb.gz", "flame.html"])
def test_profile_that_an_empty_one_replaces_is_saved(lab, name):
    earlier = lab.record("-o", name, *work(), output=name).path.read_bytes()
    idle = lab.spawn("sh", "-c", "echo ready; read line")
    idle.read_line()
    empty = lab.record("-o", name, "-c", 10**9, "-d", 0.05, "-p", idle.pid, rate=None, output=name,
                       under=["env", f"TMPDIR={lab.folder}"])
    copy = Path(re.search(r"is now in (.*)", empty.stderr)[1])
    assert copy.read_bytes() == earlier != empty.path.read_bytes()
    assert copy.suffixes == empty.path.suffixes
    assert name == "flame.html" or empty.profile.stacks.samples == 0


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_profile_on_stdout_holds_nothing_of_the_commands(lab, name):
    recording = lab.record("-o", name, *work(),
                           under=["sh", "-c", '"$@" | cat > profile.pb.gz', "sh"])
    assert recording.working.through("spin")
    assert re.search(r"^work \d+", recording.stderr, re.M)


def test_samples_on_stdout_hold_nothing_of_the_commands(lab):
    recording = lab.record("--samples", "-", *work())
    assert [json.loads(line)["pid"] for line in recording.stdout.splitlines()]


def test_profile_and_messages_in_one_pipe_are_refused(lab):
    recording = lab.record("-o", "-", *work(), under=["sh", "-c", '"$@" 2>&1', "sh"], status=125)
    assert re.fullmatch(r"unspool: stderr goes where the profile does.*\n", recording.stdout)


def test_sample_lines_escape_controls_in_names(lab):
    name = "spin\u202e\u009b"
    output_of("objcopy", f"--redefine-sym=spin={name}", workload("chain"), lab.folder / "odd")
    recording = lab.record("--samples", "-", "--", "./odd", 0.05)
    assert recording.stdout.isascii() and recording.stderr.isascii()
    assert name in {json.loads(line)["function"] for line in recording.stdout.splitlines()}
