"""The end page of a pair study, which shows the images that the partners labelled differently."""

import time
from typing import Any

import sqlalchemy as sql

from duckrabbit.collect.db import participants, schema
from duckrabbit.design.trial_lists.trial import Trial

MOST_SHOWN = 24


def differences(db: sql.Connection, participant: str, partner: str) -> dict[str, Any] | None:
    """Compare the answers of two partners in round two, in the form that the page expects.

    While the partner is still answering, the result says only `waiting`. It is None if the partner
    has withdrawn, or if the two have answered no image in common.
    """
    other = db.execute(sql.select(schema.participants).filter_by(id=partner)).one()
    if other.withdrawn_at:
        return None
    if other.answered < other.total and other.lease_until > time.time():
        return {"waiting": True}
    mine, theirs = (_round_two(participants.read(db, each)) for each in (participant, partner))
    shared = [(*mine[stimulus], theirs[stimulus][1]) for stimulus in mine if stimulus in theirs]
    if not shared:
        return None
    differing = [
        {"trial": trial.number, "mine": my_label, "theirs": their_label}
        for trial, my_label, their_label in shared
        if my_label != their_label
    ]
    return {
        "waiting": False,
        "count": len(differing),
        "of": len(shared),
        "images": differing[:MOST_SHOWN],
    }


def _round_two(record: participants.Record) -> dict[str, tuple[Trial, str]]:
    """Return, for each stimulus answered in round two, its trial and the chosen button's text."""
    chosen = {}
    for trial in record.trials:
        response = record.answers.get(trial.number, {}).get("response")
        if response and trial.columns.get("round") == 2:
            names = trial.names or trial.options
            chosen[trial.stimulus] = trial, names[trial.options.index(response)]
    return chosen
