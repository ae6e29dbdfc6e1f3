"""Our rows from .ARM.exidx equal what `readelf -u` spells out, for every entry of whole files."""

import re
from pathlib import Path

import pytest

from harness.build import compile_sources, output_of
from harness.guest import cross_compiler
from harness.paths import BUILD
from roots import debian_root

ENTRY = re.compile(r"^0x(\w+)(?: <.*>)?: (.*)\n((?: .*\n)*)", re.M)
STEP = re.compile(r"^ +(?:0x\w\w +)+(.*)$", re.M)


def expected_row(steps):
    """Interprets readelf's listing, and gives the result in the notation of row_text()."""
    base, offset, saved, cfa = "r13", 0, {}, None

    def place():
        return f"[{base}{offset:+}]" if base != "c" else f"c{offset:+}"

    for step in steps:
        if step == "finish":
            break
        if move := re.fullmatch(r"vsp = vsp ([-+]) (\d+)", step):
            offset += int(move[1] + move[2])
        elif floats := re.fullmatch(r"pop \{D(\d+)(?:-D(\d+))?\}", step):
            offset += 8 * (int(floats[2] or floats[1]) - int(floats[1]) + 1)
        elif source := re.fullmatch(r"vsp = r(\d+)", step):
            number, offset = int(source[1]), 0
            cfa, base = (saved[number], "c") if number in saved else (cfa, f"r{number}")
        else:
            numbers = [int(n) for n in re.fullmatch(r"pop \{r(.*)\}", step)[1].split(", r")]
            for number in numbers:
                saved[number] = place()
                offset += 4
            if 13 in numbers:
                cfa, base, offset = saved.pop(13), "c", 0

    if not cfa:
        cfa = f"{base}{offset:+}"
        at_base = re.compile(rf"\[{base}([-+]\d+)\]")
        saved = {number: at_base.sub(lambda at: f"c{int(at[1]) - offset:+}", rule)
                 for number, rule in saved.items()}
    elif offset:
        saved[13] = f"v{offset:+}"
    return " ".join([cfa, *(f"{number}={rule}" for number, rule in sorted(saved.items()))])


def compare(path):
    """Returns the number of entries with a row, and of those that cannot unwind."""
    entries = ENTRY.findall(output_of("readelf", "--unwind", path))
    starts = [int(start, 16) for start, _, _ in entries]
    expected = {}
    for start, end, (_, head, body) in zip(starts, starts[1:] + [0xffffffff], entries):
        if "cantunwind" in head:
            expected[start] = expected[end - 1] = "cannot-unwind"
        elif steps := STEP.findall(body):  # readelf lists none for an unknown personality.
            expected[start] = expected[end - 1] = f"{start:x}..{end:x} {expected_row(steps)}"

    ours = output_of(BUILD / "tests/tools/cfi_rows", path,
                     input="".join(f"{address:x}\n" for address in expected)).splitlines()[1:]
    assert dict(zip(expected, ours, strict=True)) == expected
    refusals = sum(expected.get(start) == "cannot-unwind" for start in starts)
    return sum(start in expected for start in starts) - refusals, refusals


def test_libc(figure):
    root = debian_root("armhf", "libc6-dbg")
    rows, refusals = compare(root / "lib/arm-linux-gnueabihf/libc.so.6")
    figure(f"armhf libc: {rows} rows of .ARM.exidx, and {refusals} refusals, equal readelf's")
    assert rows > 500 and refusals > 100


@pytest.mark.parametrize("source, build, least", [
    ("thrown.cpp", "g++ -static -Wl,--strip-debug", 100),  # personality routines
    ("stepped.c", "gcc -funwind-tables -marm -mapcs-frame -fno-omit-frame-pointer", 10),
    ("stepped.c", "gcc -funwind-tables -fno-omit-frame-pointer -fuse-ld=gold", 10),
    ("stepped.c", "clang -funwind-tables -mthumb -fuse-ld=lld", 10),
])
def test_other_producers(source, build, least):
    compiler, *flags = build.split()
    compiler, target_flags = cross_compiler("armhf", compiler)
    rows, _ = compare(compile_sources("program", [Path(__file__).with_name(source)], compiler,
                                      ["-O2", *target_flags, *flags, "-lm"]))
    assert rows > least
