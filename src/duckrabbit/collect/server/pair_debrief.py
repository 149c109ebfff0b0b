"""The last page of a pair study: the images that the two partners read differently."""

import time
from typing import Any

import sqlalchemy as sql

from duckrabbit.collect.db import participants as people
from duckrabbit.collect.db.schema import participants
from duckrabbit.design.trial_lists.trial import Trial

MOST_SHOWN = 24


def differences(db: sql.Connection, participant: str, partner: str) -> dict[str, Any] | None:
    """Compare two people's second rounds, once the partner has stopped answering."""
    other = db.execute(sql.select(participants).filter_by(id=partner)).one()
    if other.withdrawn_at:
        return None
    if other.answered < other.total and other.lease_until > time.time():
        return {"waiting": True}
    mine, theirs = (_second_round(people.read(db, each)) for each in (participant, partner))
    both = [(*mine[stimulus], theirs[stimulus][1]) for stimulus in mine if stimulus in theirs]
    unlike = [
        {"trial": trial.number, "mine": own, "theirs": others}
        for trial, own, others in both
        if own != others
    ]
    found = {"waiting": False, "count": len(unlike), "of": len(both), "images": unlike[:MOST_SHOWN]}
    return found if both else None


def _second_round(record: people.Record) -> dict[str, tuple[Trial, str]]:
    """Return, by stimulus, its trial and the text on the button that was pressed."""
    given = {}
    for trial in record.trials:
        response = record.answers.get(trial.number, {}).get("response")
        if response and trial.columns.get("round") == 2:
            names = trial.names or trial.options
            given[trial.stimulus] = trial, names[trial.options.index(response)]
    return given
