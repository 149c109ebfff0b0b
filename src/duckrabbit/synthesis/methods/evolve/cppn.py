"""The indirect encoding: a compositional pattern-producing network whose topology grows.

A genome is one array with a row for each node: the weights of its links from every node, then
its activation's number. Links run only from earlier to later nodes. The first four nodes are the
inputs (x, y, radius, bias), and the last are the outputs: lightness, or hue, saturation and
lightness.
"""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from duckrabbit.stimuli.images import Images

Floats = NDArray[np.float32]

INPUTS, _BIAS, MOST_NODES = 4, 3, 48
_LARGEST_WEIGHT = 500
ACTIVATIONS: tuple[Callable[[Floats], Floats], ...] = (
    np.sin,
    np.tanh,  # The sigmoid, stretched to (−1, 1).
    lambda v: 2 * np.exp(-np.minimum(v * v, 30)) - 1,
    lambda v: np.minimum(np.maximum(v, -1), 1),
)


class Cppn:
    """A genome is a small network from a pixel's position to its colour, at any image size."""

    def __init__(self, shape: Sequence[int]) -> None:
        self._outputs, height, width = shape
        self._size = (height, width) if self._outputs == 1 else (height, width, self._outputs)
        y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
        self._values = np.empty((MOST_NODES, height * width), np.float32)
        self._values[:INPUTS] = np.stack([x, y, np.hypot(x, y), np.ones_like(x)]).reshape(4, -1)
        # At this weight on a coordinate, a sine advances one radian a pixel.
        self._highest_frequency = max(height, width, 4) / 2

    def create(self, random: np.random.Generator) -> Floats:
        """Start with the inputs linked straight to the outputs, and grow a few nodes."""
        nodes = INPUTS + self._outputs
        genome = np.zeros((nodes, nodes + 1), np.float32)
        genome[INPUTS:, :INPUTS] = random.normal(0, 0.7, (self._outputs, INPUTS))
        genome[INPUTS:, -1] = random.integers(len(ACTIVATIONS), size=self._outputs)
        for _ in range(random.integers(1, 4)):
            genome = self._branch(self._split_link(genome, random), random)
        return genome

    def mutate(self, genome: Floats, random: np.random.Generator, generation: int) -> Floats:
        child = genome.copy()
        changes = {
            self._perturb_weights: 0.5,
            self._split_link: 0.08,
            self._branch: 0.25,
            self._add_link: 0.25,
            self._cut_link: 0.25,
            self._change_activation: 0.05,
        }
        chosen = random.random(len(changes)) < list(changes.values())
        chosen[0] |= not chosen.any()
        for change in compress(changes, chosen):
            child = change(child, random)
        return child

    def draw(self, genome: Floats) -> Images:
        values = self._values
        for node in range(INPUTS, len(genome)):
            sources = genome[node, :node].nonzero()[0]
            total = genome[node, sources] @ values[sources]
            values[node] = ACTIVATIONS[int(genome[node, -1])](total)
        out = values[len(genome) - self._outputs : len(genome)]
        pixels = (out + 1) / 2 if self._outputs == 1 else hsl_to_rgb(out[0], *np.abs(out[1:]))
        return (pixels * 255 + 0.5).astype(np.uint8).T.reshape(self._size)

    def _weight(self, source: Any, random: np.random.Generator) -> float:
        """Draw a link's weight.

        From a coordinate it is log-uniform, so that it gives any spatial frequency, from broad
        shading to fine stripes.
        """
        if source < _BIAS:
            return float(
                (random.integers(2) - 0.5) * (2 * self._highest_frequency) ** random.random()
            )
        return random.normal()

    def _perturb_weights(self, genome: Floats, random: np.random.Generator) -> Floats:
        nodes, sources = genome[:, :-1].nonzero()
        if len(nodes):
            chosen = random.integers(len(nodes), size=random.integers(1, 5))
            links = nodes[chosen], sources[chosen]
            # Step sizes vary widely: early elites need large changes, and late ones small.
            size = 10 ** random.uniform(-1.5, 0) * np.maximum(1, np.abs(genome[links]) / 2)
            moved = genome[links] + size * random.normal(size=len(chosen))
            genome[links] = moved.clip(-_LARGEST_WEIGHT, _LARGEST_WEIGHT)
        return genome

    def _split_link(self, genome: Floats, random: np.random.Generator) -> Floats:
        """Split a link in two, with a new node between."""
        nodes, sources = genome[:, :-1].nonzero()
        if len(genome) == MOST_NODES or not len(nodes):
            return genome
        link = random.integers(len(nodes))
        node, source = nodes[link], sources[link]
        new = random.integers(max(source + 1, INPUTS), min(node, len(genome) - self._outputs) + 1)
        grown = _with_node(genome, new, random)
        weight, grown[node + 1, source] = genome[node, source], 0
        grown[new, source] = self._weight(source, random) if source < _BIAS else 1
        grown[node + 1, new] = weight.clip(-3, 3) if source < _BIAS else weight
        return grown

    def _branch(self, genome: Floats, random: np.random.Generator) -> Floats:
        """Add a node beside the old ones, so that it adds a feature and removes none."""
        if len(genome) == MOST_NODES:
            return genome
        new = random.integers(INPUTS, len(genome) - self._outputs + 1)
        grown = _with_node(genome, new, random)
        for source in (random.integers(_BIAS), random.integers(new)):
            grown[new, source] = self._weight(source, random)
        grown[new, _BIAS] = random.uniform(-0.7, 0.7) * np.abs(grown[new, :-1]).max()
        # At least half of the new nodes link straight to an output.
        first = new + 1 if random.random() < 0.5 else len(grown) - self._outputs
        grown[random.integers(first, len(grown)), new] = random.normal()
        return grown

    def _add_link(self, genome: Floats, random: np.random.Generator) -> Floats:
        node = int(random.integers(INPUTS, len(genome)))
        source = int(random.integers(min(node, len(genome) - self._outputs)))
        genome[node, source] += self._weight(source, random) * random.random()
        return genome

    def _cut_link(self, genome: Floats, random: np.random.Generator) -> Floats:
        """Remove a link, and with it every node that no longer reaches an output."""
        nodes, sources = genome[:, :-1].nonzero()
        if len(nodes):
            link = random.integers(len(nodes))
            genome[nodes[link], sources[link]] = 0
        alive = np.ones(len(genome), bool)
        for node in range(len(genome) - self._outputs - 1, INPUTS - 1, -1):
            alive[node] = genome[alive, node].any()
        return genome[alive][:, np.append(alive, True)]

    def _change_activation(self, genome: Floats, random: np.random.Generator) -> Floats:
        genome[random.integers(INPUTS, len(genome)), -1] = random.integers(len(ACTIVATIONS))
        return genome


def _with_node(genome: Floats, place: Any, random: np.random.Generator) -> Floats:
    grown = np.zeros((len(genome) + 1, len(genome) + 2), np.float32)
    old = np.delete(np.arange(len(genome) + 2), place)
    grown[old[:-1, None], old] = genome
    grown[place, -1] = random.integers(len(ACTIVATIONS))
    return grown


def hsl_to_rgb(hue: Floats, saturation: Floats, lightness: Floats) -> Floats:
    """Convert (n,) values to RGB, (3, n). The hue is in turns, and wraps around."""
    turns = hue + np.array([[0], [2 / 3], [1 / 3]], np.float32)
    wave = (np.abs(turns - np.floor(turns) - 0.5) * 12 - 3).clip(-1, 1)
    rgb: Floats = lightness + saturation * np.minimum(lightness, 1 - lightness) * wave
    return rgb
