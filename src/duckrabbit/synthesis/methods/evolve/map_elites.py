"""MAP-Elites: mutate an elite, and let the child compete for every cell."""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from duckrabbit.core.seeds import stream
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.stimuli.images import Images
from duckrabbit.synthesis.methods.evolve.archive import Archive, Genome

Cells = NDArray[np.intp]
# The share of parents that are drawn from the classes that have not reached the goal.
_SHARE_FROM_UNFINISHED = 0.75


class Encoding(Protocol):
    """Makes genomes, and the 8-bit images that they stand for. `mutate` returns a new array."""

    def create(self, random: np.random.Generator) -> Genome: ...
    def mutate(self, genome: Genome, random: np.random.Generator, generation: int) -> Genome: ...
    def draw(self, genome: Genome) -> Images: ...


def map_elites(
    archive: Archive,
    model: Classifier,
    encoding: Encoding,
    unfinished: Callable[[Archive], Cells],
    population: int,
    seed: int,
) -> Iterator[None]:
    """Evolve the archive a generation at a time, until no cell is `unfinished`.

    The paper draws parents from all cells alike. Here most come from the unfinished ones, and the
    rest keep every other class alive as a stepping stone. A generation depends only on the
    archive, the seed and its own number, so a resumed run goes on as if it had never stopped.
    """
    while len(cells := unfinished(archive)):
        random, generation = stream(seed, archive.generation), archive.generation
        if generation == 0:
            children = [encoding.create(random) for _ in range(population)]
        else:
            parents = np.where(
                random.random(population) < _SHARE_FROM_UNFINISHED,
                random.choice(cells, population),
                random.integers(len(archive.elites), size=population),
            )
            children = [encoding.mutate(archive.elites[p], random, generation) for p in parents]
        images = np.stack([encoding.draw(child) for child in children])
        archive.compete(children, model.probabilities(images))
        yield
