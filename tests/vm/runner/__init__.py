"""The parts of tests/vm/run: the machines, their root file system, and QEMU."""


class Failure(Exception):
    """The guest could not be made or did not finish. The text is `cause; cure`."""
