"""The report of a pair study, as far as it has got."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from duckrabbit.alignment.data.filter import listed
from duckrabbit.analysis.api import Analysis, analyze
from duckrabbit.loop.participants import Member
from duckrabbit.report.write import write_report


def finished_pairs(everybody: Sequence[Member]) -> int:
    """Count the pairs in which both have answered everything."""
    done = {m.id for m in everybody if m.answered == m.total and not m.withdrawn_at}
    return sum(m.id in done and m.partner in done for m in everybody) // 2


def write_outcome(
    trials: pd.DataFrame, everybody: Sequence[Member], origin: str, out: Path
) -> Analysis:
    """Analyse both rounds, and write the report over any earlier one."""
    staying = [member for member in everybody if not member.withdrawn_at]
    here = {member.id for member in staying}
    lacking = {
        "No partner": [m.id for m in staying if not m.partner],
        "Round two is not finished by": [
            m.id for m in staying if m.partner and m.answered < m.total
        ],
        "Left alone by a partner's withdrawal": [
            m.id for m in staying if m.partner and m.partner not in here
        ],
    }
    notes = [f"{what}: {listed(names)}." for what, names in lacking.items() if names]
    if notes:
        notes.append("A pair's outcomes count only the images that both partners answered.")
    trials.attrs["notes"] = [origin, *notes]
    analysis = analyze(trials)
    write_report(analysis, out, overwrite=True)
    return analysis
