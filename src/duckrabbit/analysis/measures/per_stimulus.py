"""Agreement image by image, and how much of the effect the best few images carry."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from duckrabbit.analysis.data.condition_data import Block, ConditionData
from duckrabbit.analysis.inference.intervals import ALPHA, UPPER, Floats, exact_ends, mean_interval
from duckrabbit.analysis.inference.jackknife import Codes, total
from duckrabbit.analysis.inference.ttests import holm
from duckrabbit.core.seeds import stream

_RESAMPLES, _FEWEST_RESAMPLES, _MOST_DRAWS, _AT_ONCE = 2000, 200, 4_000_000, 1_000_000


def stimulus_agreement(condition: ConditionData) -> pd.DataFrame:
    """Return a row for each stimulus with a machine label: its share, and its binomial tests."""
    hits, scored = condition.scored("machine_label")
    stimulus = condition.units.stimulus
    sums = {"n_scored": scored, "n_agreeing": hits, "chance": np.where(scored, condition.guess, 0)}
    table = pd.DataFrame({name: total(stimulus, v) for name, v in sums.items()}, condition.stimuli)
    table = table[table["n_scored"] > 0].astype({"n_scored": int, "n_agreeing": int})
    right, tries = table["n_agreeing"].to_numpy(), table["n_scored"].to_numpy()
    table["chance"] = (table["chance"] / tries).round(12)
    table["agreement"] = right / tries
    cases, case = np.unique(np.column_stack([right, tries]), axis=0, return_inverse=True)
    table["ci_low"], table["ci_high"] = (ends[case] for ends in exact_ends(*cases.T))
    table["rank"] = table["agreement"].rank(ascending=False)
    p = np.full(len(table), np.nan)
    for rows in table.groupby(["n_scored", "chance"]).indices.values():
        p[rows] = binomial_p(tries[rows[0]], table["chance"].iloc[rows[0]])[right[rows]]
    return table.assign(p=p, p_holm=p if np.isnan(p).any() else holm(p))


def binomial_p(count: int, level: float) -> Floats:
    """The two-sided p-value of each number of successes: the chance of one as rare or rarer."""
    chances = stats.binom.pmf(np.arange(count + 1), count, level)
    ordered = np.sort(chances)
    as_rare = np.searchsorted(ordered, chances * (1 + 1e-7), "right")
    return np.minimum(np.cumsum(ordered)[as_rare - 1], 1.0)


def per_stimulus(condition: ConditionData) -> Block:
    """Summarise `stimulus_agreement`. The intervals are over the stimuli."""
    # In sorted order, so that the resamples depend on no id and on no order of rows.
    table = stimulus_agreement(condition).sort_values(["agreement", "chance", "n_scored"])
    shares, levels = table["agreement"].to_numpy(), table["chance"].to_numpy()
    skews = np.concatenate([_skew(shares[rows]) for rows in _resamples(len(table))])
    block: Block = {
        "n_stimuli": len(table),
        "median": {"value": float(np.median(shares)), "ci": _median_interval(shares)},
        "skew": {"value": _finite(_skew(shares[None])[0]), "ci": _percentiles(skews)},
    }
    if np.isnan(levels).any():
        return block
    above = shares > levels + 1e-9
    return block | {
        "n_at_or_below_chance": int((~above).sum()),
        "n_significantly_above": int((above & (table["p"] < ALPHA)).sum()),
        "n_significantly_above_holm": int((above & (table["p_holm"] < ALPHA)).sum()),
        "top_images": _top_images(shares, levels, table["n_scored"].to_numpy()),
    }


def _median_interval(ordered: Floats) -> list[float]:
    """The order statistics that hold the median with 95% confidence, whatever the distribution."""
    outside = int(stats.binom.ppf(1 - UPPER, len(ordered), 0.5))
    bounded = [0.0, *ordered.tolist(), 1.0]
    return [bounded[outside], bounded[-1 - outside]]


def _top_images(shares: Floats, levels: Floats, tries: Floats) -> list[Block]:
    """The part of the summed excess over chance that the top images carry.

    Some images come out on top by luck alone, so `if_alike` is the part that as many would carry
    if all had the same true rate. A part can exceed 100%, where the other images are below chance.
    """
    excess, size = shares - levels, len(shares)
    counts = sorted({count for count in (1, 3, 5, math.ceil(size / 10)) if 2 * count <= size})
    if not counts:
        return []
    resampled = np.vstack([_carried(excess[rows], counts) for rows in _resamples(size)])
    random, rate = stream(0, "alike"), np.clip(levels + excess.mean(), 0, 1)
    draws = (max(1, min(_FEWEST_RESAMPLES, _AT_ONCE // size)), size)
    alike = _carried(random.binomial(tries.astype(int), rate, draws) / tries - levels, counts)
    ordered = shares[np.argsort(excess, kind="stable")]
    observed = _carried(excess[None], counts)[0]
    return [
        {
            "n": count,
            "share_of_effect": _finite(observed[place]),
            "ci": _percentiles(resampled[:, place]),
            "if_alike": _finite(np.median(alike[:, place])) if excess.sum() > 1e-9 else None,
            "agreement_of_rest": {
                "mean": float(ordered[:-count].mean()),
                "ci": mean_interval(ordered[:-count], 0, 1),
            },
        }
        for place, count in enumerate(counts)
    ]


def _carried(excess: Floats, counts: list[int]) -> Floats:
    """For each row; infinite where there is no effect to share out."""
    tops = np.cumsum(-np.sort(-excess), axis=1)
    whole = tops[:, -1:]
    parts = tops[:, np.subtract(counts, 1)]
    return np.where(whole > 1e-9, parts / np.maximum(whole, 1e-9), np.inf)


def _skew(shares: Floats) -> Floats:
    """The skewness (G₁, as statistics packages report it) of each row."""
    size = shares.shape[1]
    deviations = shares - shares.mean(1, keepdims=True)
    squares = deviations * deviations
    second, third = squares.mean(1), (squares * deviations).mean(1)
    skew = np.full(len(shares), np.nan)
    if size > 2:
        scale = math.sqrt(size * (size - 1)) / (size - 2)
        np.divide(scale * third, second**1.5, out=skew, where=second > 1e-18)
    return skew


def _resamples(size: int) -> Iterator[Codes]:
    random, step = stream(0, "stimuli"), max(1, _AT_ONCE // size)
    count = int(np.clip(_MOST_DRAWS // size, _FEWEST_RESAMPLES, _RESAMPLES))
    for start in range(0, count, step):
        yield random.integers(size, size=(min(step, count - start), size))


def _percentiles(values: Floats) -> list[float] | None:
    """None where too many resamples have no value."""
    ends = np.quantile(
        np.nan_to_num(values, nan=np.inf, posinf=np.inf), [1 - UPPER, UPPER], method="nearest"
    )
    return ends.tolist() if np.isfinite(ends).all() else None


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
