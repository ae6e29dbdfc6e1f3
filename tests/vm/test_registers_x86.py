"""x86's vector registers on Debian's kernels and on the patched one. QEMU has AVX2, not AVX-512."""

import errno
import re

import pytest

from harness.build import compile_sources, workload
from harness.checks import assert_refused
from harness.guest import guest_fixture, record, shell
from harness.paths import ROOT
from harness.registers import (KERNEL_LOG, SAMPLES, assert_no_warning, check_lanes, sample_lines,
                               with_vectors)


def stock_cases():
    lanes = workload("registers/lanes", "-D_GNU_SOURCE")
    return {
        "ymm": record("--regs", "r15,ymm", *SAMPLES, "--", lanes, 0.4, "ymm", 2, rate=499),
        "initial": record("--regs", "r15,ymm", *SAMPLES, "--", lanes, 0.4, "xmm", 1, rate=499),
        "zmm": record("--regs", "zmm0", *SAMPLES, "--", "echo", "ran"),
    }


def patched_cases():
    program = compile_sources("probe.o", ["registers/probe.bpf.c"], "clang",
                              ["-target", "bpf", "-O2", "-g", "-c", f"-iquote{ROOT}"],
                              ROOT.glob("bpf/**/*.h"))
    return stock_cases() | {
        "probe": shell('"$1" "$2"', workload("registers/probe", "-D_GNU_SOURCE", "-lbpf"), program),
        "help": record("--regs", "help"),
        "log": KERNEL_LOG,
    }


stock = guest_fixture("x86_64", stock_cases)
oldest = guest_fixture("x86_64", stock_cases, "--kernel", "6.1")
patched = guest_fixture("x86_64", patched_cases, "--kernel", "patched")
CASES = pytest.mark.parametrize("case, kind", [("ymm", "ymm"), ("initial", "xmm")])


@CASES
@pytest.mark.parametrize("kernel", ["stock", "oldest"])
def test_a_stock_kernel_gives_right_values(request, kernel, case, kind):
    """The number of values depends on how soon the emulator's host lets the task switch happen."""
    recording = request.getfixturevalue(kernel)[case]
    assert len(check_lanes(recording, kind)) > 30
    assert "by a forced switch-out" in recording.stderr


def test_zmm_is_refused_without_avx512(stock):
    assert_refused(stock["zmm"], '"zmm0"', "AVX-512", "xmm0-15, ymm0-15")


@CASES
def test_the_patched_kernel_gives_them_for_every_sample_of_user_mode(patched, case, kind):
    lines = [line for line in sample_lines(patched[case]) if line["mode"] == "user"]
    assert with_vectors(lines, "ymm15") == lines
    assert len(check_lanes(patched[case], kind)) > 30
    assert "read directly" in patched[case].stderr and "directly" in patched["help"].stdout


@pytest.fixture
def probe(patched):
    assert patched["probe"].status == 0, patched["probe"].stderr
    return {name: int(count) for name, count in re.findall(r"(\w+) (\S+)", patched["probe"].stdout)}


def test_in_kernel_mode_the_function_is_right_or_declines(probe):
    assert min(probe["user_right"], probe["kernel_right"], probe["kernel_declined"]) >= 200
    assert probe["user_other"] == probe["kernel_wrong"] == probe["uncleared"] == 0


def test_the_function_refuses_misuse(probe):
    assert [-probe[f"misuse{number}"] for number in range(8)] == (
        [errno.EINVAL] * 5 + [errno.EOPNOTSUPP] * 3)
    assert not probe["tracing_loads"]


def test_the_patched_kernel_logs_no_warning(patched):
    assert_no_warning(patched["log"])
