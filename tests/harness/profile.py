"""Reads a profile independently of unspool, with Google's protobuf library and pprof's schema."""

import collections
import functools
import gzip
import runpy
from dataclasses import dataclass
from pathlib import Path

from .build import cached, output_of, version_of

SCHEMA = Path("/usr/share/gocode/src/github.com/google/pprof/proto/profile.proto")
KERNEL = "[kernel.kallsyms]"
IN_KERNEL = (KERNEL, "[bpf]")
VDSO = "[vdso]"


@dataclass(frozen=True)
class Mapping:
    path: str
    build_id: str
    start: int
    limit: int
    offset: int


@dataclass(frozen=True)
class Frame:
    name: str
    system_name: str
    source: str
    line: int
    address: int
    mapping: Mapping | None

    @property
    def path(self):
        return self.mapping.path if self.mapping else None


@dataclass(frozen=True)
class Stack:
    """The samples that share frames and labels. Frames run from the root to the leaf."""
    frames: list[Frame]
    values: list[int]
    labels: dict[str, str | int]

    @property
    def count(self):
        return self.values[0]

    @property
    def names(self):
        return [frame.name for frame in self.frames]

    @property
    def user_names(self):
        return [frame.name for frame in self.frames if frame.path not in IN_KERNEL]

    @property
    def kernel_names(self):
        return [frame.name for frame in self.frames if frame.path in IN_KERNEL]


class Stacks(list):
    """A selection of a profile's stacks. Counts and shares are in samples."""

    @property
    def samples(self):
        return sum(stack.count for stack in self)

    def where(self, predicate):
        return Stacks(filter(predicate, self))

    def labelled(self, **labels):
        return self.where(lambda stack: labels.items() <= stack.labels.items())

    def through(self, function):
        return self.where(lambda stack: function in stack.names)

    def tally(self, key):
        counter = collections.Counter()
        for stack in self:
            counter[key(stack)] += stack.count
        return counter


@functools.cache
def message_class():
    folder = cached([SCHEMA, version_of("protoc")], lambda folder: output_of(
        "protoc", f"-I{SCHEMA.parent}", f"--python_out={folder}", SCHEMA))
    return runpy.run_path(str(folder / "profile_pb2.py"))["Profile"]


class Profile:
    """A whole file. An id or a string index that leads nowhere raises an error."""

    def __init__(self, path):
        message = message_class().FromString(gzip.decompress(Path(path).read_bytes()))
        text = list(message.string_table)
        mappings = {
            m.id: Mapping(text[m.filename], text[m.build_id], m.memory_start, m.memory_limit,
                          m.file_offset) for m in message.mapping}
        functions = {
            f.id: (text[f.name], text[f.system_name], text[f.filename]) for f in message.function}
        frames = {
            place.id: [Frame(*functions[line.function_id], line.line, place.address,
                             mappings[place.mapping_id] if place.mapping_id else None)
                       for line in reversed(place.line)]
            for place in message.location}
        assert all(frames.values()), "a location has no function"

        def type_name(value_type):
            return f"{text[value_type.type]}/{text[value_type.unit]}"

        self.sample_types = [type_name(value_type) for value_type in message.sample_type]
        self.period_type = type_name(message.period_type)
        self.period = message.period
        self.start = message.time_nanos / 1e9
        self.duration = message.duration_nanos / 1e9
        self.comments = [text[index] for index in message.comment]
        self.mappings = list(mappings.values())
        self.stacks = Stacks(
            Stack([frame for place in reversed(sample.location_id) for frame in frames[place]],
                  list(sample.value),
                  {text[tag.key]: text[tag.str] if tag.str else tag.num for tag in sample.label})
            for sample in message.sample)
