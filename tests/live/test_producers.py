"""One call chain with unwind tables, as many compilers, linkers and packagers produce it."""

import re
import shutil

import pytest

from harness.build import NO_FRAME_POINTERS, RUSTC, compile_sources, output_of, workload
from harness.cases import SECONDS, scenario, twin_chain, twin_library
from harness.checks import CHAIN, MAIN, THREAD, assert_chain
from harness.paths import WORKLOADS

ONLY_DEBUG_FRAME = ["-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
TABLES_ONLY = ["--unwind", "dwarf"]


def check(lab, program, *options):
    assert_chain(lab.record(*options, "--", program, SECONDS), CHAIN)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-O0", "-O1", "-Os", "-O3", "-O3 -flto",
                                   "-fcf-protection -fstack-protector-all -fno-plt"])
def test_compiler(lab, compiler, flags):
    linker = ["-fuse-ld=lld"] * (compiler == "clang")
    check(lab, workload("chain", *flags.split(), *linker, compiler=compiler))


@pytest.mark.parametrize("compiler, flag, part", [
    ("gcc", "-freorder-blocks-and-partition", r"usual\.cold"),
    ("clang", "-fbasic-block-sections=all", r"usual\.__part\.\d+"),
], ids=["gcc", "clang"])
def test_function_split_in_parts(lab, compiler, flag, part):
    recording = lab.record("--", workload("cold", flag, compiler=compiler), 0.4)
    assert_chain(recording, [*MAIN, "usual", "rare", "spin"])
    assert all(re.fullmatch(part, caller.system_name) for stack in recording.working
               for caller, callee in zip(stack.frames, stack.frames[1:]) if callee.name == "rare")


@pytest.mark.parametrize("linker, linking", [
    (linker, linking) for linker in ["bfd", "gold", "lld", "mold"]
    for linking in ["-pie", "-no-pie", "-static", "-static-pie"]
    if (linker, linking) != ("gold", "-static-pie")])  # gold cannot make one
def test_linker(lab, linker, linking):
    check(lab, workload("chain", f"-fuse-ld={linker}", linking))


@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
def test_linker_of_a_library(lab, linker):
    command = scenario("loader", "deleted", twin_library("alpha", f"-fuse-ld={linker}"))
    assert_chain(lab.record("--", *command),
                 twin_chain("alpha", [*MAIN, "deleted", "use_first"]))


@pytest.mark.parametrize("flags", [
    "-Wl,--no-eh-frame-hdr", "-Wl,-z,max-page-size=0x200000", "-Wl,--build-id=none",
    "-fuse-ld=lld -Wl,--no-rosegment",
    "-no-pie -Wl,-Ttext=0x10000000"])
def test_layout(lab, flags):
    check(lab, workload("chain", *flags.split()))


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ""), ("clang", ""), ("gcc", "-gz"), ("gcc", "-gz=zlib-gnu"), ("clang", "-gdwarf64"),
    ("gcc", "-Wl,--compress-debug-sections=zstd")])
def test_only_debug_frame(lab, compiler, flags):
    program = workload("chain", *ONLY_DEBUG_FRAME, *flags.split(), compiler=compiler)
    assert "debug_frame" in output_of("readelf", "--sections", "--wide", program)
    check(lab, program, *TABLES_ONLY)


def test_debug_frame_in_a_separate_compressed_file(lab):
    program = shutil.copy(workload("chain", *ONLY_DEBUG_FRAME), lab.folder)
    output_of("objcopy", "--only-keep-debug", "--compress-debug-sections", program,
              f"{program}.debug")
    output_of("objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program)
    check(lab, program, *TABLES_ONLY)


def test_entry_point_that_is_compiled_c(lab):
    """Its table gives it a caller, as those of Zig and of glibc 2.28 do."""
    recording = lab.record("--", workload("bare", "-nostartfiles"))
    assert_chain(recording, ["_start", "spin"])


def test_two_code_segments_at_different_distances_from_their_offsets(lab):
    """BOLT produces this layout."""
    program = workload("chain", "-ffunction-sections", "-T", WORKLOADS / "far.ld")
    segments = re.findall(r"LOAD +(\w+) (\w+) .* R E", output_of("readelf", "-lW", program))
    assert len({int(address, 16) - int(offset, 16) for offset, address in segments}) > 1
    check(lab, program)


def test_program_that_patchelf_has_rearranged(lab):
    program = shutil.copy(workload("chain", "-no-pie"), lab.folder)
    output_of("patchelf", "--set-rpath", "/nowhere" * 1000, program)
    check(lab, program)


@pytest.mark.parametrize("hashes", ["gnu", "sysv"])
def test_program_without_section_headers(lab, hashes):
    """Names come from the symbols that the loader sees."""
    program = workload("chain", "-rdynamic", f"-Wl,--hash-style={hashes}")
    output_of("llvm-objcopy", "--strip-sections", program, lab.folder / "chain")
    check(lab, "./chain")


def rust_program(flags):
    support = compile_sources("workload.o", ["workload.c"], "gcc", [*NO_FRAME_POINTERS, "-c"])
    return compile_sources("chain", ["chain.rs"], RUSTC,
                           [*flags.split(), f"-Clink-arg={support}", "-Clink-arg=-lc"])


@pytest.mark.parametrize("flags, place, root", [
    ("-Copt-level=0", "main", MAIN), ("-Copt-level=3", "thread", THREAD),
    ("-Copt-level=3 -Cpanic=abort", "main", MAIN)], ids=["debug", "thread", "abort"])
def test_rust(lab, flags, place, root):
    recording = lab.record("--", rust_program(flags), SECONDS, place)
    # The runtime's frames depend on the compiler's version, but are the same in every sample.
    (commonest, _), = recording.working.tally(lambda stack: tuple(stack.user_names)).most_common(1)
    runtime = commonest[len(root):-3]
    assert all(re.search("std|core|chain", name) for name in runtime), runtime
    assert_chain(recording, [*root, *runtime, "outer", "inner", "spin"])
