"""Builds the Debian package from the binary under test, and boots a guest to install it in."""

import os
import shutil
import subprocess

import pytest

from .build import cached, output_of
from .guest import boot
from .paths import ROOT, UNSPOOL

# Version 0.1.0, whose service has no user of its own and keeps a store that is root's.
RELEASE = "e1f633ffeaf342631d2864cafd0f3e7cb7c2e763"


def make(folder, *arguments):
    """Runs a target that installs or packages, and builds nothing."""
    # An outer make's flags name a job server that we have no descriptors for.
    return output_of("make", "-C", ROOT, f"BUILD={folder}", f"UNSPOOL_BINARY={UNSPOOL}", *arguments,
                     env=os.environ | {"MAKEFLAGS": ""})


def build_package(folder):
    make(folder, "deb")
    return next(folder.glob("deb/unspool_*.deb"))


def released_package():
    """Builds the package of the last release, from the repository's history."""
    git = ["git", "-c", f"safe.directory={ROOT}", "-C", ROOT]

    def fill(folder):
        if not shutil.which("git") or subprocess.run([*git, "cat-file", "-e", RELEASE]).returncode:
            pytest.skip(f"the release, commit {RELEASE[:7]}, needs git and a clone with history")
        source = folder / "source"
        source.mkdir()
        output_of(*git, "archive", "-o", source / "tar", RELEASE)
        output_of("tar", "-xf", "tar", cwd=source)
        output_of("make", "-C", source, "BUILD=build", "deb", env=os.environ | {"MAKEFLAGS": ""})
        next(source.glob("build/deb/unspool_*.deb")).rename(folder / "released.deb")
        shutil.rmtree(source)

    return cached(["released package", RELEASE], fill) / "released.deb"


def run_with_systemd(folder, script, *files):
    """Runs a script of tests/vm beside `files`, and returns the folder `results` that it fills."""
    copies = [word for file in [ROOT / "tests/vm" / script, *files] for word in ("--copy", file)]
    guest = boot("x86_64", "--systemd", "--unspool", UNSPOOL, *copies, "--fetch", "results",
                 "--into", folder, "--", "sh", script)
    assert guest.returncode == 0, guest.stdout + guest.stderr
    return folder / "results"
