"""What unspool knows of each version of CPython, against its headers, its symbols and itself."""

import json
import re
import shutil

import pytest

from harness.build import output_of, workload
from harness.paths import BUILD, ROOT
from harness.python_stacks import SCRIPTS
from harness.pythons import (ALONE, DEBIAN, FOR_ARM64, RELEASES, abi_name, embedding_program,
                             every_release, for_releases, interpreter, library_of, minor_of,
                             mock_interpreter, prefix_of)

READER = BUILD / "tests/tools/python_reader"
TABLE = ROOT / "daemon/runtimes/python/layout_table.h"
UNSUPPORTED = "only versions 3.9 to 3.14 are supported"
DIFFERENT = "its structures differ from those of a standard build"


def recognise(path):
    return dict(line.split(" ", 1) for line in output_of(READER, "recognise", path).splitlines())


def assert_recognised(path, version, symbols_from=None):
    """The addresses must be those that readelf gives."""
    symbols = {name: (int(address, 16), int(size, 0)) for address, size, name in re.findall(
        r": (\w+) +(\w+) .* (_PyRuntime|_PyEval_EvalFrameDefault(?:\.cold)?)$",
        output_of("readelf", "--syms", "--wide", symbols_from or path), re.M)}

    def bounds(name):
        address, size = symbols.get(name, (0, 0))
        return f"{address:x} {address + size:x}"

    found = recognise(path)
    assert "obstacle" not in found
    assert (found["version"], found["runtime"], found["eval"], found["cold"]) == (
        version, f"{symbols['_PyRuntime'][0]:x}", bounds("_PyEval_EvalFrameDefault"),
        bounds("_PyEval_EvalFrameDefault.cold"))


@every_release
def test_programs_and_libraries_are_recognised(tmp_path, release):
    version = abi_name(release).removeprefix("python")
    assert_recognised(shutil.copy(interpreter(release), tmp_path / "program"), version)
    assert_recognised(library_of(release), version)
    output_of("strip", "-o", tmp_path / "stripped", library_of(release))
    assert_recognised(tmp_path / "stripped", version)
    output_of("llvm-objcopy", "--strip-sections", tmp_path / "stripped", tmp_path / "bare")
    assert_recognised(tmp_path / "bare", version, symbols_from=tmp_path / "stripped")


@for_releases(*RELEASES)
def test_arm64_programs_are_recognised(release):
    assert_recognised(prefix_of(release, *FOR_ARM64) / "bin/python3", release)


def test_embedded_interpreters_are_recognised():
    assert_recognised(embedding_program(DEBIAN, "stripped"), "3.11")
    assert_recognised(embedding_program(DEBIAN, "unexported"), "3.11")


def test_other_files_are_not_taken_for_python(tmp_path):
    assert not recognise(shutil.copy(workload("chain"), tmp_path / "python3.11"))
    assert not recognise(embedding_program(DEBIAN, "shared"))


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_offsets_of_states_come_from_the_file(style):
    found = recognise(mock_interpreter("-DTHREADS_OFFSET=7400", f"-Wl,--hash-style={style}"))
    assert (found["version"], found["threads"]) == ("3.13", "7400")


@pytest.mark.parametrize("flag, version, obstacle", [
    ("-DHEX_VERSION=0x030f00f0", "3.15", UNSUPPORTED),
    ("-DHEX_VERSION=0x040d00f0", "4.13", UNSUPPORTED),
    ("-DHEX_VERSION=0x030d00b4", "3.13", "it is an alpha or beta release"),
    ("-m32", "3.13", "it is a 32-bit build"),
    ("-DDEBUG_BUILD", "3.13", "it is a debug build"),
    ("-D_PyRuntime=renamed", "3.13", "it hides some of its symbols"),
    ("-DCODE_SIZE=216", "3.13", DIFFERENT),
    ('-DCOOKIE="absent"', "3.13", DIFFERENT),
    ("-DOWNER_OFFSET=78", "3.13", DIFFERENT),
    ("-DTHREADS_OFFSET=65536", "3.13", DIFFERENT),
])
def test_other_builds_are_refused(flag, version, obstacle):
    assert recognise(mock_interpreter(flag)) == {"version": version, "obstacle": obstacle}


def generate_layouts(compiler, prefixes):
    return output_of(ROOT / "scripts/python-layouts", "--compiler", compiler,
                     *(prefix / "include" / abi_name(release) for release, prefix in prefixes))


@pytest.mark.parametrize("builds", ["conda-latest", "conda-first", "conda-arm64"])
def test_layouts_are_those_of_the_headers(builds):
    """The first release of each version is here because a later one could have moved a field."""
    def prefix(release):
        if builds == "conda-first":
            return prefix_of(re.sub(r"(t?)$", r".0\1", release, count=1), *ALONE)
        return prefix_of(release, *FOR_ARM64 * (builds == "conda-arm64"))

    compiler = "aarch64-linux-gnu-gcc" if builds == "conda-arm64" else "gcc"
    prefixes = [(release, prefix(release)) for release in RELEASES]
    assert generate_layouts(compiler, prefixes) == TABLE.read_text()


def test_layout_is_that_of_debians_headers():
    def column(text, index):
        return [row.split(",")[index].strip() for row in re.findall(r"\{([\d, ]+)\}", text)]

    generated = column(generate_layouts("gcc", [(DEBIAN, prefix_of(DEBIAN))]), 0)
    assert generated == column(TABLE.read_text(), RELEASES.index("3.11")) != []


@every_release
def test_line_tables(figure, release):
    printed = output_of(interpreter(release), SCRIPTS / "line_tables.py",
                        60 if release == DEBIAN else 1000)
    codes = list(map(json.loads, printed.splitlines()))
    decoded = output_of(READER, "lines", minor_of(release),
                        input="".join(f"{first} {table}\n" for first, table, _ in codes))
    assert len(codes) > 1000
    for (first, table, expected), ranges in zip(codes, decoded.splitlines(), strict=True):
        lines = []
        for end, line in re.findall(r"(\d+):(\d+)", ranges):
            lines += [int(line)] * (min(int(end) // 2, len(expected)) - len(lines))
        assert lines + [0] * (len(expected) - len(lines)) == expected, (first, table)
    figure(f"Python {release}: the lines of {len(codes)} code objects are the interpreter's own")


def decode_strings(*inputs):
    return output_of(READER, "strings", input="".join(
        f"{width} {data.hex()}\n" for width, data in inputs)).splitlines()


@pytest.mark.parametrize("width, limit", [(1, 0x100), (2, 0x10000), (4, 0x110000)])
def test_every_character_is_encoded_as_python_does(width, limit):
    data = b"".join(code.to_bytes(width, "little") for code in range(1, limit))
    expected = b"".join(
        chr(code).encode(errors="surrogateescape" if 0xdc80 <= code <= 0xdcff else "surrogatepass")
        for code in range(1, limit))
    decoded, empty = map(bytes.fromhex, decode_strings((width, data), (width, b"")))
    assert (decoded, empty) == (expected, b"")


def test_invalid_strings_are_refused():
    inputs = [(1, b"a\0b"), (2, b"a\0b"), (4, b"\0\0\x11\0"), (3, b"abc"), (0, b"a"), (8, b"a" * 8)]
    assert decode_strings(*inputs) == ["invalid"] * len(inputs)
