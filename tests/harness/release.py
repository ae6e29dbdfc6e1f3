"""Builds the last release from the repository's history, to upgrade from it or compare with it."""

import os
import shutil
import subprocess

from .build import cached, output_of
from .paths import ROOT

# This is version 0.1.0, whose service has no user of its own and keeps a store that root owns.
RELEASE = "e1f633ffeaf342631d2864cafd0f3e7cb7c2e763"
GIT = ["git", "-c", f"safe.directory={ROOT}", "-C", ROOT]
NO_HISTORY = f"the release, commit {RELEASE[:7]}, needs git and a clone with history"


def has_release():
    return bool(shutil.which("git")) and not subprocess.run(
        [*GIT, "cat-file", "-e", RELEASE]).returncode


def released_file(target, product, name):
    """Runs `make TARGET` in the release, and keeps as `name` the file that `product` matches."""
    def fill(folder):
        source = folder / "source"
        source.mkdir()
        output_of(*GIT, "archive", "-o", source / "tar", RELEASE)
        output_of("tar", "-xf", "tar", cwd=source)
        output_of("make", "-C", source, f"-j{os.cpu_count()}", "BUILD=build", target,
                  env=os.environ | {"MAKEFLAGS": ""})
        shutil.move(next(source.glob(product)), folder / name)
        shutil.rmtree(source)

    return cached(["release", RELEASE, target], fill) / name
