"""The archive of MAP-Elites, with one cell for each class, and its checkpoint."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.files import new_file
from duckrabbit.synthesis.methods.search import MARGIN

Genome = NDArray[Any]
_ARRAYS = ("confidence", "is_top", "born")


@dataclass
class Archive:
    """The best genome so far for each class.

    Attributes:
        elites: Each class's genome.
        confidence: The probability that the model gives the class for its elite's image.
        is_top: Whether the class is also the top class for that image.
        born: The number of evaluations after which the elite was found.
        history: For each generation, the evaluations so far, and then the median, 99th percentile
            and maximum of `confidence`.
    """

    elites: list[Genome]
    confidence: NDArray[np.float64]
    is_top: NDArray[np.bool_]
    born: NDArray[np.int64]
    history: list[list[float]] = field(default_factory=list)

    @classmethod
    def empty(cls, classes: int) -> Self:
        zeros = np.zeros(classes, np.int64)
        return cls([np.empty(0)] * classes, np.full(classes, -1.0), zeros.astype(bool), zeros)

    @property
    def generation(self) -> int:
        return len(self.history)

    @property
    def evaluations(self) -> int:
        return int(self.history[-1][0]) if self.history else 0

    def compete(self, children: list[Genome], probabilities: NDArray[np.float64]) -> None:
        """Let each child, scored as (children, classes), compete for every cell."""
        probabilities = np.nan_to_num(probabilities)
        best, tops = probabilities.argmax(0), probabilities.argmax(1)
        won = np.flatnonzero(probabilities.max(0) > self.confidence)
        for cell in won:
            self.elites[cell] = children[best[cell]]
        self.confidence[won] = probabilities[best[won], won]
        self.is_top[won] = tops[best[won]] == won
        self.born[won] = self.evaluations + best[won] + 1
        percentiles = np.percentile(self.confidence, [50, 99, 100])
        self.history.append([self.evaluations + len(children), *percentiles.tolist()])

    def above(self, threshold: float) -> NDArray[np.bool_]:
        """Return which elites have their cell's class as the top class, above `threshold`."""
        return self.is_top & (self.confidence > threshold + MARGIN * (1 - threshold))

    def save(self, path: Path) -> None:
        """Write a checkpoint. A kill at any moment leaves this one or the one before."""
        # One child may hold many cells, and is stored once.
        first = {id(genome): cell for cell, genome in enumerate(self.elites)}
        arrays: dict[str, Any] = {f"genome_{cell}": self.elites[cell] for cell in first.values()}
        arrays |= {name: getattr(self, name) for name in (*_ARRAYS, "history")}
        with new_file(path, overwrite=True) as scratch, scratch.open("wb") as file:
            np.savez(file, owners=[first[id(genome)] for genome in self.elites], **arrays)
            file.flush()
            os.fsync(file.fileno())

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                owners = stored["owners"]
                genomes = {cell: stored[f"genome_{cell}"] for cell in set(owners)}
                return cls(
                    [genomes[cell] for cell in owners],
                    **{name: stored[name] for name in _ARRAYS},
                    history=stored["history"].tolist(),
                )
        except (BadZipFile, EOFError, KeyError, TypeError, ValueError):
            raise UserError(
                f"The checkpoint {path} is damaged. Remove it, and that run will start again."
            ) from None
