"""`report` on made-up perf.data. tests/live/test_perf_data.py has perf's own recordings."""

import ctypes
import gzip
import struct

import pytest

from harness.guest import cross_workload
from harness.perf_data import KERNEL_START, Program, Samples, convert, zstd_frame
from harness.reporting import folded_counts, run_report, warned
from harness.spe import PerfData, perf_record

KERNEL_ID = "cd" * 20


def two_programs(events=(0,)):
    data = Samples(events)
    for name in "first", "second":
        data.exec(7, name).mmap(7, 0x1000, 0x1000, 0, f"/nonexistent/{name}")
        data.sample(7, [0x1010, 0x1021, 0x9999, 0x1031]).add(68, b"")
    return data


TWO_STACKS = {f"[truncated: no-frame-pointer];{name}+0x20;{name}+0x10": 1
              for name in ("first", "second")}


def stacks_of(content):
    output, warnings = warned("--format=folded", "-", stdin=content)
    return folded_counts(output), warnings


@pytest.fixture
def converted(tmp_path):
    return lambda data, *flags, **options: convert(
        "-", *flags, folder=tmp_path, stdin=data.bytes(), **options)


def test_records_take_effect_in_order_of_time():
    data = two_programs()
    assert stacks_of(data.bytes())[0] == TWO_STACKS
    data.records[2:] = reversed(data.records[2:])
    assert stacks_of(data.bytes())[0] == TWO_STACKS


@pytest.mark.parametrize("kind", [81, 83])
def test_a_record_may_span_compressed_ones(kind):
    data = two_programs()
    stream = b"".join(zstd_frame(entry[:9]) + zstd_frame(entry[9:])
                      for entry in data.records[2:] if entry[0] < 64)
    parts = [stream[at:at + 37] for at in range(0, len(stream), 37)]
    data.records[2:] = [perf_record(kind, part if kind == 81 else struct.pack("<Q", len(part))
                                    + part + b"pad") for part in parts]
    assert stacks_of(data.bytes())[0] == TWO_STACKS
    del data.records[-1]
    stacks, warnings = stacks_of(data.bytes())
    assert len(stacks) == 1 and "is cut off" in warnings
    assert "corrupt record" in stacks_of(data.add(81, b"\xff" * 64).bytes())[1]


def test_a_stream_that_is_cut_anywhere_keeps_its_whole_samples():
    whole = two_programs().bytes()
    for missing, count in (1, 2), (9, 1), (100, 1):
        stacks, warnings = stacks_of(whole[:-missing])
        assert len(stacks) == count and "is cut off" in warnings


def test_a_folder_of_perfs_stands_for_its_recording(tmp_path):
    (tmp_path / "data").write_bytes(two_programs().bytes())
    assert folded_counts(warned("--format=folded", tmp_path)[0]) == TWO_STACKS


def test_losses_are_in_the_account(converted):
    data = two_programs().add(2, struct.pack("<QQ", 100, 5)).add(2, struct.pack("<QQ", 100, 1))
    data.add(13, struct.pack("<Q", 6)).add(5, bytes(24)).add(9, struct.pack("<Q", 100))
    profile = converted(data)
    assert "samples: 9 taken, 2 written, 6 lost (ring-full)" in profile.comments
    assert "kernel: 1 throttles, 0 mapping records lost, 0 tasks missed" in profile.comments
    assert "1 samples in stdin are damaged" in profile.stderr


@pytest.mark.parametrize("time", [2**62, 2**64 - 2**32])
def test_an_impossible_time_gets_a_message(converted, time):
    data = two_programs()
    data.time = time
    profile = converted(data.sample(7, [0x1010]))
    assert "1 samples in stdin have times far outside" in profile.stderr
    assert profile.stacks.samples == 3 and profile.duration < 1


def test_each_event_has_its_type_and_label(converted):
    profile = converted(two_programs([0, 9, 2]).sample(7, [0x1010], event=2, period=30))
    assert profile.sample_types == ["samples/count", "cpu/nanoseconds", "page-faults/count"]
    assert sorted((stack.labels["event"], stack.values) for stack in profile.stacks) == [
        ("cpu", [1, 10**6, 0]), ("cpu", [1, 10**6, 0]), ("page-faults", [1, 0, 30])]


def test_another_kernel_is_named_only_from_its_own_symbols(converted, tmp_path):
    module = 0xffff_ffff_c000_0000
    data = Samples().kernel(KERNEL_ID).sample(0, [], [KERNEL_START + 0x110, module + 9])
    profile = converted(data)
    assert profile.stacks[0].names == ["[kernel]", "[kernel]+0x110"]
    assert "another kernel" in profile.stderr
    assert [frame.address for frame in profile.stacks[0].frames] == [0, 0x110]

    cached = tmp_path / ".debug/.build-id" / KERNEL_ID[:2] / KERNEL_ID[2:] / "kallsyms"
    cached.parent.mkdir(parents=True)
    cached.write_text(f"{KERNEL_START:x} T _text\n{KERNEL_START + 0x100:x} T schedule\n"
                      f"{module:x} t loaded_later\t[other]\n")
    assert converted(data, env={"HOME": str(tmp_path)}).stacks[0].names == ["[kernel]", "schedule"]


def test_the_registers_of_arm64(converted):
    program = Program(cross_workload("arm64", "chain"), "aarch64-linux-gnu-objdump")
    data = program.start(Samples(registers=(1 << 33) - 1, architecture="aarch64"))
    pc = program["spin"]
    data.sample(7, [pc], registers=[0] * 30 + [program.returns["inner"], 0x7000, pc],
                stack=struct.pack("<Q", program.returns["outer"]))
    assert converted(data).stacks[0].names == ["[truncated: stack-limit]", "outer", "inner", "spin"]


def test_a_chain_of_arm64(converted):
    program = Program(cross_workload("arm64", "chain", "-fno-omit-frame-pointer"),
                      "aarch64-linux-gnu-objdump")
    data = program.start(Samples(architecture="aarch64"))
    callers = [program.returns["outer"], program.returns["main"]]
    data.sample(7, [program.returns["inner"], *callers]).sample(7, [program["spin"], *callers])
    data.sample(7, [program.returns["inner"], program["main"] + 4, *callers])
    gap = "[truncated: no-frame-pointer]"
    assert [stack.names for stack in converted(data).stacks] == [
        [gap, "main", "outer", "inner"], [gap, "main", "outer", gap, "spin"], [gap, "inner"]]


def bomb():
    records, packed = perf_record(12, bytes(8)) * 8000, ctypes.create_string_buffer(60_000)
    size = ctypes.CDLL("libzstd.so.1").ZSTD_compress(packed, len(packed), records, len(records), 9)
    assert size > 0
    return two_programs().add(81, packed.raw[:size]).bytes()


@pytest.mark.parametrize("content, cure", [
    (bomb(), "record without -z"), (PerfData().as_pipe(), "unspool spe convert"),
    (gzip.compress(two_programs().bytes()), "zcat"), (Samples([]).bytes(), "record it again"),
    (Samples([2] * 65).bytes(), "record fewer"), (b"PERFILE2h", "copy it again"),
    (b"2ELIFREP" + bytes(96), "big-endian")], ids=lambda value: str(value)[:20] * (len(value) < 30))
def test_refusals(content, cure, tmp_path):
    (tmp_path / "perf.data").write_bytes(content)
    for arguments in [tmp_path / "perf.data"], ["-"]:
        result = run_report(*arguments, stdin=content)
        assert result.returncode == 125 and cure in result.stderr.decode().splitlines()[-1]
