"""--regs, --samples and --reg-labels on the running kernel."""

import os
import re
import stat
import time
from collections import Counter
from pathlib import Path

import pytest

from harness.build import output_of, workload
from harness.checks import assert_refused
from harness.recording import in_private_mounts, wait_until
from harness.registers import (SAMPLES, assert_known, check_lanes, numbers, parked, sample_lines,
                               with_vectors)

CPU_FLAGS = re.search(r"^(?:flags|Features|cpu)\s*:(.*)", Path("/proc/cpuinfo").read_text(),
                      re.M)[1].split()


def needs(flag):
    return pytest.mark.skipif(flag not in CPU_FLAGS, reason=f"this CPU lacks {flag}")


def lanes(*arguments):
    return workload("registers/lanes", "-D_GNU_SOURCE"), *arguments


@needs("avx512bw")
@pytest.mark.parametrize("threads", [1, 2])
def test_every_zmm_value_is_right(lab, threads):
    recording = lab.record("--regs", "r15,ZMM0-31,k0-k7", *SAMPLES, "--",
                           *lanes(1.5 / threads, "zmm", threads), rate=999)
    given = check_lanes(recording, "zmm")
    lines = sample_lines(recording)
    print(f"{len(with_vectors(lines, 'zmm31'))} of {len(lines)} samples have values")
    # The other timer also samples the forced switch, where the task is in the kernel.
    in_user_mode = [line for line in lines if line["mode"] == "user"]
    assert len(given) >= 0.98 * len(in_user_mode) > 1000
    assert len({line["tid"] for line in given}) == threads
    assert len({line["cpu"] for line in given}) == 1
    assert len(given[0]["regs"]) == 41
    assert re.search(r"vector registers: .* read (by a forced switch-out|directly)",
                     recording.stderr)


@pytest.mark.parametrize("kind, wanted", [
    pytest.param("zmm", "xmm31,ymm16,xmm0,ymm15", marks=needs("avx512bw")),
    pytest.param("zmm", "k7", marks=needs("avx512bw")),
    pytest.param("ymm", "ymm0-15", marks=needs("avx2")),
    pytest.param("xmm", "xmm3", marks=needs("sse2")),
    # The upper parts are in their initial state, with leftovers in the kernel's buffer.
    pytest.param("xmm", "ymm0-15", marks=needs("avx2")),
    pytest.param("xmm", "zmm0-15", marks=needs("avx512bw")),
])
def test_parts_of_registers(lab, kind, wanted):
    recording = lab.record("--regs", f"r15,{wanted}", *SAMPLES, "--", *lanes(0.3, kind, 1),
                           rate=999)
    assert len(check_lanes(recording, kind)) > 200


@needs("avx2")
def test_a_task_that_outranks_the_real_time_threads_gets_no_stale_values(lab):
    recording = lab.record("--regs", "r15,ymm0-15", *SAMPLES, "--", "chrt", "--fifo", 99,
                           *lanes(0.05, "ymm", 1), rate=999)
    check_lanes(recording, "ymm")
    assert sum(line["function"] == "turn_ymm" for line in sample_lines(recording)) > 30


@needs("sse2")
def test_general_registers(lab):
    state = parked(lab.record("--regs", "gpr", "--regs", " EBX  rip,ax", *SAMPLES, "--",
                              workload("registers/known"), 0.1))
    assert_known(state, "rax rbx rcx rdx rsi rdi rbp r8 r9 r10 r11 r12 r13 r14 r15".split())
    assert state["ip"] == state["rip"] == state["address"]
    assert (state["ebx"], state["ax"]) == (0x34567801, state["rax"])
    assert state["flags"] & 0x201 == 0x201 and state["rsp"] >> 44 == 7


@needs("sse2")
def test_i386_has_only_its_own_registers(lab):
    recording = lab.record("--regs", "eax,ebx,ecx,edx,esi,edi,ebp,rax,r8,xmm7,xmm8", *SAMPLES, "--",
                           workload("registers/known", "-m32", "-idirafter",
                                    "/usr/include/x86_64-linux-gnu"), 0.1)
    states = [numbers(line) for line in with_vectors(sample_lines(recording), "xmm7")
              if line["function"] == "parked"]
    assert len(states) > 300
    for state in states:
        assert_known(state, "eax ebx ecx edx esi edi ebp".split(), 0x34567800)
        assert [state[name] for name in ["rax", "r8", "xmm7", "xmm8"]] == [
            0x34567800, None, 0x34567801, None]


@needs("sse2")
@pytest.mark.parametrize("options", [[], ["--no-kernel"]])
def test_kernel_mode_is_marked_and_has_no_vectors(lab, options):
    recording = lab.record(*options, "--regs", "ip,rsp,xmm0", *SAMPLES, "--",
                           workload("syscall"), 0.2)
    lines = [line for line in sample_lines(recording) if line["mode"] == "kernel"]
    assert len(lines) > 500
    for line in lines:
        state = numbers(line)
        assert state["ip"] == int(line["ip"], 16) >= 1 << 63 and state["rsp"] >= 1 << 63
        assert state["xmm0"] is None and "+0x" not in line["function"]


@needs("sse2")
def test_the_schedulers_events_have_no_registers_to_give(lab):
    recording = lab.record("-e", "context-switches", "-c", 1, "--regs", "ip,rbx", *SAMPLES, "--",
                           "sleep", 0.01, rate=None)
    lines = sample_lines(recording)
    assert lines and all(line["regs"] == {"ip": line["ip"], "rbx": None} for line in lines)


def test_lines_agree_with_the_profile(lab):
    before = time.monotonic_ns()
    recording = lab.record(*SAMPLES, "--", workload("split"), 0.4)
    lines = sample_lines(recording)
    assert list(lines[0]) == ["time", "pid", "tid", "cpu", "mode", "ip", "function", "regs",
                              "stack"]
    assert all(before < line["time"] < time.monotonic_ns() and line["regs"] == {} for line in lines)
    assert sorted((line["pid"], line["tid"], line["function"]) for line in lines) == sorted(
        (stack.labels["pid"], stack.labels["tid"], stack.frames[-1].name)
        for stack in recording.profile.stacks for _ in range(stack.count))


@pytest.mark.parametrize("options, program, part", [
    ([], ["split", 0.2], ["spin", "seventy", "main"]),
    ([], ["syscall", 0.2], ["vfs_read"]),
    (["--no-kernel"], ["syscall", 0.2], ["main"]),
    (["--max-stack", 256], ["recursion", 0.2, 400], ["descend", "[truncated: stack-limit]"]),
    pytest.param(["--regs", "xmm0"], ["split", 0.2], ["spin", "seventy", "main"],
                 marks=needs("sse2")),
], ids=["user", "kernel", "no-kernel", "truncated", "held-for-vectors"])
def test_lines_have_the_stacks_of_the_profile(lab, options, program, part):
    """`part` is a run of frames, leaf first, that the workload is known to have."""
    recording = lab.record(*options, *SAMPLES, "--no-lines", "--", workload(program[0]),
                           *program[1:])
    stacks = Counter((line["tid"], *line["stack"]) for line in sample_lines(recording))
    assert stacks == recording.profile.stacks.tally(
        lambda stack: (stack.labels["tid"], *reversed(stack.names)))
    assert any(list(stack[i:i + len(part)]) == part for stack in stacks for i in range(len(stack)))


def test_a_hostile_name_stays_text(lab, tmp_path):
    name = b'a"b\\c\n\x1b</script>\xff'
    output_of("objcopy", "--redefine-sym", os.fsdecode(b"spin=" + name), workload("chain"),
              tmp_path / "odd")
    recording = lab.record(*SAMPLES, "--", tmp_path / "odd", 0.05)
    assert name.decode(errors="backslashreplace") in {
        line["function"] for line in sample_lines(recording)}


@needs("sse2")
def test_registers_as_labels(lab):
    recording = lab.record("--regs", "rbx,r9", "--reg-labels", "--",
                           workload("registers/known"), 0.1)
    stacks = recording.profile.stacks.where(lambda stack: stack.names[-1] == "parked")
    assert stacks.labelled(rbx="0x1234567801", r9="0x1234567808").samples == stacks.samples > 300
    assert re.search(r"rbx: Total.*\n.*: 0x1234567801\n",
                     output_of("go", "tool", "pprof", "-tags", recording.path))


def test_the_file_is_streamed_and_private(lab, tmp_path):
    path = tmp_path / SAMPLES[1]
    path.write_text("earlier\n")
    with path.open() as earlier:
        session = lab.start(*SAMPLES, "--", workload("chain"), 100, rate=99,
                            under=["env", "SUDO_UID=1234", "SUDO_GID=5678"])
        wait_until(lambda: path.read_text().count('"spin"') > 10, "lines in the file")
        assert earlier.read() == "earlier\n"
    session.process.terminate()
    session.finish(status=None)
    status = path.stat()
    assert (stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid) == (0o600, 1234, 5678)


def test_a_full_disk_costs_the_lines_but_not_the_profile(lab, tmp_path):
    (tmp_path / "small").mkdir()
    recording = lab.record("--regs", "gpr", "--samples", "small/lines",
                           "--", workload("chain"), 0.2,
                           under=in_private_mounts('mount -t tmpfs -o size=16k - small; exec "$@"'),
                           status=125)
    assert "small/lines lacks its last samples" in recording.stderr
    assert recording.working.samples > 900


@needs("sse2")
def test_only_vector_registers_bring_more_threads_and_programs(lab):
    def burden(*options):
        session = lab.start(*options, "--", "cat")
        session.wait_until_sampling()
        process = Path(f"/proc/{session.process.pid}")
        counts = len(list(process.glob("task/*"))), sum(
            "bpf-prog" in os.readlink(link) for link in process.glob("fd/*"))
        session.finish()
        return counts

    plain = burden()
    assert plain[0] == 1 and burden("--regs", "gpr", *SAMPLES) == plain
    assert burden("--regs", "xmm0", *SAMPLES)[1] > plain[1]


@needs("sse2")
@pytest.mark.parametrize("options, words", [
    (["--regs", "rax,rzz", *SAMPLES], ['"rzz"', "r8-15", "xmm0-"]),
    (["--regs", "vg", *SAMPLES], ['"vg"', "rax"]),
    (["--regs", "zmm0-32", *SAMPLES], ["zmm", "rax"]),
    (["--regs", "xmm3-1", *SAMPLES], ['"xmm3-1"', "range"]),
    (["--regs", ",", *SAMPLES], ["no register"]),
    (["--regs", "rax"], ["--samples", "--reg-labels"]),
    (["--reg-labels"], ["--regs"]),
    (["--samples", "missing/lines"], ["missing/lines", "--samples"]),
    (["--samples", "./profile.pb.gz"], ["both", "-o"]),
])
def test_refusals_come_before_the_command(lab, tmp_path, options, words):
    assert_refused(lab.record(*options, "--", "touch", "ran", status=None), *words)
    assert not list(tmp_path.iterdir())


@needs("sse2")
def test_help_lists_names_that_work(lab):
    text = lab.record("--regs", "HELP").stdout
    names = ",".join(re.findall(r"^(?:  |Other names: )(\w.*)", text, re.M))
    assert ("zmm0-31" in names) == ("avx512f" in CPU_FLAGS)
    assert re.search("forced switch-out|directly", text)
    listed, everything = (
        set(sample_lines(lab.record("--regs", wanted, *SAMPLES, "--", workload("chain"), 0.01))[0]
            ["regs"]) for wanted in (names, "all"))
    assert listed > everything >= {"rax", "r15", "ip", "flags", "xmm15"}
