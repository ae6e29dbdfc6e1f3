"""One function of the source is one row, and rows that would look alike say how they differ."""

import re
import shutil

import pytest

from harness.build import RUSTC, cached, output_of, version_of
from harness.daemon import Daemon, held
from harness.paths import WORKLOADS
from harness.recording import wait_until
from harness.reporting import folded, report, top_rows

ROWS = WORKLOADS / "names/rows"
SECONDS = 0.03
MILL, WHEEL = (f"(anonymous namespace)::{name}::turn" for name in ("Mill", "Wheel"))


def rows_program(compiler, *flags, shift=0, statics=("left.c", "right.c")):
    """Each build is in a folder of its own. `statics` are the paths of left.c and right.c there."""
    def fill(folder):
        sources = folder / "names/rows"
        shutil.copytree(ROWS, sources)
        shutil.copy(WORKLOADS / "workload.h", folder)
        for original, path in zip(["main.cpp", "left.c", "right.c"], ["main.cpp", *statics]):
            (sources / path).parent.mkdir(exist_ok=True)
            (sources / path).write_text("\n" * shift + (ROWS / original).read_text())
        output_of(compiler, "-O2", *flags, "-I.", "main.cpp", *statics, WORKLOADS / "workload.c",
                  "-o", folder / "rows", cwd=sources)

    return cached([version_of(compiler), *flags, shift, statics, *sorted(ROWS.iterdir()),
                   WORKLOADS / "workload.c"], fill) / "rows"


def record(lab, name, *command, lines=True):
    return shutil.move(lab.record("--", *command, lines=lines).path, lab.folder / f"{name}.pb.gz")


def chains(*arguments, start="main"):
    """What stands between `start` and spin, in folded text."""
    found = (re.search(rf"(?:^|;){start};(.*?);[\w:]*spin(;|$)", stack)
             for stack in folded(*arguments))
    return {match[1] for match in found if match}


def line_of(path, text, after=""):
    source = path.read_text()
    return source.count("\n", 0, source.index(text, source.index(after))) + 1


OUT_OF_LINE = {"convert(int)", "convert(double)", "left;helper [left.c]", "right;helper [right.c]",
               MILL}


@pytest.mark.parametrize("compiler, flags, lines", [
    ("gcc", ["-g"], False), ("gcc", [], True), ("clang", ["-fuse-ld=lld"], True),
    ("gcc", ["-fuse-ld=gold"], True), ("gcc", ["-fuse-ld=mold"], True)],
    ids=["no lines", "no DWARF", "lld", "gold", "mold"])
def test_overloads_and_static_functions_by_symbols_alone(lab, compiler, flags, lines):
    profile = record(lab, "p", rows_program(compiler, *flags), SECONDS, lines=lines)
    assert chains(profile) == OUT_OF_LINE | {"lambdas"}


def test_inlined_functions_without_linkage_names_have_their_scopes(lab):
    profile = record(lab, "p", rows_program("gcc", "-g"), SECONDS)
    lambdas = {"lambdas;lambdas::{lambda}::operator() "
               f"[main.cpp:{line_of(ROWS / 'main.cpp', f'auto {name}')}]"
               for name in ("first", "second")}
    assert chains(profile) == OUT_OF_LINE | {WHEEL} | lambdas
    assert OUT_OF_LINE - {"left;helper [left.c]", "right;helper [right.c]"} < top_rows(
        report("-n0", profile)).keys()


def test_clang_with_only_line_tables(lab):
    """With only line tables, DWARF has neither scopes nor the positions of functions."""
    found = chains(record(lab, "p", rows_program("clang", "-gline-tables-only"), SECONDS))
    first, second = (line_of(ROWS / "main.cpp", "work()", after)
                     for after in ("auto first", "auto second"))
    assert found == OUT_OF_LINE | {
        "turn", *(f"lambdas;operator() [main.cpp:{line}]" for line in (first, second))}


def test_static_functions_in_files_of_one_name(lab):
    program = rows_program("gcc", "-g", statics=("a/util.c", "b/util.c"))
    assert {"left;helper [a/util.c]", "right;helper [b/util.c]"} < chains(
        record(lab, "p", program, SECONDS))


def test_two_builds_have_the_rows_of_one(lab):
    """The second build has another folder, other line numbers and another program name."""
    old = record(lab, "old", rows_program("gcc", "-g"), SECONDS)
    program = rows_program("gcc", "-g", shift=1)
    new = record(lab, "new", program, SECONDS)
    renamed = record(lab, "renamed", shutil.copy(program, lab.folder / "after"), SECONDS)
    without_lines = record(lab, "plain", program, SECONDS, lines=False)

    def unnumbered(found):
        return sorted(re.sub(r":\d+]", "]", chain) for chain in found)

    expected = unnumbered(chains(old))
    assert OUT_OF_LINE < set(expected)
    assert unnumbered(chains(old, new)) == expected
    assert unnumbered(chains(old, without_lines) - {"lambdas"}) == expected
    # A difference leaves out what has not changed, so the new side gets twice the samples.
    assert unnumbered(chains("--base", old, renamed, renamed)) == expected


def test_the_daemons_page_tells_overloads_apart(lab):
    """The server has no privileges, and starts its own DWARF worker for the parameters."""
    process = held(lab, "sh", "-c", f"{rows_program('gcc')} {SECONDS}; exec sleep 600")
    daemon = Daemon(lab, process, interval="1s")
    process.stdin.close()
    wait_until(lambda: b'"convert(double)"' in daemon.get("/").body, "the overloads on the page")
    daemon.stop()


def test_programs_have_their_own_rows(lab):
    for name, source in [("client", "client.c"), ("server", "server.c")]:
        (lab.folder / source).write_text(f"""
            #include "{WORKLOADS}/workload.h"
            FRAME void process(void) {{ spin({SECONDS}); no_tail_call(); }}
            int main(void) {{ process(); return 0; }}""")
        output_of("gcc", "-O2", "-g", source, WORKLOADS / "workload.c", "-o", name, cwd=lab.folder)
    recording = lab.record("--", "sh", "-c", "./client; ./server", lines=True)
    profile = recording.path
    rows = top_rows(report("-n0", profile))
    # Both have spin from one source file.
    assert {"process [client]", "process [server]", "spin"} < rows.keys()
    assert "process" not in rows
    # A process is named "working" while it spins, so only its pid selects those samples.
    pids = {stack.labels["pid"] for stack in recording.working
            if any(frame.path.endswith("/server") for frame in stack.frames)}
    assert chains(f"--pid={pids.pop()}", profile) == {"process"}


def test_programs_of_one_name_have_their_own_rows(lab):
    for name in ("a", "b"):
        (lab.folder / name).mkdir()
        (lab.folder / name / "main.c").write_text(f"""
            #include "{WORKLOADS}/workload.h"
            FRAME void process(void) {{ spin({SECONDS}); no_tail_call(); }}
            int main(void) {{ process(); return 0; }}""")
        output_of("gcc", "-O2", "-g", "main.c", WORKLOADS / "workload.c", cwd=lab.folder / name)
    rows = top_rows(report("-n0", record(lab, "p", "sh", "-c", "a/a.out; b/a.out")))
    assert {"process [a/a.out]", "process [b/a.out]", "spin"} < rows.keys()


def test_clones_are_their_function(lab):
    (lab.folder / "clones.c").write_text(f"""
        #include "{WORKLOADS}/workload.h"
        __attribute__((noinline)) void process(int n) {{
            for (int i = 0; i < n; i++) spin({SECONDS});
            no_tail_call();
        }}
        int main(int argc, char **argv) {{
            for (int i = 0; i < argc; i++) process(1);
            void (*volatile indirect)(int) = process;
            indirect(argc);
            return 0;
        }}""")
    output_of("gcc", "-O3", "--param=ipa-cp-eval-threshold=1", "clones.c",
              WORKLOADS / "workload.c", "-o", "clones", cwd=lab.folder)
    recording = lab.record("--", "./clones")
    assert {(frame.name, frame.system_name) for stack in recording.working
            for frame in stack.frames if "process" in frame.name} == {
                ("process", "process"), ("process", "process.constprop.0")}
    assert chains(recording.path) == {"process"}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_copies_for_other_processors_are_their_function(lab, compiler):
    (lab.folder / "targets.c").write_text(f"""
        #include "{WORKLOADS}/workload.h"
        __attribute__((target_clones("sse4.2", "default"))) void process(void) {{
            spin({SECONDS});
            no_tail_call();
        }}
        int main(void) {{ process(); return 0; }}""")
    output_of(compiler, "-O2", "targets.c", WORKLOADS / "workload.c", "-o", "targets",
              cwd=lab.folder)
    assert chains(record(lab, "p", "./targets")) == {"process"}


def test_rust_async_functions_with_only_line_tables(lab):
    source = WORKLOADS / "names/tasks.rs"
    rustc = next((tool for tool in (RUSTC, shutil.which("rustc"))
                  if tool and "line-tables-only" in output_of(tool, "-Chelp")), None)
    if not rustc:
        pytest.skip("-C debuginfo=line-tables-only needs Rust 1.71; put a newer rustc on the PATH")
    program = cached([source, str(source), version_of(rustc)], lambda folder: output_of(
        rustc, "--edition=2021", "-O", "-Cdebuginfo=line-tables-only", source, "-o",
        folder / "tasks")) / "tasks"
    found = chains(record(lab, "p", program, 30), start="tasks::run")
    callers = {chain.split(";")[-1] for chain in found}
    assert callers == {f"{{async_fn#0}} [tasks.rs:{line_of(source, text)}]"
                       for text in ("let first", "spin(time) + 1")}
