"""Debian's files for other architectures."""

from pathlib import Path

from harness.build import cached, output_of
from harness.elf import build_id
from harness.paths import ROOT


def debian_root(architecture, *packages):
    return Path(output_of(ROOT / "scripts/foreign-packages", architecture, *packages).strip())


def unstripped(root, path):
    """The file at `path`, joined again with its debug file under `root`."""
    name = build_id(path)
    debug = root / f"usr/lib/debug/.build-id/{name[:2]}/{name[2:]}.debug"
    return cached(["unstripped", name], lambda folder: output_of(
        "eu-unstrip", path, debug, "--output", folder / path.name)) / path.name
