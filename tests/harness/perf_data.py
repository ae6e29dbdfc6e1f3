"""Records with perf, makes up recordings of samples, and compares our stacks with perf script's."""

import collections
import functools
import gzip
import itertools
import re
import struct
from pathlib import Path

from google.protobuf.internal.decoder import _DecodeVarint

from .build import output_of
from .elf import build_id
from .profile import KERNEL, Profile, message_class
from .reporting import run_report
from .spe import padded, perf_record

KERNEL_START = 0xffff_ffff_9a00_0000
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512


class Samples:
    """What `perf record -g -o -` writes for software events, which are given by their `config`.

    With `registers`, a mask, it is what `--call-graph dwarf` writes.
    """

    def __init__(self, events=(0,), registers=0, architecture="x86_64"):
        self.registers, self.time = registers, 10**9
        fields = 0x10127 | 0x3000 * bool(registers)
        self.records = [perf_record(64, struct.pack(
            "<IIQQQQQ32xQ", 1, 128, config, 10**6, fields, 0, 1 << 18, registers).ljust(128, b"\0")
            + struct.pack("<Q", 100 + event)) for event, config in enumerate(events)]
        self.add(80, padded(struct.pack("<QI64s", 6, 64, architecture.encode())))

    def add(self, *arguments):
        self.records.append(perf_record(*arguments))
        return self

    def task_record(self, kind, body, pid, misc=0):
        self.time += 1
        return self.add(kind, padded(body) + struct.pack("<iiQQ", pid, pid, self.time, 100), misc)

    def exec(self, pid, name):
        body = struct.pack("<ii", pid, pid) + f"{name}\0".encode()
        return self.task_record(3, body, pid, 1 << 13)

    def mmap(self, pid, start, size, offset, path, build_id="ab" * 20):
        body = struct.pack("<iiQQQB3x20sII", pid, pid, start, size, offset, len(build_id) // 2,
                           bytes.fromhex(build_id), 5, 2)
        return self.task_record(10, body + f"{path}\0".encode(), pid, 1 << 14 | 2)

    def kernel(self, build_id):
        return self.mmap(-1, KERNEL_START, 1 << 24, KERNEL_START, f"{KERNEL}_text", build_id)

    def sample(self, pid, user, kernel=(), event=0, period=10**6, registers=(), stack=b""):
        """Each takes a millisecond. The addresses are leaf first."""
        self.time += 10**6
        chain = [IN_KERNEL, *kernel] * bool(kernel) + [IN_USER, *user] * (not self.registers)
        body = struct.pack(f"<QQiiQQQ{len(chain)}Q", 100 + event, (kernel or user)[0], pid, pid,
                           self.time, period, len(chain), *chain)
        if self.registers:
            body += struct.pack(f"<Q{len(registers)}QQ", 2, *registers, len(stack))
            body += stack + struct.pack("<Q", len(stack)) * bool(stack)
        return self.add(9, body, 1 if kernel else 2)

    def bytes(self):
        return b"".join([b"PERFILE2", struct.pack("<Q", 16), *self.records])


class Program:
    """A position-independent program whose file offsets are its addresses, as process 7 maps it."""
    BASE = 0x5555_0000_0000

    def __init__(self, path, objdump):
        self.path, self.starts, self.returns = path, {}, {}
        for start, name, body in re.findall(r"^(\w+) <(\w+)>:\n(.*?)\n$",
                                            output_of(objdump, "-d", path), re.M | re.S):
            self.starts[name] = self.BASE + int(start, 16)
            if calls := re.findall(r"(\w+):.*\tbl\s", body):
                self.returns[name] = self.BASE + int(calls[-1], 16) + 4  # from its last call

    def __getitem__(self, function):
        return self.starts[function]

    def start(self, data):
        return data.exec(7, "a").mmap(7, self.BASE, 1 << 16, 0, self.path, build_id(self.path))


def zstd_frame(data):
    """Returns a frame with one stored block (RFC 8878)."""
    return b"\x28\xb5\x2f\xfd\x00\x58" + (len(data) << 3 | 1).to_bytes(3, "little") + data


def record(folder, *arguments, name="perf.data", **options):
    """Runs `perf record`, whose cache of binaries goes into `folder`."""
    output_of("env", f"HOME={folder}", "perf", "record", "-q", "--no-bpf-event", "-o", name,
              *arguments, cwd=folder, **options)
    return folder / name


def convert(path, *flags, folder=None, **options):
    """Returns the profile of a recording, with `report`'s warnings as its `stderr`."""
    output = (folder or path.parent) / "converted.pb.gz"
    result = run_report(path, "-o", output, *flags, **options)
    assert result.returncode == 0, result.stderr
    profile = Profile(output)
    profile.path, profile.stderr = output, result.stderr.decode()
    return profile


def varints(data, position=0):
    while position < len(data):
        value, position = _DecodeVarint(data, position)
        yield value


def nested_fields(data, position=0):
    while position < len(data):
        tag, position = _DecodeVarint(data, position)
        value, position = _DecodeVarint(data, position)
        if tag & 7 == 2:
            position += value
            yield tag >> 3, data[position - value:position]


def our_samples(profile):
    """Maps (tid, millisecond) to stacks of (path, file offset), leaf first and without markers."""
    data = gzip.decompress(profile.path.read_bytes())
    message = message_class().FromString(data)
    mappings = {mapping.id: mapping for mapping in message.mapping}
    places = {place.id: (message.string_table[mapping.filename],
                         place.address - mapping.memory_start + mapping.file_offset)
              for place in message.location if (mapping := mappings.get(place.mapping_id))}
    times = dict(nested_fields(dict(nested_fields(data))[31]))
    samples, new = collections.defaultdict(list), itertools.count(1)
    for time, number in zip(itertools.accumulate(varints(times[1])), varints(times[2])):
        index = (number or next(new)) - 1
        samples[profile.stacks[index].labels["tid"], time].append(
            [places[place] for place in message.sample[index].location_id if place in places])
    return samples


def perf_samples(path):
    """Yields the same from `perf script`, but with the kernel's addresses as they are."""
    text = output_of("env", f"HOME={path.parent}", "perf", "script", "-i", path, "--ns",
                     "--no-inline", "-F", "tid,time,ip,dso")
    first = None
    for tid, seconds, fraction, frames in re.findall(r"(\d+) +(\d+)\.(\d+): \n((?:\t.*\n)*)", text):
        first = first or int(seconds + fraction)
        yield (int(tid), (int(seconds + fraction) - first) // 10**6), [
            (name, int(address, 16)) for address, name in re.findall(r"(\w+) \((.*)\)", frames)]


@functools.cache
def contents(path):
    return Path(path).read_bytes() if Path(path).is_file() else None


CALL = re.compile(rb"(\xe8....|\xff([\xd0-\xd7\x10-\x13\x16\x17]|[\x14\x50-\x53\x55-\x57].|\x54.."
                  rb"|[\x15\x90-\x93\x95-\x97]....|[\x14\x94].....))\Z", re.S)


def true_frames(frames):
    """Returns perf's user frames of x86-64 up to the first return address that follows no call.

    perf gives a return address as it is from a call chain, and less one from DWARF.
    """
    user = [(path, offset) for path, offset in frames if offset < 2**63]
    return [*itertools.takewhile(lambda frame: frame[0] != "[unknown]", user[:1]),
            *itertools.takewhile(
                lambda frame: frame[0] == "[vdso]" or contents(frame[0]) and any(
                    CALL.search(contents(frame[0])[end - 7:end])
                    for end in (frame[1], frame[1] + 1)), user[1:])]


def compare(path, profile):
    """Returns counts of samples and frames, and the samples of which we lack a true frame."""
    ours, counts, wanting = our_samples(profile), collections.Counter(), []
    for key, frames in perf_samples(path):
        wanted, in_kernel = true_frames(frames), sum(name == KERNEL for name, _ in frames)

        def held(stack):
            """perf sometimes skips a frame, so ours may have others in between."""
            user = (frame for frame in stack if frame[0] != KERNEL)
            return min(in_kernel, sum(name == KERNEL for name, _ in stack)) + sum(
                any(name == own and offset - at in (0, 1) for own, at in user)
                for name, offset in wanted)

        best = max(ours[key], key=held)
        counts.update(samples=1, true=in_kernel + len(wanted), held=held(best), ours=len(best))
        if held(best) < in_kernel + len(wanted):
            wanting.append((wanted, best))
    assert counts["samples"] == profile.stacks.samples
    return counts, wanting
