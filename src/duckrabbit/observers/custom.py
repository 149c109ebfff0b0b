"""Simulated observers that look at each image through a function: a user's own, or a network."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from duckrabbit.core.errors import UserError
from duckrabbit.core.labels import Labels
from duckrabbit.design.conditions.items import Item
from duckrabbit.design.grouping import grouped
from duckrabbit.design.tasks.scores import Probs
from duckrabbit.observers.observer import Observer
from duckrabbit.observers.softmax import BIAS_SD, LAPSE_RATE, softmax_observer
from duckrabbit.stimuli.images import Images, read_png


class CustomObserver:
    """A simulated observer of your own, for `simulate` and `rehearse_loop`.

    You give a function from images to label probabilities, such as a template matcher or a
    scikit-learn model. It need not use torch. Simulated participants answer every kind of task by
    sampling from these probabilities, in the same way as they do from a network's.

    Args:
        classify: Takes 8-bit images, (n, height, width) if grey or (n, height, width, 3), and
            returns probabilities, (n, labels), whose rows sum to 1. It sees each image once.
        labels: The label id of each column, as in the `machine_label` column of a set's manifest.
        name: What the trial table's `observer` column says.
        bias_sd: Each participant adds a bias of their own to each label's log-probability. This
            is the standard deviation of these biases; 0 makes all participants alike.
        lapse_rate: The share of trials that are answered at random, from 0 to 1.

    Example:
        >>> import duckrabbit as dr
        >>> import numpy as np
        >>> def always_three(images):
        ...     return np.tile(np.eye(10)[3], (len(images), 1))
        >>> observer = dr.CustomObserver(always_three, range(10), name="three", lapse_rate=0)
        >>> digits = dr.synthesize("noise", "set", models="digits/logistic", targets="3,5", count=2)
        >>> study = dr.init_study("bam-labels", "study", stimuli=digits)
        >>> trials = dr.simulate(study, 2, observers=observer)
        >>> trials[["kind", "observer", "response"]].drop_duplicates().to_numpy().tolist()
        [['simulated', 'three', '3']]
    """

    def __init__(
        self,
        classify: Callable[[Images], ArrayLike],
        labels: Labels | Iterable[object],
        *,
        name: str = "custom",
        bias_sd: float = BIAS_SD,
        lapse_rate: float = LAPSE_RATE,
    ) -> None:
        if not callable(classify):
            raise UserError(
                f"`classify=` is a {type(classify).__name__}. Give a function from images to "
                "probabilities."
            )
        if not 0 <= bias_sd < float("inf"):
            raise UserError(f"`bias_sd=` must be 0 or more, but is {bias_sd}.")
        if not 0 <= lapse_rate <= 1:
            raise UserError(f"`lapse_rate=` must be from 0 to 1, but is {lapse_rate}.")
        self.classify = classify
        self.labels = (labels if isinstance(labels, Labels) else Labels.of(labels)).ids
        self.name, self.bias_sd, self.lapse_rate = name, bias_sd, lapse_rate


def function_observer(custom: CustomObserver) -> Observer:
    """Return the observer that answers a study's trials from `custom.classify`."""

    def score(items: Sequence[Item]) -> Probs:
        images = [read_png(item.path) for item in items]
        probs = np.empty((len(images), len(custom.labels)))
        # Catch images and the images of different sets may differ in size.
        for rows in grouped(range(len(images)), lambda row: images[row].shape):
            probs[rows] = _checked_probs(custom, np.stack([images[row] for row in rows]))
        return probs

    return softmax_observer(
        custom.name, custom.labels, score, bias_sd=custom.bias_sd, lapse_rate=custom.lapse_rate
    )


def _checked_probs(custom: CustomObserver, images: Images) -> Probs:
    probs = np.asarray(custom.classify(images), dtype=float)
    expected = (len(images), len(custom.labels))
    if probs.shape != expected:
        raise UserError(
            f"The observer {custom.name} returned shape {probs.shape} for {len(images)} images. "
            f"Return {expected}: a row for each image, and a column for each label."
        )
    if not ((probs >= 0).all() and np.allclose(probs.sum(axis=1), 1, atol=1e-3)):
        raise UserError(
            f"The observer {custom.name} returned values that are not probabilities. Each row "
            "must be non-negative and sum to 1. If they are logits, apply a softmax."
        )
    return probs
