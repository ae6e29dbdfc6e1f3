"""arm64's registers and VG, and what the patches change: perf's VG, and chains of 32-bit tasks."""

import bisect
import collections
import re

import pytest

from harness.checks import assert_refused
from harness.elf import symbol_addresses
from harness.guest import Case, cross_workload, guest_fixture, record, shell
from harness.registers import (KERNEL_LOG, SAMPLES, assert_known, assert_no_warning, numbers,
                               parked, sample_lines)

VGS = {2, 4, 8, 32}
CHAIN = ["spin", "inner", "outer", "main"]
FRAMES = ["-fno-omit-frame-pointer", "-no-pie"]
# Without a record in the leaf, no walker of frame pointers can see the leaf's caller.
CLANG = [*FRAMES, "-mno-omit-leaf-frame-pointer", "-march=armv7-a"]
PRODUCERS = {
    "clang-thumb-r7": ("clang", *CLANG, "-mthumb"),
    "clang-thumb-r11": ("clang-19", *CLANG, "-mthumb", "-mframe-chain=aapcs"),
    "clang-arm": ("clang", *CLANG, "-marm"),
    "gcc-arm": ("gcc", *FRAMES, "-marm"),
    "gcc-apcs": ("gcc", *FRAMES, "-marm", "-mapcs-frame"),
}


def chain_program(producer):
    compiler, *flags = PRODUCERS[producer]
    return cross_workload("armhf", "chain", *flags, compiler=compiler)


def chain_cases(*producers):
    tracer = cross_workload("arm64", "registers/bpf_chain")
    return {("bpf", name): Case((tracer, chain_program(name), 0.5)) for name in producers}


def perf_chain_cases(producer):
    """Prints the raw records, as `perf script` otherwise adds a guess from a 64-bit unwinder."""
    script = 'perf record -BN -e cpu-clock:u -F 999 -g "$1" 0.5 >&2; perf script -D'
    return {("perf", producer): shell(script, chain_program(producer))}


def vector_length():
    return cross_workload("arm64", "arm64/vector_length_changes")


def perf_vg_case():
    """unspool and perf watch the same run."""
    return shell("""unspool record -F 999 --no-lines --regs x19,vg --samples samples.jsonl -- \\
                        perf record -B -N -e cpu-clock:u -F 999 --user-regs=x19,vg "$1" prctl 8
                    perf script -F sym,ip,uregs""", vector_length())


def stock_cases():
    lengths = ("--regs", "x19,x20,VG", "--reg-labels", *SAMPLES, "--", vector_length())
    return {
        "known": record("--regs", "all,lr", *SAMPLES, "--",
                        cross_workload("arm64", "registers/known"), 0.2),
        "known32": record("--regs", "all,lr", *SAMPLES, "--",
                          cross_workload("armhf", "registers/known"), 0.2),
        "prctl": record(*lengths, "prctl", 12),
        "ptrace": record(*lengths, "ptrace", 12),
        "open-vg": Case((cross_workload("arm64", "registers/open_vg"),)),
    } | chain_cases("clang-thumb-r7", "clang-thumb-r11", "gcc-apcs")


def patched_cases():
    return chain_cases(*PRODUCERS) | perf_chain_cases("clang-thumb-r7") | {
        "perf-vg": perf_vg_case(),
        "perf-dwarf": shell("perf record -B -N -e cpu-clock:u --call-graph dwarf true"),
        "log": KERNEL_LOG,
    }


def r11_cases():
    """This guest's CPU has no SVE."""
    return chain_cases("clang-thumb-r11", "clang-thumb-r7", "gcc-arm") | {
        "vg": record("--regs", "vg", *SAMPLES, "--", "echo", "ran"),
        "open-vg": Case((cross_workload("arm64", "registers/open_vg"),)),
        "log": KERNEL_LOG,
    }


stock = guest_fixture("arm64", stock_cases)
patched = guest_fixture("arm64", patched_cases, "--kernel", "patched", "--package", "linux-perf")
r11 = guest_fixture("arm64", r11_cases, "--kernel", "patched-thumb-r11", "--cpu", "cortex-a72")


def test_known_values(stock):
    state = parked(stock["known"])
    assert_known(state, [f"x{number}" for number in range(31)])
    assert (state["pc"], state["lr"], state["pstate"] & 0x1f) == (state["address"], state["x30"], 0)
    assert state["sp"] % 16 == 0 and state["vg"] in VGS and state["r0"] is None


def test_known_values_of_a_32_bit_task(stock):
    state = parked(stock["known32"])
    assert_known(state, [number != 13 and f"r{number}" for number in range(15)], 0x34567800)
    assert state["r15"] == state["pc"] == state["address"]
    assert (state["sp"], state["lr"]) == (state["r13"], state["r14"])
    assert state["pstate"] & 0x30 == 0x30 and state["x0"] is None and state["vg"] is None


def held(recording):
    return [numbers(line) for line in sample_lines(recording) if line["function"] == "holding"]


@pytest.mark.parametrize("means", ["prctl", "ptrace"])
def test_vg_follows_changes_from_sample_to_sample(stock, means):
    states = held(stock[means])
    assert all(state["vg"] == state["x19"] for state in states)
    assert {state["x20"] for state in states if state["x20"] == state["vg"]} == VGS
    assert sum(one["vg"] != other["vg"] for one, other in zip(states, states[1:])) >= 24


def test_vg_as_a_label(stock):
    stacks = stock["prctl"].profile.stacks.where(lambda stack: stack.names[-1] == "holding")
    for vg, count in collections.Counter(state["vg"] for state in held(stock["prctl"])).items():
        assert stacks.labelled(vg=hex(vg)).samples == count


def test_vg_is_refused_without_sve(r11):
    assert_refused(r11["vg"], '"vg"', "SVE", "x0-30", "r0-15")
    assert r11["open-vg"].stdout == "Invalid argument\n"


def test_perf_gets_vg_on_a_clock_only_when_patched(stock, patched):
    assert stock["open-vg"].stdout == "Operation not supported\n"
    assert patched["perf-dwarf"].status == 0, patched["perf-dwarf"].stderr

    ours = {(state["x19"], state["vg"]) for state in held(patched["perf-vg"])}
    perfs = {(int(x19, 16), int(vg, 16)) for x19, vg in re.findall(
        r"holding.* x19:(\w+) +vg:(\w+)", patched["perf-vg"].stdout)}
    assert ours == perfs == {(vg, vg) for vg in VGS}


def addresses_by(tool, text):
    if tool == "bpf":
        return [words.split() for words in re.findall(r"^chain (.*)", text, re.M)]
    # The first entry is a marker, which says that user mode's addresses follow.
    return [re.findall(r": (\w+)", lines)[1:]
            for lines in re.findall(r"FP chain.*\n((?:\.{5} .*\n)+)", text)]


def share_right(guest, tool, producer):
    """Returns the share of the chains from the leaf that have the true callers, each in its right
    mode.
    """
    recording = guest[tool, producer]
    assert recording.status == 0, recording.stderr
    symbols = sorted((address & ~1, name) for name, address
                     in symbol_addresses(chain_program(producer)).items() if name[0] != "$")

    def describe(address):
        return symbols[bisect.bisect(symbols, (address, "~")) - 1][1], address & 1

    chains = [[describe(int(word, 16)) for word in words]
              for words in addresses_by(tool, recording.stdout)]
    in_leaf = [chain for chain in chains if chain[0][0] == CHAIN[0]]
    assert len(in_leaf) > 30
    expected = [(name, "thumb" in producer) for name in CHAIN]
    return sum(chain[:len(CHAIN)] == expected for chain in in_leaf) / len(in_leaf)


@pytest.mark.parametrize("kernel, tool, producer, share", [
    ("stock", "bpf", "gcc-apcs", 1),
    ("stock", "bpf", "clang-thumb-r7", 0),
    ("stock", "bpf", "clang-thumb-r11", 0),
    ("patched", "perf", "clang-thumb-r7", 1),
    *[("patched", "bpf", name, name != "clang-thumb-r11") for name in PRODUCERS],
    ("r11", "bpf", "clang-thumb-r11", 1),
    ("r11", "bpf", "gcc-arm", 1),
    ("r11", "bpf", "clang-thumb-r7", 0),
])
def test_the_kernels_chain_of_a_32_bit_task(request, kernel, tool, producer, share):
    """A sample or two may land in the leaf's prologue, before it has a record."""
    assert share_right(request.getfixturevalue(kernel), tool, producer) == pytest.approx(
        share, abs=0.03 * share)


def test_the_patched_kernels_log_no_warning(patched, r11):
    assert_no_warning(patched["log"])
    assert_no_warning(r11["log"])
