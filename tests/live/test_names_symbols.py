"""Every source of names but DWARF: mangling, aliases, MiniDebugInfo, PLT stubs, the vDSO, BPF."""

import lzma
import re
from pathlib import Path

import pytest

from harness.build import RUSTC, cached, compile_sources, output_of, version_of, workload
from harness.cases import I386
from harness.checks import CHAIN, assert_chain, assert_share
from harness.elf import symbol_addresses
from harness.naming import LIBC, functions, symbolize
from harness.paths import WORKLOADS
from harness.profile import VDSO


def names_at(path, addresses):
    frames, warnings = symbolize(path, addresses, lines=False)
    assert warnings == ""
    return {address: chain[0] for address, chain in frames.items()}


def test_libc_functions_have_the_names_that_people_know():
    known = """malloc free calloc realloc read write open close mmap munmap printf fprintf snprintf
        fopen fclose fwrite fread fflush puts qsort strtol strtod exit fork execve poll select
        epoll_wait ioctl fcntl send recv connect accept nanosleep clock_nanosleep clock_gettime
        pthread_mutex_lock pthread_mutex_unlock pthread_cond_wait pthread_create sched_yield
        getenv strdup posix_memalign lseek pread pwrite stat fstat sigaction syscall clone
        waitpid madvise mprotect dlopen getpid __libc_start_main""".split()
    rows = re.findall(r"^(\w+) [TW] (\w+)@@", output_of("nm", "-D", LIBC), re.M)
    starts = {int(address, 16): name for address, name in rows if name in known}
    assert len(starts) == len(known)
    for lines in (False, True):
        frames, _ = symbolize(LIBC, starts, lines)
        assert {address: chain[-1].name for address, chain in frames.items()} == starts


def nested_pairs(depth):
    """A short name that doubles in length at each level when it is demangled."""
    return "_Z1fI1PIiiE" + "".join(
        f"S0_IS{level:X}_S{level:X}_E" for level in range(1, depth + 1)) + "Evv"


def test_demangling(tmp_path):
    long_name = "x" * 2000
    cases = {
        "_ZNSt6vectorIiSaIiEE9push_backERKi": "std::vector<int, std::allocator<int> >::push_back",
        "_ZN3foo3barEv.cold": "foo::bar",
        "_ZN3foo3bazEi.constprop.0.isra.0": "foo::baz",
        "_ZZ4mainENKUliE_clEi": "main::{lambda(int)#1}::operator()",
        "_ZN12_GLOBAL__N_14workEv": "(anonymous namespace)::work",
        f"_ZN1a2000{long_name}Ev": f"a::{long_name}",
        "_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write",
        "_ZN4core3fmt4read17h0123456789abcdefE.llvm.123": "core::fmt::read",
        "_ZN41_$LT$a..B$u20$as$u20$core..fmt..Debug$GT$3fmt17h0123456789abcdefE":
            "<a::B as core::fmt::Debug>::fmt",
        "_RNvNtCs1234_7mycrate3foo3bar": "mycrate::foo::bar",
        "_Z1fITnDaXadsoiL_Z1aE4EEEvv": "f<&(at(a, 4))>",
        "_Z1fITnS9_Li0EEvv": "_Z1fITnS9_Li0EEvv",
        f"_Z1fITn{'P' * 5000}iLi0EEvv": f"_Z1fITn{'P' * 5000}iLi0EEvv",
        "_Z1fIiQaaEvv": "_Z1fIiQaaEvv",
        "process.constprop.0.cold": "process",
        "_Zebra": "_Zebra",
        "_Random": "_Random",
    }
    bomb = nested_pairs(15)
    source = tmp_path / "names.s"
    source.write_text("".join(f'.type "{name}", %function\n"{name}": .skip 4\n.size "{name}", 4\n'
                              for name in [*cases, bomb]))
    output_of("gcc", "-shared", "-nostdlib", source, "-o", tmp_path / "names.so")
    starts = [span.start for _, span in functions(tmp_path / "names.so")]
    found = {frame.system_name: frame.name
             for frame in names_at(tmp_path / "names.so", starts).values()}
    assert re.fullmatch(r"f<P<int, int>, .{4000,4096}\.\.\.", found.pop(bomb))
    assert found == cases


def without_spelling(name):
    """libiberty and LLVM spell lambdas, friends and spaces differently."""
    name = re.sub(r"\{lambda\(.*?\)#\d+\}|'lambda\d*'\(.*?\)", "lambda", name)
    return re.sub(r"friend |^int (?=constrained)| ", "", name)


def test_what_clang_19_emits_for_concepts(figure):
    source = WORKLOADS / "names/concepts.cpp"
    library = cached([source, version_of("clang++-19")], lambda folder: output_of(
        "clang++-19", "-std=c++20", "-shared", "-fPIC", source, "-o", folder / "a.so")) / "a.so"
    starts = {span.start for name, span in functions(library) if name.startswith("_Z")}
    ours = {frame.system_name or frame.name: frame.name
            for frame in names_at(library, starts).values()}
    assert not [name for name in ours.values() if name.startswith("_Z")]

    # The symbols that binutils, which has the libiberty of this system, cannot read.
    new = [symbol for symbol in ours if re.search("T[knpty]|Q", symbol)
           and output_of("c++filt", symbol).strip() == symbol]
    theirs = dict(zip(new, output_of("llvm-cxxfilt-19", "--no-params", *new).splitlines()))
    known = [symbol for symbol in new if theirs[symbol] != symbol]
    assert len(known) > 30
    assert {symbol: without_spelling(ours[symbol]) for symbol in known} == {
        symbol: without_spelling(theirs[symbol]) for symbol in known}
    figure(f"{len(known)} names in clang 19's new manglings agree with llvm-cxxfilt")


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust(flags):
    source = WORKLOADS / "names/mill.rs"
    program = cached([source, str(source), version_of(RUSTC), *flags], lambda folder: output_of(
        RUSTC, "-O", "-g", *flags, source, "-o", folder / "mill")) / "mill"
    span, = (span for name, span in functions(program) if "5grind" in name)
    frames, _ = symbolize(program, span)
    assert {chain[-1].name for chain in frames.values()} == {"mill::farm::grind"}
    assert ("mill::farm::turn", str(source)) in {
        (chain[-2].name, chain[-2].source) for chain in frames.values() if len(chain) > 1}


@pytest.mark.parametrize("stripped", [False, True])
def test_go(tmp_path, stripped):
    source = WORKLOADS / "names/mill.go"
    program = cached([source, str(source), output_of("go", "version")], lambda folder: output_of(
        "go", "build", "-o", folder / "mill", source)) / "mill"
    starts = {name: span.start for name, span in functions(program)}
    grind = next(start for name, start in starts.items() if name.endswith(".grind"))
    if stripped:
        output_of("strip", "-o", tmp_path / "mill", program)
        program = tmp_path / "mill"
    frames, _ = symbolize(program, [grind, starts["runtime.goexit.abi0"]])
    assert frames[starts["runtime.goexit.abi0"]][-1].name == "runtime.goexit"
    frame, = frames[grind]
    assert re.fullmatch(r"main\.\(\*mill\[.+\]\)\.grind", frame.name)
    assert frame.source == str(source)
    assert "grind() int" in source.read_text().splitlines()[frame.line - 1]
    assert names_at(program, [grind])[grind].line == 0


def with_mini_debug_info(program, symbols_from, folder, pack=lzma.compress):
    output_of("objcopy", "--only-keep-debug", symbols_from, folder / "symbols")
    (folder / "symbols.xz").write_bytes(pack((folder / "symbols").read_bytes()))
    output_of("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={folder}/symbols.xz",
              program, folder / "chain")
    return folder / "chain"


def test_mini_debug_info(lab):
    program = workload("chain")
    assert_chain(lab.record("--", with_mini_debug_info(program, program, lab.folder), 0.3), CHAIN)


@pytest.mark.parametrize("fault", ["another build", "cut short", "too large"])
def test_bad_mini_debug_info_is_not_used(tmp_path, fault):
    program = workload("chain")
    pack = {"cut short": lambda data: lzma.compress(data)[:-40],
            "too large": lambda data: lzma.compress(data + bytes(65 << 20), preset=0)}
    stripped = with_mini_debug_info(program, program if fault in pack else workload("split"),
                                    tmp_path, pack.get(fault, lzma.compress))
    address = symbol_addresses(program)["main"]
    assert names_at(stripped, [address])[address].name == f"chain+{address:#x}"


IBT = "-fcf-protection -Wl,-z,"
LINKS = [f"-fuse-ld={linker} {width} {kind}"
         for linker, kinds in {
             "bfd": ["-pie", "-no-pie", "-static", "-Wl,-z,now", IBT + "ibtplt"],
             "gold": ["-pie", "-no-pie"],
             "lld": ["-pie", "-no-pie", "-static", IBT + "force-ibt"],
             "mold": ["-pie", "-no-pie", "-static"]}.items()
         for kind in kinds for width in ("-m64", "-m32")]


@pytest.mark.parametrize("link", LINKS)
def test_plt_stubs(link):
    """The source says what main calls, and in which order; objdump says where those calls go."""
    program = compile_sources("stubs", ["names/stubs.c"], "gcc", ["-O1", *link.split()])
    code = output_of("objdump", "--disassemble=main", program)
    targets = [int(address, 16) for address, label in re.findall(r"call +(\w+) <(.*)>", code)
               if "get_pc_thunk" not in label]
    found = names_at(program, {target + offset for target in targets for offset in (0, 5)})
    suffix = "" if "-static" in link else "@plt"
    for offset in (0, 5):
        assert [found[target + offset].name for target in targets] == [
            f"getenv{suffix}", f"free{suffix}", f"puts{suffix}", "chosen@plt"]


def test_plt_stubs_of_debians_libraries_match_objdump():
    library = "/usr/lib/x86_64-linux-gnu/libstdc++.so.6"
    code = output_of("objdump", "-d", "-j.plt", "-j.plt.got", library)
    stubs = {int(address, 16): name
             for address, name in re.findall(r"^(\w+) <(\w+@plt)>:", code, re.M)}
    found = names_at(library, stubs)
    assert len(stubs) > 500
    assert {address: frame.system_name for address, frame in found.items()} == stubs
    assert "operator new@plt" in {frame.name for frame in found.values()}


@pytest.mark.parametrize("flags", [[], I386], ids=["x86-64", "i386"])
def test_vdso_body_has_the_exported_name(lab, flags):
    recording = lab.record("--", workload("vdso", *flags), 0.3)

    def entered(stack):
        return next((frame.name for frame in stack.frames if frame.path == VDSO), None)

    assert_share(recording.working.where(entered), lambda stack: re.fullmatch(
        r"__vdso_clock_gettime(64)?|__kernel_vsyscall", entered(stack)))


def test_bpf_program(lab):
    if Path("/proc/sys/net/core/bpf_jit_kallsyms").read_text() != "1\n":
        pytest.skip("the kernel names no BPF programs, as net.core.bpf_jit_kallsyms is not 1")
    recording = lab.record("--", workload("names/bpf_program"), 0.3)
    assert_share(recording.working, lambda stack: stack.frames[-1].path == "[bpf]" and re.fullmatch(
        r"bpf_prog_\w{16}_busy", stack.names[-1]), least=0.8)
