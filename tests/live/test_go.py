"""Go: goroutines, the runtime's switches between stacks, cgo, and stripped programs."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness.build import go_program, output_of
from harness.checks import LEAST_SHARE, THREAD, assert_share, assert_work_sampled
from harness.naming import code_addresses, llvm_symbolize, symbolize

STRIPPED = "-ldflags=-s -w"
# Chains are patterns over names joined by ";", without "runtime.".
MAIN = r"goexit;main;main\.main"
TASK = r"goexit;main\.runTask"
OUTER = r"main\.outer;main\.work;main\.spin"
WORK = rf"{MAIN};main\.\S+?\.func\d+;main\.work"
WORK_ALONE = rf"{MAIN};main\.\S+?\.func\d+;main\.workAlone;main\.work"
CALLBACK = (r"c_caller;calledBack;crosscall2;cgocallback;(cgocallbackg1?;)+"
            rf"_cgoexp_\w+_calledBack;{OUTER}")
CALL_C = r"cgocall;asmcgocall"
BELOW = r"(;(?!main\.)[^;]+)*"
# Every 10 ms the runtime signals the thread, and takes the goroutine through the scheduler.
PREEMPTION = re.compile(r";(sigreturn\w*|__restore_rt|asyncPreempt|morestack)\b.*")
# Once the scheduler has parked the goroutine, the thread has only its system stack. Newer
# versions of Go inline gopreempt_m.
SCHEDULER = rf"(mcall|morestack;newstack;(gopreempt_m|goschedImpl|preemptPark)){BELOW}"
# The scheduler's last few instructions have left its stack, and are not yet in the goroutine.
BETWEEN_STACKS = "[truncated: no-unwind-info];gogo"

CHAINS = {
    "main": f"{MAIN};{OUTER}",
    "goroutine": f"{TASK};{OUTER}",
    "deep": rf"{TASK};main\.deep(;main\.descend){{4000}};{OUTER}",
    "deferred": rf"{MAIN};main\.panicking;gopanic{BELOW};main\.rescue;{OUTER}",
    "fault": rf"{MAIN};main\.faulting;sigpanic;gopanic{BELOW};main\.rescue;{OUTER}",
}
CGO_CHAINS = {
    "cgo": rf"{WORK};main\.callC;main\._Cfunc_c_outer;"
           rf"({CALL_C};c_outer;c_spin|cgocall;e\w+syscall{BELOW})",
    "callback": rf"{MAIN};main\.callThroughC;main\._Cfunc_c_caller;{CALL_C};"
                rf"\w+_c_caller;{CALLBACK}",
    "foreign-thread": f"{';'.join(THREAD)};{CALLBACK}",
}
# The offsets that BPF reads in the runtime's structures differ between versions, so the core cases
# run with Debian's Go and also with the one on the PATH, if that is another.
TOOLCHAINS = sorted({Path(go).resolve() for go in (shutil.which("go"), "/usr/lib/go/bin/go")
                     if go and os.path.exists(go)}) or [Path("/usr/lib/go/bin/go")]


@pytest.fixture(params=TOOLCHAINS, ids=lambda go: go.parents[1].name)
def each_toolchain(request, monkeypatch):
    monkeypatch.delenv("GOROOT", raising=False)
    monkeypatch.setenv("PATH", str(request.param.parent), prepend=os.pathsep)


def pure(*flags, **environment):
    return go_program("stacks", ["go/stacks.go"], *flags, **environment)


def with_cgo(*flags):
    return go_program("stacks", ["go/stacks.go", "go/foreign.go"], *flags, CGO_ENABLED="1")


def text_of(stack):
    return ";".join(name.removeprefix("runtime.") for name in stack.user_names)


def check(lab, program, case, chain, seconds=0.2, truncated=None):
    """Returns the working stacks. Those of a preemption must be whole, and start as others do."""
    recording = lab.record("--", program, seconds, case)
    assert_work_sampled(recording)

    def is_right(stack):
        text = text_of(stack)
        if truncated and re.fullmatch(truncated, text):
            return True
        return text == BETWEEN_STACKS or stack.labels["unwind"] == "complete" and (
            re.fullmatch(rf"({chain})|{SCHEDULER}|.*;main\.work;main\.thread\w+{BELOW}", text)
            or re.fullmatch(chain, PREEMPTION.sub("", text)))

    assert_share(recording.working, is_right)
    assert_share(recording.working, lambda stack: text_of(stack) != BETWEEN_STACKS,
                 0.95 if case == "yield" else LEAST_SHARE)
    return recording.working


def check_leaf(lab, program, case, chain, **options):
    assert_share(check(lab, program, case, chain, **options),
                 lambda stack: re.fullmatch(chain, text_of(stack)), 0.9)


@pytest.mark.parametrize("case", CHAINS)
def test_goroutine(lab, each_toolchain, case):
    check_leaf(lab, pure(STRIPPED), case, CHAINS[case])


@pytest.mark.parametrize("case, chain, switch, share", [
    ("system", rf"{WORK};main\.walkStack{BELOW}", r"callers;systemstack;callers\.func1;",
     0.7),
    ("clock", rf"{WORK};main\.readClock{BELOW}",
     r"time\.Now;(time\.runtimeNow;)?time\.now;\w*clock_gettime", 0.3),
    ("syscall", rf"{WORK};main\.readZeros{BELOW}", r"syscall\.read;.*Syscall6$", 0.8),
    ("grow", rf"({WORK_ALONE};main\.growStack(;main\.inGoroutine)?|goexit"
             rf"|{TASK}(;main\.climbHigh(;main\.climb)*)?){BELOW}",
     r"climb;morestack;newstack;copystack", 0.5),
    ("yield", rf"{WORK_ALONE};main\.yield{BELOW}", r"^mcall;gosched_m;", 0.5),
], ids=["system-stack", "vdso", "syscall", "growth", "scheduler"])
def test_switch_of_stacks(lab, each_toolchain, case, chain, switch, share):
    stacks = check(lab, pure(STRIPPED), case, chain, 0.4)
    assert_share(stacks, lambda stack: re.search(switch, text_of(stack)), share)


@pytest.mark.parametrize("case", CGO_CHAINS)
def test_cgo(lab, each_toolchain, case):
    check_leaf(lab, with_cgo(), case, CGO_CHAINS[case])


@pytest.mark.parametrize("build", [
    pure, lambda: pure("-buildmode=pie", STRIPPED),
    lambda: with_cgo(STRIPPED), lambda: with_cgo("-buildmode=pie", STRIPPED),
    lambda: with_cgo("-buildmode=pie", f"{STRIPPED} -extldflags=-fuse-ld=lld"),
], ids=["symbols", "pie", "cgo", "cgo-pie", "cgo-pie-lld"])
def test_way_of_linking(lab, build):
    """With cgo, C code comes first in .text; lld leaves the table's base to a relocation."""
    check_leaf(lab, build(), "goroutine", CHAINS["goroutine"])


def test_i386(lab):
    """Switches of stack are followed only in 64-bit programs, so the scheduler's is truncated."""
    check_leaf(lab, pure(GOARCH="386"), "goroutine", CHAINS["goroutine"],
               truncated=rf"\[truncated: stack-not-captured\];(mcall|morestack){BELOW}")


def test_program_without_section_headers(lab):
    output_of("llvm-objcopy", "--strip-sections", pure(STRIPPED), lab.folder / "stacks")
    check_leaf(lab, "./stacks", "goroutine", CHAINS["goroutine"])


def test_lines_and_inlined_functions_without_dwarf(tmp_path):
    """llvm-symbolizer reads the DWARF that stripping takes away."""
    program = pure("-ldflags=-compressdwarf=false")
    stripped = shutil.copy(program, tmp_path)
    output_of("strip", stripped)
    addresses = code_addresses(program, 10000)
    ours, _ = symbolize(stripped, addresses)
    theirs = llvm_symbolize(program, addresses)
    # Go's DWARF leaves out what was inlined into the wrappers that the compiler generates.
    written = [address for address in addresses if ours[address][-1].source != "<autogenerated>"]
    assert len(written) > 9500
    # At a rare instruction, Go's DWARF and its own table give different lines. We read the table.
    disputed = [address for address in written
                if ours[address][0].line != theirs[address][0]["Line"]]
    assert len(disputed) <= 5
    for address in disputed:
        place = output_of("go", "tool", "addr2line", program, input=f"{address:#x}\n")
        theirs[address][0]["Line"] = int(place.rsplit(":", 1)[1])
    for address in written:
        assert [(frame.source, frame.line) for frame in ours[address]] == [
            (frame["FileName"], frame["Line"]) for frame in theirs[address]], hex(address)
        assert [frame.name for frame in ours[address][:-1]] == [
            frame["FunctionName"] for frame in theirs[address][:-1]], hex(address)
    assert sum(len(frames) > 1 for frames in ours.values()) > 1000
