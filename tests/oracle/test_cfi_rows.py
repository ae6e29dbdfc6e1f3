"""Our CFI rows equal readelf's, at the first and the last address of every row of whole files."""

import functools
import re
from pathlib import Path

import pytest

import readelf
from harness.build import compile_sources, output_of
from harness.paths import BUILD
from roots import debian_root, unstripped

# readelf's names, in the order of their DWARF numbers. Where it has no name, it prints rN.
REGISTERS = {
    "Advanced Micro Devices X86-64":
        "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip".split(),
    "Intel 80386": "eax ecx edx ebx esp ebp esi edi eip".split(),
    "AArch64": [*(f"x{n}" for n in range(31)), "sp"],
    "PowerPC64": [],
    "ARM": [],
}

FILES = [
    "/usr/lib/x86_64-linux-gnu/libc.so.6",
    "/usr/lib/x86_64-linux-gnu/libstdc++.so.6",
    "/usr/lib/x86_64-linux-gnu/libcrypto.so.3",
    "/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2",
    "/usr/bin/python3",
    "/usr/lib32/libc.so.6",
]


def compare(path):
    """Returns the number of FDEs and of rows that were compared."""
    tool = BUILD / "tests/tools/cfi_rows"
    machine = re.search(r"Machine: +(.*)", output_of("readelf", "--file-header", path))[1]
    followed = set(map(int, output_of(tool, path, input="").split()))
    numbers = {f"r{n}": n for n in followed} | {r: n for n, r in enumerate(REGISTERS[machine])}

    @functools.cache
    def in_our_notation(return_column, names, row):
        cfa, *rules = re.sub(r" \(\w+\)", "", row).split()
        assert len(rules) == len(names), row
        words = [re.sub(r"^\w+(?=[-+])", lambda name: f"r{numbers[name[0]]}", cfa)]
        for name, rule in zip(names, rules):
            column = return_column if name == "ra" else numbers.get(name)
            if column in followed and rule not in ("u", "s"):
                words.append(f"{column}={rule}")
        return " ".join(words)

    expected, fde_count, row_count = {}, 0, 0
    for start, end, return_column, names, rows in readelf.fdes(path):
        fde_count += 1
        for (first, row), (after, _) in zip(rows, rows[1:] + [(end, None)]):
            if first < min(after, end):
                row_count += 1
                line = f"{start:x}..{end:x} {in_our_notation(return_column, names, row)}"
                expected[first] = expected[min(after, end) - 1] = line

    text = output_of(tool, path, input="".join(f"{address:x}\n" for address in expected))
    # readelf's "u" stands for "never mentioned" too, so it counts on neither side.
    ours = re.sub(r" \d+=u", "", text).splitlines()[1:]
    assert len(ours) == len(expected)
    wrong = [f"at {address:#x}\n  readelf: {theirs}\n  ours:    {line}"
             for (address, theirs), line in zip(expected.items(), ours) if line != theirs]
    assert not wrong, f"{len(wrong)} rows differ:\n" + "\n".join(wrong[:10])
    return fde_count, row_count


@pytest.mark.parametrize("path", FILES)
def test_debian_file(path, figure):
    fdes, rows = compare(path)
    figure(f"{path}: {rows:,} rows of {fdes:,} FDEs equal readelf's")
    assert rows > fdes > 200


@pytest.mark.parametrize("architecture", ["arm64", "ppc64el", "armhf"])
def test_foreign_libc(architecture, figure):
    root = debian_root(architecture, "libc6-dbg")
    path, = root.glob("lib/*/libc.so.6")
    if architecture == "armhf":  # Its DWARF is .debug_frame, in the debug file.
        path = unstripped(root, path)
    fdes, rows = compare(path)
    figure(f"{architecture} libc: {rows:,} rows of {fdes:,} FDEs equal readelf's")
    assert rows > fdes > 200


@pytest.mark.parametrize("build", [
    "gcc -static",  # no .eh_frame_hdr
    "gcc -g -fno-asynchronous-unwind-tables",
    "gcc -g -gdwarf64 -fno-dwarf2-cfi-asm -fno-asynchronous-unwind-tables",
    "gcc -mcmodel=large -fno-dwarf2-cfi-asm",
    "clang -g -fno-asynchronous-unwind-tables -fuse-ld=lld",
])
def test_other_dialects(build):
    compiler, *flags = build.split()
    source = Path(__file__).with_name("stepped.c")
    fdes, rows = compare(compile_sources("stepped", [source], compiler, ["-O2", *flags, "-lm"]))
    assert rows > fdes > 20
