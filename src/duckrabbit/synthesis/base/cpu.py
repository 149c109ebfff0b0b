"""How work is spread over a machine's cores, such that their number changes no result.

An operation that is split across threads sums in another order, and a search makes another image
of the difference. So each shard computes on one thread, and several shards run at once.
"""

import ctypes
import math
import mmap
import os
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor

from duckrabbit.models.base.device import CPU, full_precision

# More shards at once would mostly wait for the interpreter's lock.
_MOST_SMALL, _MOST_LARGE = 4, 8
# What a shard of images up to this many pixels may need for the gradient of a large network.
_BYTES_A_SHARD, _PIXELS = 3e9, 256 * 256
# Four colour photographs: larger batches are no faster on a CPU, and take more memory.
_VALUES_IN_PIECE = 4 * 3 * 224 * 224
_BEGAN, _TRIM_SECONDS = time.monotonic(), 30
_DEVICE = ContextVar("device", default=CPU)

Item = TypeVar("Item")


def shards_at_once(device: torch.device, shape: Sequence[int], threads: int = 1) -> int:
    """Return how many shards this machine runs side by side, if each takes `threads` cores."""
    if device != CPU:
        return 1
    most = _MOST_SMALL
    if max(shape) >= 32:
        memory = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE if hasattr(os, "sysconf") else math.inf
        needed = _BYTES_A_SHARD * max(1, math.prod(shape[1:]) / _PIXELS)
        most = int(min(_MOST_LARGE, memory / needed))
    return max(1, min(most, torch.get_num_threads() // threads))


@contextmanager
def torch_threads(device: torch.device = CPU, threads: int = 1) -> Iterator[None]:
    """Let the calling thread compute in full precision, with so many cores for an operation."""
    library = _keep_freed_memory()
    cores, token = torch.get_num_threads(), _DEVICE.set(device)
    if cores != threads:
        torch.set_num_threads(threads)
    try:
        with full_precision():
            yield
    finally:
        _DEVICE.reset(token)
        if cores != threads:
            torch.set_num_threads(cores)
        if library:
            _trim(library, (time.monotonic() - _BEGAN) // _TRIM_SECONDS)


@cache
def _trim(library: ctypes.CDLL, period: float) -> None:
    """Hand back, once a period, the holes that batches of ever other sizes leave in the heap."""
    if period:
        library.malloc_trim(0)


@cache
def _keep_freed_memory() -> ctypes.CDLL | None:
    """Stop glibc from handing each step's tensors back to the system, only to fault them in again.

    That costs a tenth of the time, and a quarter under the setting that Dask gives its workers.
    """
    if platform.libc_ver()[0] != "glibc":
        return None
    library, (trim_threshold, top_pad, mmap_threshold) = ctypes.CDLL(None), (-1, -2, -3)
    for setting, megabytes in ((trim_threshold, 256), (top_pad, 64), (mmap_threshold, 32)):
        library.mallopt(setting, megabytes << 20)
    return library


def in_chunks(
    work: Callable[[Sequence[Item]], Tensor], items: Sequence[Item], shape: Sequence[int]
) -> Tensor:
    """Return `work(items)` for images of `shape`: a few at a time on a CPU, at once on a GPU."""
    size = max(1, _VALUES_IN_PIECE // math.prod(shape)) if _DEVICE.get() == CPU else len(items)
    return torch.cat([work(items[start : start + size]) for start in range(0, len(items), size)])
