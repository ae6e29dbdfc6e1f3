"""Replays each fuzzer's seeds and past findings under the sanitizers."""

import pytest

import seeds
from harness.build import output_of
from harness.paths import BUILD


@pytest.mark.parametrize("name", seeds.SEEDS)
def test_replay(name, tmp_path):
    seeds.write(name, tmp_path)
    inputs = sorted(tmp_path.iterdir())
    replayed = output_of(BUILD / f"tests/fuzz/{name}_fuzz", *inputs, cwd=tmp_path, timeout=120)
    assert replayed.split() == list(map(str, inputs)) != []
