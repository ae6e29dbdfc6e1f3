"""Rebuilds programs with clang and Go, guided by our profiles."""

import hashlib
import json
import os
import re
import shutil
import statistics
import subprocess

import pytest

from harness.build import compile_sources, go_program, output_of
from harness.daemon import Daemon, held
from harness.paths import CACHE, WORKLOADS
from harness.profile import Profile
from harness.reporting import report, run_report

QUERY = WORKLOADS / "pgo/query.cpp"
PRICES = WORKLOADS / "pgo/prices.go"
FLAGS = ["-std=c++17", "-O2", "-g", "-fdebug-info-for-profiling"]


def sample_profile(lab, program, rounds, **options):
    recording = lab.record("--", program, 2000, rounds, 1, lines=True, **options)
    report(recording.path, "-o", lab.folder / "query.afdo")
    return lab.folder / "query.afdo"


def leaf_times(text):
    """Maps (function, offset, callee, offset, ...) to the count of a line without calls."""
    counts, path = {}, []
    for indent, place, rest in re.findall(r"^( *)([^ :]+): ?(.*)", text, re.M):
        del path[max(2 * len(indent) - 1, 0):]
        if not indent:
            path = [place]
        elif not rest[0].isdigit():
            path += [place, rest.split(":")[0]]
        elif " " not in rest and rest != "1":
            counts[(*path, place)] = int(rest)
    return counts


def place_of(frame):
    packed = frame["Discriminator"]
    assert packed & 1 or not packed & 0x40, "the program has grown a discriminator of 14 bits"
    base = 0 if packed & 1 else packed >> 1 & 0x1f
    return f"{(frame['Line'] - frame['StartLine']) % 65536}{f'.{base}' * bool(base)}"


def test_clang_takes_the_profile(lab):
    program = compile_sources("query", ["pgo/query.cpp"], "clang++-19", FLAGS)
    path = sample_profile(lab, program, 700)
    ours = leaf_times(path.read_text())

    # llvm-symbolizer says where LLVM will look for the samples of each address.
    profile = Profile(next(lab.folder.glob("*.pb.gz")))
    leaves = profile.stacks.where(lambda stack: stack.frames[-1].path == str(program)).tally(
        lambda stack: stack.frames[-1].address)
    expected = {}
    for entry in json.loads(output_of("llvm-symbolizer-19", "--output-style=JSON", "--no-demangle",
                                      "-e", program, *map(hex, leaves))):
        key = tuple(part for frame in reversed(entry["Symbol"])
                    for part in (frame["FunctionName"], place_of(frame)))
        expected[key] = expected.get(key, 0) + leaves[int(entry["Address"], 16)]
    ours = {key: count for key, count in ours.items()
            if key[0] in {function for function, *_ in expected}}
    assert len(ours) > 20 and any("." in call for key in ours for call in key[1:-1:2])
    assert ours == {key: round(expected[key] * profile.period / 1000 + 1e-6) for key in ours}

    remarks = subprocess.run(
        ["clang++-19", *FLAGS, f"-fprofile-sample-use={path}", "-Werror", "-c", QUERY, "-o",
         os.devnull, "-Rpass=pgo-icall-prom|inline"],
        capture_output=True, text=True, check=True).stderr
    assert re.search(r"Promote indirect call to _ZNK6Column8evaluate", remarks)
    assert re.search(r"'_ZL9to_numberRK5Value' inlined into '_ZNK10Comparison8evaluate", remarks)


def cpu_time(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, process.returncode, usage = os.wait4(process.pid, 0)
    return output, usage.ru_utime + usage.ru_stime


@pytest.mark.parametrize("compiler", ["clang++", "clang++-19"])
def test_clang_makes_a_faster_program(lab, compiler, figure):
    """The profile has the default rate, and is of other data than the timed runs."""
    program = compile_sources("query", ["pgo/query.cpp"], compiler, FLAGS)
    path = sample_profile(lab, program, 15000, rate=None)
    output_of(compiler, *FLAGS, f"-fprofile-sample-use={path}", QUERY, "-o", lab.folder / "guided")
    ratios = []
    for _ in range(9):
        (wanted, before), (answer, after) = (
            cpu_time(built, "2000", "1000", "2") for built in (program, lab.folder / "guided"))
        assert answer == wanted
        ratios.append(after / before)
    figure(f"{compiler} with our profile: {statistics.median(ratios):.2f} of the CPU time")
    assert statistics.median(ratios) < 0.9


def test_a_program_without_discriminators_gets_the_cure(lab):
    program = compile_sources("query", ["pgo/query.cpp"], "clang++-19", FLAGS[:-1])
    result = run_report(lab.record("--", program, 2000, 200, 1, lines=True).path,
                        "--format=llvm-sample")
    assert b"_ZNK6Column8evaluate" in result.stdout
    assert re.search(rb"query has no discriminators.*-fdebug-info-for-profiling", result.stderr)


def go_decisions(path, whole):
    """`go build -pgo` compiles the standard library again, which takes most of a CPU-minute."""
    # Go's cache knows a profile in -gcflags only by its name.
    path = shutil.copy(path, path.with_stem(hashlib.sha256(path.read_bytes()).hexdigest()))
    flags = [f"-pgo={path}", "-gcflags=-m"] if whole else [f"-gcflags=-m -pgoprofile={path}"]
    text = subprocess.run(["go", "build", *flags, "-o", os.devnull, PRICES], check=True, text=True,
                          env=os.environ | {"GOCACHE": str(CACHE / "go"), "CGO_ENABLED": "0"},
                          capture_output=True).stderr
    return set(re.findall(r"prices.go:\S+ (?:PGO )?(devirtualizing|inlining) .* to (\S+)", text))


GUIDED = {("devirtualizing", "(*Flat).Levy"), ("devirtualizing", "Discount.Apply"),
          ("inlining", "checksum"), ("inlining", "rounded[go.shape.uint64]")}


@pytest.mark.parametrize("whole", [False, True], ids=["one package", "whole build"])
def test_go_takes_the_profiles_of_the_service(lab, whole):
    if int(re.search(r"go1\.(\d+)", output_of("go", "version"))[1]) < 22:
        pytest.skip("Go's profile-guided optimisation needs Go 1.22 or later on PATH")
    target = held(lab, go_program("prices", ["pgo/prices.go"], "-ldflags=-s -w"), 0.3)
    daemon = Daemon(lab, [f"--pid={held(lab, 'true').pid},{target.pid}"], interval=0.2)
    target.finish()
    daemon.wait_for_more("store_writes_total", 2)
    served, unwrapped, stored = (lab.folder / f"{name}.pgo" for name in ("a", "b", "default"))
    served.write_bytes(daemon.get("/profile?comm=prices").body)
    unwrapped.write_bytes(daemon.get("/profile?comm=prices&hide=autogenerated").body)
    daemon.stop()
    report(daemon.store, "--comm", "prices", "--hide", "autogenerated", "-o", stored)

    assert go_decisions(stored, whole) >= GUIDED | {("inlining", "Discount.Apply")}
    if not whole:
        assert go_decisions(served, whole) >= GUIDED
        assert go_decisions(unwrapped, whole) == go_decisions(stored, whole)
        served.write_bytes(b"")
        assert not GUIDED & go_decisions(served, whole)
