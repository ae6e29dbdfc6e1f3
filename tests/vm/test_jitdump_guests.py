"""A jitdump's names, lines and unwind tables on arm64."""

import pytest

from harness.checks import assert_share
from harness.guest import cross_workload, guest_fixture, shell
from harness.jitdumps import assert_churn_is_legal, is_named

RATE = 4999
WRITERS = ["direct", "stdio"]


def cases():
    return {writer: shell('unspool record -F "$1" --unwind dwarf -- "$2" 0.2 "$3" exit', RATE,
                          cross_workload("arm64", "jitdump/churn"), writer, rate=RATE)
            for writer in WRITERS}


arm64 = guest_fixture("arm64", cases, "--icount", "0")


@pytest.mark.parametrize("writer", WRITERS)
def test_reused_and_moved_code_has_its_names(arm64, writer):
    recording = arm64[writer]
    assert recording.status == 0, recording.stderr
    generated = assert_churn_is_legal(recording.working)
    assert generated.samples > 100
    assert_share(generated, is_named, least=0.9)
