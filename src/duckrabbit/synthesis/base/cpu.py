"""Using all of a machine's cores, in such a way that their number changes no result.

An operation that is split across threads adds its terms in another order, and a search turns that
rounding difference into another image. So each shard computes on a fixed number of threads, one
by default, and several shards run at once.
"""

import math
import mmap
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import torch
from torch import Tensor

from duckrabbit.models.base.device import CPU, full_precision

# More shards than this at once would mostly wait for the interpreter's lock.
_MOST_SHARDS_OF_SMALL_IMAGES, _MOST_SHARDS_OF_LARGE_IMAGES = 4, 8
# The memory that one shard may need for the gradient of a large network, at up to so many pixels.
_BYTES_PER_SHARD, _AT_PIXELS = 3e9, 256 * 256
# Four colour photographs. On a CPU, larger batches are no faster and take more memory.
_VALUES_IN_A_CHUNK = 4 * 3 * 224 * 224
_DEVICE = ContextVar("device", default=CPU)

Item = TypeVar("Item")


def shards_at_once(device: torch.device, shape: Sequence[int], threads: int = 1) -> int:
    """Return how many shards this machine runs side by side, if each takes `threads` cores."""
    if device != CPU:
        return 1
    most = _MOST_SHARDS_OF_SMALL_IMAGES
    if max(shape) >= 32:
        memory = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE if hasattr(os, "sysconf") else math.inf
        needed = _BYTES_PER_SHARD * max(1, math.prod(shape[1:]) / _AT_PIXELS)
        most = int(min(_MOST_SHARDS_OF_LARGE_IMAGES, memory / needed))
    return max(1, min(most, torch.get_num_threads() // threads))


@contextmanager
def torch_threads(device: torch.device = CPU, threads: int = 1) -> Iterator[None]:
    """Within the block, torch computes in full precision on `threads` cores.

    `device` is where the models are, which `in_chunks` needs to know.
    """
    before, token = torch.get_num_threads(), _DEVICE.set(device)
    if before != threads:
        torch.set_num_threads(threads)
    try:
        with full_precision():
            yield
    finally:
        _DEVICE.reset(token)
        if before != threads:
            torch.set_num_threads(before)


def in_chunks(
    work: Callable[[Sequence[Item]], Tensor], items: Sequence[Item], shape: Sequence[int]
) -> Tensor:
    """Return `work(items)` for images of `shape`: a few at a time on a CPU, at once on a GPU."""
    size = max(1, _VALUES_IN_A_CHUNK // math.prod(shape)) if _DEVICE.get() == CPU else len(items)
    return torch.cat([work(items[start : start + size]) for start in range(0, len(items), size)])
