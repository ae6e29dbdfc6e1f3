"""Builds files once, into a cache keyed by everything that goes into them."""

import contextlib
import functools
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

from .paths import CACHE, ROOT, WORKLOADS

NO_FRAME_POINTERS = ("-O2", "-fomit-frame-pointer")
# This is Debian's rustc. One from rustup would depend on the home folder of whoever runs the tests.
RUSTC = "/usr/bin/rustc"


def output_of(*command, **options):
    """Runs a tool that must succeed, and returns what it printed."""
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                            **options)
    if result.returncode:
        raise RuntimeError(f"{command[0]} exited with {result.returncode}:\n{result.stderr}")
    return result.stdout


def cached(inputs, fill):
    """Returns the folder that fill(folder) makes, which is cached by `inputs`.

    The inputs are strings, and paths whose contents count. The folder appears whole or not at all.
    It is shared, so copy a file before changing it. Another checkout may have made it, and then
    debug information names the sources of that checkout.
    """
    contents = [(str(item).removeprefix(f"{ROOT}/"), item.read_bytes()) if isinstance(item, Path)
                else item for item in inputs]
    folder = CACHE / "built" / hashlib.sha256(repr(contents).encode()).hexdigest()[:24]
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            fill(draft)
            with contextlib.suppress(OSError):  # Another run was quicker.
                os.rename(draft, folder)
    return folder


@functools.cache
def version_of(tool):
    return output_of(tool, "--version")


def compile_sources(name, sources, compiler, flags, other_headers=()):
    """Builds the program or library `name` from files under tests/workloads. Returns its path."""
    paths = [WORKLOADS / source for source in sources]
    headers = sorted([*WORKLOADS.rglob("*.h"), *other_headers])

    def fill(folder):
        output_of(compiler, *paths, *flags, "-o", folder / name)

    return cached([name, compiler, version_of(compiler), *flags, *paths, *headers], fill) / name


def workload(name, *flags, compiler="gcc"):
    """Builds tests/workloads/NAME.c without frame pointers, unless `flags` override that."""
    return compile_sources(Path(name).name, [f"{name}.c", "workload.c"], compiler,
                           [*NO_FRAME_POINTERS, "-pthread", *flags])


def go_program(name, sources, *flags, **environment):
    """Builds files under tests/workloads; cgo is on if `environment` says so."""
    paths = [WORKLOADS / source for source in sources]
    settings = {"CGO_ENABLED": "0", **environment}

    def fill(folder):
        output_of("go", "build", *flags, "-o", folder / name, *paths,
                  env=os.environ | settings | {"GOCACHE": str(CACHE / "go")})

    return cached([name, output_of("go", "version"), *flags, settings, *paths], fill) / name
