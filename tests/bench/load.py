"""Whether one consumer keeps up with large stacks from every CPU, and how many it could take."""

import os
import re

import measure
from harness.build import workload
from harness.profile import Profile
from harness.timing import Timer
from profilers import Unspool
from section import print_table

RATE = 9999
# Frames, and the bytes of each.
SHAPES = [(32, 64), (64, 1024), (512, 128)]


def row(options, depth, frame_size):
    program = workload("heavy", f"-DFRAME_SIZE={frame_size}")
    with measure.scratch() as folder:
        timer = Timer(folder / "workload.times")
        step, = Unspool().steps(timer.around(program, options.size, depth, os.cpu_count()), RATE)
        own = measure.timed(step, folder).cpu - timer.read().cpu
        profile = Profile(folder / "profile.pb.gz")
    written, whole = profile.stacks.samples, profile.stacks.labelled(unwind="complete").samples
    return [f"{depth} frames, {depth * frame_size // 1024} KB", written,
            re.search(r"(\d+) lost", " ".join(profile.comments))[1], f"{whole / written:.2%}",
            f"{own / written * 1e6:.1f}", f"{round(written / own, -3):,.0f}"]


def sustain(options, folder):
    print_table(f"{RATE} Hz on all {os.cpu_count()} CPUs",
                ["Stack", "Written", "Lost", "Complete", "Own CPU, µs a sample",
                 "Samples for each second of that CPU"],
                [row(options, *shape) for shape in SHAPES])
