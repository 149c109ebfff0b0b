"""Practice effects, as Zhou & Firestone measured them."""

import math

import numpy as np
import pandas as pd
from scipy import stats

from duckrabbit.analysis.data.condition_data import Block, ConditionData, MissingData, matches
from duckrabbit.analysis.inference.intervals import mean_interval
from duckrabbit.analysis.inference.jackknife import Codes
from duckrabbit.analysis.inference.ttests import one_sample
from duckrabbit.core.ordering import natural_key


def practice_effect(condition: ConditionData) -> Block:
    """The correlation of the mean score with the trial number, and the last against the first.

    The score is agreement with the machine, or where there is no machine label, accuracy.
    """
    measure, trials = _ordered(condition)
    curve = trials.groupby("trial")["hit"].mean()
    block: Block = {"measure": measure, **dict.fromkeys(("r", "df", "p", "ci"))}
    if len(curve) > 2 and np.ptp(curve) > 1e-12:
        fit = stats.pearsonr(curve.index.to_numpy(float), curve.to_numpy(float))
        ends = [float(end) for end in fit.confidence_interval()]
        block |= {"r": float(fit.statistic), "df": len(curve) - 2, "p": float(fit.pvalue)}
        block["ci"] = ends if all(map(math.isfinite, ends)) else None
    own = trials.groupby("person")["hit"].agg(["first", "last", "size"]).query("size > 1")
    if own.empty:
        raise MissingData("two numbered trials of one participant")
    gain = (own["last"] - own["first"]).to_numpy(float)
    return block | {
        "first_against_last": {
            "first": float(own["first"].mean()),
            "last": float(own["last"].mean()),
            "gain": float(gain.mean()),
            "ci": mean_interval(gain, -1, 1) if np.ptp(gain) else None,
            **one_sample(gain, 0),
        }
    }


def _ordered(condition: ConditionData) -> tuple[str, pd.DataFrame]:
    trials = condition.trials
    measure = "agreement" if (trials["machine_label"] != "").any() else "accuracy"
    hits, scored = matches(trials, "machine_label" if measure == "agreement" else "true_label")
    if not scored.any():
        raise MissingData("machine_label or true_label")
    if trials["trial"][scored].isna().any() or condition.anonymous:
        raise MissingData("trial")
    visits = {name: _in_order(trials[name]) for name in ("round", "session")}
    rows = pd.DataFrame({"person": condition.units.person, **visits, "trial": trials["trial"]})
    if rows[scored].duplicated().any():
        raise MissingData("trial numbers that do not start again within a session")
    rows = rows.assign(hit=hits.astype(float))[scored].sort_values([*visits, "trial"])
    if rows.duplicated(["person", "trial"]).any():
        rows["trial"] = rows.groupby("person").cumcount() + 1
    return measure, rows


def _in_order(levels: "pd.Series[str]") -> Codes:
    codes, distinct = pd.factorize(levels)
    ordered = sorted(distinct, key=natural_key)
    return np.array([ordered.index(level) for level in distinct], np.intp)[codes]
