"""How much images and people differ, as the SDs of a logistic model with crossed effects."""

import math

import numpy as np
import pandas as pd
from scipy import optimize, special

from duckrabbit.analysis.data.condition_data import ConditionData, MissingData
from duckrabbit.analysis.inference.intervals import Floats
from duckrabbit.core.errors import UserError

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(121)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


def mean_logit(rate: float, sd: float) -> float:
    """The mean of normal logits with this `sd` whose probabilities average `rate`."""
    return float(
        optimize.brentq(lambda mean: _WEIGHTS @ special.expit(mean + sd * _NODES) - rate, -80, 80)
    )


def pilot_variation(trials: pd.DataFrame) -> dict[str, float]:
    """Estimate `image_sd` and `participant_sd` from one condition's trials, by their moments.

    Two answers to the same image covary by as much as the images' rates vary, and two answers of
    the same person by as much as the people's do.
    """
    pilot = ConditionData(trials.reset_index(drop=True), trials[:0])
    try:
        hits, scored = pilot.scored("machine_label")
    except MissingData:
        raise UserError("The pilot has no machine_label. Name a model with --machine.") from None
    rate = float(hits[scored].mean())
    sums, counts = pilot.units.sums((hits - rate) * scored), pilot.units.sums(scored)
    products, pairs = ([float(each @ each) for each in parts] for parts in (sums, counts))
    if not 0 < rate < 1 or min(pairs[:2]) <= pairs[2]:
        raise UserError(
            "The pilot is too small to show how much images and people differ. It needs several "
            "answers of each participant and to each stimulus, not all of which agree or disagree."
        )
    observed = np.array([(products[k] - products[2]) / (pairs[k] - pairs[2]) for k in (0, 1)])
    # Centring on the sample's own mean takes the variance of that mean from every covariance.
    reach = np.array([pairs[0], pairs[1]]) / scored.sum() ** 2
    observed += (observed.clip(0) @ reach + rate * (1 - rate) / scored.sum()) / max(
        1 - reach.sum(), 0.25
    )

    def misfit(sds: Floats) -> Floats:
        mean = mean_logit(rate, math.hypot(*sds))
        chances = special.expit(mean + sds[0] * _NODES[:, None] + sds[1] * _NODES)
        expected = [
            _WEIGHTS @ (rates - rate) ** 2 for rates in (chances @ _WEIGHTS, _WEIGHTS @ chances)
        ]
        return np.asarray(np.sqrt(expected) - np.sqrt(observed.clip(0)))

    people, images = optimize.least_squares(misfit, [0.5, 1.0], bounds=(0, 5)).x.round(2).tolist()
    return {"image_sd": images, "participant_sd": people}
