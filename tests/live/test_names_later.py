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


def test_a_poorer_file_leaves_names_and_lines_as_they_are(lab):
    recording = lab.record("--no-kernel", "--", build(), 0.2, lines=True)
    output_of("strip", "--strip-debug", "-o", lab.folder / "poorer", build())
    run_report("--debug-dir", lab.folder / "poorer", "-o", lab.folder / "out.pb.gz", recording.path)
    assert_named(Profile(lab.folder / "out.pb.gz").stacks)


def test_report_names_frames_without_root(lab):
    program = build()
    path = record_stripped(lab, program).path
    debug_dir(lab, program)
    shutil.copy(UNSPOOL, lab.folder / "unspool")
    lab.folder.chmod(0o755)
    stacks = folded("--debug-dir=debug", "-", stdin=path.read_bytes(), cwd=lab.folder,
                    program="./unspool",
                    under=["setpriv", "--reuid=12345", "--regid=12345", "--clear-groups"])
    assert ";".join(OWN_FRAMES) in max(stacks, key=stacks.get)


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
    (["sh", "-c", "head -c 100M /dev/zero | sha256sum"], "package coreutils (usually coreutils-dbg")
], ids=["python", "coreutils"])
def test_summary_names_the_debian_package(lab, command, advice):
    minor = Path("/usr/bin/python3").resolve().suffix[1:]
    recording = lab.record("--", *command, under=[
        "unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none /usr/lib/debug; exec "$@"', "sh"])
    assert advice.format(minor=minor) in recording.stderr


def origin(profile):
    return [line for line in profile.comments
            if re.match("(host|command|kernel release|unspool version): ", line)]


def expected_origin(command):
    version = output_of(UNSPOOL, "--version").split()[1]
    return [f"host: {platform.node()}", f"command: {command}",
            f"kernel release: {platform.release()}", f"unspool version: {version}"]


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


def is_writing(daemon):
    writer = daemon.child("unspool-writer")
    return writer and Path(f"/proc/{writer}/stat").read_text().split()[2] != "Z"
