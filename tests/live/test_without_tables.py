"""Code that has no unwind tables, musl's included, under each --unwind method."""

import re

import pytest

from harness.build import output_of, workload
from harness.cases import I386_STATIC, SECONDS, assert_truncated, read_until_ready, scenario
from harness.checks import CHAIN, MAIN, assert_chain, assert_share, assert_work_sampled

NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
FRAME_POINTERS = "-fno-omit-frame-pointer"
OURS = CHAIN[len(MAIN) - 1:]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", [FRAME_POINTERS]), ("gcc", []), ("gcc", ["-O0"]),
    ("clang", [FRAME_POINTERS]), ("clang", []), ("clang", I386_STATIC)], ids=str)
def test_tables_take_over_above_it(lab, compiler, flags):
    program = workload("chain", *NO_TABLES, *flags, compiler=compiler)
    assert_chain(lab.record("--", program, SECONDS), CHAIN)


def test_between_two_parts_that_have_tables(lab):
    recording = lab.record("--", workload("callback", *NO_TABLES, FRAME_POINTERS), SECONDS)
    assert_chain(recording, [*MAIN, "qsort_r", re.compile(r"msort_with_tmp\S*"), "compare",
                             "spin"])


@pytest.mark.parametrize("flags", [[FRAME_POINTERS], [], ["-O0"]], ids=str)
def test_without_symbols_either(lab, flags):
    """addr2line names the addresses, from the file as it was before it was stripped."""
    program = workload("chain", *NO_TABLES, *flags)
    output_of("strip", "-o", lab.folder / "stripped", program)
    recording = lab.record("--no-kernel", "--", "./stripped", 0.3)
    assert_work_sampled(recording)
    addresses = sorted({frame.address for stack in recording.working for frame in stack.frames
                        if frame.name.startswith("stripped+")})
    names = dict(zip(addresses, output_of("addr2line", "-fe", program,
                                          *map(hex, addresses)).splitlines()[::2]))
    assert_share(recording.working, lambda stack: stack.labels["unwind"] == "complete" and [
        names[frame.address] if frame.name.startswith("stripped+") else frame.name
        for frame in stack.frames][:len(CHAIN)] == CHAIN)


def test_method_dwarf_stops_at_it(lab):
    program = workload("chain", *NO_TABLES, FRAME_POINTERS)
    assert_truncated(lab.record("--unwind", "dwarf", "--", program, SECONDS), "no-unwind-info",
                     ["spin"])


def test_method_fp_stops_at_the_first_caller_without_one(lab):
    """Debian's libc keeps no frame pointer, and this method must not use its tables."""
    recording = lab.record("--unwind", "fp", "--", workload("chain", FRAME_POINTERS), SECONDS)
    assert_truncated(recording, "no-frame-pointer", ["__libc_start_call_main", *OURS])


def test_method_fp_in_a_program_that_keeps_none(lab):
    recording = lab.record("--unwind", "fp", "--", workload("chain"), SECONDS)
    assert_truncated(recording, "no-frame-pointer", ["inner", "spin"])


@pytest.mark.parametrize("bait", ["record", "number"])
def test_frame_pointer_in_general_use(lab, bait):
    assert_chain(lab.record("--", *scenario("decoy", "in_file", bait)),
                 [*MAIN, "in_file", "baited", "misled", "spin"])


def test_method_fp_is_not_misled(lab):
    recording = lab.record("--unwind", "fp", "--", *scenario("decoy", "in_file", "record"))
    assert_truncated(recording, "no-frame-pointer", ["misled", "spin"])


@pytest.mark.parametrize("bait", ["code", "elsewhere", "number", "record"])
def test_frame_pointer_in_general_use_in_generated_code(lab, bait):
    assert_truncated(lab.record("--", *scenario("decoy", "generated", bait)), "no-frame-pointer",
                     ["[anon]", "spin"])


@pytest.mark.parametrize("flags", [[], [FRAME_POINTERS]], ids=str)
def test_generated_trampoline_without_a_frame_record(lab, flags):
    """Where its caller has a record, a walk by frame pointers would skip that caller."""
    session = lab.start("--", *scenario("decoy", "frameless", "number", flags=flags))
    read_until_ready(session.process)
    session.wait_until_sampling()
    assert_chain(session.finish(), [*MAIN, "frameless", "baited", "[anon]", "spin"])


def test_generated_function_without_a_record_does_not_hide_its_generated_caller(lab):
    session = lab.start("--", *scenario("decoy", "frameless_callee"))
    read_until_ready(session.process)
    session.wait_until_sampling()
    assert_chain(session.finish(), [*MAIN, "frameless_callee", "[anon]", "[anon]", "spin"])


def musl(name, *flags):
    """Linux's own headers come after musl's."""
    return workload(name, *flags, "-idirafter", "/usr/include", "-idirafter",
                    "/usr/include/x86_64-linux-gnu", compiler="musl-gcc")


def test_debians_musl_has_no_tables():
    """The tests of musl below depend on this."""
    frames = output_of("readelf", "--debug-dump=frames", "/lib/ld-musl-x86_64.so.1")
    assert frames.count(" FDE ") < 50


def local(name, linking):
    """The shared musl has no symbols for its local functions."""
    return name if linking == "-static" else re.compile(r"libc\.so\+0x[0-9a-f]+")


@pytest.mark.parametrize("linking", ["-static", "-pie"])
def test_musl(lab, linking):
    recording = lab.record("--", musl("chain", linking), SECONDS)
    assert_chain(recording, ["_start", local("libc_start_main_stage2", linking), *OURS])


@pytest.mark.parametrize("linking", ["-static", "-pie"])
def test_musl_thread(lab, linking):
    recording = lab.record("--", musl("life", linking), SECONDS, "relay")
    assert_chain(recording, [local("__clone", linking), local("start", linking),
                             "relay_runner", "spin"])


def test_musl_callback(lab):
    recording = lab.record("--", musl("callback", "-static"), SECONDS)
    assert_chain(recording, ["_start", "libc_start_main_stage2", "main", "qsort_r", "trinkle",
                             "compare", "spin"])
