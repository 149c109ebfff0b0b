"""Choose the images that training never sees, and measure a model on them."""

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
# Two images are copies if their RMS difference is under this share of the SD of all pixels.
_COPY_DISTANCE = 0.1
# Larger images are subsampled to about this side before they are compared.
_COMPARED_SIDE = 48
_BOOTSTRAP_SAMPLES = 1000


def hold_out(strata: NDArray[np.generic], share: float, seed: int) -> Mask:
    """Choose a random `share` of each stratum (such as a class): at least one image, never all."""
    if not 0 < share < 1:
        raise UserError(f"`test_share=` must be between 0 and 1, such as 0.2, but is {share}.")
    held_out = np.zeros(len(strata), bool)
    for stratum in np.unique(strata):
        rows = stream(seed, "held out", str(stratum)).permutation(np.flatnonzero(strata == stratum))
        count = min(max(1, round(share * len(rows))), len(rows) - 1)
        held_out[rows[:count]] = True
    return held_out


def without_copies(images: Images, held_out: Mask) -> Mask:
    """Drop from `held_out` the copies of training images, which would inflate the accuracy."""
    stride = math.ceil(max(images.shape[1:3]) / _COMPARED_SIDE)
    small = images[:, ::stride, ::stride]
    pixel_sd = float(small[:: math.ceil(len(small) / 1000)].std()) / 255
    distances = nearest_distance(small[held_out], small[~held_out])
    tested = held_out.copy()
    tested[held_out] = distances > _COPY_DISTANCE * pixel_sd + 1e-3
    if not tested.any():
        raise UserError(
            "Every held-out image is a copy of a training image, so nothing could be measured. "
            "Give more images that differ."
        )
    return tested


def image_counts(held_out: Mask, tested: Mask) -> dict[str, float]:
    """Count the held-out images that were tested, and those that were dropped as copies."""
    return {"images": int(tested.sum()), "copies_left_out": int((held_out & ~tested).sum())}


def class_figures(probs: Floats, classes: NDArray[np.intp], commonest: int) -> dict[str, float]:
    """Measure a classifier's `probs`, (images, labels), against the true `classes`, (images,).

    The accuracy has an exact (Clopper-Pearson) 95% interval. The baseline always answers with the
    class that was `commonest` in training. The negative log likelihood is in nats per image.
    """
    correct = probs.argmax(1) == classes
    low, high = stats.binomtest(int(correct.sum()), len(correct)).proportion_ci()
    return {
        "accuracy": float(correct.mean()),
        "accuracy_low": float(low),
        "accuracy_high": float(high),
        "baseline_accuracy": float((classes == commonest).mean()),
        "balanced_accuracy": float(np.mean([correct[classes == c].mean() for c in set(classes)])),
        "nll": float(-np.log(probs[np.arange(len(correct)), classes] + 1e-12).mean()),
    }


def rating_figures(p_yes: Floats, counts: Floats, base_rate: float, seed: int) -> dict[str, float]:
    """Measure how well each image's probability of "yes" predicts single answers.

    Args:
        p_yes: The model's probability of "yes", (images,).
        counts: The numbers of "no" and of "yes" answers, (images, 2).
        base_rate: The share of "yes" in training. The baseline predicts it for every image.
        seed: The seed of the accuracy's 95% interval, which is a bootstrap over images.
    """
    answers = counts.sum(1)

    def correct_answers(probs: Floats) -> Floats:
        return np.where(probs > 0.5, counts[:, 1], counts[:, 0])

    def nll(probs: Floats) -> float:
        log_probs = np.log(np.stack([1 - probs, probs], 1) + 1e-12)
        return float(-(counts * log_probs).sum() / answers.sum())

    correct, baseline = correct_answers(p_yes), np.full(len(p_yes), base_rate)
    size = (_BOOTSTRAP_SAMPLES, len(answers))
    resampled = stream(seed, "ratings interval").integers(len(answers), size=size)
    low, high = np.quantile(correct[resampled].sum(1) / answers[resampled].sum(1), [0.025, 0.975])
    return {
        "accuracy": float(correct.sum() / answers.sum()),
        "accuracy_low": float(low),
        "accuracy_high": float(high),
        "baseline_accuracy": float(correct_answers(baseline).sum() / answers.sum()),
        "nll": nll(p_yes),
        "baseline_nll": nll(baseline),
    }
