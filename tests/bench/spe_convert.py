"""`spe convert` beside `perf report --stdio`. docs/spe.md has the method."""

import itertools
import random
import re
import struct
from statistics import median

import measure
from harness.paths import UNSPOOL
from harness.profile import Profile
from harness.spe import (L1_ACCESS, L1_MISS, LLC_MISS, MISPREDICTED, PARTIAL, RETIRED, TLB_MISS,
                         PerfData, Program, operation_of, packet, record)
from section import print_table

MEGABYTES = 100
CPUS = 8
PIDS = range(100, 116)
RECORD_SIZE = 64
CHUNK_RECORDS = 4096
SLICE_RECORDS = 256  # between two switches


def records_without_time(program):
    """Each lacks its timestamp's payload, and is padded as a Neoverse core pads it."""
    rng, instructions = random.Random(0), list(program.instructions())
    for _, address, text in rng.choices(instructions, k=1 << 14):
        operation = operation_of(text)
        chances = {0x48: {PARTIAL: 0.2 * bool(operation[1])}, 0x4a: {MISPREDICTED: 0.05},
                   0x49: {L1_ACCESS: 1, L1_MISS: 0.1, LLC_MISS: 0.02, TLB_MISS: 0.01}}[operation[0]]
        events = RETIRED + sum(bit for bit, chance in chances.items() if rng.random() < chance)
        body = record(address, operation, events, rng.randrange(8, 400), rng.randrange(8))[:-1]
        if operation[0] == 0x49:
            body += packet(0xb2, rng.getrandbits(40)) + packet(0x9a, 1) + packet(0x43, 0)
        yield body.ljust(RECORD_SIZE - 9, b"\0") + b"\x71"


def generate(path, program, megabytes):
    """Writes a system-wide recording a round at a time. Returns its number of records."""
    data, pool = PerfData(), itertools.cycle(records_without_time(program))
    rounds = round(megabytes * 1e6 / (CPUS * CHUNK_RECORDS * RECORD_SIZE))
    for pid in PIDS:
        program.start(data, pid)
    with open(path, "wb") as file:
        start = file.write(data.head(0))
        for first in range(10, 10 + rounds * CHUNK_RECORDS, CHUNK_RECORDS):
            span = range(first, first + CHUNK_RECORDS)
            times = [struct.pack("<Q", 2 * tick + 1) for tick in span]
            for cpu in range(CPUS):
                for tick in span[::SLICE_RECORDS]:
                    pid = PIDS[(cpu + tick // SLICE_RECORDS) % len(PIDS)]
                    data.task_record(15, struct.pack("<ii", pid, pid), 1, 1, ticks=2 * tick,
                                     cpu=cpu, misc=1 << 13)
                data.chunk(b"".join(map(bytes.__add__, pool, times)), cpu=cpu)
            data.finish_round()
            file.writelines(data.records)
            data.records.clear()
        size = file.tell() - start
        file.write(data.tail(size))
        file.seek(0)
        file.write(data.head(size))
    return rounds * CPUS * CHUNK_RECORDS


def run(command, folder):
    """Its times, and the peak resident megabytes of its largest process."""
    times = measure.timed(["/usr/bin/time", "-f", "%M", "-o", folder / "peak", *command], folder)
    return times, int((folder / "peak").read_text()) * 1024 / 1e6


def compare(options, folder):
    program, path = Program(), folder / "perf.data"
    program.install(folder / "root")
    convert = [UNSPOOL, "spe", "convert", path, "--symfs", "root"]
    report = ["perf", "report", "--stdio", "-i", path, "--symfs", "root"]
    rows, walls = [], {}
    for megabytes, commands in [
            (MEGABYTES, {"unspool spe convert": convert, "perf report --stdio": report}),
            (10 * MEGABYTES, {"unspool spe convert": convert})]:
        count = generate(path, program, megabytes)
        runs = {name: [] for name in commands}
        for _, name in itertools.product(range(options.repeat), commands):
            runs[name].append(run(commands[name], folder))
            # Neither may be quick by leaving the work undone.
            if commands[name] is report:
                assert re.search(r"% .* kernel_axpy", (folder / "stdout").read_text())
            else:
                stacks = Profile(folder / "profile.pb.gz").stacks
                assert stacks.where(lambda s: s.names[0].startswith("kernel_")).samples == count
        for name, results in runs.items():
            walls[name, megabytes] = median(times.wall for times, _ in results)
            rows.append([name, megabytes, count, f"{walls[name, megabytes]:.2f}",
                         f"{median(times.cpu for times, _ in results):.2f}",
                         f"{max(peak for _, peak in results):.1f}"])
    ratio = walls["perf report --stdio", MEGABYTES] / walls["unspool spe convert", MEGABYTES]
    print_table(f"SPE: unspool is {ratio:.1f} times as fast as perf; medians of {options.repeat}",
                ["Command", "MB", "Records", "Wall, s", "CPU, s", "Peak RSS, MB"], rows)
