"""`spe dump`: its text against perf's, and its rows against Arm's."""

import csv
import json
import random

import pytest

from harness.spe import (BRANCH, END, LOAD, OUTSIDE_FILES, PARTIAL, RETIRED, SCATTER_128,
                         SVE_FP_256, PerfData, packet, perf_listing, record, spe)


def outside(pattern):
    return sorted(OUTSIDE_FILES.glob(pattern)) or [pytest.param(
        None, marks=pytest.mark.skip(f"other projects' SPE buffers are not in {OUTSIDE_FILES}"))]


def listing(*arguments, **options):
    return spe("dump", *arguments, **options).stdout.splitlines()


def rows(path):
    return [json.loads(line) for line in listing("--format", "jsonl", path)]


def every_packet(rng):
    """Each operation payload, event bit and index, in each size that it can have."""
    packets = [bytes([0x48 + kind, payload]) for kind in range(4) for payload in range(256)]
    for header in 0x42, 0x52, 0x62, 0x72:
        bits = 8 << (header >> 4 & 3)
        packets += [packet(header, 1 << bit) for bit in range(bits)]
        packets += [packet(h, rng.getrandbits(bits)) for h in (header, header + 1) * 40]
    for prefix in b"", b"\x20", b"\x21", b"\x22", b"\x23":
        for index in list(range(8)) * 8:
            packets += [prefix + packet(0xb0 + index, rng.getrandbits(64)),
                        prefix + packet(0x98 + index, rng.getrandbits(16))]
    for i in range(200):
        packets += [packet(0x64 + i % 4, rng.getrandbits(32)), packet(0x71, rng.getrandbits(64)),
                    END, bytes(i % 40)]
    rng.shuffle(packets)
    return packets


def with_alignments(packets, rng):
    stream = b""
    for item in packets:
        stream += item
        if rng.random() < 0.05:
            power = rng.randrange(4)
            stream += bytes([0x20 + power, 0])
            stream += bytes(-len(stream) % (2 << power))
    return stream


def wrapped(stream):
    """Puts the stream into perf.data, at a multiple of 16: perf aligns by the place in the file."""
    data = PerfData()
    if (len(data.as_file()) + 48) % 16:
        data.finish_round()
    data.chunk(stream)
    return data.as_file()


@pytest.mark.parametrize("raw", outside("*/*.spe"), ids=lambda path: path and path.stem)
def test_other_projects_buffers_read_as_in_perf(raw, save, figure):
    container = raw.with_suffix(".wrapped.perf.data")
    expected = perf_listing(container)
    assert expected and listing(container) == expected
    # The container pads the buffer to eight bytes.
    contents = raw.read_bytes()
    assert listing(save(contents + bytes(-len(contents) % 8))) == expected
    assert rows(raw) == [row | {"cpu": None} for row in rows(container)]
    figure(f"spe dump, {raw.stem}: {len(expected)} packets equal perf's")


@pytest.mark.parametrize("table", outside("*/*.csv"), ids=lambda path: path and path.stem)
@pytest.mark.parametrize("suffix", [".spe", ".wrapped.perf.data"])
def test_records_equal_arms(table, suffix):
    arms = list(csv.DictReader(table.read_text().splitlines()))
    ours = csv.DictReader(listing("--format", "csv", table.with_suffix(suffix)))
    assert arms and [{column: row[column] for column in arms[0]} for row in ours] == arms


@pytest.mark.parametrize("kind", ["packets", "noise"])
def test_random_streams_read_as_in_perf(kind, save, figure):
    compared = 0
    for seed in range(8):
        rng = random.Random(seed)
        stream = rng.randbytes(40_000) if kind == "noise" else with_alignments(
            every_packet(rng), rng)
        path = save(wrapped(stream))
        expected = perf_listing(path)
        assert listing(path) == expected
        compared += len(expected)
    assert compared > 20_000
    figure(f"spe dump, random {kind}: {compared} packets equal perf's")


@pytest.mark.parametrize("ending", [b"\xb0\x01\x98", b"\x21", b"\x23\x00\x01", b"\x22\x98\x05"])
def test_cut_off_packet_reads_as_in_perf(ending, save):
    path = save(wrapped(END * (16 - len(ending)) + ending))
    assert listing(path) == perf_listing(path)


@pytest.mark.parametrize("version", [1, 2])
def test_chunks_of_several_cpus_read_as_in_perf(version, save):
    """The chunks have random sizes, so that perf's padding occurs in every length."""
    rng = random.Random(version)
    packets, data = every_packet(rng), PerfData(version)
    while packets:
        count = rng.randrange(1, 30)
        data.chunk(b"".join(packets[:count]), cpu=rng.randrange(4))
        del packets[:count]
    expected = perf_listing(save(data.as_file()))
    assert len(expected) > 2000
    for form in data.as_file(), data.as_pipe():
        assert listing(save(form)) == expected
        assert listing("-", stdin=form) == expected
    assert perf_listing("-", stdin=data.as_pipe()) == expected


def test_chunks_may_split_packets_anywhere(save):
    stream = b"".join([record(0x1000, LOAD, ticks=5), b"\x21" + packet(0xb0, 0), b"\x0f",
                       record(0x2000, BRANCH, tid=7), bytes(3), record(0x3000, ticks=1 << 40)])

    def packets(path):
        return [line[13:] for line in listing(path) if not line.endswith("PAD")]

    whole = save(stream, "whole")
    cuts = [[at] for at in range(1, len(stream))] + [list(range(1, len(stream)))]
    # Each way to cut the stream gets a CPU of its own, and the CPUs' chunks alternate.
    pieces = [[stream[a:b] for a, b in zip([0, *cut], [*cut, None])] for cut in cuts]
    data = PerfData()
    for turn in range(len(stream)):
        for cpu, chunks in enumerate(pieces):
            for chunk in chunks[turn:turn + 1]:
                data.chunk(chunk, cpu=cpu)
    found, expected = rows(save(data.as_file())), rows(whole)
    assert len(expected) == 3
    for cpu in range(len(cuts)):
        assert [row | {"cpu": None} for row in found if row["cpu"] == cpu] == expected

    data = PerfData()
    for cpu, chunks in enumerate(pieces):
        for chunk in chunks:
            data.chunk(chunk, cpu=cpu)
    assert packets(save(data.as_file())) == packets(whole) * len(cuts)


def test_split_packet_has_the_offset_of_its_start(save):
    data = PerfData()
    data.chunk(END * 8)
    data.chunk(END * 3 + b"\x98\x07")
    data.chunk(b"\x00" + END * 7)
    lines = [" ".join(line.split()) for line in listing("--headings", save(data.as_file()))]
    assert lines[15:19] == ["PERF_RECORD_AUXTRACE size: 0x8 offset: 0xd tid: -1 cpu: 0",
                            ". ... ARM SPE data: size 0x8 bytes",
                            ". 00000003: 98 07 00 LAT 7 TOT", ". 00000001: 01 END"]


def test_rows_of_sve_operations(save):
    fields = ["op", "subclass", "sve_evl", "sve_pred", "sve_fp", "sve_sg", "event"]
    found = rows(save(record(4, SVE_FP_256, RETIRED | PARTIAL) + record(8, SCATTER_128, 1 << 11)))
    assert [[row[field] for field in fields] for row in found] == [
        ["OTHER", "SVE", 256, True, True, False, "RETIRED:SVE-PARTIAL-PRED"],
        ["ST", "SVE", 128, True, False, True, "ALIGNMENT"]]


def test_rows_keep_unknown_packets_and_bits(save):
    [row] = rows(save(b"".join([
        packet(0xb0, 0xc0ff_8000_0800_1000), packet(0xb2, 0x2aff_0000_1234_5678),
        packet(0xb4, 1 << 63 | 0x400), b"\x23" + packet(0xb7, 0xabc), b"\x21" + packet(0x99, 77),
        b"\x4b\x5a", packet(0x72, 1 << 63 | 1 << 20 | 1 << 12), packet(0x73, 1 << 63), END])))
    assert row.items() >= {
        "pc": "0xffff800008001000", "el": 2, "vaddr": "0xffff000012345678", "vaddr_tag": "0x2a",
        "pbt": "0x400", "op": "UNKNOWN", "op_payload": "0x5a", "event": "BIT-12:L2D-MISS:BIT-63",
        "data_source": "0x8000000000000000", "unknown": "address31=0xabc:counter9=77",
        "total_lat": None, "ts": None}.items()


def test_csv_and_jsonl_hold_the_same(save):
    path = save(b"".join(every_packet(random.Random(0))))
    table, objects = list(csv.DictReader(listing("--format=CSV", path))), rows(path)
    assert len(table) == len(objects) > 300
    for cells, values in zip(table, objects):
        assert list(cells) == list(values)
        for name, value in values.items():
            assert cells[name] in (["", "0"] if value is None else [json.dumps(value).strip('"')])
