"""Where names come from: symbol tables, separate debug files, or the unwind tables alone."""

import shutil

import pytest

from harness.build import output_of, workload
from harness.checks import CHAIN, MAIN, assert_chain
from harness.elf import build_id, symbol_addresses
from harness.recording import in_private_mounts


def strip(program, folder):
    output_of("strip", "-o", folder / program.name, program)
    return folder / program.name


def extract_debug_file(program, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    output_of("objcopy", "--only-keep-debug", program, path)
    return path


def nameless_chain(program):
    """CHAIN as a stripped copy shows it. In a PIE from GNU ld, addresses are file offsets."""
    own = symbol_addresses(program)
    return [f"chain+{own[name]:#x}" if name in own else name for name in CHAIN]


def test_stripped_program_is_named_by_function_starts(lab):
    program = workload("chain")
    assert_chain(lab.record("--", strip(program, lab.folder), 0.3), nameless_chain(program))


def test_dynamic_symbols(lab):
    assert_chain(lab.record("--", strip(workload("chain", "-rdynamic"), lab.folder), 0.3), CHAIN)


def test_unexported_function_does_not_borrow_a_neighbours_name(lab):
    program = workload("chain", "-Wl,--export-dynamic-symbol=inner")
    chain = nameless_chain(program)
    chain[CHAIN.index("inner")] = "inner"
    assert_chain(lab.record("--", strip(program, lab.folder), 0.3), chain)


@pytest.mark.parametrize("place", ["chain.debug", ".debug/chain.debug"])
@pytest.mark.parametrize("style", ["sha1", "none"])
def test_debug_file_by_debuglink(lab, place, style):
    program = workload("chain", "-g", f"-Wl,--build-id={style}")
    stripped = strip(program, lab.folder)
    debug_file = extract_debug_file(program, lab.folder / place)
    output_of("objcopy", f"--add-gnu-debuglink={debug_file}", stripped)
    assert_chain(lab.record("--", stripped, 0.3), CHAIN)


@pytest.mark.parametrize("style", ["sha1", "none"])
def test_debuglink_to_another_builds_file_is_ignored(lab, style):
    flags = ["-g", f"-Wl,--build-id={style}"]
    program = workload("chain", *flags)
    stripped = strip(program, lab.folder)
    debug_file = extract_debug_file(program, lab.folder / "chain.debug")
    output_of("objcopy", f"--add-gnu-debuglink={debug_file}", stripped)
    extract_debug_file(workload("split", *flags), debug_file)
    assert_chain(lab.record("--", stripped, 0.3), nameless_chain(program))


def test_debug_file_by_build_id(lab):
    program = workload("chain", "-g")
    libc = "/lib/x86_64-linux-gnu/libc.so.6"

    def place(path):
        digits = build_id(path)
        return f".build-id/{digits[:2]}/{digits[2:]}.debug"

    extract_debug_file(program, lab.folder / "debug" / place(program))
    libc_copy = lab.folder / "debug" / place(libc)
    libc_copy.parent.mkdir(exist_ok=True)
    shutil.copy(f"/usr/lib/debug/{place(libc)}", libc_copy)
    recording = lab.record("--", strip(program, lab.folder), 0.3,
                           under=in_private_mounts('mount --bind debug /usr/lib/debug; exec "$@"'))
    assert_chain(recording, CHAIN)


def test_of_several_aliases_the_public_one_wins(lab):
    assert_chain(lab.record("--", workload("aliases"), 0.3), [*MAIN, "transfer", "spin"])
