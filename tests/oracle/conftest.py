"""Prints what the oracles compared, after the tests."""

import pytest


@pytest.fixture
def figure(record_property):
    return lambda line: record_property("figure", line)


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("passed", []):
        for name, line in report.user_properties:
            if name == "figure":
                terminalreporter.write_line(line)
