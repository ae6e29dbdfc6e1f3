"""`spe record`, with a sysfs tree and a PMU that the tests make: see workloads/spe/fake_pmu.h.

Processes, their mappings and the kernel's records of them are real.
"""

import errno
import os
import re
import signal
import struct

import pytest

from harness.build import compile_sources, output_of
from harness.paths import UNSPOOL
from harness.recording import Session, in_private_mounts, wait_until

# As drivers/perf/arm_spe_pmu.c has them.
FORMAT = {"ts_enable": "config:0", "pa_enable": "config:1", "pct_enable": "config:2",
          "jitter": "config:16", "branch_filter": "config:32", "load_filter": "config:33",
          "store_filter": "config:34", "event_filter": "config1:0-63",
          "min_latency": "config2:0-11"}
DISABLED, EXCLUDE_KERNEL, SAMPLE_ID_ALL, USE_CLOCKID, CONTEXT_SWITCH = (
    1 << bit for bit in (0, 5, 18, 25, 26))


def build(name, *flags):
    return compile_sources(name, [f"spe/{name}.c"], "gcc", ["-O1", "-D_GNU_SOURCE", *flags])


class Machine:
    def __init__(self, lab):
        self.lab, self.devices = lab, lab.folder / "devices"
        self.environment = ["env", f"FAKE_SPE={lab.folder}"]
        self.sampled = build("sampled", "-pthread")
        self.devices.mkdir()

    def add_pmu(self, name="arm_spe_0", **changes):
        files = {"type": 42, "cpumask": "0", "caps/min_interval": 1024} | {
            f"format/{field}": text for field, text in FORMAT.items()} | changes
        for path, text in files.items():
            (self.devices / name / path).parent.mkdir(parents=True, exist_ok=True)
            if text is not None:
                (self.devices / name / path).write_text(f"{text}\n")

    def start(self, *arguments, variables=()):
        mounts = in_private_mounts("""
            mount --bind devices /sys/bus/event_source/devices
            [ ! -d sysfs-cpu0 ] || mount --bind sysfs-cpu0 /sys/devices/system/cpu/cpu0
            exec "$@" """)
        process = self.lab.spawn(*mounts, *self.environment, *variables,
                                 f"LD_PRELOAD={build('fake_driver', '-shared', '-fPIC')}",
                                 UNSPOOL, "spe", "record", "--no-lines", *arguments)
        return Session(process, self.lab.folder / "profile.pb.gz", None)

    def record(self, *arguments, status=0, **options):
        return self.start(*arguments, **options).finish(status)

    def spawn(self, *steps):
        process = self.lab.spawn(*self.environment, self.sampled, *steps)
        process.read_line()
        return process

    def request(self, cpu=0):
        names = "pid open_flags type size config period sample_type flags config1 config2".split()
        return dict(zip(names, struct.unpack_from(
            "<qqIIQQQ8xQ8xQQ", (self.lab.folder / f"request{cpu}").read_bytes())))


@pytest.fixture
def bare(lab):
    return Machine(lab)


@pytest.fixture
def machine(bare):
    bare.add_pmu()
    return bare


def counts(recording):
    return recording.profile.stacks.tally(lambda stack: stack.names[-1])


def test_default_attribute(machine):
    recording = machine.record("true")
    assert machine.request().items() >= {
        "pid": -1, "type": 42, "config": 1 | 1 << 16, "config1": 0, "config2": 0, "period": 32768,
        "flags": DISABLED | SAMPLE_ID_ALL | USE_CLOCKID | CONTEXT_SWITCH}.items()
    assert "no operations were sampled" in recording.stderr and not recording.profile.stacks


@pytest.mark.parametrize("flag, bit", [("--branches", 32), ("--loads", 33), ("--stores", 34)])
def test_period_and_filters(machine, flag, bit):
    recording = machine.record(flag, "-c", 5000, "--min-latency", 4095, "--no-kernel", "true")
    request = machine.request()
    assert request["config"] == 1 | 1 << 16 | 1 << bit and request["config2"] == 4095
    assert request["flags"] & EXCLUDE_KERNEL
    assert request["period"] == recording.profile.period == 4864


def test_fields_go_where_sysfs_says(bare):
    bare.add_pmu(**{"format/load_filter": "config1:7", "format/min_latency": "config:40-41,50-59"})
    bare.record("--loads", "--min-latency", 0b10110, "true")
    assert bare.request().items() >= {
        "config": 1 | 1 << 16 | 0b10 << 40 | 0b101 << 50, "config1": 1 << 7, "config2": 0}.items()


def test_each_cpu_gets_its_own_pmu(bare):
    if os.cpu_count() < 2:
        pytest.skip("needs two CPUs")
    bare.add_pmu()
    bare.add_pmu("arm_spe_1", type=43, cpumask="1,60000-60001", **{"caps/min_interval": 65536})
    bare.record("true")
    assert [(bare.request(cpu)["type"], bare.request(cpu)["period"]) for cpu in (0, 1)] == [
        (42, 65536), (43, 65536)]


def test_without_the_pmu_the_usual_causes_are_named(bare):
    (bare.devices / "armv8_pmuv3_0").mkdir()
    stderr = bare.record("touch", "ran", status=125).stderr
    assert re.search("no arm_spe PMU.*virtual machine.*arm_spe_pmu.*page-table isolation", stderr)
    assert not (bare.lab.folder / "ran").exists()


@pytest.mark.parametrize("changes, arguments, message", [
    ({}, ["-c", 512], "give -c 1024 or more"),
    ({"caps/min_interval": None}, ["-c", 2048], "give -c 4096 or more"),
    ({}, ["-c", 1 << 32], "-c cannot be"),
    ({}, ["--min-latency", 4096], "give at most 4095"),
    ({"format/store_filter": None}, ["--stores"], "leave out --stores"),
    ({"type": "x"}, [], "cannot read"),
    ({}, ["-F", 99], "unknown option -F"),
    ({}, ["-p", 1], "more than one kind of target")])
def test_refusals(bare, changes, arguments, message):
    bare.add_pmu(**changes)
    assert message in bare.record(*arguments, "true", status=125).stderr


@pytest.mark.parametrize("error, cure", [
    (errno.EACCES, "run as root"), (errno.EBUSY, "stop the other"), (errno.EOPNOTSUPP, "filters")])
def test_drivers_errors_are_explained(machine, error, cure):
    assert cure in machine.record("true", status=125, variables=[f"FAKE_SPE_ERRNO={error}"]).stderr


def test_command_and_all_that_descends_from_it(machine):
    """The records wait in the buffer while their process forks, execs and ends."""
    recording = machine.record(machine.sampled, "first", 10, "fork", "second", 20, "exec",
                               "first", 40, "thread", "second", 80)
    stacks = recording.profile.stacks
    assert stacks.tally(lambda stack: (
        stack.names[-1], stack.labels["comm"], stack.labels["pid"] == stack.labels["tid"])) == {
        ("first", "sampled", True): 10, ("second", "sampled", True): 20,
        ("first", "exe", True): 40, ("second", "exe", False): 80}
    assert len({stack.labels["pid"] for stack in stacks}) == 2
    assert sum(stack.values[3] for stack in stacks) == 150
    assert re.search(r"^ +100 +0 +0 +0 +100  second$", recording.stderr, re.M)
    output_of("go", "tool", "pprof", "-top", recording.path)


def test_full_buffer_wraps_and_is_counted(machine):
    size = 2 * os.sysconf("SC_PAGESIZE")
    count = size // 7
    recording = machine.record("--ring-size", size, machine.sampled, "collide", "first", count,
                               "cut", "second", 5)
    assert counts(recording) == {"first": count, "second": 5}
    assert re.search(r"1 incomplete record.*\d+ truncated chunks?.*1 collided chunk",
                     recording.stderr, re.S)


@pytest.mark.parametrize("flag, expected", [
    ("-p", {"first": 3, "second": 12}), ("-t", {"first": 3})])
def test_running_target_and_no_other(machine, flag, expected):
    other = machine.spawn("wait", "first", 100)
    target = machine.spawn("wait", "first", 3, "thread", "second", 5, "fork", "second", 7)
    session = machine.start(flag, target.pid)
    session.wait_until_sampling()
    other.finish(b"\n")
    target.finish(b"\n")
    recording = session.finish()
    assert counts(recording) == expected
    assert {stack.labels["comm"] for stack in recording.profile.stacks} == {"sampled"}


@pytest.mark.parametrize("was_online", [False, True])
def test_cpu_that_comes_online_is_sampled(bare, was_online):
    """The kernel makes a CPU's folder `topology` anew each time that it comes online."""
    if os.cpu_count() < 2:
        pytest.skip("needs two CPUs")
    folder, topology = bare.lab.folder, bare.lab.folder / "sysfs-cpu0/topology"
    bare.add_pmu(cpumask="0-1")
    (topology if was_online else topology.parent).mkdir(parents=True)
    if not was_online:
        (folder / "offline0").touch()
    target = bare.spawn("wait", "first", 7, "wait")
    session = bare.start("-p", target.pid)
    session.wait_until_sampling()
    for name in "offline0", "cpu0":
        (folder / name).unlink(missing_ok=True)
    (folder / "next-topology").mkdir()
    (folder / "next-topology").rename(topology)
    wait_until((folder / "cpu0").exists, "unspool to open the CPU")
    target.stdin.write(b"\n")
    target.read_line()
    session.process.send_signal(signal.SIGINT)
    recording = session.finish()
    assert counts(recording) == {"first": 7}
    assert any("caution: a CPU came online" in line for line in recording.profile.comments)


def test_output_in_another_format_is_refused(machine):
    assert ".pb.gz" in machine.record("-o", "misses.csv", "true", status=125).stderr


def test_mistyped_command_keeps_the_earlier_profile(machine):
    machine.record(machine.sampled, "first", 10)
    assert counts(machine.record("env", "typo", status=127)) == {"first": 10}


def test_cgroup_is_left_to_the_kernel(machine, cgroup):
    session = machine.start("--cgroup", cgroup)
    session.wait_until_sampling()
    request = machine.request()
    assert request["open_flags"] & 4 and request["pid"] > 2  # PERF_FLAG_PID_CGROUP
    session.process.send_signal(signal.SIGINT)
    assert not session.finish().profile.stacks


def test_status_is_the_commands(machine):
    machine.record("sh", "-c", "exit 3", status=3)
