"""The x86 decoder against objdump: each instruction's size, flow and effect on the stack."""

import re

import pytest

from harness.build import output_of
from harness.paths import BUILD

# libc has AVX-512 and x87 code, and libmvec little but vector code.
FILES = ["/lib/x86_64-linux-gnu/libc.so.6", "/lib/x86_64-linux-gnu/libmvec.so.1",
         "/usr/lib32/libc.so.6", "/usr/lib32/libm.so.6"]
LINE = re.compile(r"^ *(\w+):\t([0-9a-f ]+?) *\t(?:(?:bnd|notrack|repz|addr32|data16|rex\.W) )*"
                  r"(\S+) *([^#<\n]*?) *(?:[#<].*)?$", re.M)
STACK_POINTER = re.compile(r"(?:\$0x(\w+),|(-?0x\w+)\(%[er]sp\),|.*,)?%[er]sp")


def expected_flow(name, operands):
    """The flows that would be right, and the target."""
    direct = int(operands, 16) if re.fullmatch(r"[0-9a-f]+", operands) else 0
    if name == "call":
        return {"call"}, direct
    if name.startswith(("j", "loop")):
        return {"jump"} if direct else {"computed", "return"}, direct
    return {{"ret": "return", "hlt": "stop", "ud2": "stop", "int3": "stop"}.get(name, "next")}, 0


def expected_move(name, operands, word):
    write = STACK_POINTER.fullmatch(operands)
    if re.fullmatch(r"push[fl]?", name):
        return -word
    if name == "leave" or name == "pop" and write:
        return "?"
    if re.fullmatch(r"popf?", name):
        return word
    if not write or name in ("cmp", "test"):
        return 0
    if name in ("add", "sub") and write[1]:
        number = int.from_bytes(int(write[1], 16).to_bytes(word, "big"), "big", signed=True)
        return number if name == "add" else -number
    return int(write[2], 16) if name == "lea" and write[2] else "?"


def is_right(line, answer, word):
    address, code, name, operands = line
    size, flow, target, move = answer.split()
    flows, wanted_target = expected_flow(name, operands)
    if int(size) != len(code.split()):
        return False
    # i386 finds its own address by a call to the next instruction.
    if name == "call" and word == 4 and wanted_target == int(address, 16) + int(size):
        return (flow, move) == ("next", "-4")
    return flow in flows and int(target, 16) == wanted_target and (
        flow != "next" or move == str(expected_move(name, operands, word)))


@pytest.mark.parametrize("path", FILES)
def test_every_instruction(path, figure):
    listing = output_of("objdump", "--disassemble", "--insn-width=15", "--section=.text", path)
    # objdump shows fwait as one with the instruction after it.
    lines = [line for line in LINE.findall(listing) if not line[1].startswith("9b ")]
    answers = output_of(BUILD / "tests/tools/instructions", path,
                        input="".join(f"{line[0]}\n" for line in lines)).splitlines()
    word = 4 if "lib32" in path else 8
    wrong = [(line, answer) for line, answer in zip(lines, answers, strict=True)
             if not is_right(line, answer, word)]
    assert not wrong, (len(wrong), wrong[:10])
    assert len(lines) > 20000
    figure(f"x86 decoder: {len(lines):,} instructions of {path} agree with objdump")
