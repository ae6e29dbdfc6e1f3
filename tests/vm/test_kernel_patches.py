"""The patches follow the kernel's style. The other tests in this folder boot them."""

import subprocess

from harness.build import output_of
from harness.paths import CACHE, ROOT


def test_checkpatch_finds_nothing():
    output_of(ROOT / "kernel-patches/build", "x86_64")
    source, = (CACHE / "kernel").glob("linux-*")
    patches = sorted((ROOT / "kernel-patches").glob("*.patch"))
    report = subprocess.run(["perl", "scripts/checkpatch.pl", "--strict", "--no-signoff", *patches],
                            cwd=source, capture_output=True, text=True)
    assert report.stdout.count("0 errors, 0 warnings, 0 checks") == len(patches) > 0, report.stdout
