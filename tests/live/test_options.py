"""What each option of `record` does, and what the profiled command inherits from unspool."""

import pwd
import re
import signal
from pathlib import Path

import pytest

from harness.build import output_of, workload
from harness.checks import (CHAIN, MAIN, assert_chain, assert_count, assert_samples_are_due,
                            assert_share, assert_work_sampled, has_chain, is_truncated_part)
from harness.paths import UNSPOOL
from harness.profile import KERNEL

NOBODY = pwd.getpwnam("nobody")
RECURSION = [*MAIN, *["descend"] * 1000, "spin"]


def test_defaults(lab):
    recording = lab.record("--", workload("chain"), 0.3, rate=None, lines=True)
    assert recording.profile.period == pytest.approx(1e9 / 99, abs=1)
    assert recording.profile.sample_types[1] == "cpu/nanoseconds"
    assert recording.working.through("inner")


@pytest.mark.parametrize("rate", [1999, 9999])
def test_frequency(lab, rate):
    recording = lab.record("--", workload("chain"), 0.5, rate=rate)
    assert_chain(recording, CHAIN)
    assert_samples_are_due(recording)


def test_period_of_a_clock_is_in_nanoseconds(lab):
    recording = lab.record("-c", 250000, "--", workload("chain"), 0.4, rate=None)
    recording.rate = 4000
    assert_chain(recording, CHAIN)
    assert_samples_are_due(recording)
    assert recording.profile.period == 250000


@pytest.mark.parametrize("event", ["cpu-clock", "task-clock"])
def test_clock_events(lab, event):
    recording = lab.record("-e", event, "--", workload("chain"), 0.3)
    assert_chain(recording, CHAIN)
    assert_samples_are_due(recording)
    assert recording.profile.sample_types[1] == "cpu/nanoseconds"


@pytest.mark.parametrize("event, period", [("page-faults", 1), ("faults", 1), ("minor-faults", 10)])
def test_counting_events(lab, event, period):
    profile = lab.record("-e", event, "-c", period, "--", workload("faults"), 3000,
                         rate=None).profile
    touches = profile.stacks.where(lambda stack: has_chain(stack, [*MAIN, "touch"]))
    assert_count(touches, 3000 / period)
    assert period > 1 or touches.samples == 3000
    assert sum(stack.values[1] for stack in touches) == touches.samples * period
    assert re.fullmatch(rf"(page-)?{event}/count", profile.sample_types[1])


def test_context_switch_event(lab):
    stacks = lab.record("-e", "cs", "-c", 1, "--", "sleep", 0.05, rate=None).profile.stacks
    assert_share(stacks.through("clock_nanosleep"), lambda stack: "__libc_start_main" in stack.names
                 and "do_nanosleep" in stack.kernel_names, 0.3)


def test_delay_skips_the_start(lab):
    recording = lab.record("--delay", 1, "--", "sh", "-c",
                           '"$0" 0.02 >/dev/null; sleep 1.3; "$1" 0.3',
                           workload("split"), workload("chain"))
    assert_chain(recording, CHAIN)
    assert not recording.profile.stacks.through("seventy")


def test_no_kernel_keeps_the_samples_and_drops_the_frames(lab):
    recording = lab.record("--no-kernel", "--", workload("syscall"), 0.3)
    assert_chain(recording, [*MAIN, "read_zeros", "read"])
    assert_samples_are_due(recording)
    assert not recording.profile.stacks.where(lambda stack: stack.kernel_names)
    assert KERNEL not in [mapping.path for mapping in recording.profile.mappings]


def test_no_kernel_names_samples_that_have_no_user_stack(lab):
    stacks = lab.record("--no-kernel", "--", workload("faults"), 50000).profile.stacks
    assert_share(stacks.through("[no user stack]"),
                 lambda stack: has_chain(stack, ["[no user stack]"]), 1)
    assert all(stack.frames for stack in stacks)


@pytest.mark.parametrize("size", ["8K", "8k", "8192"])
def test_max_stack_truncates_and_says_so(lab, size):
    recording = lab.record("--max-stack", size, "--", workload("recursion"), 0.3, 1000)
    assert_work_sampled(recording)
    # A frame of descend() takes 16 bytes. An eighth of the limit goes to the stack's outer end.
    assert_share(recording.working, lambda stack: is_truncated_part(stack, RECURSION)
                 and 6144 // 16 < len(stack.user_names) <= 8192 // 16)
    reason = recording.working.tally(lambda stack: stack.labels["unwind"]).most_common(1)[0][0]
    assert reason in recording.stderr


def test_max_stack_that_is_large_enough(lab):
    recording = lab.record("--max-stack", "32K", "--", workload("recursion"), 0.3, 1000)
    assert_chain(recording, RECURSION)


def test_ring_size_that_is_large_enough_loses_nothing(lab):
    assert_chain(record_while_stopped(lab, "16M"), CHAIN)


def test_samples_that_overflow_the_ring_are_counted(lab):
    recording = record_while_stopped(lab, "64K")
    stacks = recording.profile.stacks
    lost = int(re.search(r"(\d+) lost", " ".join(recording.profile.comments))[1])
    assert lost > stacks.samples > 0
    assert stacks.samples + lost == pytest.approx(recording.seconds_worked() * recording.rate,
                                                  rel=0.08)
    assert re.search(rf"\b{lost}\b.*ring", recording.stderr.replace(",", ""))
    assert_share(recording.working, lambda stack: has_chain(stack, CHAIN), 0.9)


def record_while_stopped(lab, ring_size):
    """Nothing reads the ring while the workload works."""
    session = lab.start("--ring-size", ring_size, "--max-stack", "16K", "--", "sh", "-c",
                        'echo ready; read line; "$0" 0.4; read line; true', workload("chain"))
    process = session.process
    process.read_line()
    process.send_signal(signal.SIGSTOP)
    process.stdin.write(b"\n")
    process.read_line()
    process.send_signal(signal.SIGCONT)
    return session.finish()


def test_output_path_replaces_an_earlier_file_and_leaves_no_other(lab):
    output = Path("a folder/my profile.pb.gz")
    (lab.folder / output.parent).mkdir()
    (lab.folder / output).write_text("earlier")
    assert_chain(lab.record("-o", output, "--", workload("chain"), 0.3, output=output), CHAIN)
    assert sorted(lab.folder.rglob("*")) == [lab.folder / output.parent, lab.folder / output]


def test_output_belongs_to_the_caller_of_sudo(lab):
    lab.folder.chmod(0o777)
    sudo = ["env", f"SUDO_UID={NOBODY.pw_uid}", f"SUDO_GID={NOBODY.pw_gid}"]
    status = lab.record("--", "true", under=sudo).path.stat()
    assert (status.st_uid, status.st_gid) == (NOBODY.pw_uid, NOBODY.pw_gid)


def test_user_runs_the_command_without_privileges(lab, publish):
    recording = lab.record("--user", "nobody", "--", "sh", "-c",
                           'cat /proc/self/status; exec "$0" 0.3', publish(workload("chain")))
    fields = {key: value.split() for key, value in re.findall(r"(\w+):(.*)", recording.stdout)}
    assert fields["Uid"] == [str(NOBODY.pw_uid)] * 4
    assert fields["Gid"] == [str(NOBODY.pw_gid)] * 4
    assert "0" not in fields["Groups"]
    assert int(fields["CapPrm"][0], 16) == 0
    assert_chain(recording, CHAIN)


def test_stdin_and_stdout_are_the_commands(lab):
    text = "".join(f"line {number}\n" for number in range(50000))
    recording = lab.record("--", "sh", "-c", "cat; echo complaint >&2", stdin=text.encode())
    assert recording.stdout == text
    assert recording.stderr.startswith("complaint\n")


@pytest.mark.parametrize("command", [
    ["ls", "/proc/self/fd"],
    ["grep", "-E", "^(Sig(Blk|Ign)|Umask|Cpus_allowed):", "/proc/self/status"],
    ["cat", "/proc/self/limits"],
    ["env"],
    ["printf", "<%s>", "-F", "", "two words", "--", "--help"],
], ids=["descriptors", "signals", "limits", "environment", "arguments"])
def test_command_runs_as_it_would_alone(lab, command):
    assert lab.record("--", *command).stdout == lab.spawn(*command).finish()[1]


def test_debug_dir_names_a_stripped_program(lab):
    program = workload("chain", "-g")
    (lab.folder / "debug").mkdir()
    output_of("objcopy", "--only-keep-debug", program, lab.folder / "debug/any name")
    output_of("objcopy", "--strip-all", program, lab.folder / "stripped")
    assert not lab.record("--", "./stripped", 0.1).profile.stacks.through("inner")
    recording = lab.record("--debug-dir", "debug", "--samples", "samples.jsonl", "--",
                           "./stripped", 0.3)
    assert_chain(recording, CHAIN)
    assert '"spin"' in (lab.folder / "samples.jsonl").read_text()


def test_command_inherits_no_descriptor_of_a_debug_dir(lab):
    command = ["ls", "/proc/self/fd"]
    assert lab.record("--debug-dir", ".", "--", *command).stdout == lab.spawn(*command).finish()[1]


def test_profile_says_which_command_it_comes_from(lab):
    assert "command: true 'two words'" in lab.record("--", "true", "two words").profile.comments
    pid = lab.spawn("cat").pid
    comments = lab.record("-d", 0.05, "-p", pid).profile.comments
    assert any(re.fullmatch(rf"command: \S*unspool record .*-p {pid}", text) for text in comments)


def test_help_covers_every_flag():
    assert "record" in output_of(UNSPOOL, "--help")
    words = set(re.findall(r"-[-\w]+", output_of(UNSPOOL, "record", "--help")))
    assert words >= {"-F", "-c", "-e", "-d", "--delay", "-o", "--no-lines", "--no-kernel", "--user",
                     "--max-stack", "--ring-size", "-p", "-t", "--cgroup", "-a"}


def test_version():
    assert re.fullmatch(r"unspool \d+\.\d+\S*\n", output_of(UNSPOOL, "--version"))
