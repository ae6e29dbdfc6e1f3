"""A damaged file yields what it holds, and a file of another kind is refused with the reason."""

import gzip
import json
import os
import re
import struct
import subprocess

import pytest

from harness.build import output_of
from harness.paths import BUILD, UNSPOOL
from harness.perf_data import zstd_frame
from harness.recording import TIMEOUT
from harness.spe import LOAD, PerfData, packet, perf_record, record, spe

ADDRESSES = ["0x1000", "0x2000", "0x3000"]
RECORDS = [record(int(address, 16), LOAD) for address in ADDRESSES]


def dump(path):
    """The address of each record, and the warnings."""
    result = spe("dump", "--format", "jsonl", path)
    return [json.loads(line)["pc"] for line in result.stdout.splitlines()], result.stderr


def recording(*chunks, **options):
    data = PerfData(**options)
    for chunk in chunks:
        data.chunk(chunk)
    return data


def patched(contents, offset, layout, *values):
    contents = bytearray(contents)
    struct.pack_into(layout, contents, offset, *values)
    return bytes(contents)


@pytest.mark.parametrize("offset", [0, 9, 11, 22, 23, 69])
def test_bad_byte_does_not_lose_its_record(offset, save, convert):
    stream = b"".join(RECORDS)
    stream = stream[:offset] + b"\xff" + stream[offset:]
    addresses, warnings = dump(save(stream))
    assert addresses == ADDRESSES
    assert f"bad byte 0xff at offset {offset:#x} " in warnings and "1 bad byte skipped" in warnings
    profile = convert(recording(stream))
    assert profile.stacks.samples == 3 and "1 bad bytes" in profile.comments[0]
    assert "of CPU 0" in profile.stderr


def test_record_that_lost_its_end_does_not_swallow_the_next(save):
    assert dump(save(RECORDS[0][:-1] + b"\xff" + b"".join(RECORDS[1:])))[0] == ADDRESSES


def test_flood_of_bad_bytes_is_counted_not_listed(save):
    addresses, warnings = dump(save(RECORDS[0] + b"\xff" * 100_000 + RECORDS[1]))
    assert addresses == ADDRESSES[:2]
    assert "100000 bad bytes skipped" in warnings and len(warnings.splitlines()) == 11


def test_misread_timestamp_does_not_hold_its_stream_back(program, convert):
    data = PerfData()
    program.start(data, 10)
    good = record(program["main"], tid=10, ticks=5)
    data.chunk(good + good[:-9] + b"\xff" + packet(0x71, 1 << 50) + good)
    data.comm(10, "next", ticks=9)
    assert convert(data).stacks.through("main").samples == 3


def test_cut_off_raw_buffer(save):
    for size in range(len(RECORDS[0]) + 1, 2 * len(RECORDS[0])):
        path = save(b"".join(RECORDS)[:size])
        addresses, warnings = dump(path)
        assert addresses == ADDRESSES[:1] and "cut off" in warnings
    assert "cut off" in spe("dump", path).stderr


@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
@pytest.mark.parametrize("missing, held", [(1, 3), (5, 2), (30, 1), (60, 1), (94, 1)])
def test_cut_off_file_yields_what_it_holds(form, missing, held, save, convert):
    contents = getattr(recording(RECORDS[0], RECORDS[1] + RECORDS[2]), form)()[:-missing]
    addresses, warnings = dump(save(contents))
    assert addresses == ADDRESSES[:held] and "is cut off" in warnings
    profile = convert(contents)
    assert profile.stacks.samples == held and "is cut off" in profile.stderr


def test_file_that_perf_did_not_finish(save):
    addresses, warnings = dump(save(patched(recording(*RECORDS).as_file(), 48, "<Q", 0)))
    assert addresses == ADDRESSES and "did not finish" in warnings


def test_cut_off_build_ids(program, convert):
    data = recording(*RECORDS)
    program.start(data, 10)
    assert "build ids" in convert(data.as_file()[:-20]).stderr


@pytest.mark.parametrize("size", [1 << 32, (1 << 63) + 8, (1 << 64) - 48])
def test_chunk_size_is_not_trusted(size, save):
    data = recording(*RECORDS)
    data.records[-1] = patched(data.records[-1], 8, "<Q", size)
    addresses, warnings = dump(save(data.as_file()))
    assert addresses == ADDRESSES and "is cut off" in warnings


@pytest.mark.parametrize("size", [0, 7, 47])
def test_record_size_is_not_trusted(size, save):
    data = recording(*RECORDS)
    data.records[-1] = patched(data.records[-1], 6, "<H", size)
    addresses, warnings = dump(save(data.as_file()))
    assert addresses == ADDRESSES[:2] and "corrupt record at offset 0x" in warnings


@pytest.mark.parametrize("cause", ["gap", "partial"])
def test_packet_is_not_joined_across_lost_data(cause, save):
    data = recording(RECORDS[0] + RECORDS[1][:4])
    if cause == "partial":
        data.aux(0, len(RECORDS[0]) + 4, flags=1 | 4)
        data.aux(0, 0, flags=8)
        data.task_record(2, struct.pack("<QQ", 0, 12), 1, 1)
    data.chunk(RECORDS[2], gap=4096 * (cause == "gap"))
    addresses, warnings = dump(save(data.as_file()))
    assert addresses == ADDRESSES[::2] and "1 incomplete record" in warnings
    if cause == "partial":
        assert re.search("1 truncated chunk.*1 collided chunk.*lost 12 records", warnings, re.S)


def test_forks_do_not_multiply_mappings(program, convert):
    data = PerfData()
    program.start(data, 10)
    for page in range(1, 10_000):
        data.mmap(10, page << 12, 1 << 12, 0, "//anon")
    for pid in range(11, 10_000):
        data.fork(10, pid)
        data.mmap(pid, 1 << 12, 1 << 12, 0, "//anon")
    data.chunk(record(program["main"], tid=9_999, ticks=5))
    profile = convert(data)
    assert profile.stacks.through("main").samples == 1 and "lack theirs" not in profile.stderr


def test_newer_metadata_is_read_with_a_warning(save):
    addresses, warnings = dump(save(recording(*RECORDS, version=3).as_file()))
    assert addresses == ADDRESSES and "version 3" in warnings


def test_tracing_data_of_a_pipe_is_stepped_over(save):
    data = PerfData()
    data.add(66, struct.pack("<II", 16, 0))
    data.records.append(bytes(16))
    data.chunk(RECORDS[0])
    assert dump(save(data.as_pipe())) == (ADDRESSES[:1], "")


def without_info():
    data = recording(*RECORDS, timed=False)
    del data.records[0]
    return data.as_file()


def too_many_cpus():
    data = PerfData()
    data.records += [patched(data.chunk_header(0), 40, "<I", cpu) for cpu in range(9000)]
    return data.as_file()


GOOD = recording(*RECORDS).as_file()
REFUSED = {
    "is empty": b"",
    "big-endian": GOOD[7::-1] + GOOD[8:],
    "version 1": b"PERFFILE" + GOOD[8:],
    "compressed with gzip": gzip.compress(GOOD),
    "is a program": b"\x7fELF" + bytes(60),
    "cut off before its first record": GOOD[:6],
    "is cut off before": GOOD[:200],
    "whose header is corrupt": patched(GOOD, 16, "<Q", 0),
    "is corrupt": patched(GOOD, 32, "<Q", 1 << 62),
    "no SPE data, but Intel PT": recording(*RECORDS, kind=1).as_file(),
    "no SPE data; SPE was on": recording().as_file(),
    "no AUXTRACE_INFO": without_info(),
    "part of a directory": patched(recording().as_file(), 72, "<Q", 1 << 24),
    "more than 8192 CPUs": too_many_cpus(),
}


@pytest.mark.parametrize("message", REFUSED)
@pytest.mark.parametrize("command", ["dump", "convert"])
def test_refusals(command, message, save, tmp_path):
    result = spe(command, save(REFUSED[message]), status=125, cwd=tmp_path)
    assert re.fullmatch(f"unspool: .*{message}.*\n", result.stderr) and "; " in result.stderr
    assert not result.stdout and not (tmp_path / "profile.pb.gz").exists()


@pytest.mark.parametrize("output", ["perf.data", "-"])
def test_perfs_own_recording_without_spe(output, lab):
    made = subprocess.run(["perf", "record", "-N", "-e", "cpu-clock", "-o", output, "true"],
                          cwd=lab.folder, capture_output=True, check=True, timeout=TIMEOUT)
    result = spe("convert", output, stdin=made.stdout, status=125, cwd=lab.folder)
    assert re.fullmatch("unspool: .* has no SPE data; record with .*\n", result.stderr)


@pytest.mark.parametrize("arguments, message", [
    ([], "needs a command"), (["list"], 'no command "spe list"'), (["dump"], "no file to read"),
    (["dump", "a", "b"], "reads one file"), (["dump", "absent"], "cannot read absent"),
    (["dump", "."], "is a directory"), (["dump", "/dev/zero"], "a device"),
    (["dump", "perf.data", "--format", "xml"], "text, jsonl or csv"),
    (["dump", "perf.data", "--colour"], "unknown option --colour"),
    (["convert", "perf.data", "-o"], "-o needs a value"),
    (["convert", "perf.data", "-o", "perf.data"], "would replace the recording"),
    (["convert", "perf.data", "--kallsyms", "notes", "-o", "notes"], "would replace the input"),
    (["convert", "perf.data", "-o", "rows.csv"], "there is no format for rows.csv"),
    (["convert", "perf.data", "--symfs", "absent"], "cannot open absent"),
    (["convert", "perf.data", "--kallsyms", "notes"], "shows no addresses"),
    (["convert", "notes"], "holds no whole SPE record")])
def test_mistakes_on_the_command_line(arguments, message, save, tmp_path):
    save(GOOD)
    save(b"0000000000000000 T _text\n", "notes")
    assert message in spe(*arguments, status=125, cwd=tmp_path).stderr


def test_a_profile_goes_neither_to_a_terminal_nor_among_the_messages(save):
    command = [UNSPOOL, "spe", "convert", "-o", "-", save(GOOD)]
    leader, follower = os.openpty()
    with open(leader), open(follower) as terminal:
        shown = subprocess.run(command, stdout=terminal, stderr=subprocess.PIPE)
    assert shown.returncode == 125 and b"not for a terminal" in shown.stderr
    mixed = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert mixed.returncode == 125 and b"stderr goes where the profile does" in mixed.stdout


def test_full_disk_is_reported(save):
    with open("/dev/full", "w") as full:
        result = subprocess.run([UNSPOOL, "spe", "dump", save(GOOD)], stdout=full,
                                stderr=subprocess.PIPE, text=True, timeout=TIMEOUT)
    assert result.returncode == 125 and "No space left" in result.stderr


@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
def test_mutants_under_the_sanitizers(form, program, save, symfs):
    data = PerfData(version=2)
    data.architecture = "aarch64"
    program.start(data, 10, ticks=1)
    data.mmap(10, 0x1000, 0x1000, 0, "/lib/other", build_id=program.build_id, ticks=2)
    data.fork(10, 11, ticks=3)
    data.task_record(15, struct.pack("<ii", 11, 11), 10, 10, misc=1 << 13, ticks=4)
    data.aux(0, 20, flags=4)
    stream = record(program["main"], ticks=5) + record(0x1000, tid=10, ticks=7)
    for piece in stream[:20], stream[20:]:
        data.chunk(piece)
        data.finish_round()
    data.exit(11, ticks=6)
    opened = output_of(BUILD / "tests/tools/spe_mutants", save(getattr(data, form)()), symfs, 2000,
                       timeout=TIMEOUT, errors="replace")
    assert int(opened) > 1500


def test_compressed_records_are_read(save):
    data = recording(*RECORDS)
    data.comm(7, "program")
    data.aux(0, 8, 1)
    plain = spe("convert", save(data.as_file()), "-o", os.devnull).stderr
    data.records = [perf_record(81, zstd_frame(entry)) if entry[0] < 64 else entry
                    for entry in data.records]
    assert "truncated" in plain or "full" in plain
    assert spe("convert", save(data.as_file()), "-o", os.devnull).stderr == plain
