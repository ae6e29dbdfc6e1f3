"""Runs each cmocka program once, and reports each of its cases as a test."""

import functools
import re
import subprocess
from pathlib import Path

import pytest

from harness.paths import BUILD, ROOT
from harness.recording import TIMEOUT

# Cases are listed from the sources, so that choosing tests with -k runs no other program.
CASES = {
    source.stem: re.findall(r"\bcmocka_unit_test\w*\(\s*(\w+)", source.read_text())
    for source in sorted(Path(__file__).parent.glob("test_*.c"))}


@functools.cache
def run(program):
    return subprocess.run([BUILD / "tests/unit" / program], cwd=ROOT, timeout=TIMEOUT,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          errors="replace")


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        metafunc.parametrize("program, case", [(p, case) for p in CASES for case in CASES[p]])
    else:
        metafunc.parametrize("program", CASES)


def test_case(program, case):
    output = run(program).stdout
    verdicts = re.findall(rf"\[ RUN +\] {case}\n(.*?)\[ +(OK|FAILED|SKIPPED) +\] {case}\n",
                          output, re.S)
    assert verdicts, f"the case did not finish:\n{output[-4000:]}"
    for text, verdict in verdicts:
        if verdict == "FAILED":
            pytest.fail(text, pytrace=False)
        if verdict == "SKIPPED":
            pytest.skip(f"{case}: {text.strip()}")


def test_clean_exit(program):
    """Sanitizers report leaks after the last case."""
    result = run(program)
    assert result.returncode == 0, result.stdout[-4000:]
