"""Reads facts about ELF files with binutils."""

import re

from .build import output_of


def build_id(path):
    return re.search(r"Build ID: (\w+)", output_of("readelf", "--notes", path))[1]


def symbol_addresses(path):
    rows = (line.split() for line in output_of("nm", "--defined-only", path).splitlines())
    return {name: int(address, 16) for address, _, name in rows}


def section_span(path, name):
    """Returns the range of file offsets of a section."""
    row = re.search(rf" {re.escape(name)} +\w+ +\w+ (\w+) (\w+)", output_of("readelf", "-SW", path))
    offset, size = int(row[1], 16), int(row[2], 16)
    return range(offset, offset + size)


def fde_span(path, function):
    """Returns the range of file offsets of a function's .eh_frame entry, with its length field."""
    address = symbol_addresses(path)[function]
    row = re.search(rf"^(\w+) (\w+) \w+ FDE .* pc=0*{address:x}\.\.",
                    output_of("readelf", "--debug-dump=frames", path), re.M)
    offset = section_span(path, ".eh_frame").start + int(row[1], 16)
    return range(offset, offset + 4 + int(row[2], 16))
