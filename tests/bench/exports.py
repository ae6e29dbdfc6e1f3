"""Measures the formats for the Firefox Profiler and Perfetto on a million samples."""

import gzip
import random
from collections import Counter

from harness.paths import UNSPOOL
from harness.profile import message_class
from harness.reporting import report, times_field
from reports import recording, usage
from section import print_table

SAMPLES, THREADS, PERIOD_MILLISECONDS = 1_000_000, 20, 10


def replayed(real, path, busy_share):
    """Writes threads that have the stacks of a real recording, for that share of the time."""
    rng, message = random.Random(1), message_class().FromString(gzip.decompress(real.read_bytes()))
    message.DiscardUnknownFields()
    originals = [type(sample).FromString(sample.SerializeToString()) for sample in message.sample]
    weights = [sample.value[0] for sample in originals]
    ticks, times = int(SAMPLES / THREADS / busy_share), []
    keys = [list(message.string_table).index(key) for key in ("pid", "tid")]
    del message.sample[:], message.comment[:]
    message.period = PERIOD_MILLISECONDS * 10**6
    message.duration_nanos = ticks * message.period
    for thread in range(THREADS):
        chosen = rng.choices(range(len(originals)), weights, k=SAMPLES // THREADS)
        records = {}
        for index, count in Counter(chosen).items():
            records[index] = len(message.sample)
            sample = message.sample.add(location_id=originals[index].location_id,
                                        value=[count, count * message.period])
            for key in keys:
                sample.label.add(key=key, num=100 + thread)
        times += [(tick * PERIOD_MILLISECONDS, records[index], (0, 1, message.period))
                  for tick, index in zip(rng.sample(range(ticks), len(chosen)), chosen)]
    path.write_bytes(gzip.compress(message.SerializeToString() + times_field(times), 1))
    return path


def million(options, folder):
    real, rows = folder / "real.pb.gz", []
    report("-o", real, *(recording(folder, f"{program}.pb.gz", program, 999)
                         for program in ("clang++", "python3")))
    for busy_share in (1, 0.1):
        profile = replayed(real, folder / "million.pb.gz", busy_share)
        # This fails on a warning, such as that the times were not read.
        report("-o", folder / "out.pftrace", profile)
        for name in ("out.pb.gz", "out.json.gz", "out.pftrace"):
            _, seconds, peak = usage([UNSPOOL, "report", "-o", folder / name, profile], folder,
                                     options.repeat)
            rows.append([f"{busy_share:.0%}", name, f"{(folder / name).stat().st_size / 1e6:.1f}",
                         f"{seconds:.1f}", f"{peak:.0f}"])
    print_table(f"Writing a million samples of {THREADS} threads",
                ["threads are busy", "output", "MB", "CPU-seconds", "peak MB"], rows)
