"""Files that are deleted, replaced, moved or out of reach, and code that leaves its file."""

import os
import shutil
import signal
import time

import pytest

from harness.build import workload
from harness.cases import (SECONDS, assert_chains, assert_chains_in_order, freeze, read_until_ready,
                           record_attached, record_running, scenario, twin, twin_chain,
                           twin_library)
from harness.checks import (CHAIN, MAIN, THREAD, assert_chain, assert_share, assert_work_sampled,
                            spinning)

WAITING = [*MAIN, "fork_many", "fork_only", "spin"]


def run_script(lab, script, *arguments, **options):
    return lab.record("--", "sh", "-ec", script, "sh", *arguments, **options)


@pytest.mark.parametrize("attach", [False, True], ids=["command", "attached"])
@pytest.mark.parametrize("change", ["deleted", "replaced", "renamed"])
def test_program_that_loses_its_path_while_it_runs(lab, change, attach):
    program = lab.folder / "program"
    shutil.copy(workload("life"), program)
    command = [program, SECONDS, "fork_many", 1]
    session = None if attach else lab.start("--", *command)
    process = lab.spawn(*command) if attach else session.process
    read_until_ready(process)
    if change == "renamed":
        program.rename(lab.folder / "elsewhere")
    else:
        program.unlink()
    if change != "deleted":
        shutil.copy(twin("omega"), program)
    recording = record_running(lab, process) if attach else session.finish()
    assert_chain(recording, WAITING)
    assert {stack.frames[0].path for stack in recording.working} <= {
        str(program), str(lab.folder / "elsewhere")}


@pytest.mark.parametrize("put", ['cat "$p" > program; chmod +x program', 'cp -p "$p" program',
                                 'rm -f program; cp "$p" program',
                                 'cp "$p" new; mv new program'],
                         ids=["overwritten", "overwritten-with-old-date", "inode-reused",
                              "renamed"])
def test_one_path_for_two_programs_in_turns(lab, put):
    """The two programs also have the same build id."""
    twins = [twin(name, "-Wl,--build-id=0x0123456789abcdef") for name in ("alpha", "omega")]
    recording = run_script(lab, f'for p in "$@" "$@"; do {put}; ./program 0.05; done', *twins)
    assert_chains_in_order(recording, [twin_chain("alpha"), twin_chain("omega")] * 2)


@pytest.mark.parametrize("put", ['cat "$2" > program; chmod 700 program',
                                 'rm program; cp -p "$2" program'],
                         ids=["overwritten", "inode-reused"])
def test_file_that_changed_before_it_was_opened_gives_no_names(lab, put):
    script = f"""cp "$1" program; echo ready; read word
                 ./program 0.1; {put}; echo ready; read word; ./program 0.15"""
    session = lab.start("--", "sh", "-ec", script, "sh", twin("alpha"), twin("omega"))
    read_until_ready(session.process)
    freeze(session.process)
    session.process.stdin.write(b"\n")
    read_until_ready(session.process)
    session.process.send_signal(signal.SIGCONT)
    recording = session.finish(stdin=b"\n")

    assert_work_sampled(recording)
    first = int(recording.stdout.split("work ")[1].split()[0])
    assert_share(spinning(recording).labelled(tid=first),
                 lambda stack: stack.labels["unwind"] == "unreadable-file"
                 and stack.user_names[1].startswith("program+0x"))
    assert_share(spinning(recording).where(lambda stack: stack.labels["tid"] != first),
                 lambda stack: stack.user_names == twin_chain("omega"))


def test_programs_that_are_deleted_as_soon_as_they_end(lab):
    """The test programs of a configure script are deleted in this way."""
    script = 'for i in 1 2 3 4 5; do for p; do cp "$p" test; ./test 0.03; rm test; done; done'
    recording = run_script(lab, script, twin("alpha"), twin("omega"))
    assert_chains_in_order(recording, [twin_chain("alpha"), twin_chain("omega")] * 5)


def test_file_dated_in_the_future(lab):
    program = shutil.copy(workload("chain"), lab.folder)
    os.utime(program, (time.time() + 1e6,) * 2)
    assert_chain(run_script(lab, f'"$1" {SECONDS} & chmod 700 "$1"; wait', program), CHAIN)


@pytest.mark.parametrize("attach", [False, True], ids=["command", "attached"])
@pytest.mark.parametrize("name", ["two  words ", "line\nbreak", "not (deleted)", "back\\012slash",
                                  "caf\u00e9"], ids=ascii)
def test_odd_path(lab, name, attach):
    program = lab.folder / name / name
    program.parent.mkdir()
    shutil.copy(workload("life"), program)
    command = [program, SECONDS, "fork_many", 1]
    recording = record_attached(lab, command) if attach else lab.record("--", *command)
    assert_chain(recording, WAITING)
    assert {stack.frames[0].path for stack in recording.working} == {str(program)}


def test_path_longer_than_path_max(lab):
    """The kernel's record then has neither a path nor an inode."""
    script = 'for i in $(seq 20); do mkdir $3; cd -P $3; done; cp "$1" .; ./chain $2'
    command = ["bash", "-ec", script, "sh", workload("chain"), SECONDS, "d" * 250]
    assert_chain(lab.record("--", *command), CHAIN)


def test_program_run_through_the_loader(lab):
    assert_chain(lab.record("--", "ld.so", workload("chain"), SECONDS), CHAIN)


def test_script_with_an_interpreter_line(lab):
    script = lab.folder / "script"
    script.write_text(f"#!{workload('chain')} {SECONDS}\n")
    script.chmod(0o755)
    assert_chain(lab.record("--", script), CHAIN)


def loader(case, *flags, **options):
    return scenario("loader", case, twin_library("alpha", *flags), twin_library("omega", *flags),
                    **options)


@pytest.mark.parametrize("case", ["in_turns", "temporaries_in_turns"])
def test_two_libraries_at_one_address_in_turns(lab, case):
    recording = lab.record("--", *loader(case, seconds=0.04), rate=1999)
    assert_chains(recording, lambda stack: twin_chain("alpha", [*MAIN, case, "use_first"])
                  if "use_first" in stack.names
                  else twin_chain("omega", [*MAIN, case, "use_second"]))


@pytest.mark.parametrize("case", ["deleted", "from_memfd", "in_new_namespace", "then_chroot"])
@pytest.mark.parametrize("layout", ["separate-code", "noseparate-code"])
def test_library(lab, case, layout):
    """If the code comes first in the file, the loader maps the whole file as code, and then shrinks
    that mapping.
    """
    recording = lab.record("--", *loader(case, f"-Wl,-z,{layout}"))
    assert_chain(recording, twin_chain("alpha", [*MAIN, case, "use_first"]))


def test_deleted_library_in_a_process_without_a_leader(lab):
    recording = lab.record("--", *loader("after_leader_exits"))
    assert_chain(recording,
                 twin_chain("alpha", [*THREAD, "late_loader", "deleted", "use_first"]))


def test_text_that_is_moved_again_and_again(lab):
    """No event reports an mremap(), so the code must stay at each address until unspool next reads
    the mappings.
    """
    recording = lab.record("--", *loader("moved", seconds=0.25))
    assert_chain(recording, twin_chain("alpha", [*MAIN, "moved", "use_first"]))


@pytest.mark.parametrize("attach", [False, True], ids=["command", "attached"])
def test_text_that_is_copied_to_anonymous_memory(lab, attach):
    command = loader("copied_in_place")
    recording = record_attached(lab, command) if attach else lab.record("--", *command)
    assert_chain(recording, twin_chain("alpha", [*MAIN, "copied_in_place", "use_first"]))


def test_generated_code_does_not_take_the_names_of_a_closed_library(lab):
    recording = lab.record("--", *loader("generated_in_place"))
    assert_work_sampled(recording)
    assert_share(spinning(recording), lambda stack: stack.user_names[-1] == "spin"
                 and stack.user_names[-2].startswith("[anon"))
    assert not recording.profile.stacks.through("alpha")
