"""Keeping a process with many threads small."""

import ctypes
import platform

M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Before any thread starts. glibc would give threads heaps of their own, and each would keep what it has freed."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
