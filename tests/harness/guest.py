"""Runs a batch of cases in one boot of tests/vm/run, and gives a Recording for each."""

import functools
import os
import re
import shlex
import shutil
import subprocess
import warnings
from dataclasses import dataclass
from pathlib import Path

import pytest

from .build import output_of, workload
from .paths import ROOT
from .profile import Profile
from .recording import Recording

RUN = ROOT / "tests/vm/run"
RATE = 999
PART_RATE = 9973
BOOT_SECONDS = 1800
BOOT_TRIES = 3
# These limits go by the guest's clock, which under --icount is several times slower than the
# host's.
CASE_SECONDS = 600
COUNTED_CASE_SECONDS = 60
# This is the test of Session.wait_until_sampling(), for a shell.
IS_SAMPLING = ("grep -q poll /proc/$recorder/wchan && "
               "grep -q '^[0-9]* [^ ]* 0x2 ' /proc/$recorder/syscall")
TRIPLETS = {"x86_64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu",
            "ppc64le": "powerpc64le-linux-gnu", "armhf": "arm-linux-gnueabihf"}


@dataclass(frozen=True)
class Case:
    """A command for a guest. Each Path among its words is a host file, and is copied there."""
    words: tuple
    rate: int = RATE
    seconds: int = 0  # in place of the usual time limit


def record(*arguments, rate=RATE, lines=False, under=(), program="unspool"):
    """Returns a case that runs `unspool record`, with the arguments of Lab.record()."""
    return Case((*under, program, "record", "-F", rate, *["--no-lines"] * (not lines), *arguments),
                rate)


class Part(Case):
    """See part()."""


def part(*command):
    """Returns a case for a workload that needs no options of `record`.

    To save time, all such parts of a boot share one `record`. The Recording of a part has its own
    status and stdout, and its `working` has only its own threads.
    """
    return Part(command, PART_RATE)


class PartRecording(Recording):
    @property
    def profile(self):
        assert self.path.exists(), f"no profile; stderr:\n{self.stderr}"
        return parts_profile(self.path)

    @property
    def working(self):
        tids = {tid for tid, _ in self.work_reports}
        return super().working.where(lambda stack: stack.labels["tid"] in tids)


@functools.lru_cache(1)
def parts_profile(path):
    return Profile(path)


def shell(script, *arguments, rate=RATE):
    """Returns a case that runs a script with `sh -e`, with `arguments` as $1 and on.

    The script may leave a profile.pb.gz. In the script, `start ARGUMENTS...` starts `unspool
    record`, waits until it samples, and leaves its pid in $recorder.
    """
    prelude = f"""start() {{
        unspool record -F {rate} --no-lines "$@" &
        recorder=$!
        until {IS_SAMPLING}; do kill -0 $recorder; sleep 0.05; done
    }}
    """
    return Case(("sh", "-ec", prelude + script, "sh", *arguments), rate)


def as_command(command, rate):
    """Returns a script for shell() that records a command."""
    return f"unspool record -F {rate} --no-lines -- {command}"


def with_the_machine(command, rate):
    """Returns a script for shell() that records the whole machine while a command runs."""
    return f"start -a -F {rate}; {command}; kill -TERM $recorder; wait $recorder"


def cross_compiler(target, compiler="gcc"):
    """Returns the command and the flags that compile for a key of TRIPLETS."""
    if target != "x86_64":
        output_of(ROOT / "scripts/install-packages", f"cross-{target}")
    triplet = TRIPLETS[target]
    return (compiler, [f"--target={triplet}"]) if "clang" in compiler else (
        f"{triplet}-{compiler}", [])


def cross_workload(target, name, *flags, compiler="gcc"):
    """Like workload(), but builds for a key of TRIPLETS."""
    command, target_flags = cross_compiler(target, compiler)
    return workload(name, *target_flags, *flags, compiler=command)


def batch_write(cases, folder, seconds):
    """Writes the scripts and the files that the guest needs.

    Each file gets a folder of its own, so that it keeps its name even if another has the same.
    """
    copies = {}

    def in_guest(word):
        if isinstance(word, Path) and word not in copies:
            place = folder / "files" / str(len(copies))
            place.mkdir(parents=True)
            (shutil.copytree if word.is_dir() else shutil.copy)(word, place / word.name)
            copies[word] = f"/work/batch/files/{place.name}/{word.name}"
        return copies.get(word, str(word))

    def run(place, name, case):
        command = shlex.join(map(in_guest, case.words))
        return (f"mkdir -p /work/results/{place} && cd /work/results/{place}\n"
                f"timeout -s KILL {case.seconds or seconds} {command} >stdout 2>stderr\n"
                "echo $? >status\n"
                f"echo $(cut -d ' ' -f 1 /proc/uptime) {shlex.quote(str(name))} >&3\n")

    folder.mkdir()
    scripts = {True: "", False: ""}
    for number, (name, case) in enumerate(cases.items()):
        scripts[isinstance(case, Part)] += run(number, name, case)
    shared = record("--ring-size", "64M", "--", "sh", "/work/batch/parts", rate=PART_RATE)
    (folder / "parts").write_text(scripts[True])
    (folder / "run").write_text(
        "exec 3>&1\n" + run("parts", "parts", shared) * bool(scripts[True]) + scripts[False])


class Recordings(dict):
    def __missing__(self, name):
        assert "UNSPOOL_CASES" in os.environ, f"no case {name}"
        pytest.skip("UNSPOOL_CASES leaves this case out")


def boot(*arguments, run=RUN):
    """Runs tests/vm/run and returns its result. Boots again if QEMU has crashed the guest.

    That can happen while an x86 kernel patches its own code, because another emulated CPU may run a
    stale int3.
    """
    for _ in range(BOOT_TRIES):
        result = subprocess.run([run, "--timeout", str(BOOT_SECONDS), *arguments],
                                capture_output=True, text=True, errors="replace")
        if result.returncode != 125 or "int3: 0000" not in result.stderr:
            break
        warnings.warn("QEMU ran a stale int3, and the guest's kernel panicked")
    return result


def run_cases(architecture, cases, folder, *options):
    """Boots once, with those options of tests/vm/run, and runs a dict of cases.

    The parts run first. Each case has a folder of its own, and all that it leaves there is beside
    its Recording's `path`.
    """
    cases = {name: case for name, case in cases.items()
             if re.search(os.environ.get("UNSPOOL_CASES", ""), str(name))}
    if not cases:
        return Recordings()
    batch_write(cases, folder / "batch",
                COUNTED_CASE_SECONDS if "--icount" in options else CASE_SECONDS)
    guest = boot(architecture, "--copy", folder / "batch", "--fetch", "results", "--into", folder,
                 *options, "--", "sh", "batch/run")
    shutil.rmtree(folder / "batch")
    (folder / "progress").write_text(guest.stdout)
    assert guest.returncode == 0, f"cases that ended:\n{guest.stdout}\n{guest.stderr}"

    def recording(place, case):
        status, stdout, stderr = ((place / name).read_text(errors="replace")
                                  for name in ["status", "stdout", "stderr"])
        if isinstance(case, Part):
            shared = place.with_name("parts")
            return PartRecording(int(status), stdout, stderr + (shared / "stderr").read_text(),
                                 shared / "profile.pb.gz", case.rate)
        return Recording(int(status), stdout, stderr, place / "profile.pb.gz", case.rate)

    return Recordings({name: recording(folder / "results" / str(number), case)
                       for number, (name, case) in enumerate(cases.items())})


def oldest_kernel(architecture):
    """Returns the options that boot Linux 5.15, of which Debian 12 has no package."""
    variable = f"UNSPOOL_LINUX_5_15_{architecture.upper()}"
    if not os.environ.get(variable):
        pytest.skip(f"{variable} does not name an image of Linux 5.15")
    return ["--kernel", os.environ[variable]]


def guest_fixture(architecture, make_cases, *options):
    """Makes a module's fixture, which boots when first needed and maps names to Recordings."""
    @pytest.fixture(scope="module")
    def fixture(tmp_path_factory):
        return run_cases(architecture, make_cases(), tmp_path_factory.mktemp(architecture),
                         *options)

    return fixture
