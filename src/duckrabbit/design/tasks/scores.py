"""The scores from which a model or a simulated observer answers a trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Probs = NDArray[np.float64]


class LabelProbs(NamedTuple):
    """A model's probabilities for one image, (labels,), and the index of each label id in them."""

    index_of: Mapping[str, int]
    probs: Probs

    def of(self, label: str) -> float:
        """Return the probability of one label."""
        return float(self.probs[self.index_of[label]])

    def top_label(self) -> str:
        """Return the most probable of all the model's labels, or "" for a tie."""
        return most_probable(list(self.index_of), self.probs)


def most_probable(options: Sequence[str], probs: ArrayLike) -> str:
    """Return the option with the highest probability, or "" for a tie."""
    values = np.asarray(probs)
    best = np.flatnonzero(values == values.max())
    return options[best[0]] if len(best) == 1 else ""


def mean_over_views(scores: Mapping[str, LabelProbs], views: Sequence[str]) -> LabelProbs | None:
    """Return a model's mean probabilities for some images, or None unless it scored them all."""
    if not all(view in scores for view in views):
        return None
    mean = np.mean([scores[view].probs for view in views], axis=0)
    return LabelProbs(scores[views[0]].index_of, mean)


class UnknownLabelError(LookupError):
    """A trial asks a simulated observer about a label that it does not have."""


@dataclass(frozen=True)
class Percept:
    """How one simulated participant sees a study's images.

    `log_probs` holds the observer's log-probabilities, (labels,), by image id. `bias`, (labels,),
    is what this participant adds to them, and `index_of` gives each label id's index in both.
    """

    log_probs: Mapping[str, Probs]
    bias: Probs
    index_of: Mapping[str, int]

    def choose_label(self, views: Sequence[str], labels: Sequence[str]) -> Probs:
        """Return the probability of choosing each of `labels` for the images `views`."""
        return _softmax(self._evidence(views)[[self._index(label) for label in labels]])

    def choose_image(self, images: Sequence[str], label: str) -> Probs:
        """Return the probability of choosing each of `images` as the most like `label`.

        The label's bias is the same for every image, so it plays no part.
        """
        index = self._index(label)
        return _softmax(np.array([self.log_probs[image][index] for image in images]))

    def prob_of(self, views: Sequence[str], label: str | None) -> float:
        """Return the probability of `label` among all labels; for None, that of the likeliest."""
        probs = _softmax(self._evidence(views))
        return float(probs.max() if label is None else probs[self._index(label)])

    def _evidence(self, views: Sequence[str]) -> Probs:
        evidence: Probs = np.mean([self.log_probs[view] for view in views], axis=0) + self.bias
        return evidence

    def _index(self, label: str) -> int:
        if label not in self.index_of:
            raise UnknownLabelError(label)
        return self.index_of[label]


def _softmax(logits: Probs) -> Probs:
    # The server imports this module, and importing SciPy for its softmax would slow the start.
    weights: Probs = np.exp(logits - logits.max())
    return weights / float(weights.sum())
