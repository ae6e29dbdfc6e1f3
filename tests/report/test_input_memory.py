"""How much memory `report` takes to refuse an input."""

import sys
import zlib

from harness.reporting import refusal

# Runs the command that follows the first argument, and writes its peak memory in KiB to that file.
MEASURE = """
import pathlib, resource, subprocess, sys
status = subprocess.call(sys.argv[2:])
pathlib.Path(sys.argv[1]).write_text(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
sys.exit(status)
"""


def test_a_gzip_bomb_is_measured_without_being_kept(tmp_path):
    packer = zlib.compressobj(wbits=31)
    first, again = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
                    for _ in range(2))
    message = refusal("-", stdin=first + again * 600,
                      under=[sys.executable, "-c", MEASURE, tmp_path / "peak"])
    assert "inflates to more than the limit of 512 MiB" in message
    assert int((tmp_path / "peak").read_text()) < 200 << 10
