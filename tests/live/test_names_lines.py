"""Files, lines and inlined functions, against llvm-symbolizer, from each form of DWARF."""

import os
import shutil
from pathlib import Path

import pytest

from harness.build import cached, output_of, version_of, workload
from harness.checks import MAIN, assert_chain
from harness.elf import build_id
from harness.naming import LIBC, SYMBOLIZE, code_addresses, llvm_symbolize, symbolize
from harness.paths import WORKLOADS

SHAPES = WORKLOADS / "names/shapes.cpp"
SOURCES = "/sources"  # What DWARF calls WORKLOADS, so that builds from two checkouts agree.
HAS_FUNCTIONS, HAS_ALL = 1, 15


def shapes(compiler="g++", *flags):
    """Built from objects, with relative paths, so that .dwo files lie beside the program."""
    common = WORKLOADS / "workload.c"
    flags = ["-O2", "-g", "-fdebug-prefix-map=/proc/self/cwd=.", *flags]

    def fill(folder):
        for arguments in (["-c", SHAPES], ["-c", "-xc", common], ["shapes.o", "workload.o",
                                                                  "-o", "shapes"]):
            output_of(compiler, *flags, f"-fdebug-prefix-map={WORKLOADS}={SOURCES}", *arguments,
                      cwd=folder, env=os.environ | {"PWD": "/proc/self/cwd"})

    return cached([version_of(compiler), *flags, SOURCES, SHAPES, common], fill) / "shapes"


def same_file(ours, theirs):
    """Given a relative folder of compilation, llvm-symbolizer puts it in front twice."""
    ours, theirs = (os.path.normpath(path).replace("../", "") for path in (ours, theirs))
    return ours == theirs or not os.path.isabs(ours) and theirs.endswith("/" + ours)


def agree(ours, theirs):
    """The outermost function is named by its symbol, of which there may be several. Where DWARF
    gives a function no line of its own, as for gcc's lambdas, only unspool looks further."""
    return len(ours) == len(theirs) and all(
        (mine.line, mine.column) == (other["Line"], other["Column"])
        and same_file(mine.source, other["FileName"]) for mine, other in zip(ours, theirs)
    ) and all(
        (mine.system_name or mine.name, mine.start_line)
        == (other["FunctionName"], other["StartLine"] or mine.start_line)
        for mine, other in zip(ours[:-1], theirs))


def assert_agreement(path, count, reference=None, symbols=None, tool=SYMBOLIZE):
    addresses = code_addresses(symbols or reference or path, count)
    assert len(addresses) == count
    ours, warnings = symbolize(path, addresses, tool=tool)
    theirs = llvm_symbolize(reference or path, addresses)
    different = [address for address in addresses if not agree(ours[address], theirs[address])]
    inlined = sum(len(frames) > 1 for frames in ours.values())
    print(f"{count - len(different)} of {count} agree; {inlined} are in inlined functions")
    assert not different, (len(different), hex(different[0]), ours[different[0]],
                           theirs[different[0]])
    assert inlined > count / 10
    assert warnings == ""


def test_libc():
    digits = build_id(LIBC)
    assert_agreement(LIBC, 10000,
                     symbols=f"/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug")


@pytest.mark.parametrize("build", ["g++", "g++ -gdwarf-4 -gz", "g++ -flto", "clang++",
                                   "clang++ -gdwarf-4"])
def test_cpp_program(build):
    assert_agreement(shapes(*build.split()), 10000)


@pytest.mark.parametrize("style", ["zlib-gnu", "zstd"])
def test_compressed_sections(tmp_path, style):
    output_of("objcopy", f"--compress-debug-sections={style}", shapes(), tmp_path / "shapes")
    assert_agreement(tmp_path / "shapes", 2000, reference=shapes())


@pytest.mark.parametrize("packer, compiler, version", [
    (None, "g++", 4), (None, "g++", 5), (None, "clang++", 5),
    ("dwp", "g++", 4), ("llvm-dwp", "clang++", 5)])
def test_split_dwarf(tmp_path, packer, compiler, version):
    """The same code with its DWARF in one piece is the reference."""
    program = shapes(compiler, f"-gdwarf-{version}", "-gsplit-dwarf")
    if packer:
        output_of(packer, "-o", tmp_path / "shapes.dwp", *program.parent.glob("*.dwo"))
        program = shutil.copy(program, tmp_path)
    whole = shapes(compiler, *["-gdwarf-4"] * (version == 4))
    assert_agreement(program, 2000, reference=whole)


def test_a_newer_libdw(publish):
    """unspool loads whichever libdw the system has, and relies on details of its behaviour."""
    if not shutil.which("micromamba"):
        pytest.skip("a libdw newer than Debian 12's comes from conda-forge; install micromamba")
    release = "elfutils=0.194"

    def fill(folder):
        output_of("micromamba", "create", "-y", "-p", folder / "all", "-c", "conda-forge", release)
        for name in "libdw.so.1", "libelf.so.1":
            shutil.copy(folder / "all/lib" / name, folder)
        shutil.rmtree(folder / "all")

    for library in cached([release], fill).iterdir():
        publish(library)
    tool = publish(SYMBOLIZE)
    output_of("patchelf", "--force-rpath", "--set-rpath", tool.parent, tool)
    assert f"{tool.parent}/libelf" in output_of("ldd", tool)
    assert_agreement(shapes("g++", "-gdwarf-4", "-gz"), 500, tool=tool)
    assert_agreement(shapes("g++", "-gdwarf-5", "-gsplit-dwarf"), 500, shapes(), tool=tool)


def assert_lines_without_inlining(program):
    frames, _ = symbolize(program, code_addresses(program, 500))
    assert all(len(chain) == 1 for chain in frames.values())
    assert sum(chain[0].line > 0 for chain in frames.values()) > 450


@pytest.mark.parametrize("impostor", ["another unit", "fifo"])
def test_wrong_dwo_file_is_not_used(tmp_path, impostor):
    program = shapes("g++", "-gdwarf-5", "-gsplit-dwarf")
    if impostor == "fifo":
        os.mkfifo(tmp_path / "shapes.dwo")
    else:
        shutil.copy(program.parent / "workload.dwo", tmp_path / "shapes.dwo")
    assert_lines_without_inlining(shutil.copy(program, tmp_path))


def test_dwo_file_is_opened_with_the_rights_of_the_programs_owner(lab, publish):
    built = shapes("g++", "-gdwarf-5", "-gsplit-dwarf")
    program = publish(built)
    for dwo in built.parent.glob("*.dwo"):
        publish(dwo).chmod(0o600)
    assert_agreement(program, 500, reference=shapes())
    os.chown(program, 1234, 1234)
    assert_lines_without_inlining(program)


def share_dwarf(folder, source):
    folder.mkdir()
    copies = [shutil.copy(source, folder / name) for name in ("one", "two")]
    output_of("dwz", "--multifile", folder / "common.debug", "--relative", *copies)
    return Path(copies[0])


def test_dwz(tmp_path):
    assert_agreement(share_dwarf(tmp_path / "a", shapes()), 2000, reference=shapes())


def test_dwz_file_of_another_build_is_not_used(tmp_path):
    program = share_dwarf(tmp_path / "a", shapes())
    other = share_dwarf(tmp_path / "b", shapes("g++", "-flto"))
    shutil.copy(other.parent / "common.debug", program.parent)
    frames, _ = symbolize(program, code_addresses(program, 500))
    assert {frame.name for chain in frames.values() for frame in chain[:-1]} == {"[inlined]"}


def test_mapping_says_whether_it_has_lines():
    for program, lines, flags in [(shapes(), True, HAS_ALL), (shapes(), False, HAS_FUNCTIONS),
                                  (workload("chain"), True, HAS_FUNCTIONS)]:
        frames, _ = symbolize(program, code_addresses(program, 20), lines)
        assert {chain[0].mapping_flags for chain in frames.values()} == {flags}


def test_recording_has_lines_by_default(lab):
    recording = lab.record("--", shapes(), 0.3, lines=True)
    grind, turn = "farm::Mill<int>::grind", "farm::Mill<int>::turn"
    assert_chain(recording, [*MAIN, grind, turn, "spin"])
    text = SHAPES.read_text().splitlines()
    places = {(frame.system_name, frame.source, text[frame.line - 1].strip())
              for stack in recording.working for frame in stack.frames if "farm" in frame.name}
    source = f"{SOURCES}/names/shapes.cpp"
    assert places == {("_ZN4farm4MillIiE5grindEd", source, "turn(seconds);"),
                      ("_ZN4farm4MillIiE4turnEd", source, "spin(seconds);")}
    listing = output_of("go", "tool", "pprof", "-top", "-cum", recording.path)
    assert f"{turn} (inline)" in listing


def test_no_lines_still_demangles(lab):
    recording = lab.record("--", shapes(), 0.3)
    assert_chain(recording, [*MAIN, "farm::Mill<int>::grind", "spin"])
    assert not any(frame.line for stack in recording.profile.stacks for frame in stack.frames)
