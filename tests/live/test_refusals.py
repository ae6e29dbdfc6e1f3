"""When `record` cannot do something, it says why and what to do, in one line and before it runs."""

import glob
import os
import shlex
from pathlib import Path

import pytest

from harness.build import workload
from harness.checks import CHAIN, assert_chain, assert_refused
from harness.paths import UNSPOOL
from harness.recording import Recording, in_private_mounts

# If this command ran, it would print, and assert_refused allows no output.
COMMAND = ["--", "echo", "the command ran"]
NO_SUCH_PID = int(Path("/proc/sys/kernel/pid_max").read_text())
HAS_COUNTERS = bool(glob.glob("/sys/bus/event_source/devices/*/events/cpu[-_]cycles"))


def attempt(lab, *arguments, **options):
    return lab.record(*arguments, status=None, rate=None, **options)


@pytest.mark.parametrize("flags", [
    "-F 0", "-F -5", "-F fast", "-F 99x", "-F ''", "-F 99999999999999999999",
    "-c 0", "-c 1.5", "-c -1", "-F 99 -c 1000", "-c 1m", "-c 1ms -e page-faults",
    "-d 0", "-d -1", "-d soon", "-d nan", "--delay -1", "--delay 1x", "-d 1M",
    "--max-stack 0", "--max-stack 12Q", "--max-stack -8K", "--max-stack 999999M",
    "--ring-size 0", "--ring-size lots", "--ring-size 99999999999999999M",
    "-o ''", "--frobnicate", "-Z",
])
def test_malformed_flag(lab, flags):
    words = shlex.split(flags)
    assert_refused(attempt(lab, *words, *COMMAND), words[0])


@pytest.mark.parametrize("arguments", [
    "", "--", "-F", "-p", "-p ''", "-p self", "-p 0", "-p -1", "-t 1.5",
    "-p {pid},x", "-p {pid} -t {pid}", "-p {pid} -- true", "-p {pid} --user nobody",
])
def test_missing_malformed_or_conflicting_target(lab, arguments):
    pid = lab.spawn("cat").pid
    assert_refused(attempt(lab, *shlex.split(arguments.format(pid=pid))))


@pytest.mark.parametrize("word", ["recrod", "--frobnicate"])
def test_unknown_subcommand(lab, word):
    result = lab.spawn(UNSPOOL, word).finish()
    assert_refused(Recording(*result, lab.folder / "profile.pb.gz"), word)


def test_no_privileges(lab, publish):
    program = publish(UNSPOOL)
    output = program.parent / "profile.pb.gz"
    nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    assert_refused(attempt(lab, "-o", output, *COMMAND, program=program, output=output,
                           under=nobody), "sudo")


def test_no_btf(lab):
    # libbpf also looks for a vmlinux in these folders.
    hide = in_private_mounts("""
        for folder in /sys/kernel/btf /boot /lib/modules /usr/lib/debug; do
            [ ! -d $folder ] || mount -t tmpfs none $folder
        done
        exec "$@" """)
    assert_refused(attempt(lab, *COMMAND, under=hide), "CONFIG_DEBUG_INFO_BTF")


def test_times_and_sizes_as_people_type_them(lab):
    recording = lab.record("-d", "1h30m", "--delay", "0 sec", "-c", "0.25ms", "--max-stack", "0.5M",
                           "--", workload("chain"), 0.05, rate=None)
    assert recording.profile.period == 250_000


def test_unknown_event(lab):
    assert_refused(attempt(lab, "-e", "bogomips", *COMMAND), "bogomips")


def test_hardware_event_samples_or_is_refused_as_the_cpu_allows(lab):
    if HAS_COUNTERS:
        recording = lab.record("-e", "cycles", "--", workload("chain"), 0.3)
        assert recording.profile.sample_types[1].endswith("cycles/count")
        assert recording.working.through("spin")
    else:
        assert_refused(attempt(lab, "-e", "cycles", *COMMAND), "cycles", "cpu-clock")


def test_rate_above_the_kernels_limit(lab):
    limit = int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())
    assert_refused(attempt(lab, "-F", limit + 1, *COMMAND), limit, "perf_event_max_sample_rate")


@pytest.mark.parametrize("flag", ["-p", "-t"])
def test_task_that_does_not_exist(lab, flag):
    assert_refused(attempt(lab, flag, NO_SUCH_PID), NO_SUCH_PID)
    assert_refused(attempt(lab, flag, f"{lab.spawn('cat').pid},{NO_SUCH_PID}"), NO_SUCH_PID)


def test_cgroup_that_does_not_exist(lab):
    assert_refused(attempt(lab, "--cgroup", "/sys/fs/cgroup/no-such-group"), "no-such-group")


def test_folder_that_is_not_a_cgroup(lab):
    assert_refused(attempt(lab, "--cgroup", lab.folder, "-d", 0.1), lab.folder)


def test_user_that_does_not_exist(lab):
    assert_refused(attempt(lab, "--user", "no-such-user", *COMMAND), "no-such-user")


@pytest.mark.parametrize("command, status", [
    ("no-such-command", 127), ("./no-such-file", 127), ("./not-executable", 126), ("/tmp", 126)])
def test_command_that_cannot_run(lab, command, status):
    (lab.folder / "not-executable").write_text("#!/bin/sh\n")
    assert_refused(attempt(lab, "--", command), command, status=status)
    assert os.listdir(lab.folder) == ["not-executable"]


@pytest.mark.parametrize("output", ["missing/out.pb.gz", "file/out.pb.gz", "folder", "n" * 300],
                         ids=lambda output: output[:20])
def test_output_that_cannot_be_written(lab, output):
    (lab.folder / "folder").mkdir()
    (lab.folder / "file").touch()
    assert_refused(attempt(lab, "-o", output, *COMMAND), output[:100])


def test_output_on_a_read_only_disk(lab):
    disk = in_private_mounts('mkdir disk; mount -t tmpfs -o ro none disk; exec "$@"')
    assert_refused(attempt(lab, "-o", "disk/out.pb.gz", *COMMAND, under=disk), "read-only")


def test_output_to_a_fifo_is_written_into_it(lab):
    """A rename would replace the FIFO, or /dev/null, with a file."""
    os.mkfifo(lab.folder / "fifo")
    reader = lab.spawn("sh", "-c", "cat fifo > profile.pb.gz")
    recording = lab.record("-o", "fifo", "--", workload("chain"), 0.3)
    assert (lab.folder / "fifo").is_fifo()
    reader.finish()
    assert_chain(recording, CHAIN)


def test_disk_that_fills_up_leaves_the_earlier_file_intact(lab):
    disk = in_private_mounts("""
        mkdir disk; mount -t tmpfs -o size=64k none disk; echo earlier > disk/out.pb.gz
        "$@" || status=$?
        cp -a disk afterwards; exit $status""")
    fill = '"$0" 0.05 >/dev/null; cat /dev/zero > disk/filler 2>/dev/null; true'
    recording = attempt(lab, "-o", "disk/out.pb.gz", "--", "sh", "-c", fill, workload("chain"),
                        under=disk)
    assert_refused(recording, "disk/out.pb.gz", "space")
    assert (lab.folder / "afterwards/out.pb.gz").read_text() == "earlier\n"
    assert sorted(os.listdir(lab.folder / "afterwards")) == ["filler", "out.pb.gz"]
