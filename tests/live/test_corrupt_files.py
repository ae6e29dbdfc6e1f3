"""A program with damaged tables loses only its own stacks, and other programs keep theirs."""

import random
import re

import pytest

from harness.build import workload
from harness.checks import (CHAIN, MAIN, assert_share, assert_work_sampled, has_chain,
                            is_truncated_part)
from harness.elf import fde_span, section_span

# An FDE from gcc for x86-64 starts with its length, CIE pointer, start and size, and an empty
# augmentation.
FDE_HEADER_SIZE = 17
# These are the offsets of fields in Elf64_Ehdr.
E_SHOFF, E_SHNUM, E_SHSTRNDX = range(40, 48), range(60, 62), range(62, 64)


def record_damaged(lab, span, filling):
    """Runs chain.c with the bytes in `span` overwritten, and then an intact program.

    Returns the stacks of chain.c.
    """
    contents = bytearray(workload("chain").read_bytes())
    contents[span.start:span.stop] = filling.ljust(len(span), filling[-1:])[:len(span)]
    program = lab.folder / "chain"
    program.write_bytes(contents)
    program.chmod(0o755)

    recording = lab.record("--", "sh", "-ec", './chain 0.2; "$0" 0.2 1', workload("recursion"))
    assert_work_sampled(recording)
    damaged, intact = (recording.working.labelled(pid=tid) for tid, _ in recording.work_reports)
    assert_share(intact, lambda stack: has_chain(stack, [*MAIN, "descend", "spin"]))
    return damaged


@pytest.mark.parametrize("instructions", [
    b"\x3f\x00",
    b"\x0b\x00",
    b"\x0f\x03\x2f\xfd\xff\x00",
    b"\x0f\x01\x22\x00",
    b"\x0f\x7f\x00",
    b"\x0e\x00",
    b"\x0e\xff\xff\xff\x7f\x00",
], ids=["unknown opcode", "restore with nothing remembered", "endless expression",
        "expression underflows", "expression overruns", "frame of no size", "frame too large"])
def test_bad_cfi_truncates_at_its_function(lab, instructions):
    span = fde_span(workload("chain"), "inner")[FDE_HEADER_SIZE:]
    assert len(instructions) <= len(span)
    assert_share(record_damaged(lab, span, instructions), lambda stack: (
        is_truncated_part(stack, CHAIN) and stack.user_names[1:] == ["inner", "spin"]))


def test_overwritten_eh_frame_truncates_at_the_leaf(lab):
    stacks = record_damaged(lab, section_span(workload("chain"), ".eh_frame"), b"\xff")
    assert_share(stacks, lambda stack: is_truncated_part(stack, ["spin"]))


def test_overwritten_search_table_gives_no_false_frame(lab):
    # The version and the encodings stay intact, so that unspool goes on to read the counts and
    # pointers.
    span = section_span(workload("chain"), ".eh_frame_hdr")[4:]
    assert_share(record_damaged(lab, span, b"\x7f"),
                 lambda stack: has_chain(stack, CHAIN) or is_truncated_part(stack, CHAIN))


@pytest.mark.parametrize("part", [E_SHOFF, E_SHNUM, E_SHSTRNDX, ".symtab", ".strtab"],
                         ids=["e_shoff", "e_shnum", "e_shstrndx", ".symtab", ".strtab"])
def test_damaged_sections_cost_names_but_not_frames(lab, part):
    """unspool finds the unwind tables through the program headers, without any section."""
    span = section_span(workload("chain"), part) if isinstance(part, str) else part
    chain = [name if name.startswith("__libc") else re.compile(rf"{name}|chain\+0x\w+")
             for name in CHAIN]
    assert_share(record_damaged(lab, span, b"\xff"), lambda stack: has_chain(stack, chain))


@pytest.mark.parametrize("seed", range(3))
def test_random_bytes_for_cfi_give_a_reason(lab, seed):
    span = section_span(workload("chain"), ".eh_frame")
    stacks = record_damaged(lab, span, random.Random(seed).randbytes(len(span)))
    assert_share(stacks, lambda stack: is_truncated_part(stack, CHAIN))
