"""Records stripped programs, and names their frames afterwards from files with their build ids."""

import gzip
import os
import platform
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness.build import compile_sources, output_of, workload
from harness.checks import CHAIN, MAIN, assert_chain, assert_share, up_to_spin
from harness.daemon import Daemon
from harness.elf import build_id, section_span, symbol_addresses
from harness.paths import UNSPOOL, WORKLOADS
from harness.profile import KERNEL, Profile, message_class
from harness.recording import wait_until
from harness.reporting import Builder, folded, folded_counts, refusal, report, run_report, warned

SOURCE = (WORKLOADS / "names/later.c").read_text().splitlines()
OWN_FRAMES = ["exported", "inlined", "hidden", "spin"]
LINKINGS = {
    "pie": ["-pie", "-fPIE"],
    "fixed": ["-no-pie", "-fno-PIE"],
    "dynamic-symbols": ["-pie", "-fPIE", "-Wl,--export-dynamic-symbol=exported"],
    "lld": ["-pie", "-fPIE", "-fuse-ld=lld", "-Wl,--build-id"],
    "lld-fixed": ["-no-pie", "-fno-PIE", "-fuse-ld=lld", "-Wl,--build-id"],
}


def build(linking="pie", *flags):
    return workload("names/later", "-g", *LINKINGS[linking], *flags)


def stripped(lab, program):
    output_of("strip", "-o", lab.folder / program.name, program)
    return lab.folder / program.name


def debug_dir(lab, program, debug_only=False, name="debug"):
    """A folder that holds the program's symbols, at a path that says nothing about the program."""
    file = lab.folder / name / "some" / "depth" / "file"
    file.parent.mkdir(parents=True)
    output_of("objcopy", *["--only-keep-debug"] * debug_only, program, file)
    return lab.folder / name


def record_stripped(lab, program, *options, **settings):
    """The stripped copy is deleted afterwards, as if the profile had gone to another machine."""
    copy = stripped(lab, program)
    recording = lab.record("--no-kernel", *options, "--", copy, 0.2, **settings)
    copy.unlink()
    return recording


def named(path, *options):
    output = path.with_name("named.pb.gz")
    report(*options, "-o", output, path)
    return Profile(output)


def message_of(path):
    return message_class().FromString(gzip.decompress(path.read_bytes()))


def claims(path, file_name):
    """For each mapping of the file, whether it claims to have names."""
    message = message_of(path)
    return {mapping.has_functions or mapping.has_filenames or mapping.has_line_numbers
            for mapping in message.mapping
            if message.string_table[mapping.filename].endswith(f"/{file_name}")}


def assert_named(stacks):
    """The work has the chain of later.c, and each call is on the line that the source marks."""
    def is_right(stack):
        lines = {frame.name: frame.line for frame in stack.frames}
        return (up_to_spin(stack.user_names) == [*MAIN, *OWN_FRAMES] and
                all(f"/* in {name} */" in SOURCE[lines[name] - 1] for name in OWN_FRAMES[:-1]))

    assert_share(stacks.labelled(thread="working"), is_right, least=0.98)


@pytest.mark.parametrize("debug_only", [False, True], ids=["unstripped", "debug-only"])
@pytest.mark.parametrize("linking", LINKINGS)
def test_report_names_a_stripped_program(lab, linking, debug_only):
    program = build(linking)
    recording = record_stripped(lab, program, lines=True)
    assert not recording.working.through("hidden")
    assert claims(recording.path, "later") == {False}
    profile = named(recording.path, "--debug-dir", debug_dir(lab, program, debug_only))
    assert_named(profile.stacks)
    assert profile.stacks.samples == recording.profile.stacks.samples
    assert profile.comments == recording.profile.comments
    assert claims(lab.folder / "named.pb.gz", "later") == {True}


def test_report_names_a_library_and_a_program_from_two_folders(lab):
    library = compile_sources("liblater.so", ["names/later.c", "workload.c"], "gcc",
                              ["-O2", "-g", "-shared", "-fPIC", "-DLIBRARY",
                               "-Wl,-soname,liblater.so"])
    program = compile_sources("caller", ["names/later_caller.c"], "gcc",
                              ["-O1", "-g", str(library), "-Wl,-rpath,$ORIGIN"])
    stripped(lab, library)
    recording = record_stripped(lab, program, lines=True)
    assert_named(named(recording.path, "--debug-dir", debug_dir(lab, library, True, "one"),
                       "--debug-dir", debug_dir(lab, program, False, "two")).stacks)


def test_record_takes_a_debug_dir(lab):
    program = build()
    recording = record_stripped(lab, program, "--debug-dir", debug_dir(lab, program, True),
                                lines=True)
    assert_named(recording.profile.stacks)
    assert "stripped" not in recording.stderr and "warning" not in recording.stderr


def test_names_reach_every_format_the_filters_and_the_base(lab):
    program = build()
    path = record_stripped(lab, program).path
    option = ["--debug-dir", debug_dir(lab, program)]
    assert " hidden\n" in report(*option, path)
    assert '"hidden"' in report(*option, "--format=html", path)
    assert ";".join(OWN_FRAMES) in max(stacks := folded(*option, path), key=stacks.get)
    assert folded(*option, "--focus=^hidden$", path) == {
        stack: count for stack, count in stacks.items() if ";hidden" in stack}
    assert folded(*option, "--ignore=^inlined$", path) == {
        stack: count for stack, count in stacks.items() if ";inlined" not in stack}
    difference = run_report(*option, "--format=folded", "--base", path, path, path)
    assert folded_counts(difference.stdout.decode()) == stacks


def test_lines_are_added_to_a_profile_that_has_only_names(lab):
    recording = lab.record("--no-kernel", "--", build(), 0.2)
    assert_chain(recording, [*MAIN, "exported", "hidden", "spin"])
    assert_named(named(recording.path, "--debug-dir", debug_dir(lab, build(), True)).stacks)


def test_any_layout_is_searched_and_the_best_file_wins(lab):
    program = build()
    path = record_stripped(lab, program, lines=True).path
    folder, identity = lab.folder / "tree", build_id(program)
    usual = folder / ".build-id" / identity[:2] / f"{identity[2:]}.debug"
    usual.parent.mkdir(parents=True)
    shutil.copy(build("fixed"), usual)  # Another build lies at the usual path of this one.
    output_of("strip", "-o", folder / "stripped", program)
    output_of("strip", "--strip-debug", "-o", folder / "symbols-only", program)
    (folder / "truncated").write_bytes(program.read_bytes()[:1000])
    os.mkfifo(folder / "fifo")
    for name, target in [("cycle", folder), ("dangling", "nowhere"), ("proc", "/proc/self"),
                         ("elsewhere", debug_dir(lab, program, True))]:
        (folder / name).symlink_to(target)
    assert_named(named(path, "--debug-dir", folder).stacks)

    usual.unlink()
    usual.symlink_to(program)
    (folder / "elsewhere").unlink()
    assert_named(named(path, "--debug-dir", folder).stacks)
    assert_named(named(path, "--debug-dir", program).stacks)


def test_a_folder_that_is_no_use_changes_nothing_and_says_so(lab):
    program = build()
    path = record_stripped(lab, program).path
    other = debug_dir(lab, build("pie", "-O1"))
    shutil.copy(build("pie", "-O1"), other / "later")
    text, warning = warned("--format=folded", "--debug-dir", other, path)
    assert folded_counts(text) == folded(path)
    assert f"{other} matched nothing" in warning and build_id(program) in warning

    output_of("strip", "-o", other / "later", program)
    text, warning = warned("--format=folded", "--debug-dir", other, path)
    assert folded_counts(text) == folded(path) and "matched only stripped files" in warning
    assert "nowhere: No such file" in refusal("--debug-dir", lab.folder / "nowhere", path)


@pytest.mark.parametrize("name", ["with space", "server.go", "node.js", "line\nbreak"])
def test_the_name_of_a_debug_file_does_not_matter(lab, name):
    program = build()
    (lab.folder / "a folder").mkdir()
    shutil.copy(program, lab.folder / "a folder" / name)
    assert folded("--debug-dir", lab.folder / "a folder", "-",
                  stdin=unnamed_sample(program)) == {"hidden": 1}


def test_a_debug_dir_that_is_neither_a_folder_nor_elf_is_refused(lab):
    os.mkfifo(lab.folder / "fifo")
    output_of("tar", "-cf", lab.folder / "debug.tar", build())
    for name in ("fifo", "debug.tar"):
        assert "neither a folder nor an ELF file" in refusal(
            "--debug-dir", lab.folder / name, "-", stdin=unnamed_sample(build()))


def test_a_folder_that_is_not_needed_is_not_blamed(lab):
    data = one_sample(build("fixed"), "[vdso]", 0, 1 << 20, 0, 16, "clock_gettime")
    _, warning = warned("--debug-dir", debug_dir(lab, build()), "-", stdin=data)
    assert "was not used" in warning and "vdso" not in warning


def test_a_package_of_split_dwarf_keeps_the_name_of_the_program(lab):
    output_of("clang", "-O2", "-g", "-gsplit-dwarf", "-c", WORKLOADS / "names/later.c",
              WORKLOADS / "workload.c", cwd=lab.folder)
    output_of("clang", "later.o", "workload.o", "-pthread", "-o", "full", cwd=lab.folder)
    folder = debug_dir(lab, lab.folder / "full", debug_only=True)
    output_of("llvm-dwp", "-e", "full", "-o", folder / "some/depth/later.dwp", cwd=lab.folder)
    for unit in lab.folder.glob("*.dwo"):
        unit.unlink()
    output_of("strip", "-o", "later", "full", cwd=lab.folder)
    recording = lab.record("--no-kernel", "--", lab.folder / "later", 0.2)
    assert_named(named(recording.path, "--debug-dir", folder).stacks)


def test_a_poorer_file_leaves_names_and_lines_as_they_are(lab):
    recording = lab.record("--no-kernel", "--", build(), 0.2, lines=True)
    output_of("strip", "--strip-debug", "-o", lab.folder / "poorer", build())
    run_report("--debug-dir", lab.folder / "poorer", "-o", lab.folder / "out.pb.gz", recording.path)
    assert_named(Profile(lab.folder / "out.pb.gz").stacks)


def unprivileged(lab):
    """Returns the options that run `report` in the lab's folder as an ordinary user."""
    shutil.copy(UNSPOOL, lab.folder / "unspool")
    lab.folder.chmod(0o755)
    return {"cwd": lab.folder, "program": "./unspool",
            "under": ["setpriv", "--reuid=12345", "--regid=12345", "--clear-groups"]}


def test_report_names_frames_without_root(lab):
    program = build()
    path = record_stripped(lab, program).path
    debug_dir(lab, program)
    stacks = folded("--debug-dir=debug", "-", stdin=path.read_bytes(), **unprivileged(lab))
    assert ";".join(OWN_FRAMES) in max(stacks, key=stacks.get)


@pytest.mark.parametrize("closed", ["debug/some", "debug/some/depth/file"])
def test_what_cannot_be_read_is_reported(lab, closed):
    debug_dir(lab, build())
    (lab.folder / closed).chmod(0o700)
    _, warning = warned("--debug-dir=debug", "-", stdin=unnamed_sample(build()),
                        **unprivileged(lab))
    assert f"such as {closed}: Permission denied" in warning


def code_segment(program):
    """The file offset, the address and the size of the executable segment."""
    row = re.search(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E", output_of("readelf", "-lW", program))
    return [int(number, 16) for number in row.groups()]


def one_sample(program, path, start, limit, offset, address, name=None):
    builder = Builder()
    mapping = builder.message.mapping[0]
    mapping.filename, mapping.build_id = builder.string(path), builder.string(build_id(program))
    mapping.memory_start, mapping.memory_limit, mapping.file_offset = start, limit, offset
    location = builder.add([name or "unused"], 1).message.location[0]
    location.address = address
    if not name:
        mapping.has_functions = False
        del location.line[:]
    return builder.bytes()


def unnamed_sample(program, path="/bin/later"):
    offset, start, size = code_segment(program)
    return one_sample(program, path, start, start + size, offset,
                      symbol_addresses(program)["hidden"])


def test_a_build_that_ran_under_many_paths_is_opened_once(lab):
    """There are more paths than descriptors. Without DWARF, each function records its path."""
    program = lab.folder / "symbols-only"
    output_of("strip", "--strip-debug", "-o", program, build())
    message = message_class().FromString(unnamed_sample(program))
    message.location[0].address = symbol_addresses(program)["exported"]
    for number in range(100, 300):
        message.string_table.append(f"/tmp/{number}/copy{number}")
        mapping, location, sample = (items.add() for items in (
            message.mapping, message.location, message.sample))
        mapping.CopyFrom(message.mapping[0])
        location.CopyFrom(message.location[0])
        sample.CopyFrom(message.sample[0])
        mapping.filename = len(message.string_table) - 1
        mapping.id = location.id = location.mapping_id = sample.location_id[0] = number
    output = lab.folder / "named.pb.gz"
    report("--debug-dir", program, "-o", output, "-", stdin=message.SerializeToString(),
           under=["prlimit", "--nofile=50"])
    assert folded(output) == {"exported": len(message.sample)}
    assert len(message_of(output).function) == len(message.sample)


@pytest.mark.parametrize("debug_only", [False, True], ids=["unstripped", "debug-only"])
@pytest.mark.parametrize("linking", ["pie", "fixed", "lld"])
def test_mappings_of_the_first_release_and_of_other_profilers(lab, linking, debug_only):
    program = build(linking)
    option = ["--debug-dir", debug_dir(lab, program, debug_only), "-"]
    offset, start, size = code_segment(program)
    address = symbol_addresses(program)["hidden"]
    # Version 0.1.0 made up a name, and claimed that the mapping had functions.
    released = one_sample(program, "/bin/later", start, start + size, offset, address,
                          f"later+{address - start + offset:#x}")
    # Others write the pages that the loader mapped, and no names.
    bias = 0 if linking == "fixed" else 0x55550000_0000
    loaded = one_sample(program, "/bin/later", bias + (start & -4096),
                        bias + (start + size + 4095 & -4096), offset & -4096, bias + address)
    assert folded(*option, stdin=released) == folded(*option, stdin=loaded) == {"hidden": 1}


def test_kernel_offsets_count_from_the_start_of_the_text(lab):
    """A program that has the symbol _stext stands for vmlinux."""
    program = build("fixed", "-Wl,--defsym=_stext=main")
    symbols = symbol_addresses(program)
    data = one_sample(program, KERNEL, 0, 1 << 20, 0, symbols["hidden"] - symbols["_stext"],
                      "hidden")
    (lab.folder / "kernel.pb").write_bytes(data)
    frame, = named(lab.folder / "kernel.pb", "--debug-dir", program).stacks[0].frames
    assert frame.name == "hidden" and frame.source.endswith("later.c") and frame.line


@pytest.mark.parametrize("linking", LINKINGS)
def test_go_tool_pprof_names_a_stripped_program(lab, linking):
    program = build(linking)
    recording = record_stripped(lab, program, lines=True)
    traces = output_of("go", "tool", "pprof", "-traces", program, recording.path)
    assert re.search(r"\bspin\n +hidden\n +exported\n", traces), traces
    assert "later+0x" in output_of("go", "tool", "pprof", "-top", recording.path)


def test_go_tool_pprof_names_main_if_the_line_table_ascends(lab):
    """Go's DWARF reader misses the code that gcc moves ahead of the rest, as it does with main."""
    program = build("pie", "-fno-reorder-functions")
    traces = output_of("go", "tool", "pprof", "-traces", program,
                       record_stripped(lab, program).path)
    assert re.search(r"\bexported\n +main\n", traces), traces


def test_summary_and_report_point_to_a_stripped_file(lab):
    recording = record_stripped(lab, build())
    on_terminal = output_of("script", "-qec", f"{UNSPOOL} report {recording.path}", "/dev/null",
                            stdin=subprocess.DEVNULL, env={"PATH": os.environ["PATH"]})
    assert "stripped" not in report(recording.path)
    for stderr in (recording.stderr, on_terminal):
        hint = re.search(r"(\d+)% of the profile is in unnamed functions of (\S+), .*", stderr)
        assert int(hint[1]) > 80 and hint[2] == str(lab.folder / "later")
        assert "--debug-dir" in hint[0] and "DEBUGINFOD_URLS" in hint[0]
    assert "stripped" not in lab.record("--", build(), 0.2).stderr


@pytest.mark.parametrize("command, advice", [
    (["/usr/bin/python3", "-c", "sum(i * i for i in range(3000000))"], "python3.{minor}-dbg "),
    (["/usr/bin/python3", "-c", "import decimal; decimal.getcontext().prec = 2000; "
      "decimal.Decimal(2).ln().exp().ln()"], "install python3.{minor}-dbg "),
    (["sh", "-c", "head -c 100M /dev/zero | sha256sum"], "package coreutils (usually coreutils-dbg")
], ids=["python", "module", "coreutils"])
def test_summary_names_the_debian_package(lab, command, advice):
    minor = Path("/usr/bin/python3").resolve().suffix[1:]
    recording = lab.record("--no-runtimes", "--", *command, under=[
        "unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none /usr/lib/debug; exec "$@"', "sh"])
    assert advice.format(minor=minor) in recording.stderr


def origin(profile):
    return [line for line in profile.comments
            if re.match("(host|command|kernel release|unspool version): ", line)]


def expected_origin(command):
    version = output_of(UNSPOOL, "--version").split()[1]
    return [f"host: {platform.node()}", f"command: {command}",
            f"kernel release: {platform.release()}", f"unspool version: {version}"]


def test_go_tool_pprof_shows_where_a_profile_comes_from(lab):
    comments = output_of("go", "tool", "pprof", "-comments", lab.record("--", "true").path)
    assert set(expected_origin("true")) <= set(comments.splitlines())


def test_profile_says_where_it_comes_from(lab):
    recording = lab.record("--", workload("chain"), 0.05, "two words")
    assert origin(recording.profile) == expected_origin(f"{workload('chain')} 0.05 'two words'")


def test_merged_store_says_once_where_it_comes_from(lab, busy):
    daemon = Daemon(lab, busy, interval=1)
    wait_until(lambda: len(daemon.files()) >= 2, "two profiles")
    daemon.stop()
    report("-o", lab.folder / "merged.pb.gz", daemon.store)
    assert origin(Profile(lab.folder / "merged.pb.gz")) == expected_origin("unspool daemon")


@pytest.mark.parametrize("lines", ["no", "yes"])
def test_daemon_reads_symbols_and_lines_once(lab, lines):
    """The tables are wiped behind the daemon's back, so it cannot be reading them any more."""
    program = Path(shutil.copy(workload("chain", "-g"), lab.folder))
    os.truncate(program, 8 << 20)  # unspool would keep its own copy of a small file.
    with open(program, "r+b") as file:
        # The loader runs it, since the kernel allows no writes to a program that it has started.
        process = lab.spawn("/lib64/ld-linux-x86-64.so.2", program, 600)
        daemon = Daemon(lab, process, interval=1, lines=lines)
        wait_until(lambda: len(daemon.files()) >= 2, "two profiles")
        status = program.stat()
        daemon.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: not is_writing(daemon), "the writer to end")
        for section in (".symtab", ".debug_line"):
            span = section_span(program, section)
            os.pwrite(file.fileno(), bytes(len(span)), span.start)
        os.utime(program, ns=(status.st_atime_ns, status.st_mtime_ns))
        daemon.process.send_signal(signal.SIGCONT)
    before = len(daemon.files())
    wait_until(lambda: len(daemon.files()) >= before + 2, "two more profiles")
    for profile in (Profile(daemon.files()[-1]), daemon.profile("/debug/pprof/profile?seconds=1")):
        assert_share(profile.stacks, lambda stack: up_to_spin(stack.user_names) == CHAIN and
                     bool(stack.frames[len(MAIN)].line) == (lines == "yes"), least=0.98)
    assert "overwritten" not in daemon.log


def test_daemon_does_not_cache_lines_while_a_dwo_file_is_missing(lab):
    output_of("gcc", "-O2", "-g", "-gsplit-dwarf", "-pthread", WORKLOADS / "names/later.c",
              WORKLOADS / "workload.c", "-o", "later", cwd=lab.folder)
    unit, = lab.folder.glob("*later.dwo")
    hidden = unit.rename(lab.folder / "elsewhere")
    daemon = Daemon(lab, lab.spawn(lab.folder / "later", 600), interval=1, lines="yes")
    wait_until(lambda: len(daemon.files()) >= 2, "two profiles")
    assert not Profile(daemon.files()[-1]).stacks.through("inlined")
    hidden.rename(unit)
    assert_named(daemon.profile("/debug/pprof/profile?seconds=1").stacks)


def test_daemon_has_lines_once_a_reload_turns_them_on(lab):
    daemon = Daemon(lab, lab.spawn(build(), 600), interval=1, lines="no")
    wait_until(daemon.files, "a profile")
    daemon.reload(lines="yes")
    assert_named(daemon.profile("/debug/pprof/profile?seconds=1").stacks)


def is_writing(daemon):
    writer = daemon.child("unspool-writer")
    return writer and Path(f"/proc/{writer}/stat").read_text().split()[2] != "Z"


def test_a_stripped_library_is_traced_to_its_package(lab):
    """The list of a package that several architectures can share has a longer name."""
    recording = lab.record("--", "sh", "-c", "xz -1 </usr/bin/python3 >/dev/null")
    owner = output_of("dpkg", "-S", "*/liblzma.so.5").partition(":")[0]
    assert f"install the debug symbols of package {owner} " in recording.stderr
