"""Fixtures for every suite, and the closing line that CI reads."""

import fcntl
import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")
pytest_plugins = ["tiers"]

from harness.build import output_of  # noqa: E402
from harness.recording import Lab  # noqa: E402


@pytest.fixture
def flood_lock(request, tmp_path_factory):
    """Runs a test that is marked `floods` while no other test is recording.

    The kernel reports the mappings of the whole machine, so a flood of them would disturb other
    recordings. The gate keeps tests that start later from overtaking one that waits for the lock.
    """
    shared = tmp_path_factory.getbasetemp().parent
    floods = request.node.get_closest_marker("floods")
    with open(shared / "lock", "w") as lock:
        with open(shared / "gate", "w") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            fcntl.flock(lock, fcntl.LOCK_EX if floods else fcntl.LOCK_SH)
        yield


@pytest.fixture
def lab(tmp_path, flood_lock):
    """Runs unspool and workloads in the test's own folder."""
    if os.geteuid():
        pytest.skip("loading BPF programs needs root; run `sudo make test`")
    lab = Lab(tmp_path)
    yield lab
    lab.close()


@pytest.fixture
def publish():
    """Copies a file to where every user can run it, since the checkout may be private."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o1777)
        yield lambda path: Path(shutil.copy(path, folder))


@pytest.fixture
def cgroup(lab):
    mounts = output_of("findmnt", "--list", "--noheadings", "-o", "FSTYPE,TARGET").splitlines()
    roots = [line.split(maxsplit=1)[1] for line in mounts if line.startswith("cgroup2 ")]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("no writable cgroup2 file system is mounted")
    folder = Path(roots[0], f"unspool-test-{os.getpid()}")
    (folder / "inner").mkdir(parents=True)
    yield folder
    lab.close()
    (folder / "inner").rmdir()
    folder.rmdir()


@pytest.fixture
def figure(record_property):
    """Notes a line about what an oracle compared, which is printed after the tests."""
    return lambda line: record_property("figure", line)


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("passed", []):
        for name, line in report.user_properties:
            if name == "figure":
                terminalreporter.write_line(line)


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
