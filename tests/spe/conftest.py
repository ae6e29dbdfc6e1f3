"""What the tests of `unspool spe` share."""

import pytest

from harness.profile import Profile
from harness.spe import Program, spe


@pytest.fixture
def save(tmp_path):
    def write(contents, name="perf.data"):
        (tmp_path / name).write_bytes(contents)
        return tmp_path / name
    return write


@pytest.fixture(scope="session")
def program():
    return Program()


@pytest.fixture
def symfs(tmp_path, program):
    program.install(tmp_path / "root")
    return tmp_path / "root"


@pytest.fixture
def convert(tmp_path, save, symfs):
    """Converts a PerfData or a file's bytes. The Profile also gets `stderr` and `path`."""
    def run(data, *flags, root=symfs, lines=False):
        path = tmp_path / "profile.pb.gz"
        contents = data if isinstance(data, bytes) else data.as_file()
        result = spe("convert", save(contents), "-o", path, *["--symfs", root] * bool(root),
                     *["--no-lines"] * (not lines), *flags)
        profile = Profile(path)
        profile.stderr, profile.path = result.stderr, path
        return profile
    return run
