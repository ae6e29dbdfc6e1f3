"""`spe convert`: totals and labels, whose operation each record is, and which file names it."""

import collections
import gzip
import os
import random
import re
import struct
import time

import pytest

from harness.build import compile_sources, output_of
from harness.elf import build_id, symbol_addresses
from harness.paths import UNSPOOL
from harness.profile import KERNEL, Profile
from harness.spe import (EMPTY, GATHER_256, L1_MISS, LLC_MISS, LOAD, MISALIGNED, MISPREDICTED,
                         PARTIAL, PERIOD, RETIRED, SCATTER_128, SVE_FP_256, SVE_LOAD_512, TLB_MISS,
                         PerfData, Program, operation_of, record, spe)

TYPES = ["operations/count", "total_latency/cycles", "issue_latency/cycles", "l1_misses/count",
         "llc_misses/count", "tlb_misses/count", "mispredicted_branches/count",
         "misaligned_accesses/count", "sve_operations/count", "partial_predicates/count",
         "empty_predicates/count"]
AXPY, CHASE = "kernel_axpy", "kernel_chase"


def counts(profile, *labels):
    """Counts the operations by function, and by the values of `labels`."""
    return profile.stacks.tally(lambda stack: (
        stack.names[0], *map(stack.labels.get, labels)) if labels else stack.names[0])


def one_operation(program, **start):
    data = PerfData()
    program.start(data, 10, **start)
    data.chunk(record(program[AXPY], tid=10, ticks=5))
    return data


def simulation(program, version=1):
    """Two processes on three CPUs run the program's real instructions.

    Returns the recording without its chunks, each CPU's stream, and each function's expected sums.
    """
    rng, data = random.Random(1), PerfData(version)
    instructions = list(program.instructions())
    expected = collections.defaultdict(lambda: [0] * len(TYPES))
    streams = [b""] * 3
    # These are above any real pid. For a real one, perf would search that process's mounts.
    parent, child = 1 << 22, (1 << 22) + 1
    program.start(data, parent, ticks=1)
    data.fork(parent, child, ticks=2)
    for ticks in range(10, 3010):
        function, address, text = rng.choice(instructions)
        operation = operation_of(text)
        is_sve = operation[0] < 0x4a and bool(operation[1] & 8)
        misses = [bit * (rng.random() < 0.3)
                  for bit in (L1_MISS, LLC_MISS, TLB_MISS, MISPREDICTED, MISALIGNED)]
        idle = [bit * is_sve * (rng.random() < 0.4) for bit in (PARTIAL, EMPTY)]
        total, issue = rng.randrange(4096), rng.randrange(100)
        streams[ticks % 3] += record(address, operation, RETIRED + sum(misses + idle), total, issue,
                                     tid=rng.choice([parent, child]), ticks=ticks)
        values = [1, total, issue, *map(bool, misses), is_sve, *map(bool, idle)]
        expected[function] = [a + b for a, b in zip(expected[function], values)]
    return data, streams, expected


def sums_by_function(profile):
    sums = collections.defaultdict(lambda: [0] * len(TYPES))
    for stack in profile.stacks:
        sums[stack.names[0]] = [a + b for a, b in zip(sums[stack.names[0]], stack.values)]
    return sums


@pytest.mark.parametrize("version, form", [(1, "as_file"), (2, "as_file"), (2, "as_pipe")])
def test_totals_of_each_function(version, form, program, convert):
    data, streams, expected = simulation(program, version)
    for start in range(0, len(streams[0]), 1001):
        for cpu, stream in enumerate(streams):
            data.chunk(stream[start:start + 1001], cpu=cpu)
        data.finish_round()
    profile = convert(getattr(data, form)(), lines=True)

    assert profile.sample_types == TYPES
    assert sums_by_function(profile) == expected
    assert len(expected) == 4 and not expected[CHASE][8] and expected[AXPY][9]
    assert {kind for _, kind in counts(profile, "gather_scatter")} == {None, "gather", "scatter"}
    assert (profile.period_type, profile.period) == ("operations/count", PERIOD)
    assert profile.duration == pytest.approx(2999 * 40e-9)
    assert [(m.path, m.build_id) for m in profile.mappings] == [(program.PATH, program.build_id)]
    assert all(stack.frames[0].source.endswith("kernels.c") for stack in profile.stacks)
    assert "warning" not in profile.stderr


def test_pprof_and_perf_see_the_same_totals(program, convert, save, symfs):
    data, streams, expected = simulation(program)
    for cpu, stream in enumerate(streams):
        data.chunk(stream, cpu=cpu)
    path = convert(data).path

    for flags, column in ([], 0), (["-sample_index=partial_predicates"], 9):
        top = output_of("go", "tool", "pprof", "-top", *flags, path)
        rows = re.findall(r"^ *(\d+) .* (kernel_\w+)$", top, re.M)
        assert {name: int(flat) for flat, name in rows} == {
            name: sums[column] for name, sums in expected.items() if sums[column]}

    script = output_of("perf", "script", "-f", "-i", save(data.as_file()), "--symfs", symfs,
                       "-F", "event,ip,sym")
    for event, column in ("l1d-miss", 3), ("llc-miss", 4), ("tlb-miss", 5), ("branch-miss", 6):
        assert collections.Counter(re.findall(rf" {event}: +\w+ (\w+)", script)) == {
            name: sums[column] for name, sums in expected.items()}


def test_sums_of_one_instruction_do_not_overflow(convert):
    count, latency = 140_000, 0xffff
    [stack] = convert(record(0x4000, LOAD, L1_MISS, latency, latency - 1) * count).stacks
    assert list(stack.values[:4]) == [count, count * latency, count * (latency - 1), count]


def test_many_instructions_keep_their_counts(convert):
    addresses = random.Random(0).sample(range(0, 1 << 40, 4), 5000)
    profile = convert(b"".join(map(record, addresses + addresses[::7])))
    assert profile.stacks.tally(lambda stack: stack.frames[0].address) == collections.Counter(
        addresses + addresses[::7])


def test_labels(program, convert):
    data = PerfData()
    program.start(data, 10)
    data.fork(10, 10, tid=12, ticks=1)
    data.comm(10, "worker", tid=12, is_exec=False, ticks=2)
    operations = [LOAD, SVE_FP_256, SVE_LOAD_512, GATHER_256, SCATTER_128, b"\x4a\x00", b""]
    data.chunk(b"".join(record(program[AXPY], kind, tid=12, ticks=5) for kind in operations))
    task = {"pid": 10, "tid": 12, "comm": "kernels", "thread": "worker"}
    assert [stack.labels for stack in convert(data).stacks] == [task | labels for labels in [
        {"operation": "load"},
        {"operation": "sve-other", "vector_length": 256},
        {"operation": "sve-load", "vector_length": 512},
        {"operation": "sve-load", "vector_length": 256, "gather_scatter": "gather"},
        {"operation": "sve-store", "vector_length": 128, "gather_scatter": "scatter"},
        {"operation": "branch"}, {"operation": "unknown"}]]


def test_summary_ranks_misses_and_idle_lanes(program, convert):
    def some(count, function, operation, events):
        return record(program[function], operation, events, tid=10, ticks=5) * count

    data = PerfData()
    program.start(data, 10)
    data.chunk(some(30, CHASE, LOAD, L1_MISS | TLB_MISS) + some(5, AXPY, SVE_LOAD_512, L1_MISS)
               + some(95, AXPY, SVE_FP_256, 0) + some(25, AXPY, SVE_FP_256, PARTIAL)
               + some(15, "kernel_gather", GATHER_256, PARTIAL | EMPTY)
               + some(5, "kernel_gather", GATHER_256, 0) + some(1, "main", SVE_FP_256, EMPTY))
    table = [line.split() for line in convert(data).stderr.splitlines() if re.match(r" +\d", line)]
    assert table == [["30", "0", "30", "0", "30", CHASE], ["5", "0", "0", "0", "125", AXPY],
                     ["75.0%", "15", "15", "20", "kernel_gather"],
                     ["20.0%", "25", "0", "125", AXPY], ["100.0%", "0", "1", "1", "main"]]


def switch_in(data, pid, **place):
    data.task_record(14, b"", pid, pid, **place)


def switch_out_to(data, pid, **place):
    data.task_record(15, struct.pack("<ii", pid, pid), 1, 1, misc=1 << 13, **place)


def trace_start(data, pid, **place):
    data.task_record(12, struct.pack("<ii", pid, pid), pid, pid, **place)


@pytest.mark.parametrize("switch", [switch_in, switch_out_to, trace_start])
@pytest.mark.parametrize("context", [None, 0])
def test_switches_tell_who_ran(switch, context, program, convert):
    """Both processes have code at one address, and the chunks come before the switches."""
    other = Program(base=program[AXPY] - program.symbols[CHASE])
    data = PerfData()
    program.start(data, 10, "one")
    other.start(data, 20, "two")
    for cpu in 0, 1:
        data.chunk(b"".join(record(program[AXPY], tid=context, ticks=ticks)
                            for ticks in range(100, 200)), cpu=cpu)
    for cpu, ticks, pid in (0, 50, 10), (0, 130, 20), (0, 190, 10), (1, 60, 20), (1, 105, 10):
        switch(data, pid, cpu=cpu, ticks=ticks)
    assert counts(convert(data), "pid", "comm") == {(AXPY, 10, "one"): 135, (CHASE, 20, "two"): 65}


def test_records_see_the_mappings_of_their_time(program, convert):
    """The chunk comes several rounds late, and the CPUs' task records are out of order."""
    other = Program(base=program[AXPY] - program.symbols[CHASE])
    data = PerfData()
    other.start(data, 11, "after", ticks=300, cpu=0)
    program.start(data, 10, "before", ticks=100, cpu=1)
    data.finish_round()
    data.fork(10, 11, ticks=200, cpu=1)
    data.exit(11, ticks=400)
    data.fork(10, 11, ticks=500)
    data.mmap(11, *program.mapping, "//anon", ticks=600)
    for _ in range(3):
        data.finish_round()
    data.chunk(b"".join(record(program[AXPY], tid=11, ticks=ticks) for ticks in [
        *[250] * 1, *[350] * 2, 401, *[550] * 4, *[650] * 8]))
    assert counts(convert(data), "comm") == {
        (AXPY, "before"): 5, (CHASE, "after"): 3, ("[anon]", "before"): 8}


def test_each_event_has_its_own_trailer(program, convert):
    data = one_operation(program)
    data.comm(10, "renamed", is_exec=False, ticks=6, event=0)
    data.chunk(record(program[AXPY], tid=10, ticks=7))
    assert counts(convert(data), "comm") == {(AXPY, "kernels"): 1, (AXPY, "renamed"): 1}


def test_task_that_ran_already_has_only_its_own_mappings(program, convert):
    data = PerfData()
    program.start(data, 10)
    data.fork(10, 11, misc=1 << 13)
    data.mmap(11, *program.mapping, program.PATH, misc=1 << 13 | 2)  # a mapping of data
    data.chunk(record(program[AXPY], tid=11, ticks=5))
    profile = convert(data)
    assert counts(profile) == {f"[unknown]+{program[AXPY]:#x}": 1}
    assert "1 outside any known mapping" in profile.stderr


def test_per_thread_recording_goes_by_the_order_of_the_file(program, convert):
    other = Program(base=program[AXPY] - program.symbols[CHASE])
    data = PerfData(timed=False)
    program.start(data, 10)
    program.start(data, 20)
    data.chunk(record(program[AXPY]), cpu=-1, tid=10)
    other.start(data, 10)
    data.exit(10)
    data.chunk(record(program[AXPY]) * 2, cpu=-1, tid=10)
    data.chunk(record(program[AXPY]) * 4, cpu=-1, tid=20)
    assert counts(convert(data), "pid") == {(AXPY, 10): 1, (CHASE, 10): 2, (AXPY, 20): 4}


def test_sole_process_needs_no_context_or_time(program, convert):
    data = PerfData(timed=False)
    data.chunk(record(program[AXPY]))
    data.mmap(10, *program.mapping, program.PATH, version=1)
    assert counts(convert(data), "pid") == {(AXPY, 10): 1}


def test_switches_without_timestamps_get_a_warning(program, convert):
    data = PerfData()
    program.start(data, 10)
    switch_in(data, 10, ticks=1)
    data.chunk(record(program[AXPY]))
    assert "1 operations have no usable timestamp" in convert(data).stderr


def test_untimed_records_are_marked_where_the_code_changed(program, convert):
    other = Program(base=program[AXPY] - program.symbols[CHASE])
    data = PerfData(timed=False)
    for pid in 10, 20, 30, 40, 50:
        program.start(data, pid)
        data.chunk(record(program[AXPY]), cpu=-1, tid=pid)
    other.start(data, 10)
    data.mmap(20, *other.mapping, other.PATH)
    data.mmap(30, program.base - 0x10000, 1 << 24, 0, "//anon")
    data.mmap(40, *program.mapping, program.PATH)
    data.mmap(50, 0x1000, 0x1000, 0, "//anon")
    data.exit(50)
    profile = convert(data)
    assert {stack.labels["pid"]: stack.labels.get("uncertain") for stack in profile.stacks} == {
        10: "time", 20: "time", 30: "time", 40: None, 50: None}
    assert any(re.match("caution: 3 operations have no usable", line) for line in profile.comments)


def test_uncertain_time_outranks_an_uncertain_binary(program, convert):
    data = PerfData(timed=False)
    for pid in 10, 20:
        program.start(data, pid)
        data.chunk(record(program[AXPY]), cpu=-1, tid=pid)
    program.start(data, 10)
    data.build_ids.clear()
    assert counts(convert(data), "pid", "uncertain") == {
        (AXPY, 10, "time"): 1, (AXPY, 20, "binary"): 1}


def test_names_without_a_build_id_are_marked(program, convert):
    data = one_operation(program)
    assert counts(convert(data), "uncertain") == {(AXPY, None): 1}
    data.build_ids.clear()
    profile = convert(data)
    assert counts(profile, "uncertain") == {(AXPY, "binary"): 1}
    assert "--buildid-mmap" in profile.stderr
    assert "may not be those that ran" in output_of(UNSPOOL, "report", profile.path)


@pytest.mark.parametrize("change", ["none", "replaced", "overwritten"])
def test_changed_file_without_a_build_id_names_nothing(change, program, convert, tmp_path):
    binary = program.install(tmp_path / "here")
    status, data = binary.stat(), PerfData()
    data.mmap(10, *program.mapping, binary,
              inode=(os.major(status.st_dev), os.minor(status.st_dev), status.st_ino))
    data.chunk(record(program[AXPY], tid=10, ticks=5))
    if change == "replaced":
        program.install(tmp_path / "next").rename(binary)
    elif change == "overwritten":
        os.utime(binary, (0, time.time() + 3600))
    profile = convert(data, root=None)
    assert (AXPY in counts(profile)) == (change == "none")
    assert ("has changed since the recording" in profile.stderr) == (change != "none")


def test_pids_of_the_file_are_not_looked_up_here(convert):
    """The test's own process has a name, and code at the address. Neither may be used."""
    line = next(line for line in open("/proc/self/maps") if " r-xp " in line)
    address, data = int(line.split("-")[0], 16) + 64, PerfData()
    data.mmap(os.getpid(), 0x1000, 0x1000, 0, "//anon")
    data.chunk(record(address, tid=os.getpid(), ticks=5))
    assert counts(convert(data), "comm") == {(f"[unknown]+{address:#x}", None): 1}


def test_needs_no_root(program, publish, symfs, save):
    if os.geteuid():
        pytest.skip("changing to another user needs root")
    binary = publish(program.file)
    path = publish(save(one_operation(program, path=str(binary)).as_file()))
    output = path.with_name("profile.pb.gz")
    output_of("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
              publish(UNSPOOL), "spe", "convert", path, "-o", output)
    assert counts(Profile(output)) == {AXPY: 1}


@pytest.mark.parametrize("flags, compiler", [
    (["-no-pie"], "aarch64-linux-gnu-gcc"),
    (["--target=aarch64-linux-gnu", "-fuse-ld=lld", "-static", "-Wl,--build-id"], "clang")])
def test_other_layouts_of_a_program(flags, compiler, convert, symfs):
    program = Program(*flags, compiler=compiler, base=0)
    program.install(symfs)
    assert counts(convert(one_operation(program))) == {AXPY: 1}


@pytest.mark.parametrize("where", ["features", "pipe", "mapping"])
def test_binary_with_another_build_id_names_nothing(where, program, convert, symfs):
    data = PerfData()
    data.mmap(10, *program.mapping, program.PATH, build_id=program.build_id * (where == "mapping"))
    data.chunk(record(program[AXPY], tid=10, ticks=5))
    if where != "mapping":
        data.build_ids[program.PATH] = program.build_id
    contents = data.as_pipe() if where == "pipe" else data.as_file()
    assert counts(convert(contents)) == {AXPY: 1}

    rebuilt = Program("-O1")
    rebuilt.install(symfs)
    profile = convert(contents)
    assert counts(profile) == {f"kernels+{program.symbols[AXPY]:#x}": 1}
    assert f"has build id {rebuilt.build_id}, not {program.build_id}" in profile.stderr


@pytest.mark.parametrize("place", ["kernels", ".build-id/{0:.2}/{1}/elf", "link"])
def test_build_id_finds_a_binary_elsewhere(place, program, convert, tmp_path):
    root = tmp_path / "other"
    if place == "link":
        target = program.install(root)
        target.unlink()
        target.symlink_to(program.file)
    else:
        program.install(root, place.format(program.build_id, program.build_id[2:]))
    assert counts(convert(one_operation(program), root=root)) == {AXPY: 1}


def test_missing_binary_gets_a_warning(program, convert):
    profile = convert(one_operation(program), root=None)
    assert counts(profile) == {f"kernels+{program.symbols[AXPY]:#x}": 1}
    assert re.search(f"{program.PATH} is not in this machine's.*--symfs", profile.stderr)


@pytest.mark.parametrize("binary", ["stripped", "missing"])
def test_report_names_the_profile_later(binary, program, convert, symfs, tmp_path):
    if binary == "stripped":
        output_of("aarch64-linux-gnu-strip", symfs / program.PATH[1:])
    profile = convert(one_operation(program), root=symfs if binary == "stripped" else None)
    assert AXPY not in counts(profile)
    assert ("report --debug-dir" in profile.stderr) == (binary == "stripped")
    program.install(tmp_path / "debug")
    assert AXPY in output_of(UNSPOOL, "report", "--debug-dir", tmp_path / "debug", profile.path)


def test_path_cannot_lead_out_of_symfs_or_to_a_fifo(program, convert, symfs):
    os.mkfifo(symfs / "fifo")
    for path in "/fifo", f"/../../../../../..{program.file}":
        data = one_operation(program, path=path)
        data.build_ids.clear()
        assert AXPY not in counts(convert(data))


def test_file_of_another_architecture_is_not_the_one_that_ran(convert):
    if os.uname().machine == "aarch64":
        pytest.skip("this machine's programs are for Arm")
    host = compile_sources("kernels", ["spe/kernels.c"], "gcc", ["-O1"])
    data = PerfData()
    data.architecture = "aarch64"
    data.mmap(10, 0x10000, 0x10000, 0, host)
    data.chunk(record(0x10000 + symbol_addresses(host)[AXPY], tid=10, ticks=5))
    for contents in data.as_file(), data.as_pipe():
        profile = convert(contents, root=None)
        assert AXPY not in counts(profile) and "another architecture" in profile.stderr


def test_debug_file_is_found_in_symfs(program, convert, symfs):
    binary, name = symfs / program.PATH[1:], build_id(program.file)
    program.install(symfs, f"usr/lib/debug/.build-id/{name[:2]}/{name[2:]}.debug")
    output_of("aarch64-linux-gnu-strip", binary)
    [stack] = convert(one_operation(program), lines=True).stacks
    assert stack.names == [AXPY] and stack.frames[0].line


@pytest.mark.parametrize("moved", [0, 0x200000])
def test_kernel_is_named_from_kallsyms(moved, convert, save):
    text = 0xffff_8000_0800_0000
    symbols = save((f"{text:x} T _text\r\n{text + 0x100:x} T schedule\r\n\r\n"
                    f"{text + 0x110:x} t $x\r\n{text + 0x200:x} D jiffies\r\n"
                    f"{text + 0x900000:x} t nvme_irq\t[nvme]\r\n").encode(), "kallsyms")
    data = PerfData()
    data.mmap(-1, text + moved, 0x1000, text + moved, f"{KERNEL}_text", version=1, misc=1)
    data.chunk(b"".join(record(text + moved + offset, el=el, tid=0, ticks=5)
                        for el, offset in [(1, 0x104), (2, 0x114), (2, 0x204), (2, 0x900004)]))
    assert counts(convert(data, "--kallsyms", symbols)) == {
        "schedule": 2, "[kernel]+0x204": 1, "[kernel]" if moved else "nvme_irq": 1}
    assert "give --kallsyms" in convert(data).stderr


@pytest.mark.parametrize("named", [True, False])
def test_kernel_addresses_are_offsets_from_the_text(named, convert, save):
    """Two boots with the kernel in different places give the same profile."""
    def boot(text):
        symbols = save((f"{text:x} T _stext\n{text + 0x100:x} T schedule\n"
                        f"{text + 0x1000:x} T _etext\n"
                        f"{2 * text % 2**32 + text:x} t nvme_irq\t[nvme]\n").encode(), "kallsyms")
        data = PerfData()
        data.build_ids[KERNEL] = "ab" * 20
        data.mmap(-1, text, 0x1000, text, f"{KERNEL}_stext", version=1, misc=1)
        data.chunk(b"".join(record(address, el=1, tid=0, ticks=5)
                            for address in [text + 0x104, 2 * text % 2**32 + text + 8]))
        profile = convert(data, *["--kallsyms", symbols] * named)
        assert profile.mappings[0].build_id == "ab" * 20
        return [(stack.names, stack.frames[0].address) for stack in profile.stacks], \
            gzip.decompress(profile.path.read_bytes())

    frames, contents = boot(0xffff_8000_0800_0000)
    assert frames == ([(["schedule"], 0x104), (["nvme_irq"], 8)] if named
                      else [(["[kernel]+0x104"], 0x104), (["[kernel]"], 0)])
    assert boot(0xffff_a123_0c20_0000)[1] == contents


def test_raw_buffer_converts_by_address(convert):
    assert counts(convert(record(0x4000, ticks=1) * 3 + record(0x4004))) == {
        "[unknown]+0x4000": 3, "[unknown]+0x4004": 1}


def test_pipe_on_stdin(program, symfs, tmp_path):
    spe("convert", "-", "--symfs", symfs, stdin=one_operation(program).as_pipe(), cwd=tmp_path)
    assert counts(Profile(tmp_path / "profile.pb.gz")) == {AXPY: 1}
