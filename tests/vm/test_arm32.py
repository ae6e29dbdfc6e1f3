"""32-bit Arm tasks on Debian's arm64 kernel."""

import re

import pytest

import portable
from harness.cases import assert_truncated
from harness.checks import CHAIN, MAIN, assert_chain, assert_share, assert_work_sampled, has_chain
from harness.guest import (PART_RATE, PartRecording, cross_workload, guest_fixture, part, record,
                           shell)
from harness.programs import INPUTS
from portable import FRAME_POINTERS, NO_TABLES, WORK, calls_program

SECONDS = 0.009
RECORDS = [*FRAME_POINTERS, *NO_TABLES]
AAPCS = ["-mframe-chain=aapcs", *RECORDS]

# A compiler and its flags.
BUILDS = {
    "clang-arm": ["clang", "-marm", *RECORDS],
    "clang-thumb": ["clang", "-mthumb", *RECORDS],
    "aapcs-arm": ["clang-19", "-marm", *AAPCS],
    "aapcs-thumb": ["clang-19", "-mthumb", *AAPCS],
    "gcc-arm": ["gcc", "-marm", *RECORDS],
    "gcc-apcs": ["gcc", "-marm", "-mapcs-frame", *RECORDS],
    "gcc-thumb": ["gcc", "-mthumb", *RECORDS],
    "gcc-nothing": ["gcc", *NO_TABLES],
    "gcc-exidx": ["gcc", "-funwind-tables"],
    "clang-exidx": ["clang", "-marm", "-funwind-tables", "-fuse-ld=lld"],
    "gcc-debug-frame": ["gcc", "-g", *NO_TABLES],
    "clang-debug-frame": ["clang", "-mthumb", "-g", *NO_TABLES],
}
WITH_RECORDS = [name for name, build in BUILDS.items() if FRAME_POINTERS[0] in build]
WITH_TABLES = [name for name in BUILDS if name.endswith(("exidx", "debug-frame"))]
TABLES_ALONE = [*WITH_TABLES, "gcc-nothing"]
THUMB_POINTERS = {"clang-thumb": "r7", "gcc-thumb": "r7", "aapcs-thumb": "r11"}
MIXING = ["clang-thumb", "aapcs-thumb", "gcc-thumb", "gcc-nothing", "gcc-exidx"]
MIXED = [*MAIN, "mixed", "thumb_outer", "arm_outer", "arm_inner", "thumb_inner", *WORK]

RESTORER = re.compile(r"__default_(rt_)?sa_restorer")
UNNAMED = re.compile(r"libc\.so\.6\+0x\w+")
# The child's half of clone() lies past the end of that symbol.
IN_GLIBC = {portable.RETURN: RESTORER, portable.THREAD[0]: UNNAMED}
SHAPES = {case: [IN_GLIBC.get(name, name) for name in chain]
          for case, chain in portable.SHAPES.items()}
SIGPAGE_HANDLERS = ["arm", "arm-info", "thumb", "thumb-info"]
ENDINGS = {"cannot_unwind": "cannot-unwind", "refuses": "cannot-unwind",
           "spare_opcode": "spare-unwind-opcode"}


def program(name, build="gcc-nothing", *flags):
    compiler, *more = BUILDS[build]
    return cross_workload("armhf", name, *more, *flags, compiler=compiler)


def odd_frames(build="gcc-nothing"):
    return program("arm32/odd_frames", build)


def in_turn(options, commands):
    """Records a dict of commands in one run, because starting unspool takes longer than they do."""
    words = [word for command in commands.values() for word in [*command, ";"]]
    return record(*options.split(), "--", "sh", "-c", 'eval "$@"', "sh", *words, rate=PART_RATE)


class Turn(PartRecording):
    @property
    def working(self):
        """Leaves out the samples in which spin() reads the clock.

        libc and the vDSO are not built with the flags under test.
        """
        return super().working.where(lambda stack: stack.user_names[-1] == "spin")


def turn_of(recording, names, name):
    """The part of an in_turn() recording that one of its commands made."""
    report = recording.stdout.splitlines(keepends=True)[list(names).index(name)]
    return Turn(recording.status, report, recording.stderr, recording.path, recording.rate)


def chains(builds):
    return {build: [program("chain", build), SECONDS] for build in builds}


def cases():
    broken = program("broken_chain", "clang-exidx", *FRAME_POINTERS)
    return {
        **{f"calls-{name}": part(calls_program("armhf", *build), 0.06)
           for name, build in BUILDS.items()},
        **{f"mixed-{build}": part(odd_frames(build), SECONDS, "mixed") for build in MIXING},
        **{case: part(program("shapes"), SECONDS, case, 3000) for case in SHAPES},
        "fault-in-arm": part(program("shapes", "gcc-arm"), SECONDS, "fault"),
        **{f"sigpage-{kind}": part(odd_frames(), SECONDS, "without_restorer", kind)
           for kind in SIGPAGE_HANDLERS},
        **{case: part(odd_frames(), SECONDS, case)
           for case in [*ENDINGS, "in_vectors", "generated"]},
        "static": part(program("chain", "gcc-nothing", "-static"), SECONDS),
        "noreturn": part(program("noreturn"), SECONDS),
        "recursion": part(program("recursion"), SECONDS, 300),
        "threads": part(program("threads"), SECONDS, 3),
        "vdso": part(program("vdso"), SECONDS),
        "syscall": part(program("syscall"), SECONDS),
        "chain-loops": part(broken, SECONDS, 0),
        "chain-goes-back": part(broken, SECONDS, 4),
        "fp": in_turn("--unwind fp", chains(WITH_RECORDS)),
        "tables": in_turn("--unwind dwarf", chains(TABLES_ALONE)),
        "r7": in_turn("--thumb-fp r7", {
            **chains(THUMB_POINTERS),
            "generated": [odd_frames("clang-thumb"), SECONDS, "generated"]}),
        "r11": in_turn("--thumb-fp r11", chains(THUMB_POINTERS)),
        # From here on, libc has only what most machines have: no .debug_frame, and few symbols.
        "debug files removed": shell("rm -r /usr/lib/debug"),
        "bare-signal": record("--", program("shapes"), SECONDS, "alternate_in_thread",
                              rate=PART_RATE),
        "python3": record("--", "python3", INPUTS / "script.py", 0.05, rate=1999),
        "xz": record("--", "xz", "-6", "--keep", portable.text_file(), rate=1999),
    }


guest = guest_fixture("arm64", cases, "--icount", "0",
                      *(f"--package={name}:armhf" for name in ["libc6-dbg", "python3", "xz-utils"]))


@pytest.mark.parametrize("build", BUILDS)
def test_prologues_leaves_and_stubs(guest, build):
    portable.assert_calls_whole(guest[f"calls-{build}"], "armhf")


@pytest.mark.parametrize("case, chain", [
    *((f"mixed-{build}", MIXED) for build in MIXING),
    *SHAPES.items(),
    ("fault-in-arm", SHAPES["fault"]),
    ("static", CHAIN),
    ("noreturn", [*MAIN, "ends_in_a_call", "never_returns", "spin"]),
    ("recursion", [*MAIN, *["descend"] * 300, "spin"]),
    ("threads", [UNNAMED, "start_thread", "worker", "spin"]),
], ids=lambda value: value if isinstance(value, str) else "")
def test_chain(guest, case, chain):
    assert_chain(guest[case], chain)


@pytest.mark.parametrize("build", WITH_RECORDS)
def test_frame_pointers_alone_reach_libc(guest, build):
    assert_truncated(turn_of(guest["fp"], WITH_RECORDS, build), "no-frame-pointer", CHAIN[2:])


@pytest.mark.parametrize("build", THUMB_POINTERS)
@pytest.mark.parametrize("register", ["r7", "r11"])
def test_forced_thumb_fp(guest, build, register):
    recording = turn_of(guest[register], THUMB_POINTERS, build)
    if register == THUMB_POINTERS[build]:
        assert_chain(recording, CHAIN)
    else:
        assert_truncated(recording, "no-frame-pointer", ["inner", "spin"])


def test_generated_thumb_code_needs_thumb_fp(guest):
    generated = re.compile(r"\[anon\].*")
    assert_truncated(guest["generated"], "no-unwind-info", [generated, *WORK])
    assert_chain(turn_of(guest["r7"], [*THUMB_POINTERS, "generated"], "generated"),
                 [*MAIN, "generated", generated, *WORK])


@pytest.mark.parametrize("case", ENDINGS)
def test_table_that_ends_the_walk(guest, case):
    assert_truncated(guest[case], ENDINGS[case], [case, *WORK])


@pytest.mark.parametrize("build", TABLES_ALONE)
def test_tables_alone(guest, build):
    recording = turn_of(guest["tables"], TABLES_ALONE, build)
    if build in WITH_TABLES:
        assert_chain(recording, CHAIN)
    else:
        assert_truncated(recording, "cannot-unwind", ["spin"])


@pytest.mark.parametrize("case", ["chain-loops", "chain-goes-back"])
def test_broken_chain(guest, case):
    assert_truncated(guest[case], "no-progress", ["unsized", "misled", "spin"])


@pytest.mark.parametrize("kind", SIGPAGE_HANDLERS)
def test_return_into_sigpage(guest, kind):
    assert_chain(guest[f"sigpage-{kind}"], [
     *MAIN, "without_restorer", "syscall", re.compile(r"\[sigpage\]\+0x\w+"),
     f"{kind.removesuffix('-info')}_handler", *WORK])


def test_helper_in_vectors(guest):
    assert_work_sampled(guest["in_vectors"])
    stacks = guest["in_vectors"].working
    inside = stacks.where(lambda stack: stack.frames[-1].path == "[vectors]")
    assert inside.samples > stacks.samples / 2
    assert_share(inside, lambda stack: has_chain(
        stack, [*MAIN, "in_vectors", re.compile(r"\[vectors\]\+0xf[6-9]\w")]))


@pytest.mark.parametrize("case, callers", [("vdso", ["read_clock"]),
                                           ("syscall", ["read_zeros"])])
def test_below_libc(guest, case, callers):
    chain = [*MAIN, *callers]
    assert_work_sampled(guest[case])
    assert_share(guest[case].working, lambda stack: stack.user_names[:len(chain)] == chain
                 and stack.labels["unwind"] == "complete")


def test_libc_without_debug_files(guest):
    chain = [UNNAMED if name == "start_thread" else name for name in SHAPES["alternate_in_thread"]]
    assert_chain(guest["bare-signal"], chain)


@pytest.mark.parametrize("name", ["python3", "xz"])
def test_debians_programs_reach_their_root(guest, name, record_property):
    """Neither program has any unwind table."""
    stacks = guest[name].profile.stacks
    whole = stacks.where(lambda stack: stack.labels["unwind"] == "complete")
    record_property("figure", f"armhf {name}: {whole.samples} of {stacks.samples} stacks are whole")
    assert any("arm-linux-gnueabihf" in frame.path for stack in whole for frame in stack.frames)
    portable.assert_programs_whole(guest[name])
