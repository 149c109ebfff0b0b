"""Which images lie too near to one that is accepted already."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from duckrabbit.stimuli.images import Images

_GREY, _VALUES_AT_ONCE = 128, 1_000_000


class NearCopies:
    """Holds up to `most` images of `shape`, and finds those within an RMS `distance`, 0 to 1.

    Its sums are of whole numbers and exact, so no verdict depends on the order of their terms.
    """

    def __init__(self, distance: float, most: int, shape: Sequence[int]) -> None:
        size = math.prod(shape) if distance else 0
        self._exact = torch.float32 if size * _GREY**2 <= 2**24 else torch.float64
        self._limit = size * (255 * distance) ** 2
        # Room for all at once: an array that grew would fragment the heap.
        self._kept, self._count = torch.empty((most, size), dtype=torch.int8), 0
        self._squares = torch.empty(most, dtype=torch.float64)

    def add(self, image: Images) -> None:
        values = self._flat(image[None])[0]
        self._kept[self._count], self._squares[self._count] = values, values @ values
        self._count += 1

    def among(self, images: Images) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Say which images are near one that is held, (n,), and which near each other, (n, n)."""
        values = self._flat(images)
        squares, near = (values**2).sum(1).double(), torch.zeros(len(images), dtype=torch.bool)

        def within(others: Tensor, their_squares: Tensor) -> Tensor:
            products = (values @ others.to(self._exact).T).double()
            return squares[:, None] + their_squares - 2 * products < self._limit

        step = max(1, _VALUES_AT_ONCE // max(1, values.shape[1]))
        for start in range(0, self._count if self._limit else 0, step):
            rows = slice(start, min(start + step, self._count))
            near |= within(self._kept[rows], self._squares[rows]).any(1)
        return near.numpy(), within(values, squares).numpy()

    def _flat(self, images: Images) -> Tensor:
        return torch.tensor(images).flatten(1)[:, : self._kept.shape[1]].to(self._exact) - _GREY
