"""Finding the images that lie too near to one that has been kept already."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from duckrabbit.stimuli.images import Images

_MID_GREY, _VALUES_AT_ONCE = 128, 1_000_000


class NearDuplicates:
    """Holds up to `capacity` 8-bit images of `shape`.

    `image in self` is true if a held image lies within the RMS pixel `distance`, where black to
    white is 1. All sums are of whole numbers and exact, so no answer depends on their order.
    """

    def __init__(self, distance: float, capacity: int, shape: Sequence[int]) -> None:
        size = math.prod(shape) if distance else 0
        # float32 holds whole numbers exactly up to 2**24.
        self._exact = torch.float32 if size * _MID_GREY**2 <= 2**24 else torch.float64
        self._squared_limit = size * (255 * distance) ** 2
        # Allocated once, since an array that kept growing would fragment the heap.
        self._images, self._count = torch.empty((capacity, size), dtype=torch.int8), 0
        self._squared_norms = torch.empty(capacity, dtype=torch.float64)
        # The answers of `compare`, which hold for the first `_compared_count` images.
        self._compared: dict[bytes, bool] = {}
        self._compared_count = 0

    def add(self, image: Images) -> None:
        """Hold one more image."""
        values = self._centred([image])[0]
        self._images[self._count], self._squared_norms[self._count] = values, values @ values
        self._count += 1

    def compare(self, images: Sequence[Images]) -> None:
        """Compare a batch with all held images in a few matrix products, and note the answers.

        For these images, `in` then need only look at the ones that were added since.
        """
        if images and self._squared_limit:
            near = self._near_any(images, first=0).tolist()
            self._compared = dict(zip((image.tobytes() for image in images), near, strict=True))
            self._compared_count = self._count

    def __contains__(self, image: Images) -> bool:
        if not self._squared_limit:
            return False
        known = self._compared.get(image.tobytes())
        return known or bool(self._near_any([image], 0 if known is None else self._compared_count))

    def _near_any(self, images: Sequence[Images], first: int) -> Tensor:
        """Say of each image whether it is near any held image from number `first` on."""
        values = self._centred(images)
        norms, near = (values**2).sum(1).double(), torch.zeros(len(images), dtype=torch.bool)
        step = max(1, _VALUES_AT_ONCE // values.shape[1])
        for start in range(first, self._count, step):
            held = slice(start, min(start + step, self._count))
            products = (values @ self._images[held].to(self._exact).T).double()
            squared_distances = norms[:, None] + self._squared_norms[held] - 2 * products
            near |= (squared_distances < self._squared_limit).any(1)
        return near

    def _centred(self, images: Sequence[Images]) -> Tensor:
        """Flatten images, and shift them to −128 to 127, the range of int8."""
        flat = torch.from_numpy(np.stack(images)).flatten(1)[:, : self._images.shape[1]]
        return flat.to(self._exact) - _MID_GREY
