"""`report` on what perf itself records of the tests' own commands."""

import collections
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from harness import perf_data
from harness.build import compile_sources, output_of, workload
from harness.guest import cross_workload
from harness.paths import UNSPOOL
from harness.perf_data import convert
from harness.profile import KERNEL
from harness.programs import PROGRAMS
from harness.reporting import folded, refusal, report

FRAME_POINTERS = ["-fno-omit-frame-pointer", "-g"]
CHAIN = ["main", "outer", "inner", "spin"]
WHOLE = ["_start", "__libc_start_main", "__libc_start_call_main", *CHAIN]
NO_FRAME_POINTER = "[truncated: no-frame-pointer]"
DWARF = "--call-graph=dwarf"


@pytest.fixture
def record(lab):
    return lambda *arguments, events=("-ecpu-clock", "-F999"), **options: perf_data.record(
        lab.folder, *events, *arguments, **options)


def usual_stack(profile):
    """Returns the names and the status of at least four in five of the working samples."""
    working = profile.stacks.labelled(thread="working")
    ((names, status), count), = working.tally(
        lambda stack: (tuple(stack.user_names), stack.labels.get("unwind"))).most_common(1)
    assert count >= 0.8 * working.samples > 10
    return list(names), status


@pytest.mark.parametrize("flags, expected", [
    ([DWARF], (WHOLE, "complete")),
    ([DWARF, "-z"], (WHOLE, "complete")),
    ([DWARF, "--buildid-mmap", "-d", "-W", "--intr-regs", "--all-cgroups"], (WHOLE, "complete")),
    (["-g"], ([NO_FRAME_POINTER, "__libc_start_call_main", *CHAIN], "no-frame-pointer")),
    ([], (["spin"], None))], ids=str)
def test_each_kind_of_stack(record, flags, expected):
    profile = convert(record(*flags, workload("chain", *FRAME_POINTERS), 0.05))
    assert usual_stack(profile) == expected and profile.stderr == ""
    assert profile.sample_types == ["samples/count", "cpu/nanoseconds"]
    assert all(stack.values[1] == stack.count * profile.period for stack in profile.stacks)
    assert profile.period == 10**9 // 999
    assert all(("cgroup" in stack.labels) == ("--all-cgroups" in flags) for stack in profile.stacks)


def test_a_32_bit_program(record):
    program = workload("chain", "-m32", "-idirafter/usr/include/x86_64-linux-gnu")
    names, status = usual_stack(convert(record(DWARF, program, 0.05)))
    assert (names[-4:], status) == (CHAIN, "complete")


@pytest.mark.parametrize("flags", [[DWARF], ["-g"]], ids=str)
def test_our_stacks_hold_perfs(record, flags):
    program = workload("calls", *FRAME_POINTERS)
    path = record(*flags, "sh", "-c", f"{program} 0.15 & {workload('threads')} 0.02 2; wait")
    counts, wanting = perf_data.compare(path, convert(path))
    assert counts["samples"] > 100 and len(wanting) <= counts["samples"] // 100, wanting[:3]


def query(folder, size):
    return [compile_sources("query", ["pgo/query.cpp"], "g++", ["-O2", *FRAME_POINTERS]),
            2000, 2000 * size, 1]


@pytest.mark.parametrize("name, kind", [*((name, DWARF) for name in PROGRAMS), ("query", DWARF),
                                        ("go", "-g"), ("query", "-g")])
def test_real_programs(record, lab, name, kind, figure):
    """Without frame pointers, perf's chains have old return addresses that would count as true."""
    path = record(kind, *(PROGRAMS | {"query": query})[name](lab.folder, 1))
    profile = convert(path)
    counts, wanting = perf_data.compare(path, profile)
    figure(f"perf.data of {name}, {kind}: {counts['samples']} samples, {counts['held']} of perf's "
           f"{counts['true']} true frames held, {counts['ours']} frames in ours")
    assert counts["samples"] > 200 and wanting == []


def test_a_caller_is_never_guessed(record):
    """Each function has one caller, so the leaf tells the chain. A marker may stand for a part."""
    program = workload("calls", *FRAME_POINTERS)
    truth = convert(record(DWARF, program, 0.2)).stacks.labelled(thread="working")
    assert truth.labelled(unwind="complete").samples == truth.samples
    calls = {call for stack in truth for call in zip(stack.user_names, stack.user_names[1:])}
    callees = {callee for _, callee in calls}
    chains = convert(record("-g", program, 0.2)).stacks.labelled(thread="working")
    assert chains.where(lambda stack: NO_FRAME_POINTER in stack.user_names[1:]).samples > 5
    assert [call for stack in chains for call in zip(stack.user_names, stack.user_names[1:])
            if call[1] in callees and call[0] != NO_FRAME_POINTER and call not in calls] == []


def test_an_old_return_address_is_no_frame(record):
    path = record("-g", workload("stale_record"), 0.05)
    assert "long_gone" in output_of("perf", "script", "-i", path)
    assert usual_stack(convert(path)) == ([NO_FRAME_POINTER, "count_down"], "no-frame-pointer")


@pytest.mark.parametrize("kind", ["--call-graph=dwarf,512", "-g"])
def test_a_stack_that_perf_cut_short_is_marked(record, kind):
    names, status = usual_stack(convert(
        record(kind, workload("recursion", *FRAME_POINTERS), 0.05, 300)))
    assert status == "stack-limit"
    assert names == ["[truncated: stack-limit]", *["descend"] * (len(names) - 2), "spin"]


def test_pipes(record, lab):
    program = workload("chain")
    made = subprocess.run(["perf", "record", "-q", "-ecpu-clock", DWARF, "-o-", "sh", "-c",
                           f"{program} 0.02 >&2"], capture_output=True, check=True).stdout
    (lab.folder / "saved").write_bytes(made)
    # A stream needs no temporary file.
    streamed = convert("-", folder=lab.folder, stdin=made, env={"TMPDIR": "/nonexistent"})
    assert usual_stack(streamed) == (WHOLE, "complete")
    assert any("no build id" in comment for comment in streamed.comments)
    saved = convert(lab.folder / "saved")
    assert saved.stacks == streamed.stacks and not any("caution" in text for text in saved.comments)

    path = record(DWARF, program, 0.02)
    assert convert("-", folder=lab.folder, stdin=path.read_bytes()).stacks == convert(path).stacks


@pytest.mark.parametrize("flags", [[], ["-z", "-m64"]], ids=str)
def test_a_cut_file_gives_what_it_holds(record, flags):
    path = record(DWARF, *flags, workload("chain"), 0.3)
    whole = convert(path).stacks.samples
    data = path.read_bytes()
    position, size = struct.unpack_from("<QQ", data, 40)
    end, places = position + size, []
    while position < end:
        kind, size = struct.unpack_from("<I2xH", data, position)
        places += [position] * (kind in (9, 81))  # a sample, or compressed records
        position += size
    os.truncate(path, places[len(places) * 3 // 4 - 1] + 12)
    profile = convert(path)
    assert "is cut off" in profile.stderr and 10 < profile.stacks.samples < whole
    assert usual_stack(profile) == (WHOLE, "complete")


@pytest.mark.parametrize("events", ["cpu-clock,page-faults/period=1/",
                                    "{cpu-clock,page-faults}:S"])
def test_events_have_perfs_totals(record, events):
    path = record("-g", workload("faults"), 20000 if ":S" in events else 500, events=["-e", events])
    totals = collections.Counter()
    listing = output_of("perf", "script", "-i", path, "-Fperiod,event", "-G")
    for period, event in re.findall(r"(\d+) +([a-z-]+)", listing):
        totals[event] += int(period)
    profile = convert(path)
    assert profile.sample_types[1:] == ["cpu/nanoseconds", "page-faults/count"]
    assert [sum(stack.values[at] for stack in profile.stacks) for at in (1, 2)] == [
        totals["cpu-clock"], totals["page-faults"]] and totals["page-faults"] >= 500


def test_tasks_times_and_differences(record):
    first, second = workload("chain"), workload("recursion")
    path = record(DWARF, "-kmonotonic", "sh", "-c",
                  f"{first} 0.03; sleep 0.3; exec {second} 0.03 2")
    profile = convert(path)
    assert abs(profile.start + profile.duration - path.stat().st_mtime) < 10
    early, late = (profile.stacks.through(name).where(lambda stack: stack.names[-1] == "spin")
                   for name in ("inner", "descend"))
    assert {stack.labels["pid"] for stack in early}.isdisjoint(s.labels["pid"] for s in late)
    assert profile.stacks.labelled(comm="sleep").samples < 20 < min(early.samples, late.samples)

    ours = perf_data.our_samples(profile)
    end = max(time for (_, time), stacks in ours.items() if any(
        name == str(first) for stack in stacks for name, _ in stack)) + 1
    after = "".join(folded(path, f"--since=+{end}ms"))
    assert "descend" in after and "inner" not in after
    assert "descend" in report(path, f"--since=+{end}ms", "--base", path, f"--base-until=+{end}ms")


@pytest.mark.parametrize("flags", [[], ["-z"]], ids=str)
def test_kernel_frames_and_the_vdso(record, flags):
    profile = convert(record(DWARF, *flags, "sh", "-c",
                             f"{workload('syscall')} 0.05; {workload('vdso')} 0.05"))
    reads = profile.stacks.through("read_zeros").through("vfs_read").labelled(unwind="complete")
    clock = profile.stacks.through("read_clock").where(lambda s: s.frames[-1].path == "[vdso]")
    assert reads.samples > 20 and clock.labelled(unwind="complete").samples == clock.samples > 10
    assert all(frame.address < 2**32 for stack in profile.stacks for frame in stack.frames
               if frame.path == KERNEL)


def test_without_root(record, publish):
    program, unspool = publish(workload("chain")), publish(UNSPOOL)
    path = publish(record(DWARF, program, 0.05))
    path.chmod(0o644)
    profile = convert(path, program=unspool, user=65534, group=65534, extra_groups=[])
    assert usual_stack(profile) == (WHOLE, "complete")


def test_only_the_file_that_ran_is_used(record, lab):
    program, kept = lab.folder / "program", lab.folder / "kept"
    kept.mkdir()
    for place in program, kept / "other name":
        shutil.copy(workload("chain", *FRAME_POINTERS), place)
    unwound, chained = (record(kind, program, 0.05, name=kind[-1]) for kind in (DWARF, "-g"))
    program.unlink()
    shutil.copy(workload("recursion", *FRAME_POINTERS), program)

    profile = convert(unwound)
    assert re.search(r"program .* has build id .*--debug-dir", profile.stderr)
    assert not profile.stacks.through("descend") and not profile.stacks.through("spin")
    assert profile.stacks.labelled(unwind="unreadable-file").samples > 20
    assert usual_stack(convert(unwound, env={"HOME": str(lab.folder)})) == (WHOLE, "complete")
    assert usual_stack(convert(unwound, "--debug-dir", kept)) == (WHOLE, "complete")

    output_of("objcopy", "--only-keep-debug", kept / "other name", kept / "debug")
    output_of("strip", kept / "other name")
    assert usual_stack(convert(unwound, "--debug-dir", kept)) == (WHOLE, "complete")
    assert usual_stack(convert(chained, "--debug-dir", kept / "debug"))[0][-4:] == CHAIN


def test_a_program_that_was_rebuilt_during_the_recording(record):
    profile = convert(record(DWARF, "sh", "-c", f"cp {workload('chain')} a; ./a 0.05; rm a; "
                             f"cp {workload('recursion')} a; ./a 0.05 2"))
    pids = profile.stacks.labelled(thread="working").tally(lambda stack: stack.labels["pid"])
    named = profile.stacks.where(lambda stack: {"spin", "descend", "main"} & set(stack.names))
    assert len(pids) == 2 and {stack.labels["pid"] for stack in named} == {max(pids)}
    assert "has changed since the recording" in profile.stderr


def test_a_folder_of_perfs_threads_gets_the_cure(record):
    assert "record without --threads" in refusal(record("--threads", workload("chain"), 0.01))


def test_the_link_register_in_a_chain_of_power(lab):
    """The kernel lists the register, and then the word in which the function may have saved it."""
    program = perf_data.Program(cross_workload("ppc64le", "chain"), "powerpc64le-linux-gnu-objdump")
    inner, outer, main = (program.returns[name] for name in ("inner", "outer", "main"))
    data = program.start(perf_data.Samples(architecture="ppc64le"))
    data.sample(7, [inner, inner, outer, main]).sample(7, [program["spin"], inner, outer, main])
    assert [stack.names[1:] for stack in convert("-", folder=lab.folder, stdin=data.bytes()).stacks
            ] == [CHAIN[:-1], CHAIN]


def test_a_jit_map_names_code_if_it_is_of_that_run(record):
    script = "function hot(n) { let s = 0; while (n--) s ^= n * n; return s } hot(3e7)"
    path = record("-g", "/usr/bin/node", "--perf-basic-prof", "-e", script)
    profile = convert(path)
    jit_map = Path(f"/tmp/perf-{profile.stacks[-1].labels['pid']}.map")
    lines = jit_map.read_bytes()
    jit_map.unlink()
    assert profile.stacks.where(lambda stack: "hot " in stack.names[-1]).samples > 10
    jit_map.write_bytes(lines)
    later = convert(path)
    jit_map.unlink()
    assert not later.stacks.where(lambda stack: "hot " in stack.names[-1])
