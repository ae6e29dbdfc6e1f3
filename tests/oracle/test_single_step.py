"""No false frame at any instruction: single_step and emulated_step over many producers' code."""

import collections
import concurrent.futures
import os
import queue
import re
import subprocess
from pathlib import Path

import pytest

from harness.build import compile_sources
from harness.guest import TRIPLETS, cross_compiler
from harness.paths import BUILD
from harness.recording import TIMEOUT
from roots import debian_root

HERE = Path(__file__).parent
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
FROM_ENTRY = ("--from-entry",)
# Hides the SHA instructions, whose code needs no frame.
ENVIRONMENT = {"OPENSSL_ia32cap": ":~0x20000000"}

# `whole` is the minimum fraction of complete stacks, so that giving up early does not pass.
# With a `target`, the program is for that architecture, and `command` follows it if it is built.
# With `llvm`, the name of a Debian architecture, it is linked with LLVM's C++ runtime for that one.
Run = collections.namedtuple("Run", "options build whole command target llvm",
                             defaults=[(), None, None])


def stepped(build, options=FROM_ENTRY):
    return Run((*options, "--interrupt", "37"), f"stepped.c {build} -pthread -lm", 0.95)


def thrown(build, whole=0.95):
    return Run(FROM_ENTRY, f"thrown.cpp {build}", whole)


def without_tables(compiler, flags):
    return stepped(f"{compiler} -O2 {NO_TABLES} {flags}")


def emulated(target, build, parts="frames jumps", options=FROM_ENTRY):
    """A step takes the emulator a fifth of a millisecond, so few runs have every part."""
    lazy = "-Wl,-z,now" * ("library" not in parts)
    return Run((*options, "--interrupt", "101"), f"stepped.c {build} -pthread -lm {lazy}", 0.97,
               parts.split(), target)


def emulated_throw(target, whole):
    """Two rounds of each of libgcc's functions cover both ways to a handler."""
    return Run((*FROM_ENTRY, "--repeat", "2"), "thrown.cpp g++ -O2", whole, (), target)


def with_llvm_runtime(run, architecture, *flags):
    return run._replace(build=" ".join([run.build, "-Wl,-z,now", *flags]), llvm=architecture)


def generated(compiler, whole, target=None):
    return Run(FROM_ENTRY, f"generated.c {compiler} -O2 -fno-omit-frame-pointer -Wl,-z,now", whole,
               (), target)


def streamed(compiler, length):
    """The ordinary vector length is 48 bytes."""
    return Run((*FROM_ENTRY, "--streaming", str(length)),
               f"../workloads/arm64/streamed.c {compiler} -O2 -march=armv8.2-a+sve -Wl,-z,now",
               0.9, (), "arm64")


def emulated_python(target, steps):
    command = ("python3", "-S", "-c", "0")
    return Run((*FROM_ENTRY, "--limit", str(steps)), None, 0.995, command, target)


# The emulator's signal frames are not Linux's on POWER, and its stub cannot follow threads.
ON_POWER = "frames library vdso jumps children"
ON_ARM = f"{ON_POWER} signals interrupts"
RECORDS = f"-fno-omit-frame-pointer {NO_TABLES}"
EMULATED_RUNS = {
    "arm64-gcc": emulated("arm64", "gcc -O2", ON_ARM),
    "arm64-clang": emulated("arm64", "clang -O2", "frames jumps signals"),
    "arm64-gcc-signed": emulated("arm64", "gcc -Os -mbranch-protection=pac-ret+leaf+b-key"),
    "arm64-clang-signed": emulated("arm64", "clang -O2 -fomit-frame-pointer -march=armv8.3-a "
                                   "-mbranch-protection=pac-ret+leaf"),
    "arm64-gcc-stripped": emulated("arm64", f"gcc -O2 -fomit-frame-pointer {NO_TABLES} -s"),
    "arm64-clang-no-tables": emulated("arm64", f"clang -O2 {RECORDS}"),
    "arm64-exceptions": emulated_throw("arm64", 0.99),
    "ppc64le-exceptions": emulated_throw("ppc64le", 0.99),
    "armhf-exceptions": emulated_throw("armhf", 0.9),
    "arm64-llvm-libunwind": with_llvm_runtime(emulated_throw("arm64", 0.98), "arm64", "-s"),
    "armhf-llvm-libunwind": with_llvm_runtime(emulated_throw("armhf", 0.98), "armhf"),
    "ppc64le-llvm-libunwind": with_llvm_runtime(emulated_throw("ppc64le", 0.98), "ppc64el"),
    "arm64-static": Run((*FROM_ENTRY, "--repeat", "1"), "stepped.c gcc -O2 -static -lm", 1,
                        ["nothing"], "arm64"),
    "arm64-streaming-gcc-shorter": streamed("gcc", 16),
    "arm64-streaming-gcc-longer": streamed("gcc", 128),
    "arm64-streaming-clang": streamed("clang-19 -fomit-frame-pointer", 64),
    "arm64-generated": generated("gcc", 0.7, "arm64"),
    "armhf-generated": generated("clang -marm", 0.7, "armhf"),
    "ppc64le-generated": generated("gcc", 0.7, "ppc64le"),
    "ppc64le-gcc": emulated("ppc64le", "gcc -O2", ON_POWER),
    "ppc64le-gcc-Os": emulated("ppc64le", "gcc -Os"),
    "ppc64le-clang": emulated("ppc64le", "clang -O2"),
    "ppc64le-gcc-stripped": emulated("ppc64le", f"gcc -O2 {NO_TABLES} -s"),
    "ppc64le-clang-no-tables": emulated("ppc64le", f"clang -O2 {NO_TABLES}"),
    "armhf-gcc": emulated("armhf", "gcc -O2", ON_ARM),
    "armhf-gcc-stripped": emulated("armhf", "gcc -O2 -s"),
    "armhf-gcc-O0": emulated("armhf", "gcc -O0"),
    "armhf-gcc-exidx": emulated("armhf", "gcc -O2 -marm -funwind-tables", "frames jumps signals"),
    "armhf-gcc-debug-frame": emulated("armhf", "gcc -O3 -g"),
    "armhf-gcc-arm-records": emulated("armhf", f"gcc -Os -marm {RECORDS} -s"),
    "armhf-gcc-apcs": emulated("armhf", f"gcc -O2 -marm -mapcs-frame {RECORDS}"),
    "armhf-gcc-thumb-records": emulated("armhf", f"gcc -O2 {RECORDS}"),
    "armhf-clang-arm-records": emulated("armhf", f"clang -O2 -marm {RECORDS}"),
    "armhf-clang-thumb-records": emulated("armhf", f"clang -O2 -mthumb {RECORDS} -s"),
    "armhf-clang-aapcs": emulated("armhf", f"clang-19 -O2 -mthumb -mframe-chain=aapcs {RECORDS}"),
    "armhf-clang-exidx": emulated("armhf", "clang-19 -Oz -mthumb -funwind-tables"),
    "armhf-clang-debug-frame": emulated("armhf", "clang -Os -mthumb -g -fuse-ld=lld", "frames"),
    "armhf-python3": emulated_python("armhf", 30000),
}

# A loader takes 100,000 instructions, so each is stepped once.
RUNS = {
    "gcc-O2-with-loader": stepped("gcc -O2", ()),
    "gcc-m32-with-loader": stepped("gcc -O2 -m32", ()),
    "musl-with-loader": stepped("musl-gcc -O2", ()),
    "gcc-O0": stepped("gcc -O0"),
    "gcc-O1-no-pie": stepped("gcc -O1 -no-pie"),
    "gcc-O3-lto": stepped("gcc -O3 -flto"),
    "gcc-Os-gold": stepped("gcc -Os -fuse-ld=gold"),
    "gcc-hardened": stepped("gcc -O2 -fcf-protection -Wl,-z,ibtplt -fstack-clash-protection"),
    "gcc-mold": stepped("gcc -O2 -fuse-ld=mold"),
    "gcc-static": stepped("gcc -O2 -static"),
    "gcc-m32-static": stepped("gcc -O1 -m32 -static"),
    "gcc-debug-frame": stepped(f"gcc -O2 -g {NO_TABLES}"),
    "gcc-no-tables": without_tables("gcc", "-fomit-frame-pointer"),
    "gcc-frame-pointers": without_tables("gcc", "-fno-omit-frame-pointer"),
    "clang-O0": stepped("clang -O0"),
    "clang-O2-lld": stepped("clang -O2 -fuse-ld=lld"),
    "clang-O3-hardened": stepped("clang -O3 -fstack-clash-protection -fno-plt"),
    "clang-Oz": stepped("clang -Oz"),
    "clang-m32": stepped("clang -O2 -m32"),
    "clang-no-tables": without_tables("clang", "-fomit-frame-pointer"),
    "clang-frame-pointers": without_tables("clang", "-fno-omit-frame-pointer"),
    "musl-static": stepped("musl-gcc -O2 -static"),
    "g++-exceptions": thrown("g++ -O2"),
    "clang++-exceptions": thrown("clang++ -O2"),
    "llvm-libunwind": with_llvm_runtime(thrown("g++ -O2"), "amd64"),
    # For 6% of the instructions this library has already put the landing pad on the stack.
    "nongnu-libunwind": thrown("g++ -O2 -Wl,-z,now,--no-as-needed -l:libunwind.so.8", 0.93),
    "generated": generated("gcc -momit-leaf-frame-pointer", 0.9),
    "generated-m32": generated("gcc -m32 -fno-pie -no-pie -momit-leaf-frame-pointer", 0.9),
    "openssl-assembly": Run(FROM_ENTRY, "hashed.c gcc -O2 -l:libcrypto.so.3", 0.95),
    "python3": Run((*FROM_ENTRY, "--limit", "80000"), None, 0.99, ("/usr/bin/python3", "-c", "0")),
    **EMULATED_RUNS,
}


def runtime_libraries(run):
    """Debian's packages of LLVM's libunwind conflict with the other one's, so none is installed."""
    if not run.llvm:
        return []
    folder = debian_root(run.llvm, "libc++abi-19-dev", "libunwind-19-dev") / "usr/lib/llvm-19/lib"
    return [str(folder / "libc++abi.a"), str(folder / "libunwind.a")]


def emulated_command(run):
    if not run.build:
        root = debian_root(run.target, "python3")
        return [root, root / "usr/bin" / run.command[0], *run.command[1:]]
    source, compiler, *flags = run.build.split()
    compiler, target_flags = cross_compiler(run.target, compiler)
    program = compile_sources(Path(source).stem, [HERE / source], compiler,
                              target_flags + flags + runtime_libraries(run))
    return [f"/usr/{TRIPLETS[run.target]}", program, *run.command]


def command_of(run):
    if run.target:
        return emulated_command(run)
    if not run.build:
        return run.command
    source, compiler, *flags = run.build.split()
    # The kernel's headers for -m32, without gcc-multilib.
    flags += ["-idirafter", "/usr/include/x86_64-linux-gnu", *runtime_libraries(run)]
    return [compile_sources(Path(source).stem, [HERE / source], compiler, flags)]


class Report:
    def __init__(self, run):
        tool = BUILD / "tests/tools" / ("emulated_step" if run.target else "single_step")
        result = subprocess.run([tool, *run.options, *command_of(run)],
                                capture_output=True, text=True, timeout=TIMEOUT, env=ENVIRONMENT)
        self.totals = collections.Counter(
            {name: int(n) for name, n in re.findall(r"^total (\S+) (\d+)", result.stdout, re.M)})
        assert self.totals and not result.stderr, result.stderr
        self.wrong = re.findall(r"^at (?:false|paths-differ) .*\n(?: .*\n)*", result.stdout, re.M)


@pytest.fixture(scope="module")
def reports(request):
    """Starts the chosen runs, one to a CPU."""
    cpus = queue.SimpleQueue()
    for cpu in os.sched_getaffinity(0):
        cpus.put(cpu)
    chosen = [item.callspec.params["name"] for item in request.session.items
              if getattr(item, "function", None) is test_no_false_frame]
    with concurrent.futures.ThreadPoolExecutor(
            cpus.qsize(), initializer=lambda: os.sched_setaffinity(0, [cpus.get()])) as pool:
        yield {name: pool.submit(Report, RUNS[name]) for name in chosen}
        pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize("name", RUNS)
def test_no_false_frame(reports, name):
    report = reports[name].result()
    if report.wrong:
        pytest.fail(f"wrong at {len(report.wrong)} places:\n{''.join(report.wrong[:8])}", False)
    assert report.totals["complete"] >= RUNS[name].whole * report.totals["instructions"]


@pytest.mark.parametrize("target", ["arm64", "armhf", "ppc64le"])
def test_enough_emulated_instructions(reports, target, figure):
    names = [name for name, run in RUNS.items() if run.target == target]
    if not set(names) <= set(reports):
        pytest.skip("only some of the runs were chosen")
    totals = sum((reports[name].result().totals for name in names), collections.Counter())
    figure(f"single-step {target}: "
           + ", ".join(f"{n:,} {name}" for name, n in totals.most_common()))
    assert totals["instructions"] >= 30_000


def test_a_million_instructions(reports, figure):
    if len(reports) < len(RUNS):
        pytest.skip("only some of the runs were chosen")
    totals = sum((report.result().totals for report in reports.values()), collections.Counter())
    figure("single-step: " + ", ".join(f"{n:,} {name}" for name, n in totals.most_common()))
    assert totals["instructions"] >= 1_000_000
