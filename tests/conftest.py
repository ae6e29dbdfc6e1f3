"""Fixtures for every suite, and the closing line that CI reads."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.recording import Lab  # noqa: E402


@pytest.fixture
def lab(tmp_path):
    """Runs unspool and workloads in the test's own folder."""
    if os.geteuid():
        pytest.skip("loading BPF programs needs root; run `sudo make test`")
    lab = Lab(tmp_path)
    yield lab
    lab.close()


@pytest.fixture
def publish():
    """Copies a file to where every user can run it; the checkout and the cache may be private."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o1777)
        yield lambda path: Path(shutil.copy(path, folder))


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter:
        return

    def tests(*outcomes):
        return {report.nodeid for name in outcomes for report in reporter.stats.get(name, [])}

    failed = tests("failed", "error")
    passed = tests("passed") - failed
    skipped = tests("skipped", "xfailed") - failed
    reporter.write_line(f"{len(passed)} passed, {len(failed)} failed, {len(skipped)} skipped")
