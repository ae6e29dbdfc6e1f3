"""Ruby's frames on arm64, and on Debian's older kernel, whose verifier differs."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness.build import cached, output_of
from harness.checks import assert_share
from harness.guest import as_command, guest_fixture, record, shell, with_the_machine
from harness.paths import ROOT
from harness.ruby_stacks import SCRIPTS, assert_legal, assert_points, is_whole, ruby_frames
from harness.waits import seconds

POINTS = ["method", "singleton", "operator", "fiber", "fiber_in_thread", "fork", "threads",
          "compiled"]
RATE = 4999
OPTIONS = ["--icount", "0"]
WORK = f"""
    $1 --disable-gems "$2/points.rb" {' '.join(POINTS)}
    $1 --disable-gems "$2/legal_calls.rb" churn 0.1"""
WITH_YJIT = "UNSPOOL_RUBY_YJIT_ARM64"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
NEXT_LIBRARIES = ["ld-linux-aarch64.so.1", "libc.so.6", "libm.so.6", "libcrypt.so.1",
                  "libgcc_s.so.1", "libgmp.so.10", "libz.so.1", "libruby-3.3.so.3.3"]


def case(ruby, *files, rate=RATE, recorded=as_command):
    return shell(recorded(f'env SECONDS_AT_POINT=0.02 sh -ec "$1" sh "{ruby}" "$2"', rate),
                 WORK, SCRIPTS, *files, rate=rate)


def debian_cases():
    return {"debian": case("ruby"), "machine": case("ruby", recorded=with_the_machine),
            "wall": record("--wall", "--", "ruby", "--disable-gems", "-e",
                           "def nap = sleep(0.2); nap")}


def next_debians_ruby():
    """Returns a folder with Debian 13's Ruby 3.3 for arm64, and the libraries that it needs."""
    def fill(folder):
        mirror = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)",
                           "Origin: Debian", "Codename: bookworm").split()[0]
        with tempfile.TemporaryDirectory() as scratch:
            sources, settings = Path(scratch, "trixie.list"), Path(scratch, "apt.conf")
            sources.write_text(f"deb [signed-by={KEYRING}] {mirror} trixie main\n")
            settings.write_text(f'Dir::Etc::sourcelist "{sources}"; Dir::Etc::sourceparts "-";\n')
            usr = Path(output_of("env", f"APT_CONFIG={settings}", f"UNSPOOL_CACHE={scratch}",
                                 ROOT / "scripts/foreign-packages", "arm64", "ruby3.3").strip(),
                       "usr")
            shutil.copy(usr / "bin/ruby3.3", folder)
            for name in NEXT_LIBRARIES:
                shutil.copy(usr / "lib/aarch64-linux-gnu" / name, folder)

    return cached(["trixie", "arm64", "ruby3.3", *NEXT_LIBRARIES], fill)


def next_cases():
    return {"next": case(f"$3/{NEXT_LIBRARIES[0]} --library-path $3 $3/ruby3.3",
                         next_debians_ruby())}


def yjit_cases():
    if not os.environ.get(WITH_YJIT):
        pytest.skip(f"{WITH_YJIT} does not name a Ruby for arm64 with YJIT")
    return {"yjit": case("$3 --yjit --yjit-call-threshold=2", Path(os.environ[WITH_YJIT]),
                         rate=49999)}


arm64 = guest_fixture("arm64", debian_cases, *OPTIONS, "--package", "ruby")
older_kernel = guest_fixture("x86_64", debian_cases, *OPTIONS, "--package", "ruby",
                             "--kernel", "6.1")
later_version = guest_fixture("arm64", next_cases, *OPTIONS, "--kernel", "6.1")
with_yjit = guest_fixture("arm64", yjit_cases, *OPTIONS, "--package", "ruby")


def assert_ruby_frames(recording):
    assert recording.status == 0, recording.stderr
    stacks = recording.profile.stacks
    assert_points(stacks, recording.stdout, POINTS)
    assert stacks.through("Shop::Order.find") and stacks.through("Array#sort")
    checked = assert_legal(stacks)
    assert checked.where(is_whole).samples > 0.9 * checked.samples > 100


@pytest.mark.parametrize("name", ["debian", "machine"])
@pytest.mark.parametrize("guest", ["arm64", "older_kernel"])
def test_debians_ruby(request, guest, name):
    assert_ruby_frames(request.getfixturevalue(guest)[name])


@pytest.mark.parametrize("guest", ["arm64", "older_kernel"])
def test_a_wait_has_its_ruby_frames(request, guest):
    stacks = request.getfixturevalue(guest)["wall"].profile.stacks
    assert seconds(stacks.through("Object#nap").where(is_whole)) >= 0.2


def test_later_version_on_arm64(later_version):
    """No symbol names the interpreter's function, so it is found from the instructions."""
    assert_ruby_frames(later_version["next"])


def test_yjit_on_arm64(with_yjit, figure):
    """Its native frames hold stale return addresses."""
    assert_ruby_frames(with_yjit["yjit"])
    stacks = with_yjit["yjit"].profile.stacks
    checked = assert_legal(stacks)
    figure(f"Ruby with YJIT on arm64: no illegal call in {checked.samples} samples, of which "
           f"{checked.where(is_whole).samples / checked.samples:.2%} are whole")
    assert_share(checked, is_whole, least=0.99)
    assert_share(stacks.through("Object#burn"), lambda stack: ruby_frames(stack)[-1].line == 0,
                 least=0.5)
