"""The paths of the checkout, of the build under test, and of the cache outside the checkout."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "tests/workloads"
BUILD = ROOT / os.environ.get("UNSPOOL_BUILD", "build")
UNSPOOL = BUILD / "unspool"
CACHE = Path(os.environ.get("UNSPOOL_CACHE")
             or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "unspool")
