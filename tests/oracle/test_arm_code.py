"""Checks the analysis of stripped 32-bit Arm code against objdump and .debug_frame."""

import bisect
import collections
import functools
import re

import pytest

import readelf
from harness.build import output_of
from harness.paths import BUILD
from roots import debian_root, unstripped

# Mapping symbols let objdump tell ARM, Thumb and constants apart. It prints Thumb in halfwords.
LINE = re.compile(r"^ *(\w+):\t(\w{8}|\w{4} \w{4}|\w{4}) +\t([a-z][\w.]*)\t?([^@<\n]*)", re.M)
CONDITION = r"(?:eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?(?:\.[nw])?"
CALL = re.compile(f"blx?{CONDITION}")
BRANCH = re.compile(f"b{CONDITION}|cbn?z")
# Assembly whose CFI is wrong in places. The last also returns by a convention of its own.
WRONG_CFI = ["strcmp", "__mpn_submul_1", "__gnu_mcount_nc"]
Instruction = collections.namedtuple("Instruction", "address size name operands")


@functools.cache
def libc():
    root = debian_root("armhf", "libc6-dbg")
    path = root / "lib/arm-linux-gnueabihf/libc.so.6"
    return path, unstripped(root, path)


@functools.cache
def instructions(path):
    """Lists the instructions. The address of a Thumb instruction has bit 0 set."""
    listing = output_of("arm-linux-gnueabihf-objdump", "--disassemble", "--section=.text", path)
    return [Instruction(int(address, 16) + (len(code) != 8), len(code.replace(" ", "")) // 2, name,
                        operands.strip())
            for address, code, name, operands in LINE.findall(listing)]


def list_size(operands):
    sizes = {"d": 8}
    return sum(sizes.get(first[0], 4) * (int(last[1:]) - int(first[1:]) + 1 if last else 1)
               for first, last in re.findall(r"(\w+)(?:-(\w+))?", operands[operands.index("{"):]))


def expected_move(name, operands):
    """Returns what the instruction adds to the stack pointer."""
    if re.match(r"v?push", name) or re.match(r"v?stmdb", name) and operands.startswith("sp!"):
        return -list_size(operands)
    if re.match(r"v?pop", name) or re.match(r"v?ldm", name) and operands.startswith("sp!"):
        return list_size(operands)
    if indexed := re.search(r"\[sp(?:\], #(-?\d+)|, #(-?\d+)\]!)", operands):
        return int(indexed[1] or indexed[2])
    if (amount := re.fullmatch(r"sp, (?:sp, )?#(\d+)", operands)) and name[:3] in ("add", "sub"):
        return int(amount[1]) * (1 if name[:3] == "add" else -1)
    return "?" if operands.startswith("sp,") and not re.match(r"cmp|v?st|v?ldm", name) else 0


def is_right(instruction, answer):
    size, flow, target, move = answer.split()
    direct = re.search(r"(?:^|, )([0-9a-f]+)$", instruction.operands)
    if CALL.fullmatch(instruction.name) or BRANCH.fullmatch(instruction.name):
        flows = {"call" if CALL.fullmatch(instruction.name) else "jump"}
        if direct and int(target, 16) & ~1 != int(direct[1], 16):
            return False
    elif instruction.operands == "pc" and instruction.name == "bx":
        flows = {"jump"}
    elif re.match(r"bx|tb[bh]", instruction.name) or re.match(
            r"pc,|.*pc}", instruction.operands) and not re.match("push|st|pl", instruction.name):
        flows = {"return", "computed"}
    else:
        flows = {"stop" if re.match("udf|bkpt", instruction.name) else "next"}
    return int(size) == instruction.size and flow in flows and (
        flow != "next" or move == str(expected_move(instruction.name, instruction.operands)))


def test_decoders(figure):
    stripped, whole = libc()
    listing = [item for item in instructions(whole)
               if not re.fullmatch(r"r0(, r0)+", item.operands)]  # Zeros are padding.
    answers = output_of(BUILD / "tests/tools/instructions", stripped,
                        input="".join(f"{item.address:x}\n" for item in listing)).splitlines()
    wrong = [(hex(item.address), item, answer)
             for item, answer in zip(listing, answers, strict=True) if not is_right(item, answer)]
    assert not wrong, (len(wrong), wrong[:10])
    assert len(listing) > 200_000
    figure(f"Arm decoders: {len(listing):,} instructions of libc agree with objdump")


def table_rows(path):
    """Returns a function from an address to its CFA and its rule for lr, or None."""
    rows = sorted((first, end, row.split()[0], dict(zip(names, row.split()[1:])).get("ra", "u"))
                  for _, end, _, names, table in readelf.fdes(path) for first, row in table
                  if first < end)

    def at(address):
        _, end, cfa, link = rows[bisect.bisect(rows, (address + 1,)) - 1]
        return (cfa, link) if rows[0][0] <= address < end else None

    return at


def is_in_mid_release(before):
    """gcc frees a large frame in two steps, and its CFI describes both after the second."""
    return any(item.name.startswith("add") and re.fullmatch(r"(sp|r7), \1, #\d{4,}", item.operands)
               for item in before)


def function_spans(path, names):
    rows = (line.split() for line in output_of("nm", "--print-size", path).splitlines())
    return [range(int(row[0], 16) & ~1, int(row[0], 16) + int(row[1], 16))
            for row in rows if len(row) == 4 and row[3] in names]


def compare(stripped, whole, returns, stride):
    """Counts the locations by verdict, and lists the wrong ones."""
    row_at = table_rows(whole)
    listing = instructions(whole)
    left_out = function_spans(whole, WRONG_CFI)
    locations = [(item.address + item.size * returns, row) for n, item in enumerate(listing)
                 if (CALL.fullmatch(item.name) if returns else not item.name.startswith("nop"))
                 and (row := row_at(item.address & ~1))
                 and not is_in_mid_release(listing[n - 3:n])
                 and not any(item.address in span for span in left_out)][::stride]
    questions = "".join(f"{pc:x}{'r' * returns}\n" for pc, _ in locations)
    answers = output_of(BUILD / "tests/tools/inferred_rows", stripped, input=questions).split("\n")
    verdicts, wrong = collections.Counter(), []
    for (pc, (cfa, link)), answer in zip(locations, answers):
        ours = dict(re.findall(r" (\d+)=(\S+)", answer)).get("14", "u")
        if not answer:
            verdicts["unknown"] += 1
        elif not answer.startswith(re.match(r"r\d+", cfa)[0] + "+"):
            verdicts["by another register"] += 1
        # Just after a push, both the register and its copy hold.
        elif answer.split()[0] == cfa and (ours == link or not returns and "u" in (ours, link)):
            verdicts["right"] += 1
        else:
            wrong.append(f"{pc:#x}: {cfa} {link}, but we have {answer.split()[0]} {ours}")
    return verdicts, wrong


@pytest.mark.parametrize("returns, stride", [(True, 3), (False, 41)], ids=["calls", "anywhere"])
def test_analysis(returns, stride, figure):
    verdicts, wrong = compare(*libc(), returns, stride)
    figure(f"Arm analysis of libc, {'at calls' if returns else 'anywhere'}: {dict(verdicts)}")
    assert not wrong, "\n".join(wrong)
    assert verdicts["unknown"] < 0.02 * verdicts.total()
