"""The direct encoding: the genome is the image."""

from collections.abc import Sequence

import numpy as np

from duckrabbit.stimuli.images import Images

# The share of pixels that mutate at first, the generations in which it halves, and the
# distribution index η of polynomial mutation, all as in Nguyen et al. (2015).
_RATE, _HALF_LIFE, _INDEX = 0.1, 1000, 15


class Direct:
    """Pixels start as uniform noise. A tenth mutate, a rate that halves every 1,000 generations."""

    def __init__(self, shape: Sequence[int]) -> None:
        channels, height, width = shape
        self._size = (height, width) if channels == 1 else (height, width, channels)

    def create(self, random: np.random.Generator) -> Images:
        return random.integers(256, size=self._size, dtype=np.uint8)

    def mutate(self, genome: Images, random: np.random.Generator, generation: int) -> Images:
        # Never under one pixel a child, or a long run would only copy its parents.
        rate = max(_RATE / 2 ** (generation // _HALF_LIFE), 1 / genome.size)
        child = genome.flatten()
        chosen = np.flatnonzero(random.random(child.size, np.float32) < rate)
        moved = child[chosen] + 255 * polynomial(random.random(len(chosen)))
        child[chosen] = moved.round().clip(0, 255)
        return child.reshape(genome.shape)

    def draw(self, genome: Images) -> Images:
        return genome


def polynomial(uniform: np.ndarray) -> np.ndarray:
    """Deb's polynomial mutation: turn uniform draws into steps in (−1, 1), most of them small."""
    nearer_end = np.minimum(uniform, 1 - uniform)
    steps: np.ndarray = np.sign(uniform - 0.5) * (1 - (2 * nearer_end) ** (1 / (_INDEX + 1)))
    return steps
