"""Keeping a long run's memory small and its allocations fast, where the C library is glibc."""

import ctypes
import platform
import time
from functools import cache

_SECONDS_BETWEEN_RELEASES = 30
_STARTED = time.monotonic()
# For glibc's M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD: its code, and our value in MB.
_ALLOCATOR_SETTINGS = {-1: 256, -2: 64, -3: 32}


def release_free_memory() -> None:
    """Give the free holes in the heap back to the system, at most twice a minute.

    Batches of ever-changing sizes leave such holes. This changes no setting of the process.
    """
    if period := (time.monotonic() - _STARTED) // _SECONDS_BETWEEN_RELEASES:
        _release_once_in(period)


def keep_freed_memory() -> None:
    """Stop glibc from returning each step's tensors to the system, only to ask for them again.

    That saves about a tenth of a search's time. It cannot be undone, so only the command line
    calls it, for a process that is our own.
    """
    if glibc := _glibc():
        for setting, megabytes in _ALLOCATOR_SETTINGS.items():
            glibc.mallopt(setting, megabytes << 20)


@cache
def _release_once_in(_period: float) -> None:
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
