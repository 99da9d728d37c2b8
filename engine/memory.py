"""Sets up the process's allocator for large, short-lived tensors."""

from __future__ import annotations

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def reuse_freed_memory() -> None:
    """Call it before any thread starts.

    By default glibc gives each thread a heap that keeps growing, and hands every large tensor back
    to the system, which must then clear it again: a quarter of the time of `assess`.
    """
    if platform.libc_ver()[0] == "glibc":
        for setting, value in ((_ARENA_MAX, 1), (_MMAP_THRESHOLD, 2**25), (_TRIM_THRESHOLD, 2**28)):
            ctypes.CDLL(None).mallopt(setting, value)
