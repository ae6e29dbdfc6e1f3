"""Makes SPE data and the perf.data files that hold it, and runs `unspool spe` and perf on them."""

import re
import struct
import subprocess

from .build import compile_sources, output_of
from .elf import build_id, symbol_addresses
from .paths import ROOT, UNSPOOL
from .recording import TIMEOUT

OUTSIDE_FILES = ROOT.parent / "shared/spe"

# Events
RETIRED, L1_ACCESS, L1_MISS, TLB_ACCESS, TLB_MISS = (1 << bit for bit in range(1, 6))
MISPREDICTED, LLC_MISS, MISALIGNED, PARTIAL, EMPTY = (1 << bit for bit in (7, 9, 11, 17, 18))
# Operation packets
OTHER, LOAD, STORE, BRANCH = b"\x48\x00", b"\x49\x00", b"\x49\x01", b"\x4a\x01"
SVE_FP_256, SVE_LOAD_512 = b"\x48\x3e", b"\x49\x4c"
GATHER_256, SCATTER_128 = b"\x49\xbc", b"\x49\xad"
END = b"\x01"

PMU_TYPE = 8
PERIOD = 4096
HEAD_SIZE = 416
# sample_type
IP, TID, TIME, CPU, IDENTIFIER = 1, 2, 4, 1 << 7, 1 << 16
# The counter runs at 25 MHz.
TICK, TIME_ZERO = 40, 1000


def packet(header, payload):
    return bytes([header]) + payload.to_bytes(1 << (header >> 4 & 3), "little")


def record(pc, operation=OTHER, events=RETIRED, total=9, issue=4, tid=None, ticks=None, el=0):
    return b"".join([
        packet(0xb0, 1 << 63 | el << 61 | pc & (1 << 56) - 1),
        b"" if tid is None else packet(0x65, tid),
        operation, packet(0x62, events), packet(0x99, issue), packet(0x98, total),
        END if ticks is None else packet(0x71, ticks)])


def padded(data):
    return data + bytes(-len(data) % 8)


def perf_record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


class PerfData:
    """A recording as `perf record -e arm_spe//` lays it out: the SPE event, then a dummy event for
    the records of tasks, with a trailer of its own. Times are given in ticks of the counter."""

    def __init__(self, version=1, timed=True, kind=4):
        clock = TIME * timed
        self.attributes = [(PMU_TYPE, IP | TID | clock | IDENTIFIER),
                           (1, IP | TID | clock | CPU | IDENTIFIER)]
        self.timed = timed
        self.records, self.offsets, self.build_ids, self.architecture = [], {}, {}, None
        if timed:
            self.add(79, struct.pack("<5Q2B6x", 20, TICK << 20, TIME_ZERO, 0, (1 << 56) - 1, 1, 1))
        values = [PMU_TYPE, 1] if version == 1 else [
            version, 2, PMU_TYPE, 1, 0x1010101010101010, 0, 3, 0x410fd401, PMU_TYPE, 1024]
        self.add(70, struct.pack(f"<II{len(values)}Q", kind, 0, *values))

    def add(self, *arguments):
        self.records.append(perf_record(*arguments))

    def task_record(self, kind, body, pid, tid, ticks=0, cpu=0, misc=0, event=1):
        fields = self.attributes[event][1]
        trailer = [struct.pack("<ii", pid, tid),
                   struct.pack("<Q", ticks and TIME_ZERO + ticks * TICK) * self.timed,
                   struct.pack("<Q", cpu) * bool(fields & CPU), struct.pack("<Q", 100 + event)]
        self.add(kind, padded(body) + b"".join(trailer), misc)

    def comm(self, pid, name, tid=None, is_exec=True, **place):
        body = struct.pack("<ii", pid, tid or pid) + name.encode() + b"\0"
        self.task_record(3, body, pid, tid or pid, misc=is_exec << 13, **place)

    def mmap(self, pid, start, size, offset, path, build_id=None, version=2, misc=2,
             inode=(8, 1, 77), **place):
        identity = struct.pack("<B3x20s", len(build_id) // 2, bytes.fromhex(build_id)) \
            if build_id else struct.pack("<IIQQ", *inode, 0)
        body = (struct.pack("<iiQQQ", pid, pid, start, size, offset)
                + (identity + struct.pack("<II", 5, 2)) * (version == 2) + f"{path}\0".encode())
        self.task_record(10 if version == 2 else 1, body, pid, pid,
                         misc=misc | bool(build_id) << 14, **place)

    def fork(self, parent, pid, tid=None, **place):
        body = struct.pack("<4iQ", pid, parent, tid or pid, parent, 0)
        self.task_record(7, body, parent, parent, **place)

    def exit(self, pid, **place):
        self.task_record(4, struct.pack("<4iQ", pid, 1, pid, 1, 0), pid, pid, **place)

    def aux(self, offset, size, flags, **place):
        self.task_record(11, struct.pack("<3Q", offset, size, flags), 1, 1, **place)

    def finish_round(self):
        self.add(68, b"")

    def chunk_header(self, size, cpu=0, tid=-1, gap=0):
        """The AUXTRACE record for `size` bytes of data. It also advances the stream's offset."""
        stream = cpu if cpu >= 0 else (tid,)
        offset = self.offsets.get(stream, 0) + gap
        self.offsets[stream] = offset + size
        index = list(self.offsets).index(stream)
        return perf_record(
            71, struct.pack("<3QIii4x", size + -size % 8, offset, 0, index, tid, cpu))

    def chunk(self, data, **stream):
        self.records.append(self.chunk_header(len(data), **stream) + padded(data))

    def attribute(self, event):
        kind, fields = self.attributes[event]
        return struct.pack("<IIQQQQQ", kind, 128, 9 * event, PERIOD if kind == PMU_TYPE else 1,
                           fields, 0, 1 << 18).ljust(128, b"\0")

    def build_id_records(self):
        return b"".join(
            perf_record(67, struct.pack("<i20sB3x", -1, bytes.fromhex(text), len(text) // 2)
                        + padded(f"{path}\0".encode()) + bytes(4), 1 << 15 | 2)
            for path, text in self.build_ids.items())

    def architecture_text(self):
        return struct.pack("<I64s", 64, self.architecture.encode()) if self.architecture else b""

    def features(self):
        sections = {2: self.build_id_records(), 6: self.architecture_text()}
        return {bit: data for bit, data in sections.items() if data}

    def head(self, data_size):
        """The header, the events' ids and their attributes: HEAD_SIZE bytes."""
        bits = sum(1 << bit for bit in self.features())
        attributes = b"".join(self.attribute(event) + struct.pack("<QQ", 104 + 8 * event, 8)
                              for event in (0, 1))
        return struct.pack("<8s9Q24x2Q8x", b"PERFILE2", 104, 144, 128, len(attributes), HEAD_SIZE,
                           data_size, 0, 0, bits, 100, 101) + attributes

    def tail(self, data_size):
        features = self.features()
        position, table = HEAD_SIZE + data_size + 16 * len(features), b""
        for data in features.values():
            table += struct.pack("<QQ", position, len(data))
            position += len(data)
        return table + b"".join(features.values())

    def as_file(self):
        data = b"".join(self.records)
        return self.head(len(data)) + data + self.tail(len(data))

    def as_pipe(self):
        attributes = (perf_record(64, self.attribute(event) + struct.pack("<Q", 100 + event))
                      for event in (0, 1))
        feature = perf_record(80, padded(struct.pack("<Q", 6) + self.architecture_text()))
        return b"".join([b"PERFILE2", struct.pack("<Q", 16), *attributes,
                         feature * bool(self.architecture), *self.records,
                         self.build_id_records()])


class Program:
    """workloads/spe/kernels.c for arm64, as a process maps it at `base` with pages of 64 KiB."""
    PATH = "/opt/sim/kernels"

    def __init__(self, *flags, compiler="aarch64-linux-gnu-gcc", base=0xaaaa_c000_0000):
        self.file = compile_sources("kernels", ["spe/kernels.c"], compiler,
                                    ["-O3", "-g", "-march=armv8.2-a+sve", *flags])
        self.build_id, self.base = build_id(self.file), base
        self.symbols = symbol_addresses(self.file)
        code = re.search(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E", output_of(
            "readelf", "-lW", self.file))
        offset, address, size = (int(number, 16) for number in code.groups())
        slack = address % 0x10000
        self.mapping = (base + address - slack, size + slack, offset - slack)

    def __getitem__(self, function):
        return self.base + self.symbols[function]

    def start(self, data, pid, name="kernels", path=PATH, **place):
        data.comm(pid, name, **place)
        data.mmap(pid, *self.mapping, path, **place)
        data.build_ids[path] = self.build_id

    def install(self, root, path=PATH):
        target = root / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(self.file.read_bytes())
        return target

    def instructions(self, functions=r"kernel_\w+"):
        """(function, address, text) for each instruction of those functions, from objdump."""
        listing = output_of("aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", self.file)
        for name, body in re.findall(rf"^\w+ <({functions})>:\n(.*?)\n$", listing, re.M | re.S):
            for address, text in re.findall(r"^ *(\w+):\t(.*)", body, re.M):
                yield name, self.base + int(address, 16), text


def operation_of(instruction):
    """The operation packet that a CPU with 256-bit vectors would write for the instruction."""
    is_sve = re.search(r"\bz\d+\.", instruction)
    if instruction.startswith(("ld", "st")):
        scattered = 0x80 * bool(re.search(r"\[.*\bz\d", instruction))
        return bytes([0x49, instruction.startswith("st") | (0x3c | scattered if is_sve else 0)])
    if re.match(r"(b|bl|ret|cbn?z)\b", instruction):
        return BRANCH
    return SVE_FP_256 if is_sve else OTHER


def spe(*arguments, status=0, stdin=None, under=(), **options):
    """Runs `unspool spe`, and expects that exit status."""
    result = subprocess.run(["env", "-uDEBUGINFOD_URLS", "HOME=/nonexistent", *under, UNSPOOL,
                             "spe", *map(str, arguments)],
                            input=stdin or b"", capture_output=True, timeout=TIMEOUT, **options)
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert result.returncode == status, result.stderr
    return result


def perf_listing(path, stdin=b""):
    text = subprocess.run(["perf", "report", "-D", "-f", "-i", path], input=stdin, check=True,
                          capture_output=True, timeout=TIMEOUT).stdout.decode()
    return re.findall(r"^\.  [0-9a-f]{8}: .*", text, re.M)
