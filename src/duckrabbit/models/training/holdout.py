"""The images that training never sees, and the figures measured on them."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from duckrabbit.core.errors import UserError
from duckrabbit.core.seeds import stream
from duckrabbit.stimuli.images import Images
from duckrabbit.stimuli.measures import nearest_distance

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
# Of the SD of all pixels: the RMS difference under which one image is a copy of another.
COPY = 0.1


def hold_out(strata: NDArray[np.generic], share: float, seed: int) -> Mask:
    """Choose a `share` of each stratum: at least one image, but never all."""
    if not 0 < share < 1:
        raise UserError(f"test_share is between 0 and 1, such as 0.2, but is {share}.")
    held = np.zeros(len(strata), bool)
    for stratum in np.unique(strata):
        rows = stream(seed, "held out", str(stratum)).permutation(np.flatnonzero(strata == stratum))
        held[rows[: min(max(1, round(share * len(rows))), len(rows) - 1)]] = True
    return held


def unseen(images: Images, held: Mask) -> Mask:
    """Return the held-out images less the copies of training images, which would flatter."""
    step = math.ceil(max(images.shape[1:3]) / 48)
    small, fresh = images[:, ::step, ::step], held.copy()
    spread = float(small[:: math.ceil(len(small) / 1000)].std()) / 255
    fresh[held] = nearest_distance(small[held], small[~held]) > COPY * spread + 1e-3
    if not fresh.any():
        raise UserError(
            "Every held-out image is a copy of a training image, so nothing could be measured. "
            "Give more images that differ."
        )
    return fresh


def class_figures(chances: Floats, classes: NDArray[np.intp], usual: int) -> dict[str, float]:
    """Accuracy with its exact 95% interval, beside that of always giving the `usual` class."""
    right = chances.argmax(1) == classes
    low, high = stats.binomtest(int(right.sum()), len(right)).proportion_ci()
    return {
        "accuracy": float(right.mean()),
        "accuracy_low": float(low),
        "accuracy_high": float(high),
        "baseline_accuracy": float((classes == usual).mean()),
        "balanced_accuracy": float(np.mean([right[classes == c].mean() for c in set(classes)])),
        "nll": float(-np.log(chances[np.arange(len(right)), classes] + 1e-12).mean()),
    }


def rating_figures(yes: Floats, counts: Floats, usual: float, seed: int) -> dict[str, float]:
    """How well the chances of `yes` foretell single answers, given as (images, no and yes).

    The baseline gives every image the `usual` share of yes. The interval resamples images.
    """

    def right(chance: Floats) -> Floats:
        return np.where(chance > 0.5, counts[:, 1], counts[:, 0])

    def nll(chance: Floats) -> float:
        return float(-(counts * np.log(np.stack([1 - chance, chance], 1) + 1e-12)).sum() / n.sum())

    n, constant = counts.sum(1), np.full(len(yes), usual)
    draws = stream(seed, "ratings interval").integers(len(n), size=(1000, len(n)))
    low, high = np.quantile(right(yes)[draws].sum(1) / n[draws].sum(1), [0.025, 0.975])
    return {
        "accuracy": float(right(yes).sum() / n.sum()),
        "accuracy_low": float(low),
        "accuracy_high": float(high),
        "baseline_accuracy": float(right(constant).sum() / n.sum()),
        "nll": nll(yes),
        "baseline_nll": nll(constant),
    }
