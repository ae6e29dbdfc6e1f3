"""The builds of CPython that the tests use: Debian's, and one of each version from conda-forge."""

import shutil
from pathlib import Path

import pytest

from .build import cached, output_of

DEBIAN = "debian"
# A "t" marks a free-threaded build.
RELEASES = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"]


def minor_of(release):
    return 11 if release == DEBIAN else int(release.rstrip("t").split(".")[1])


def prefix_of(release, *options):
    """Returns the folder in which a release, such as 3.12 or 3.13.0t, is installed.

    `options` are those of `micromamba create`.
    """
    if release == DEBIAN:
        return Path("/usr")
    if not shutil.which("micromamba"):
        pytest.skip("a Python newer than Debian 12's comes from conda-forge; install micromamba")
    package = f"python={release.rstrip('t')}"
    if minor_of(release) >= 13:
        package += f"=*_cp3{minor_of(release)}{'t' * release.endswith('t')}"
    return cached([package, *options], lambda folder: output_of(
        "micromamba", "create", "-y", "-p", folder / "all", "-c", "conda-forge", *options,
        package)) / "all"


def interpreter(release):
    return prefix_of(release) / "bin/python3"


def headers_in(prefix, release):
    return prefix / f"include/python3.{minor_of(release)}{'t' * release.endswith('t')}"
