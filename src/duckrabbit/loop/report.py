"""Analysing a pair study, which may still be running."""

from collections.abc import Sequence

import pandas as pd

from duckrabbit.alignment.data.filter import list_names
from duckrabbit.analysis.api import Analysis, analyze
from duckrabbit.loop.participants import Participant


def count_finished_pairs(everybody: Sequence[Participant]) -> int:
    """Count the pairs in which both people have answered everything."""
    finished = {p.id for p in everybody if p.answered == p.total and not p.withdrawn_at}
    return sum(p.id in finished and p.partner in finished for p in everybody) // 2


def analyze_pair_study(
    trials: pd.DataFrame, everybody: Sequence[Participant], starting_point: str
) -> Analysis:
    """Analyse both rounds, with notes on what the models started from and on incomplete pairs."""
    remaining = [person for person in everybody if not person.withdrawn_at]
    remaining_ids = {person.id for person in remaining}
    incomplete = {
        "No partner": [p.id for p in remaining if not p.partner],
        "Round two is not finished by": [
            p.id for p in remaining if p.partner and p.answered < p.total
        ],
        "Left alone by a partner's withdrawal": [
            p.id for p in remaining if p.partner and p.partner not in remaining_ids
        ],
    }
    notes = [f"{reason}: {list_names(ids)}." for reason, ids in incomplete.items() if ids]
    if notes:
        notes.append("A pair's outcomes count only the images that both partners answered.")
    trials.attrs["notes"] = [starting_point, *notes]
    return analyze(trials)
