"""Runs `unspool report`, reads its tables, and makes profiles for it with Google's library."""

import gzip
import itertools
import os
import re
import subprocess
import time
from typing import NamedTuple

from google.protobuf.internal.encoder import _VarintBytes

from .paths import UNSPOOL
from .profile import KERNEL, message_class

CPU_TYPES = ("samples/count", "cpu/nanoseconds")
PERIOD = 10_000_000
# The kernel skips a tick that interrupts another use of BPF, so any real recording may lack a few.
SKIPPED_TICKS = re.compile(rb"unspool: warning: .* because the kernel skipped them\n")


def run_report(*arguments, stdin=b"", env=(), under=(), program=UNSPOOL, **options):
    environment = {"PATH": os.environ["PATH"], "TZ": "UTC", **dict(env)}
    return subprocess.run([str(word) for word in [*under, program, "report", *arguments]],
                          input=stdin, capture_output=True, env=environment, timeout=120, **options)


def report(*arguments, **options):
    """Runs `report`, which must succeed without a warning, and returns its output."""
    result = run_report(*arguments, **options)
    assert (result.returncode, SKIPPED_TICKS.sub(b"", result.stderr)) == (0, b"")
    return result.stdout.decode()


def refusal(*arguments, **options):
    """Runs `report`, which must fail with a message of one line, and returns that line."""
    result = run_report(*arguments, **options)
    assert (result.returncode, result.stdout) == (125, b""), result.stderr
    assert re.fullmatch(r"unspool: [^\x00-\x1f]*\n", result.stderr.decode())
    return result.stderr.decode()


def warned(*arguments, **options):
    """Runs `report`, which must succeed with a warning, and returns its stdout and stderr."""
    result = run_report(*arguments, **options)
    assert result.returncode == 0 and result.stderr.startswith(b"unspool: warning: "), result.stderr
    return result.stdout.decode(), result.stderr.decode()


def folded(*arguments, **options):
    return folded_counts(report("--format=folded", *arguments, **options))


def folded_counts(text):
    lines = text.split("\n")[:-1]
    counts = {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}
    assert len(counts) == len(lines), "equal stacks were not summed"
    return counts


class Row(NamedTuple):
    self: str
    self_share: float
    total: str
    total_share: float


def top_rows(text):
    """Returns the rows of a top table by their names, in its order, without the marks of noise."""
    found = re.findall(r"^ *~?(\S+) +(\S+)% +~?(\S+) +(\S+)%  (.*)", text.partition("total%")[2],
                       re.M)
    return {name: Row(own, float(own_share), total, float(total_share))
            for own, own_share, total, total_share, name in found}


def store_name(start, seconds=60):
    return time.strftime(f"%Y%m%dT%H%M%S.000Z-{seconds * 1000}ms.pb.gz", time.gmtime(start))


def divided(value, parts):
    whole = sum(parts)
    ends = [abs(value) * passed // whole for passed in itertools.accumulate(parts)]
    return [end - start for start, end in zip([0, *ends], ends)]


def nested(number, content):
    return _VarintBytes(number << 3 | 2) + _VarintBytes(len(content)) + content


def packed(number, values):
    return nested(number, b"".join(_VarintBytes(value % 2**64) for value in values))


def times_field(times):
    """Encodes (millisecond, index of the record, weight) as docs/time.md describes."""
    times = sorted(times)
    weights = {weight: number for number, weight in enumerate({time[2] for time in times})}
    starts = [time[0] for time in times]
    return nested(31, packed(1, [at - last for last, at in zip([0, *starts], starts)])
                  + packed(2, [time[1] + 1 for time in times])
                  + packed(3, [weights[time[2]] + 1 for time in times])
                  + packed(4, [number for weight in weights for number in weight]))


class Builder:
    """Builds a pprof file.

    A stack is a list of locations, root first. A location is "NAME" or "NAME@FILE:LINE", or a tuple
    of those, outermost first, for inlined calls. A name that starts with "sys_" is in the kernel.
    """

    def __init__(self, types=CPU_TYPES, load_address=0x400000, start=0, seconds=60, period=PERIOD):
        self.message = message_class()(time_nanos=start * 10**9, period=period,
                                       duration_nanos=seconds * 10**9 * bool(start))
        self.strings, self.functions, self.locations = {}, {}, {}
        self.times = []
        self.string("")
        for entry in types:
            name, unit = map(self.string, entry.split("/"))
            self.message.sample_type.add(type=name, unit=unit)
            self.message.period_type.type, self.message.period_type.unit = name, unit
        for number, (path, at) in enumerate([("/bin/app", load_address), (KERNEL, 0xffff << 48)]):
            self.message.mapping.add(id=number + 1, filename=self.string(path), memory_start=at,
                                     memory_limit=at + (1 << 24), has_functions=True)

    def string(self, text):
        if text not in self.strings:
            self.strings[text] = len(self.strings)
            self.message.string_table.append(text)
        return self.strings[text]

    def function(self, name, file):
        if (name, file) not in self.functions:
            self.functions[name, file] = len(self.functions) + 1
            self.message.function.add(id=len(self.functions), name=self.string(name),
                                      filename=self.string(file))
        return self.functions[name, file]

    def location(self, place):
        if place not in self.locations:
            calls = place if isinstance(place, tuple) else (place,)
            mapping = self.message.mapping[calls[0].startswith("sys_")]
            number = self.locations[place] = len(self.locations) + 1
            location = self.message.location.add(id=number, mapping_id=mapping.id,
                                                 address=mapping.memory_start + 16 * number)
            for call in reversed(calls):
                name, file, line = re.fullmatch(r"(.*?)(?:@(.*):(\d+))?", call, re.S).groups()
                location.line.add(function_id=self.function(name, file or ""), line=int(line or 0))
        return self.locations[place]

    def add(self, stack, count, at=(), **labels):
        """`count` is a number of CPU samples, or a list with a value of each type.

        `at` has the times, in milliseconds from the start; that of a wait is (start, length).
        Instants share the values evenly, and waits share all but the first by their lengths.
        """
        sample = self.message.sample.add(
            location_id=[self.location(place) for place in reversed(stack)],
            value=count if isinstance(count, list) else [count, count * self.message.period])
        spans = [time if isinstance(time, tuple) else (time, 0) for time in at]
        parts = [[1] * len(spans)] + [[length or 1 for _, length in spans]] * len(sample.value)
        shares = [divided(value, own) for value, own in zip(sample.value, parts)]
        self.times += [(start, len(self.message.sample) - 1, (length, *weight))
                       for (start, length), *weight in zip(spans, *shares)]
        for key, value in labels.items():
            content = {"num": value} if isinstance(value, int) else {"str": self.string(value)}
            sample.label.add(key=self.string(key), **content)
        return self

    def comment(self, text):
        self.message.comment.append(self.string(text))
        return self

    def bytes(self):
        return self.message.SerializeToString() + (times_field(self.times) if self.times else b"")

    def save(self, path):
        path.write_bytes(gzip.compress(self.bytes(), 1))
        return path


class ScriptBuilder(Builder):
    """Builds a profile of a Python program, marked as `record` marks it.

    A location is "NAME@FILE:LINE" for Python, "NAME@" for Python without a file, or "NAME@MODULE"
    for native code. A Python function starts at its line rounded down to a multiple of ten.
    """

    INTERPRETER = "/usr/bin/python3.11"

    def __init__(self, comment=f"interpreter: python {INTERPRETER}", **options):
        super().__init__(**options)
        self.mappings = {KERNEL: 2}
        self.comment(comment)

    def location(self, place):
        if place in self.locations:
            return self.locations[place]
        name, path, line = re.fullmatch(r"(.*?)@(.*?)(?::(\d+))?", place).groups()
        file, module = (path, "[python]") if line or not path else ("", path)
        if module not in self.mappings:
            self.mappings[module] = len(self.message.mapping) + 1
            self.message.mapping.add(id=self.mappings[module], filename=self.string(module),
                                     memory_limit=1 << 20, has_functions=True)
        number = self.locations[place] = len(self.locations) + 1
        function = self.message.function.add(
            id=number, name=self.string(name), system_name=self.string(name),
            filename=self.string(file), start_line=int(line or 0) // 10 * 10)
        # Field 31 is unspool's own, and names the file that defines the function.
        function.MergeFromString(b"\xf8\x01" + _VarintBytes(self.string(file)))
        location = self.message.location.add(id=number, mapping_id=self.mappings[module])
        location.line.add(function_id=number, line=int(line or 0))
        return number
