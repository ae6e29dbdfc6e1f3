"""POWER's interrupted state, beside perf's PERF_SAMPLE_REGS_INTR. It needs no patch."""

import re

from harness.guest import cross_workload, guest_fixture, record, shell
from harness.registers import SAMPLES, assert_known, numbers, parked, sample_lines

# perf's default list has more registers, which only hardware events offer. perf lacks the register
# `result`.
PERF_REGISTERS = [*(f"r{number}" for number in range(32)),
                  *"nip msr orig_r3 ctr link xer ccr softe trap".split()]


def cases():
    return {
        "known": shell("""unspool record -F 499 --no-lines --regs all --samples samples.jsonl -- \\
                              perf record -B -N -e cpu-clock:u -F 499 --intr-regs="$2" "$1" 0.4
                          perf script -F sym,ip,iregs | grep parked""",
                       cross_workload("ppc64le", "registers/known"), ",".join(PERF_REGISTERS)),
        "faults": shell("""unspool record -e page-faults -c 1 --no-lines \\
                               --regs trap,dar,dsisr,nip --samples samples.jsonl -- sleep 0"""),
        "help": record("--regs", "help"),
        "vg": record("--regs", "vg", *SAMPLES, "--", "true"),
    }


guest = guest_fixture("ppc64le", cases, "--package", "linux-perf")


def test_known_values(guest):
    state = parked(guest["known"])
    assert_known(state, [number not in (1, 2, 13) and f"r{number}" for number in range(32)]
                 + ["ctr", "link"])
    assert (state["ccr"], state["xer"], state["nip"]) == (0x34567822, 0x20000000, state["address"])
    assert state["trap"] == 0x900 and state["msr"] & 0x4001 == 0x4001
    assert state["dar"] is None and state["dsisr"] is None


def test_they_agree_with_perf(guest):
    ours = parked(guest["known"])
    lines = guest["known"].stdout.splitlines()
    assert len(lines) > 50
    for line in lines:
        assert {name: int(text, 16) for name, text in re.findall(r"(\w+):(0x\w+)", line)} == {
            name: ours[name] for name in PERF_REGISTERS}


def test_a_page_fault_has_its_address(guest):
    states = [numbers(line) for line in sample_lines(guest["faults"])]
    assert {state["trap"] for state in states} == {0x300, 0x400}
    assert all(state["dar"] and state["dsisr"] for state in states)
    assert all(state["dar"] == state["nip"] for state in states if state["trap"] == 0x400)


def test_it_offers_powers_names(guest):
    assert "r0-31, nip, msr, orig_r3" in guest["help"].stdout
    assert guest["vg"].status == 125 and "dsisr" in guest["vg"].stderr
