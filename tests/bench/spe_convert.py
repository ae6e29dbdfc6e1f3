"""`spe convert` beside `perf report --stdio`. docs/benchmarks.md has the method."""

import itertools
import random
import re
import struct
from statistics import median

import measure
from harness.paths import UNSPOOL
from harness.profile import Profile
from harness.spe import (L1_ACCESS, L1_MISS, LLC_MISS, MISPREDICTED, PARTIAL, RETIRED, TLB_ACCESS,
                         TLB_MISS, PerfData, Program, operation_of, packet, record)
from section import print_table

MEGABYTES = 100
CPUS = 8
PIDS = range(100, 116)
RECORD_SIZE = 64
CHUNK_RECORDS = 4096
POOL_RECORDS = 1 << 16  # after this many, the records repeat in the same threads
SLICE_RECORDS = 256  # between two switches
EVENT_CHANCES = {
    0x48: {}, 0x4a: {MISPREDICTED: 0.05},
    0x49: {L1_ACCESS: 1, TLB_ACCESS: 1, L1_MISS: 0.1, LLC_MISS: 0.02, TLB_MISS: 0.01}}


def loops():
    """A few hot loops: there is little but decoding to do."""
    program = Program()
    return program, list(program.instructions()), None


def flat():
    """All of a static C library, in which the Nth instruction is hit 1/N as often as the first."""
    program = Program("-static")
    instructions = list(program.instructions(r"\w+"))
    random.Random(0).shuffle(instructions)
    return program, instructions, [1 / rank for rank in range(1, len(instructions) + 1)]


def records_without_time(instructions, weights):
    """Yields records that lack their timestamp's payload, padded as a Neoverse core pads them."""
    rng = random.Random(0)
    for _, address, text in rng.choices(instructions, weights, k=POOL_RECORDS):
        operation = operation_of(text)
        chances = EVENT_CHANCES[operation[0]] | {PARTIAL: 0.2 * bool(operation[1] & 8)}
        events = RETIRED + sum(bit for bit, chance in chances.items() if rng.random() < chance)
        body = record(address, operation, events, rng.randrange(8, 400), rng.randrange(8))[:-1]
        if operation[0] == 0x49:
            body += packet(0xb2, rng.getrandbits(40)) + packet(0x9a, 1) + packet(0x43, 0)
        yield body.ljust(RECORD_SIZE - 9, b"\0") + b"\x71"


def generate(path, program, records, megabytes):
    """Writes a system-wide recording a round at a time. Returns its number of records."""
    data, pool = PerfData(), itertools.cycle(records)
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
                data.chunk(b"".join(next(pool) + time for time in times), cpu=cpu)
            data.finish_round()
            file.writelines(data.records)
            data.records.clear()
        size = file.tell() - start
        file.write(data.tail(size))
        file.seek(0)
        file.write(data.head(size))
    return rounds * CPUS * CHUNK_RECORDS


def run(command, folder):
    """Returns the command's times, and the peak resident megabytes of its largest process."""
    times = measure.timed(["/usr/bin/time", "-f", "%M", "-o", folder / "peak", *command], folder)
    return times, int((folder / "peak").read_text()) * 1024 / 1e6


def measure_commands(commands, count, repeat, folder):
    """For each command, its median wall and CPU times, and its peak memory."""
    runs = {name: [] for name in commands}
    for _, name in itertools.product(range(repeat), commands):
        runs[name].append(run(commands[name], folder))
        # Check the output, so that neither program can win by skipping work.
        if name == "perf":
            assert re.search(r"% +kernels +kernels +\[\.\] [a-z_]", (folder / "stdout").read_text())
        else:
            stacks = Profile(folder / "profile.pb.gz").stacks
            assert stacks.where(lambda stack: stack.frames[0].mapping.build_id).samples == count
    return {name: (median(times.wall for times, _ in results),
                   median(times.cpu for times, _ in results), max(peak for _, peak in results))
            for name, results in runs.items()}


def compare(options, folder):
    path, rows = folder / "perf.data", []
    ours = {"unspool": [UNSPOOL, "spe", "convert", path, "--symfs", "root"]}
    perfs = {"perf": ["perf", "report", "--stdio", "-i", path, "--symfs", "root"]}
    for recording in loops, flat:
        program, *places = recording()
        program.install(folder / "root")
        records = list(records_without_time(*places))
        for megabytes, commands in (MEGABYTES, ours | perfs), (10 * MEGABYTES, ours):
            count = generate(path, program, records, megabytes)
            results = measure_commands(commands, count, options.repeat, folder)
            for name, (wall, cpu, peak) in results.items():
                times = results.get("perf") if name == "unspool" else None
                rows.append([recording.__name__, megabytes, name, f"{wall:.2f}", f"{cpu:.2f}",
                             f"{times[0] / wall:.1f}, {times[1] / cpu:.1f}" if times else "",
                             f"{peak:.1f}"])
    print_table(f"`spe convert` and `perf report --stdio`: median of {options.repeat} runs",
                ["Recording", "MB", "Program", "Wall, s", "CPU, s", "Times as fast: wall, CPU",
                 "Peak RSS, MB"], rows)
