"""The checks that guard the project itself: layers, tiers and the list of skips."""

import os
import shutil
import subprocess
import sys

import pytest

from harness.paths import ROOT


def check_includes(folder, files):
    for name, header in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f'#include "{header}"\n')
    return subprocess.run([ROOT / "scripts/check-includes", folder], capture_output=True, text=True)


def test_includes_that_point_down_pass(tmp_path):
    result = check_includes(tmp_path, {"daemon/cli/a.c": "daemon/base/b.h",
                                       "daemon/base/b.c": "daemon/base/b.h",
                                       "daemon/sources/c.c": "bpf/abi.h"})
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("files, message", [
    ({"daemon/base/a.c": "daemon/os/b.h"}, "not below daemon/base"),
    ({"daemon/formats/a.c": "daemon/views/b.h"}, "not below daemon/formats"),
    ({"unwind/a.c": "daemon/base/b.h"}, "not below unwind"),
    ({"daemon/sources/a.c": "bpf/maps.h"}, "not below daemon/sources"),
    ({"daemon/loose.c": "daemon/base/b.h"}, "in no layer"),
    ({"daemon/os/a.c": "daemon/os/b.h", "daemon/os/b.h": "daemon/os/a.h"}, "include each other"),
])
def test_includes_that_break_the_layers_fail(tmp_path, files, message):
    result = check_includes(tmp_path, files)
    assert result.returncode == 1 and message in result.stderr


@pytest.mark.parametrize("reason, status", [("this CPU lacks avx512f", 0), ("no root", 1)])
def test_only_listed_skips_pass(tmp_path, reason, status):
    for name in ["tiers.py", "allowed-skips"]:
        shutil.copy(ROOT / "tests" / name, tmp_path)
    (tmp_path / "test_one.py").write_text(
        f"import pytest\ndef test():\n    pytest.skip({reason!r})\n")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "tiers", "--listed-skips-only"], cwd=tmp_path,
        env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)
    assert result.returncode == status, result.stdout
