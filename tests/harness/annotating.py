"""Runs `unspool annotate`, reads its listings, and makes profiles of chosen addresses for it."""

import os
import re
import subprocess
from dataclasses import dataclass, field
from typing import NamedTuple

from .build import output_of
from .paths import UNSPOOL
from .reporting import Builder

ROW = re.compile(r" *(\S+) +\S+ +(\S+) +\S+  +(?:([0-9a-f]+):|(\d+)|(?=[>(]))(?:  (.*)|(.*))")
MARGIN = re.compile(r"^[ |/\\+>-]*")


class Row(NamedTuple):
    self: str
    total: str
    text: str

    @property
    def counts(self):
        return tuple(0 if cell == "." else int(cell) for cell in self[:2])


@dataclass
class Listing:
    text: str
    warnings: str
    headings: list[str] = field(default_factory=list)
    lines: dict[int, Row] = field(default_factory=dict)
    inlined: list[Row] = field(default_factory=list)
    instructions: dict[int, Row] = field(default_factory=dict)
    margins: dict[int, str] = field(default_factory=dict)

    def __post_init__(self):
        for part in self.text.split("\n\n")[1:]:
            heading, *rows = part.split("\n")
            self.headings.append(heading)
            for match in filter(None, (ROW.fullmatch(row) for row in rows[1:]
                                       if re.match(r" *(\.|-?\d\S*) +(\.|\S+%)  ", row))):
                own, total, address, line, *texts = match.groups()
                text = texts[0] or texts[1] or ""
                if address:
                    self.margins[int(address, 16)] = MARGIN.match(text)[0]
                    self.instructions[int(address, 16)] = Row(own, total, MARGIN.sub("", text))
                elif line:
                    self.lines[int(line)] = Row(own, total, text)
                else:
                    self.inlined.append(Row(own, total, text))


def sampled(rows):
    """Returns the self and total counts of the rows that have any."""
    return {key: row.counts for key, row in rows.items() if row.total != "."}


def run_annotate(*arguments, under=(), env=(), **options):
    return subprocess.run([str(word) for word in [*under, UNSPOOL, "annotate", *arguments]],
                          env={"PATH": os.environ["PATH"], "TZ": "UTC", **dict(env)},
                          capture_output=True, timeout=120, **options)


def annotate(*arguments, **options):
    """Runs `annotate` on counts of samples. It must succeed."""
    result = run_annotate("--sample-type=samples", *arguments, **options)
    assert result.returncode == 0, result.stderr
    return Listing(result.stdout.decode(), result.stderr.decode())


def annotate_refusal(*arguments, **options):
    result = run_annotate(*arguments, **options)
    assert (result.returncode, result.stdout) == (125, b""), result.stderr
    assert re.fullmatch(r"unspool: [^\x00-\x1f]*\n", result.stderr.decode())
    return result.stderr.decode()


def symbols(program):
    """Returns the range of each function by its name, without the bit that marks Thumb code."""
    mask = ~1 if re.search(r"Machine: +ARM", output_of("readelf", "-h", program)) else ~0
    rows = re.findall(r"^ *\d+: (\w+) +(\w+) FUNC .* \d+ (\S+)$",
                      output_of("readelf", "-sW", program), re.M)
    return {name: range(int(start, 16) & mask, (int(start, 16) & mask) + int(size, 0))
            for start, size, name in rows if size != "0"}


def objdump(program, prefix=""):
    """Returns the text of each instruction by its address."""
    text = output_of(f"{prefix}objdump", "-dwz", "--no-show-raw-insn", program)
    return {int(address, 16): " ".join(rest.split())
            for address, rest in re.findall(r"^ *([0-9a-f]+):\t(.*)", text, re.M)}


class AddressBuilder(Builder):
    """Builds a profile whose locations are link-time addresses in a real program.

    The locations have no names, unless all are given the one `name`.
    """

    def __init__(self, program, path=None, name=None, **options):
        super().__init__(**options)
        headers = output_of("readelf", "-lnW", program)
        offset, start, size = (int(word, 16) for word in re.search(
            r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R.E", headers).groups())
        build_id = re.search(r"Build ID: (\w+)|$", headers)[1] or ""
        self.name = name
        self.message.mapping.pop()
        self.message.mapping[0].CopyFrom(type(self.message.mapping[0])(
            id=1, memory_start=start, memory_limit=start + size, file_offset=offset,
            filename=self.string(str(path or program)), build_id=self.string(build_id),
            has_functions=bool(name), has_line_numbers=bool(name)))

    def location(self, place):
        if place not in self.locations:
            number = self.locations[place] = len(self.locations) + 1
            location = self.message.location.add(id=number, mapping_id=1, address=place)
            if self.name:
                location.line.add(function_id=self.function(self.name, ""))
        return self.locations[place]
