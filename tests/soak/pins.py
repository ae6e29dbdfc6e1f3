"""Asks the kernel which deleted files and unmounted file systems are still held in any way.

An inotify watch does not hold either. The kernel ends the watch when the last user of a deleted
file lets go, or when the file system is shut down, which happens after its last mount, open file,
mapping and namespace are gone.
"""

import ctypes
import os
import struct
import time

LIBC = ctypes.CDLL(None, use_errno=True)
IN_DELETE_SELF, IN_IGNORED = 0x400, 0x8000
EVENT = struct.Struct("iIII")


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


class Pins:
    def __init__(self):
        self.fd = checked(LIBC.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        self.watches = {}
        self.total = 0
        self.longest = 0

    def watch(self, path):
        """Watches a file that will be deleted, or the root of a mount that will be unmounted."""
        watch = checked(LIBC.inotify_add_watch(self.fd, bytes(path), IN_DELETE_SELF))
        self.watches[watch] = path, time.monotonic()
        self.total += 1

    def held(self):
        try:
            while events := os.read(self.fd, 1 << 16):
                for watch, mask, _, _ in EVENT.iter_unpack(events):
                    if mask & IN_IGNORED:
                        since = self.watches.pop(watch)[1]
                        self.longest = max(self.longest, time.monotonic() - since)
        except BlockingIOError:
            pass
        return [path for path, _ in self.watches.values()]
