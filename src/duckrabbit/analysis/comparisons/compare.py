"""Which comparisons a table calls for."""

from typing import Any

import pandas as pd

from duckrabbit.analysis.comparisons.cell_means import cell_names
from duckrabbit.analysis.comparisons.contrasts import contrasts
from duckrabbit.analysis.comparisons.factorial import cell_means, factorial_tests, placed
from duckrabbit.analysis.data.condition_data import Block, matches
from duckrabbit.analysis.data.factors import design_factors
from duckrabbit.analysis.data.prepare import CHOICE
from duckrabbit.trials.columns import ANONYMOUS

_ALWAYS = ("study", "condition", "group", "participant", "stimulus")


def compare(trials: pd.DataFrame, further: list[str], asked: list[str]) -> dict[str, list[Any]]:
    """Return the `comparisons`, the `cells` of the design, and `notes` on both.

    People are compared with people, and simulated observers with simulated ones.
    """
    found: dict[str, list[Any]] = {"comparisons": [], "cells": [], "notes": []}
    for kind in sorted(trials["kind"].unique()):
        own = trials[(trials["kind"] == kind) & (trials["task"] == CHOICE)]
        labelled = (own["machine_label"] != "").any()
        hit, scored = matches(own, "machine_label" if labelled else "true_label")
        if not scored.any():
            continue
        own, hit = own[scored], hit[scored]
        factors, notes = design_factors(own, further, asked)
        if factors or own["group"].nunique() > 1:
            columns = dict.fromkeys([*_ALWAYS, *factors], "str")
            scores = (
                own[list(columns)]
                .astype(columns)
                .assign(hit=hit, answered=own["response"] != "", guess=1 / own["n_options"])
            )
            shared = {"kind": kind, "measure": "agreement" if labelled else "accuracy"}
            found["comparisons"] += [test | shared for test in _tests(scores, factors, notes)]
            found["cells"] += (
                [cell | shared for cell in cell_means(scores, factors)] if factors else []
            )
        found["notes"] += notes
    return found


def _tests(scores: pd.DataFrame, factors: list[str], notes: list[str]) -> list[Block]:
    if (scores["participant"] == ANONYMOUS).any():
        notes.append("Conditions are not compared, since counts have no participants.")
        return []
    tests = factorial_tests(scores, factors, notes) if factors else []
    if scores["group"].nunique() > 1:
        # On all of a condition's trials, whatever levels of further factors they lack.
        factors = [name for name in ("study", "condition") if scores[name].nunique() > 1]
        cells = cell_names(scores, ["group"])
    else:
        scores = placed(scores, factors)
        cells = cell_names(scores, factors)
    if cells.nunique() < 2:
        return tests
    levels = scores["guess"].groupby(cells).mean()
    if levels.max() - levels.min() > 0.005:
        notes.append(
            f"Chance ranges from {levels.min():.1%} to {levels.max():.1%} across the conditions, "
            "so guessing alone would make them differ. Read each against its own level."
        )
    return tests + [{"effect": " × ".join(factors), **t} for t in contrasts(scores, cells, notes)]
