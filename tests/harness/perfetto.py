"""Reads the samples of a Perfetto trace from its bytes, for tests that cannot use Perfetto."""

import zlib
from collections import defaultdict

from google.protobuf.internal.decoder import _DecodeVarint

from .traces import MILLISECOND, START

TIMESTAMP, INTERNED, COMPRESSED, DEFAULTS, STACK_SAMPLE = 8, 12, 50, 59, 135
FUNCTION_NAMES, FRAMES, CALLSTACKS, TASKS = 5, 6, 7, 48


def fields(data):
    """Returns the values of each field of a message that has only varints and bytes."""
    found, at = defaultdict(list), 0
    while at < len(data):
        tag, at = _DecodeVarint(data, at)
        value, at = _DecodeVarint(data, at)
        assert tag & 7 in (0, 2)
        if tag & 7:
            value, at = data[at:at + value], at + value
        found[tag >> 3].append(value)
    assert at == len(data)
    return found


def packets(data):
    for packet in map(fields, fields(data)[1]):
        yield from packets(zlib.decompress(*packet[COMPRESSED])) if packet[COMPRESSED] else [packet]


def samples(path):
    """Yields each sample's tid, stack, milliseconds after START, and primary weight."""
    tables = defaultdict(dict)
    for packet in packets(path.read_bytes()):
        for table, (entry,) in fields(b"".join(packet[INTERNED])).items():
            tables[table][fields(entry)[1][0]] = fields(entry)
        for sample in map(fields, packet[STACK_SAMPLE]):
            frames = [tables[FRAMES][frame] for frame in tables[CALLSTACKS][sample[6][0]][2]]
            stack = b";".join(tables[FUNCTION_NAMES][frame[2][0]][2][0] for frame in frames)
            yield (tables[TASKS][sample[2][0]][3][0], stack.decode(),
                   (packet[TIMESTAMP][0] - START * 10**9) // MILLISECOND, sample[11][0])
