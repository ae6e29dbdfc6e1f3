"""Measures whether unspool keeps up with large stacks from every CPU, and its highest rate."""

import os
import re

import measure
from harness.build import workload
from harness.profile import Profile
from harness.timing import Timer
from profilers import Unspool
from section import print_table
from stages import FILES, OBSERVER_RATE, RING, TALLY, UNWINDING, observe, stage_of

RATE = 9999
# Each shape is a number of frames and the size of each frame in bytes.
SHAPES = [(32, 64), (64, 1024), (512, 128)]


def heavy(options, depth, frame_size):
    return [workload("heavy", f"-DFRAME_SIZE={frame_size}"), options.size, depth, os.cpu_count()]


def shape_name(depth, frame_size):
    return f"{depth} frames, {depth * frame_size // 1024} KB"


def row(command, threads):
    with measure.scratch() as folder:
        timer = Timer(folder / "workload.times")
        step, = Unspool(more=["--threads", threads]).steps(timer.around(*command), RATE)
        own = measure.timed(step, folder).cpu - timer.read().cpu
        profile = Profile(folder / "profile.pb.gz")
    written, whole = profile.stacks.samples, profile.stacks.labelled(unwind="complete").samples
    return [threads, written, re.search(r"(\d+) lost", " ".join(profile.comments))[1],
            f"{whole / written:.2%}", f"{own / written * 1e6:.1f}",
            f"{round(written / own, -3):,.0f}"]


def division(command):
    """Splits the cost of a sample into what only the first thread can do, and the rest.

    The first thread also unwinds, so its whole time would overstate the serial part.
    """
    own, recorded = observe(command, RATE, "--threads", 2)
    capture = own.where(lambda stack: stage_of(stack) in (FILES, RING, UNWINDING, TALLY))
    first = capture.labelled(thread="unspool")
    serial = first.samples - first.through("chunks_do").samples
    costs = [samples / OBSERVER_RATE / recorded.samples
             for samples in (capture.samples, first.samples, serial)]
    return [*(f"{cost * 1e6:.2f}" for cost in costs), f"{serial / capture.samples:.0%}",
            f"{round(1 / costs[-1], -3):,.0f}"]


def sustain(options, folder):
    commands = {shape_name(*shape): heavy(options, *shape) for shape in SHAPES}
    print_table(f"{RATE} Hz on all {os.cpu_count()} CPUs",
                ["Stack", "Threads", "Written", "Lost", "Complete", "Own CPU, µs a sample",
                 "Samples for each second of that CPU"],
                [[name, *row(command, threads)]
                 for name, command in commands.items() for threads in (1, 2)])
    print_table("How capture divides with --threads 2, in µs a sample",
                ["Stack", "All threads", "The first", "Serial", "Serial share",
                 "Ceiling, samples a second"],
                [[name, *division(command)] for name, command in commands.items()])
