"""JavaScript's frames among the native ones, compared with what V8 itself says."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness.build import compile_sources, output_of
from harness.cases import freeze, read_until_ready, record_attached
from harness.checks import assert_share
from harness.daemon import Daemon
from harness.node_stacks import (TIERS, UNKNOWN, assert_callees, assert_legal, assert_points,
                                 callers_of_spin, is_whole, points_of, printed_stacks,
                                 script_frames)
from harness.nodes import (OPTIONS, RELEASES, SCRIPTS, SYSTEM, every_release, for_releases, node,
                           script)
from harness.paths import ROOT, UNSPOOL
from harness.recording import in_private_mounts, wait_until
from harness.waits import seconds

# Each run of generated functions works for this many seconds, and is sampled at this rate.
LEGAL_SECONDS = float(os.environ.get("UNSPOOL_NODE_SECONDS", 1))
LEGAL_RATE = int(os.environ.get("UNSPOOL_NODE_RATE", 4999))

conda_releases = for_releases(*RELEASES)


def assert_recorded(recording, names):
    assert_points(recording.profile.stacks, recording.stdout, names)
    assert "cannot read JavaScript" not in recording.stderr


@for_releases(SYSTEM, *RELEASES, "22.6")
def test_stacks_are_those_of_error_stack(lab, release):
    """The later releases of 22 are built without Maglev."""
    names = points_of(release)
    recording = lab.record("--", *script(release, "points.js", *names))
    assert_recorded(recording, names)
    stacks = recording.profile.stacks
    assert_callees(stacks)
    assert_share(stacks.labelled(thread="baseline").through("burn"), lambda stack: any(
        frame.name == "burn" and frame.line in (0, 17, 18, 19, 20) for frame in stack.frames), 1)


@conda_releases
@pytest.mark.parametrize("options, names", [
    ("--jitless", ["interpreted", "regexp"]),
    ("--no-short-builtin-calls", TIERS),
    ("--use-largepages=silent", TIERS),
    ("--cpu-prof", TIERS),
    ("--stress-compaction --single-threaded", ["turbofan"]),
])
def test_with_options_of_node(lab, release, options, names):
    assert_recorded(lab.record("--", *script(release, "points.js", *names,
                                             options=options.split())), names)


@every_release
def test_objects_at_the_end_of_a_mapping(lab, release):
    assert_recorded(lab.record("--", *script(release, "page_ends.js")),
                    ["last_function", "last_name"])


def test_with_code_at_a_low_address(lab):
    library = compile_sources("low_code.so", ["node/low_code.c"], "gcc", ["-shared", "-fPIC"])
    recording = lab.record("--", "env", f"LD_PRELOAD={library}",
                           *script(SYSTEM, "points.js", *TIERS))
    assert "reserved low" in recording.stderr
    assert_recorded(recording, TIERS)


@conda_releases
def test_with_coverage(lab, release):
    """V8 keeps the script of a function that is being debugged in another place."""
    names = ["interpreted", "method"]
    assert_recorded(lab.record("--", "env", "NODE_V8_COVERAGE=.",
                               *script(release, "points.js", *names)), names)


@pytest.mark.parametrize("options", ["--perf-basic-prof",
                                     "--perf-prof --interpreted-frames-native-stack"])
@for_releases(SYSTEM, "24")
def test_each_function_is_shown_once_beside_a_perf_map_or_a_jitdump(lab, release, options):
    """Those files have better names for regular expressions."""
    names = [*TIERS, "regexp"]
    recording = lab.record("--", *script(release, "points.js", *names, options=options.split()))
    stacks = recording.profile.stacks
    Path(f"/tmp/perf-{stacks[0].labels['pid']}.map").unlink(missing_ok=True)
    assert_recorded(recording, names)
    assert_share(stacks.through("spin"), lambda stack: not any(
        re.match(r"(JS|LazyCompile|Function|Interpreted\w+):", name) for name in stack.names), 0.99)
    assert_share(stacks.through("search"), lambda stack: any(
        name.startswith("RegExp") and "(a|b)*c" in name for name in stack.names), least=0.5)


@every_release
def test_attached(lab, release):
    assert_recorded(record_attached(lab, script(release, "points.js", "wait", *TIERS)), TIERS)


@for_releases(SYSTEM, "18", "24")
def test_names_outlive_the_process(lab, release):
    """unspool is stopped until node has gone, so it has only what BPF has copied."""
    target = lab.spawn(*script(release, "points.js", "wait", "joined_name", "wide_names"))
    read_until_ready(target)
    session = lab.start("-p", target.pid, rate=999)
    session.wait_until_sampling()
    freeze(session.process)
    _, stdout, _ = target.finish()
    session.process.send_signal(signal.SIGCONT)
    stacks, printed = session.finish().profile.stacks, printed_stacks(stdout)
    function, file, line = printed["wide_names"][-1]
    printed["wide_names"][-1] = (function, f"{Path(file).parent}...", line)
    for point, expected in printed.items():
        sampled = stacks.labelled(thread=point).through("burn")
        assert_share(sampled, lambda stack: callers_of_spin(stack)[-2:] == expected[-2:], least=1)
        # The lines of node's own scripts are read later, so they may be missing.
        assert_share(sampled, lambda stack: all(
            shown in (true, (*true[:2], 0))
            for shown, true in zip(callers_of_spin(stack), expected, strict=True)), least=1)


@conda_releases
def test_in_the_service(lab, release):
    """The frames of a long call are in several profiles, each of which has to name them."""
    target = lab.spawn("env", "SECONDS_AT_POINT=0.3",
                       *script(release, "points.js", "wait", "baseline", "turbofan"))
    read_until_ready(target)
    daemon = Daemon(lab, target, interval=0.25)
    _, stdout, _ = target.finish()
    daemon.finish()
    assert len(daemon.files()) > 1
    assert_points(daemon.stored(), stdout, ["baseline", "turbofan"])


@for_releases("20")
def test_in_a_container_under_another_name(lab, release):
    """The library is stripped, and exists only in the container."""
    library, = (node(release).parents[1] / "lib").glob("libnode.so.*")
    inside = in_private_mounts(f"""
        mkdir private; mount -t tmpfs none private; strip -o private/engine {library}
        export LD_PRELOAD=$PWD/private/engine LD_LIBRARY_PATH={library.parent}; exec "$@" """)
    recording = lab.record("--", "unshare", "--pid", "--fork", "--mount-proc", *inside,
                           node(release), *OPTIONS, SCRIPTS / "points.js", *TIERS)
    assert_recorded(recording, TIERS)
    assert any(mapping.path.endswith("/engine") for mapping in recording.profile.mappings)


@every_release
def test_a_wait_has_its_frames(lab, release):
    """While node waits for a child, a second event loop runs below its JavaScript."""
    recording = lab.record("--wall", "--", "env", "NAP_SECONDS=0.2",
                           *script(release, "points.js", "asleep", "child"))
    for expected in printed_stacks(recording.stdout).values():
        assert seconds(recording.profile.stacks.through("nap").where(
            lambda stack: is_whole(stack) and callers_of_spin(stack) == expected)) >= 0.15


@every_release
def test_unspool_stacks(lab, release):
    target = lab.spawn("env", "NAP_SECONDS=600", *script(release, "points.js", "asleep"))
    read_until_ready(target)
    wait_until(lambda: "futex" in Path(f"/proc/{target.pid}/wchan").read_text(), "the wait")
    _, file, line = printed_stacks(target.lines_read)["asleep"][-1]
    assert re.search(rf"\bnap .*\n.*\bspin .*\n.*\basleep .*{Path(file).name}:{line}\b",
                     output_of(UNSPOOL, "stacks", "-p", target.pid))


def test_no_runtimes(lab):
    recording = lab.record("--no-runtimes", "--", *script(SYSTEM, "points.js", "turbofan"))
    stacks = recording.profile.stacks
    assert stacks.labelled(thread="turbofan") and not stacks.where(script_frames)


@for_releases("18", "24")
def test_beyond_the_limits(lab, release):
    stacks = lab.record("--", *script(release, "points.js", "too_deep", "long_name")).profile.stacks
    assert_share(stacks.labelled(thread="too_deep").through("burn"), lambda stack: (
        stack.labels["unwind"] == "runtime-depth"
        and {name for name, _, _ in callers_of_spin(stack)} == {"descend"}), least=1)
    assert_share(stacks.labelled(thread="long_name").through("burn"),
                 lambda stack: callers_of_spin(stack)[-1][0] == "n" * 1024 + "...", least=1)


@pytest.mark.parametrize("macros, message", [
    ("MAJOR=9 MINOR=4 TAGGED_SIZE=8", r"\(V8 9\.4\).* only the versions in node 18"),
    ("MAJOR=13 MINOR=6 TAGGED_SIZE=4", "built with pointer compression"),
    ("MAJOR=13 MINOR=6", "hides some of its symbols"),
    ("MAJOR=13 MINOR=6 TAGGED_SIZE=8", "its structures differ"),
])
def test_unreadable_build_keeps_its_native_stack(lab, macros, message):
    program = compile_sources("mock", ["node/mock.c"], "gcc",
                              ["-rdynamic", *(f"-D{macro}" for macro in macros.split())])
    recording = lab.record("--", program)
    assert re.search(f"cannot read JavaScript .*{message}.*; start it with", recording.stderr)
    assert recording.profile.stacks.through("main")


@pytest.mark.parametrize("release, mode", [
    pytest.param(SYSTEM, "deoptimization", id=SYSTEM),
    *(pytest.param(release, mode, id=f"conda-{release}-{mode}") for release in RELEASES for mode in
      ["steady", "churn", "collection", "compaction", "deoptimization", "workers", "brief"])])
def test_no_illegal_call(lab, figure, release, mode):
    options = ["--compact-on-every-full-gc"] * (mode == "compaction")
    recording = lab.record("--", *script(release, "legal_calls.js", mode, LEGAL_SECONDS,
                                         options=options), rate=LEGAL_RATE)
    checked = assert_legal(recording.profile.stacks)
    assert checked.samples > LEGAL_SECONDS * recording.rate / 20
    assert_share(checked, is_whole, least=0.9 if mode == "brief" else 0.98)
    figure(f"node {release}, {mode}: no illegal call in {checked.samples} samples, of which "
           f"{checked.where(is_whole).samples / checked.samples:.2%} are whole")


@conda_releases
def test_optimised_loop_does_not_pass_for_an_interpreted_one(lab, release):
    stacks = lab.record("--", *script(release, "extra_arguments.js")).profile.stacks
    callers = stacks.through("callee").tally(lambda stack: stack.names[
        stack.names.index("callee") - 1])
    assert callers["inlined"] and callers.keys() <= {"inlined", UNKNOWN}


@every_release
def test_damaged_function_gives_no_false_name(lab, release):
    recording = lab.record("--", *script(release, "points.js", "damaged",
                                         options=["--single-threaded"]))
    expected = printed_stacks(recording.stdout)["damaged"]
    damaged = recording.profile.stacks.through("damage_one")
    assert damaged.through(UNKNOWN) and damaged.through("victim")
    assert_share(damaged, lambda stack: callers_of_spin(stack) == expected and [
        frame.name for frame in script_frames(stack)[len(expected):]
    ] in (["spin", "victim"], ["spin", UNKNOWN]), least=1)


@conda_releases
def test_sizes_of_bytecodes_are_those_in_the_library(release):
    library, = (node(release).parents[1] / "lib").glob("libnode.so.*")
    symbol = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"
    address, size = (int(number, 16) for number in re.search(
        rf"(\w+) (\w+) . {symbol}", output_of("nm", "-S", library)).groups())
    dump = output_of("objdump", "-s", f"--start-address={address}",
                     f"--stop-address={address + size}", library)
    sizes = bytes.fromhex("".join(re.findall(r"^ \w+ (.{35})", dump, re.M)))
    plain, wide, widest = (sizes[start:start + size // 3] for start in range(0, size, size // 3))
    scaled = [two - one for one, two in zip(plain, wide)]
    assert list(widest) == [one + 3 * count for one, count in zip(plain, scaled)]
    source = re.sub(r'"\s+"', "", (ROOT / "daemon/runtimes/v8/versions.c").read_text())
    assert re.search(r'"{}",\s+"{}"'.format(*("".join(map(str, row)) for row in (plain, scaled))),
                     source)
