"""`unspool annotate` on real recordings, against `go tool pprof`, and with what serves files."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness.annotating import annotate, sampled, symbols
from harness.build import go_program, output_of
from harness.daemon import Daemon
from harness.jdks import DEBIAN, compile_java, home_of
from harness.paths import WORKLOADS
from harness.recording import in_private_mounts
from harness.reporting import report
from live.test_names_debuginfod import URL, Server

SOURCES = WORKLOADS / "annotate"
ROUNDS = 4_000_000


def warnings_about_files(listing):
    """Leaves out the warning of lost samples, since a busy kernel skips a few."""
    return [line for line in listing.warnings.splitlines() if "samples were lost" not in line]


def build(lab, compiler="gcc", folder=None):
    """Builds from a copy of the sources, because a cached program names another checkout's."""
    sources = shutil.copytree(SOURCES, lab.folder / "src")
    program = (folder or lab.folder) / "hot"
    output_of(compiler, "-O2", "-g", sources / "hot.c", "-o", program)
    return program


def pprof_counts(command, function, program, profile):
    """Returns the flat and cum counts by line or by address."""
    text = output_of("go", "tool", "pprof", "-sample_index=samples", "-symbolize=none", command,
                     function, program, profile)
    rows = re.findall(r"^ +(\d+|\.) +(\d+) +([0-9a-f]+):", text, re.M)
    assert rows
    return {int(place, 16 if command == "-disasm" else 10): (int(own.replace(".", "0")), int(total))
            for own, total, place in rows}


def assert_instructions_agree(listing, function, program, path):
    """pprof stops one byte before a function's end, and so leaves out a last `ret`."""
    ours = sampled(listing.instructions)
    ours.pop(symbols(program)[function].stop - 1, None)
    assert ours == pprof_counts("-disasm", function, program, path)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_lines_and_instructions_agree_with_go_tool_pprof(lab, compiler):
    program = build(lab, compiler)
    path = lab.record("--", program, ROUNDS, lines=True).path
    for function in "crunch", "mix", "choose":
        listing = annotate(function, path)
        assert not warnings_about_files(listing)
        assert sampled(listing.lines) == pprof_counts("-list", f"^{function}$", program, path)
        if function != "mix":
            assert_instructions_agree(listing, function, program, path)


def test_a_profile_of_go_agrees_with_go_tool_pprof(lab):
    """Go's runtime writes this one, with its own mappings."""
    program, path = go_program("profiled", ["report/profiled.go"]), lab.folder / "cpu"
    output_of(program, path, lab.folder / "heap", 4)
    function = re.findall(r"%  (main\.\w+)$", report(path), re.M)[0]
    listing = annotate("--all", function, path)
    assert sampled(listing.lines) == pprof_counts("-list", f"{function}$", program, path)
    assert_instructions_agree(listing, function, program, path)


def test_a_recording_without_lines_gets_them_from_the_program(lab):
    listing = annotate("mix", lab.record("--", build(lab), ROUNDS).path)
    assert any("the inlined line" in row.text and row.counts[0] for row in listing.lines.values())


def test_the_vdso_has_instructions(lab):
    recording = lab.record("--", "/usr/bin/python3", "-c",
                           "import time\nfor _ in range(10**6): time.monotonic()")
    name = recording.profile.stacks.where(lambda stack: stack.frames[-1].path == "[vdso]").tally(
        lambda stack: stack.names[-1]).most_common(1)[0][0]
    listing = annotate(name, recording.path)
    assert "in [vdso]" in listing.headings[0] and sampled(listing.instructions)


def hottest_line(listing):
    return max(listing.lines.values(), key=lambda row: row.counts[1]).text


def test_the_lines_of_python(lab):
    listing = annotate("crunch", lab.record("--", "/usr/bin/python3", SOURCES / "lines.py").path)
    assert "the hot line" in hottest_line(listing)
    assert not warnings_about_files(listing) and not listing.instructions


def test_the_lines_of_java(lab):
    folder = lab.folder / "src/main/java/shop"
    folder.mkdir(parents=True)
    shutil.copy(SOURCES / "Lines.java", folder)
    path = lab.record("--", home_of(DEBIAN) / "bin/java", "-XX:+UnlockDiagnosticVMOptions",
                      "-XX:+DebugNonSafepoints", "-cp", compile_java([SOURCES / "Lines.java"]),
                      "shop.Lines", rate=999).path
    assert "the hot line" in hottest_line(annotate("crunch", path, cwd=lab.folder))
    assert "the hot line" in hottest_line(annotate("--source-dir", SOURCES, "crunch", path))


def test_the_lines_of_a_jitdump(lab):
    code = lab.folder / "hot.ll"
    output_of("clang", "-O2", "-g", "-S", "-emit-llvm", SOURCES / "hot.c", "-o", code)
    path = lab.record("--", "env", f"JITDUMPDIR={lab.folder}", "lli", "--jit-kind=mcjit", code,
                      ROUNDS, lines=True).path
    listing = annotate("crunch", path, cwd="/")
    assert "the line that calls" in hottest_line(listing) and not listing.instructions


def test_debuginfod_has_the_program_and_its_source(lab):
    server = Server(lab)
    program = build(lab, folder=server.served)
    server.start(program)
    output_of("strip", program, "-o", lab.folder / "stripped")
    path = lab.record("--", lab.folder / "stripped", ROUNDS).path
    os.remove(lab.folder / "stripped")
    # The server still sees the sources, but `annotate` does not.
    hiding = in_private_mounts(f'mount -t tmpfs none {lab.folder}/src; exec "$@"')
    listing = annotate("crunch", path, under=[*server.inside, *hiding], env={
        "no_proxy": "*", "DEBUGINFOD_URLS": URL, "DEBUGINFOD_CACHE_PATH": str(server.cache)})
    assert listing.headings[0].endswith("hot.c (from debuginfod)")
    assert "the line that calls" in hottest_line(listing) and sampled(listing.instructions)


def test_without_llvm_there_are_still_lines(lab):
    path = lab.record("--", build(lab), ROUNDS, lines=True).path
    libraries = {each.resolve() for each in Path("/usr/lib").glob("*/libLLVM*.so*")}
    hiding = "".join(f"mount --bind /dev/null {library}; " for library in libraries)
    listing = annotate("crunch", path, under=in_private_mounts(hiding + 'exec "$@"'))
    assert "install LLVM's library" in listing.warnings
    assert sampled(listing.lines) and not listing.instructions


def test_the_service_serves_no_source_and_its_store_can_be_annotated(lab):
    target = lab.spawn(build(lab), 10**12)
    daemon = Daemon(lab, target, interval=0.2)
    daemon.wait_for_more("store_writes_total", 2)
    pages = [daemon.get(path) for path in ("/", "/?source=1", "/profile?format=html&source=on")]
    assert b"crunch" in pages[0].body
    assert not any(b"the plain line" in page.body or b"code-data" in page.body for page in pages)
    daemon.stop()
    assert "the plain line" in annotate("crunch", daemon.store).text
