"""Makes the commands for workloads/scale/crowd.c. Each works in proportion to its count."""

import shutil

from .build import compile_sources
from .cases import scenario, twin_library

TWINS = ["alpha", "omega"]
# This is less than the shortest time that spin() can take.
LEAST_SECONDS = 0.0001


def crowd(case, count, *arguments, seconds=LEAST_SECONDS):
    return scenario("scale/crowd", case, count, *arguments, seconds=seconds)


def threads(folder, count):
    return crowd("threads", count)


def libraries(folder, count):
    for number in range(count):
        shutil.copy(twin_library(TWINS[number % 2]), folder / f"{number}.so")
    return crowd("libraries", count, folder, seconds=0.001)


def mappings(folder, count):
    return crowd("mappings", count, *map(twin_library, TWINS), seconds=0.001)


def stacks(count, rate):
    return crowd("stacks", count, seconds=1 / rate)


def functions(folder, count):
    giant = compile_sources("giant.so", ["scale/giant.S"], "gcc", ["-shared", f"-DCOUNT={count}"])
    return crowd("functions", count, giant, seconds=6e-6)
