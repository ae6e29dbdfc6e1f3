"""Python's frames on arm64, and on Debian's older kernel, whose verifier differs."""

import shutil

import pytest

from harness.build import cached, output_of
from harness.guest import guest_fixture, record, shell
from harness.python_stacks import SCRIPTS, assert_legal, assert_points, is_whole
from harness.pythons import FOR_ARM64, RELEASES, abi_name, for_releases, interpreter, prefix_of
from harness.waits import seconds

POINTS = ["function", "generator", "sort_key", "fork", "threads"]
RATE = 4999
OPTIONS = ["--icount", "0"]
WORK = f"""
    "$1" "$2/points.py" {' '.join(POINTS)}
    "$1" "$2/legal_calls.py" churn 0.1"""
NAP = "import time\ndef nap(): time.sleep(0.2)\nnap()"
# The workloads import these packages, and modules from the top of the library.
PACKAGES = ["collections", "encodings", "importlib", "json", "re", "lib-dynload"]


def case(python, *files):
    return shell('SECONDS_AT_POINT=0.02 unspool record -F "$1" --no-lines -- sh -ec "$2" sh '
                 f'"{python}" "$3"', RATE, WORK, SCRIPTS, *files, rate=RATE)


def small_installation(release):
    """Copies what the workloads need of an arm64 build, and compiles it ahead of the guest."""
    prefix = prefix_of(release, *FOR_ARM64)
    source = prefix / "lib" / abi_name(release)

    def fill(folder):
        library = folder / "lib" / source.name
        shutil.copytree(source, library, ignore=lambda parent, names: [
            name for name in names if name == "__pycache__" or name.startswith("_test")
            or parent == str(source) and name not in PACKAGES and not name.endswith(".py")])
        output_of(interpreter(release), "-m", "compileall", "--invalidation-mode=unchecked-hash",
                  library)
        (folder / "bin").mkdir()
        output_of("llvm-objcopy", "--strip-debug", prefix / "bin/python3", folder / "bin/python3")

    return cached([str(prefix), *PACKAGES], fill)


def debian_cases():
    return {"debian": case("python3"),
            "wall": record("--wall", "--", "python3", "-S", "-c", NAP)}


def conda_cases():
    return {release: case("$4/bin/python3", small_installation(release)) for release in RELEASES}


arm64 = guest_fixture("arm64", debian_cases, *OPTIONS, "--package", "python3")
older_kernel = guest_fixture("x86_64", debian_cases, *OPTIONS, "--package", "python3",
                             "--kernel", "6.1")
every_version = guest_fixture("arm64", conda_cases, *OPTIONS, "--memory", "2048", "--kernel", "6.1")


def assert_python_frames(recording):
    assert recording.status == 0, recording.stderr
    assert_points(recording.profile.stacks, recording.stdout, POINTS)
    checked = assert_legal(recording.profile.stacks)
    assert checked.where(is_whole).samples > 0.9 * checked.samples > 100


@pytest.mark.parametrize("guest", ["arm64", "older_kernel"])
def test_debians_python(request, guest):
    assert_python_frames(request.getfixturevalue(guest)["debian"])


@pytest.mark.parametrize("guest", ["arm64", "older_kernel"])
def test_a_wait_has_its_python_frames(request, guest):
    stacks = request.getfixturevalue(guest)["wall"].profile.stacks
    assert seconds(stacks.through("nap").where(is_whole)) >= 0.2


@for_releases(*RELEASES)
def test_every_version_on_arm64(every_version, release):
    assert_python_frames(every_version[release])
