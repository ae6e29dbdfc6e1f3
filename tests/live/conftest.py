"""Targets and a server for the daemon's tests."""

import pytest

from harness.build import workload
from harness.daemon import held
from harness.pyroscope import Pyroscope


@pytest.fixture
def busy(lab):
    return lab.spawn(workload("chain"), 600)


@pytest.fixture
def idle(lab):
    return held(lab, "true")


@pytest.fixture
def pyroscope(lab):
    server = Pyroscope(lab.folder)
    yield server
    server.close()
