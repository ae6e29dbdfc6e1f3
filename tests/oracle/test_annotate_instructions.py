"""The instructions that `annotate` shows, on every architecture, against objdump."""

import re
import shutil

import pytest

from harness.annotating import AddressBuilder, annotate, objdump, sampled, symbols
from harness.build import compile_sources, output_of
from harness.paths import WORKLOADS

# For each instruction set, the prefix of its tools and the compiler's flags.
SETS = {
    "x86_64": ("", []),
    "i386": ("", ["-m32"]),
    "arm64": ("aarch64-linux-gnu-", []),
    "arm": ("arm-linux-gnueabihf-", ["-marm"]),
    "thumb": ("arm-linux-gnueabihf-", ["-mthumb"]),
    "ppc64le": ("powerpc64le-linux-gnu-", []),
}
BRANCH = re.compile(r"(?:bnd |addr32 +)?(?:j|call|loop|xbegin|c?b|tbn?z)[^#@;]*?[ ,](\w+) <")
DATA = re.compile(r"\.(word|short|byte|long|inst)\b")
ALIASES = "ldr=pop str=push pop=ldmia push=stmdb sub=subf rldicl=srdi".split()


def build(name, *flags):
    prefix, own_flags = SETS[name]
    return compile_sources("hot", ["annotate/hot.c"], f"{prefix}gcc", ["-O2", *own_flags, *flags])


def listing_of(program, starts, folder, *options):
    """Annotates the functions at `starts`, which the profile gives one name."""
    profile = AddressBuilder(program, name="all")
    for start in starts:
        profile.add([start], 1)
    return annotate("--all", "--no-lines", *options, "all", profile.save(folder / "all.pb.gz"))


def target_of(text):
    return (match := BRANCH.match(text)) and int(match[1], 16)


def mnemonics_agree(ours, theirs):
    """Allows for suffixes of size, and for the aliases that only one of the two prefers."""
    ours, theirs = (re.sub(r"\.[nw]$", "", each) for each in (ours, theirs))
    return (ours[0] == "." == theirs[0] or ours in (theirs, *(theirs + size for size in "bwlq"))
            or f"{ours}={theirs}" in ALIASES)


def differences(listing, expected, ranges):
    """Lists where the two disagree on the start of an instruction or on a branch's target."""
    def code(texts):
        return {address: texts[address] for span in ranges for address in span
                if address in texts and not DATA.match(texts[address])}

    # Where a jump leads past `lock`, we show that prefix alone. LLVM lacks Arm's obsolete FPA.
    expected = {address: text for address, text in expected.items()
                if not re.match("(ld|st)fp ", text)}
    expected |= {address + 1: expected[address].removeprefix("lock ")
                 for address, row in listing.instructions.items() if row.text == "lock"}
    ours = code({address: row.text for address, row in listing.instructions.items()})
    theirs = code(expected)
    assert theirs
    return len(theirs), [
        (hex(address), ours.get(address), theirs.get(address))
        for address in sorted(ours.keys() | theirs.keys())
        if address not in ours or address not in theirs or ours[address].startswith("?")
        or target_of(ours[address]) != target_of(theirs[address])]


@pytest.mark.parametrize("is_stripped", [False, True], ids=["whole", "stripped"])
@pytest.mark.parametrize("name", SETS)
def test_a_program_is_disassembled_as_by_objdump(name, is_stripped, tmp_path):
    # Without unwind tables, nothing would give the bounds of a stripped function.
    program, prefix = build(name, "-funwind-tables"), SETS[name][0]
    ranges = [span for symbol, span in symbols(program).items()
              if symbol.split(".")[0] in ("crunch", "choose", "scale", "complain")]
    copy = shutil.copy(program, tmp_path)
    if is_stripped:
        output_of(f"{prefix}strip", copy)
    listing = listing_of(copy, [span.start for span in ranges], tmp_path)
    expected = objdump(program, prefix)
    assert differences(listing, expected, ranges)[1] == []
    assert ("Arm or Thumb" in listing.warnings) == (is_stripped and name in ("arm", "thumb"))
    assert {(ours, theirs) for address, row in listing.instructions.items()
            for ours, theirs in [(row.text.split()[0], expected.get(address, ".").split()[0])]
            if not mnemonics_agree(ours, theirs)} == set()


@pytest.mark.parametrize("name", SETS)
def test_calls_are_named_and_get_the_time_of_their_callees(name, tmp_path):
    program = build(name, "-g")
    functions, expected = symbols(program), objdump(program, SETS[name][0])
    addresses = [address for address in functions["crunch"] if address in expected]
    call = next(address for address in addresses if "<choose" in expected[address])
    after = addresses[addresses.index(call) + 1]
    profile = (AddressBuilder(program).add([after - 1, functions["choose"].start], 5)
               .add([after], 2).save(tmp_path / "calls.pb.gz"))
    # The program comes from a cache, and so may be older than its source, or from another checkout.
    listing = annotate("--newer-source", "--source-dir", WORKLOADS / "annotate", "crunch", profile)
    assert sampled(listing.instructions) == {call: (0, 5), after: (2, 2)}
    assert listing.instructions[call].text.endswith(" <choose>")
    assert any(row.text.endswith("<rand@plt>") for row in listing.instructions.values())
    assert any("the line that calls" in row.text and row.counts[1] >= 5
               for row in listing.lines.values())
    assert "> mix mix.h:" in listing.text and any(">" in each for each in listing.margins.values())


@pytest.mark.parametrize("name, source, texts", [
    ("x86_64", "vpternlogd $1,%zmm1,%zmm2,%zmm3{%k1}; kmovq %k1,%rax; tdpbssd %tmm1,%tmm2,%tmm3;"
     "lock xadd %eax,(%rdi); rep movsb",
     ["vpternlogd", "kmovq", "tdpbssd", "lock +xadd", "rep +movsb"]),
    ("arm64", ".arch armv9-a+memtag\nld1b z0.b,p0/z,[x1]; whilelo p0.b,x1,x2; ldadd w0,w1,[x2];"
     "paciasp; irg x0,x1", ["ld1b", "whilelo", "ldadd", "paciasp", "irg"]),
    ("ppc64le", ".machine power10\nlxvx 1,2,3; modud 3,4,5; pld 3,8(4); brd 3,4",
     ["lxvx +vs1, r2, r3", "modud", "pld", "brd"])], ids=["avx512", "sve", "power10"])
def test_recent_extensions_are_known(name, source, texts, tmp_path):
    listing = assembled_listing(name, source, tmp_path)
    assert len(listing.instructions) == len(texts)
    for row, text in zip(listing.instructions.values(), texts):
        assert re.match(text, row.text)


def assembled_listing(name, source, folder, offsets=(0,)):
    (folder / "f.s").write_text(f".globl f\n.type f,%function\nf:\n{source}\n.size f,.-f\n")
    output_of(f"{SETS[name][0]}gcc", "-shared", "-nostdlib", folder / "f.s", "-o", folder / "f.so")
    start = symbols(folder / "f.so")["f"].start
    return listing_of(folder / "f.so", [start + offset for offset in offsets], folder)


def test_unknown_bytes_are_shown_and_what_follows_is_doubted_up_to_a_sample(tmp_path):
    # The second byte starts an instruction of five bytes, which would hide the sampled ret.
    listing = assembled_listing("x86_64", "nop; .byte 0x06, 0x90, 0xb8, 1; ret; int3; int3; int3",
                                tmp_path, offsets=(0, 5))
    assert [" ".join(row.text.split()) for row in listing.instructions.values()] == [
        "nop", ".byte 0x06", "? nop", ".byte 0xb8, 0x01", "retq", "int3", "int3", "int3"]
    assert "some bytes are no instruction" in listing.warnings


def test_code_without_bounds_ends_with_a_whole_instruction(tmp_path):
    (tmp_path / "f.s").write_text("nop\n" + "movabs $-1,%rax\n" * 20)
    output_of("gcc", "-shared", "-nostdlib", tmp_path / "f.s", "-o", tmp_path / "f.so")
    listing = listing_of(tmp_path / "f.so", [min(objdump(tmp_path / "f.so"))], tmp_path)
    assert [row.text.split()[0] for row in listing.instructions.values()] == [
        "nop", *["movabsq"] * 6]
    assert listing.warnings == ""


def test_a_jump_over_data_starts_an_instruction(tmp_path):
    listing = assembled_listing("x86_64", "jmp 1f; .byte 0xb8; 1: ret; nop; nop; nop", tmp_path)
    assert [row.text.split()[0] for row in listing.instructions.values()] == [
        "jmp", ".byte", "retq", "nop", "nop", "nop"]


def test_intel_syntax_and_a_call_through_the_got(tmp_path):
    program = build("x86_64", "-fno-plt")
    for syntax, pattern in ("att", r"callq +\*0x\w+\(%rip\)"), ("intel", r"call +qword ptr \[rip"):
        listing = listing_of(program, [symbols(program)["crunch"].start,
                                       symbols(program)["crunch.cold"].start], tmp_path,
                             f"--syntax={syntax}")
        assert re.search(pattern + r".*  # \w+ <rand>", listing.text)


def test_a_call_through_the_got_to_the_same_program_is_named(tmp_path):
    """Rust's programs call their standard library in this way."""
    program = build("x86_64", "-fno-plt", "-fPIC", "-Wl,--no-relax")
    listing = listing_of(program, [symbols(program)["crunch"].start], tmp_path)
    assert re.search(r"callq +\*.*  # \w+ <choose>", listing.text)


@pytest.mark.parametrize("name", [name for name in SETS if name != "arm"])
def test_all_of_a_static_libc_is_disassembled_as_by_objdump(name, tmp_path):
    program = build(name, "-static")
    ranges = sorted(set(symbols(program).values()), key=lambda span: span.start)
    expected, compared, wrong = objdump(program, SETS[name][0]), 0, []
    for at in range(0, len(ranges), 500):
        part = ranges[at:at + 500]
        count, found = differences(listing_of(program, [span.start for span in part], tmp_path),
                                   expected, part)
        compared += count
        wrong += found
    print(f"{name}: {compared} instructions, {len(wrong)} differ")
    assert compared > 50_000 and wrong == []
