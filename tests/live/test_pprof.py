"""The file that `record` writes, and the summary that goes with it."""

import os
import re
import time
from pathlib import Path

import pytest

from harness.build import output_of, workload
from harness.checks import assert_share
from harness.elf import build_id
from harness.profile import KERNEL


@pytest.fixture
def recording(lab):
    return lab.record("--", workload("split"), 0.3)


def test_go_tool_pprof_agrees_on_the_totals(recording):
    stacks = recording.profile.stacks

    def top(*flags):
        text = output_of("go", "tool", "pprof", "-top", "-nodefraction=0", *flags, recording.path)
        rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.+)$", text, re.M)
        total = int(re.search(r" of (\d+)\w* total", text)[1])
        return total, {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}

    total, rows = top("-sample_index=samples")
    assert total == stacks.samples
    assert rows["seventy"][1] == stacks.through("seventy").samples > 0
    assert rows["spin"][0] == stacks.where(lambda stack: stack.names[-1] == "spin").samples > 0
    assert top("-unit=ns")[0] == sum(stack.values[1] for stack in stacks)


def test_types_weights_and_times(lab):
    before = time.time()
    recording = lab.record("--", workload("chain"), 0.3)
    after = time.time()
    profile = recording.profile
    assert profile.sample_types == ["samples/count", "cpu/nanoseconds"]
    assert profile.period_type == "cpu/nanoseconds"
    assert profile.period == pytest.approx(1e9 / recording.rate, abs=1)
    for stack in profile.stacks:
        assert stack.values[1] == pytest.approx(stack.count * profile.period, rel=0.001)
    assert before <= profile.start <= profile.start + profile.duration <= after
    assert profile.duration >= 0.3


def test_labels(lab):
    recording = lab.record("--", "sh", "-c", 'echo $$; exec "$0" 0.1 1', workload("threads"))
    pid, _, tid, _ = recording.stdout.split()
    cgroup = re.search(r"^0::(.*)", Path("/proc/self/cgroup").read_text(), re.M)[1]
    expected = {"pid": int(pid), "tid": int(tid), "comm": "threads", "thread": "working",
                "cgroup": cgroup, "unwind": "complete"}
    assert_share(recording.working, lambda stack: expected.items() <= stack.labels.items())
    assert all(expected.keys() <= stack.labels.keys() for stack in recording.profile.stacks)


def test_mappings_have_paths_and_build_ids(recording):
    mappings = recording.profile.mappings
    assert mappings[0].path == str(workload("split").resolve())
    files = [mapping for mapping in mappings if mapping.path.startswith("/")]
    assert "libc.so.6" in [os.path.basename(mapping.path) for mapping in files]
    for mapping in files:
        assert mapping.build_id == build_id(mapping.path)


def test_addresses_lead_addr2line_to_the_same_functions(recording):
    program = recording.profile.mappings[0]
    frames = {frame for stack in recording.working for frame in stack.frames
              if frame.mapping == program and frame.name in ("seventy", "twenty", "ten", "spin")}
    assert len(frames) >= 4
    for frame in frames:
        offset = frame.address - program.start + program.offset
        assert output_of("addr2line", "-fe", program.path, hex(offset)).split()[0] == frame.name


def test_addresses_lie_in_their_mappings(lab):
    stacks = lab.record("--", workload("syscall"), 0.1).profile.stacks
    frames = {frame for stack in stacks for frame in stack.frames if frame.mapping}
    assert KERNEL in {frame.path for frame in frames}
    assert [f for f in frames if not f.mapping.start <= f.address < f.mapping.limit] == []


def test_names_that_are_not_utf8_leave_the_file_valid(lab):
    """protobuf refuses a whole message for one bad string, and so do profile servers."""
    program = lab.folder / os.fsdecode(b"caf\xe9 \x1b[31m")
    program.write_bytes(workload("chain").read_bytes())
    program.chmod(0o755)
    output_of("strip", program)
    recording = lab.record("--", program, 0.1)
    assert recording.working.samples
    assert recording.profile.mappings[0].path.startswith(f"{lab.folder}/caf")
    assert "\x1b" not in recording.stderr


def test_summary(recording):
    summary = recording.stderr
    assert re.search(rf"\b{recording.profile.stacks.samples} samples", summary.replace(",", ""))
    assert re.search(r"(100|99)(\.\d+)?% complete", summary)
    assert re.search(r"% .*\bspin\b", summary)
    assert re.search(r"(pprof|unspool report) .*profile\.pb\.gz", summary)


def test_a_run_without_samples_says_so(lab):
    recording = lab.record("--delay", 60, "--", "true")
    assert "no samples" in recording.stderr.lower()
    assert recording.profile.stacks == []
    output_of("go", "tool", "pprof", "-raw", recording.path)
