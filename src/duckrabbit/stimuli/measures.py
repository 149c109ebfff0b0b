"""Measures of images that need no model: the number of strokes, and distances between images."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from duckrabbit.stimuli.images import Images

# Distances to this many images are computed at once, which bounds the memory.
_CHUNK = 2048


def count_strokes(images: Images) -> NDArray[np.int64]:
    """Count, in each grey image, the 8-connected regions above half brightness."""
    return np.array([ndimage.label(image > 127, np.ones((3, 3)))[1] for image in images], np.int64)


def distances(images: Images, others: Images) -> NDArray[np.float32]:
    """Return the root-mean-square pixel difference, from 0 to 1, as (len(images), len(others))."""
    left, right = (np.asarray(x.reshape(len(x), -1) / np.float32(255)) for x in (images, others))
    # |a - b|² = |a|² + |b|² - 2ab, which rounding can make slightly negative.
    squares = (left**2).sum(1)[:, None] + (right**2).sum(1) - 2 * left @ right.T
    result: NDArray[np.float32] = np.sqrt(np.maximum(squares, 0) / left.shape[1])
    return result


def nearest_distance(images: Images, others: Images) -> NDArray[np.float32]:
    """Return each image's distance to the closest of `others`; infinite if there are none."""
    nearest = np.full(len(images), np.inf, np.float32)
    for start in range(0, len(others), _CHUNK):
        nearest = np.minimum(nearest, distances(images, others[start : start + _CHUNK]).min(1))
    return nearest
