"""Estimate from a pilot study how much images and people differ, for `power`.

In the model, the logit of agreeing with the machine is a mean, plus a normal effect of the person,
plus a normal effect of the image. What is estimated is the SD of each effect.
"""

import math

import numpy as np
import pandas as pd
from scipy import optimize, special

from duckrabbit.analysis.data.condition_data import ConditionData, MissingData
from duckrabbit.analysis.inference.intervals import Floats
from duckrabbit.core.errors import UserError

# Gauss–Hermite quadrature: `_WEIGHTS @ f(_NODES)` is the mean of f over a standard normal.
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(121)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


def mean_logit(rate: float, sd: float) -> float:
    """Return the mean that normal logits with this `sd` need, for a mean probability of `rate`."""
    return float(
        optimize.brentq(lambda mean: _WEIGHTS @ special.expit(mean + sd * _NODES) - rate, -80, 80)
    )


def pilot_variation(trials: pd.DataFrame) -> dict[str, float]:
    """Estimate `image_sd` and `participant_sd` from the trials of one condition, in logits.

    This is a method of moments. The covariance of two answers to the same image equals the variance
    of the images' rates, and that of two answers by the same person equals the variance of the
    people's rates. The SDs are those at which the model predicts the two observed covariances.
    """
    pilot = ConditionData(trials.reset_index(drop=True), trials[:0])
    try:
        hits, scored = pilot.score("machine_label")
    except MissingData:
        raise UserError("The pilot has no machine_label. Name a model with `machine=`.") from None
    rate = float(hits[scored].mean())
    sums, counts = pilot.units.sums((hits - rate) * scored), pilot.units.sums(scored)
    # Over all pairs of answers that share a person (0), a stimulus (1) or both (2).
    products, pairs = ([float(each @ each) for each in parts] for parts in (sums, counts))
    if not 0 < rate < 1 or min(pairs[:2]) <= pairs[2]:
        raise UserError(
            "The pilot is too small to show how much images and people differ. It needs several "
            "answers of each participant and to each stimulus, not all of which agree or disagree."
        )
    observed = np.array([(products[k] - products[2]) / (pairs[k] - pairs[2]) for k in (0, 1)])
    # Centring on the sample's mean lowers each covariance by the variance of that mean: undo it.
    share_of_pairs = np.array([pairs[0], pairs[1]]) / scored.sum() ** 2
    observed += (observed.clip(0) @ share_of_pairs + rate * (1 - rate) / scored.sum()) / max(
        1 - share_of_pairs.sum(), 0.25
    )

    def residuals(sds: Floats) -> Floats:
        mean = mean_logit(rate, math.hypot(*sds))
        probs = special.expit(mean + sds[0] * _NODES[:, None] + sds[1] * _NODES)
        expected = [
            _WEIGHTS @ (rates - rate) ** 2 for rates in (probs @ _WEIGHTS, _WEIGHTS @ probs)
        ]
        return np.asarray(np.sqrt(expected) - np.sqrt(observed.clip(0)))

    people, images = (
        optimize.least_squares(residuals, [0.5, 1.0], bounds=(0, 5)).x.round(2).tolist()
    )
    return {"image_sd": images, "participant_sd": people}
