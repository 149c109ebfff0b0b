"""One participant's data: dealing it, reading it, judging it and deleting it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sql

from duckrabbit.collect.db.schema import answers, events, participants, recruits, tokens, trials
from duckrabbit.design.config.schema import Exclude
from duckrabbit.design.protocol.to_table import exclusion_reason, flags
from duckrabbit.design.trial_lists.trial import Trial

WITHDREW, FINISHED_AND_WITHDREW = "withdrew", "finished, then withdrew"


@dataclass(frozen=True)
class Record:
    """All that one participant was dealt and did. `answers` and `stored_at` go by trial number."""

    trials: list[Trial]
    answers: dict[int, dict[str, Any]]
    stored_at: dict[int, str]
    events: list[dict[str, Any]]


def now() -> str:
    """Return the time as it is stored: ISO 8601, in UTC."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def append_trials(db: sql.Connection, participant: str, more: Sequence[Trial]) -> None:
    """Append trials to a list. Whoever had finished keeps their slot, and is shown these next."""
    rows = [{"participant": participant, "number": t.number, "record": t.to_record()} for t in more]
    db.execute(sql.insert(trials), rows)
    update(db, participant, total=participants.c.total + len(rows))


def update(db: sql.Connection, participant: str, **values: Any) -> None:
    """Set some columns of a participant's row."""
    db.execute(sql.update(participants).filter_by(id=participant).values(values))


def read(db: sql.Connection, participant: str) -> Record:
    """Return a participant's data, each part in its order."""

    def rows(table: sql.Table, *names: str) -> Sequence[Any]:
        chosen = sql.select(*table.c[names]).filter_by(participant=participant)
        return db.execute(chosen.order_by(table.c.number)).all()

    given = rows(answers, "number", "answer", "stored_at")
    return Record(
        [Trial.from_record(record) for (record,) in rows(trials, "record")],
        {number: answer for number, answer, _ in given},
        {number: stored_at for number, _, stored_at in given},
        [event for (event,) in rows(events, "event")],
    )


def judge(db: sql.Connection, participant: str, rules: Exclude) -> None:
    """Note whether somebody who has finished is usable, which decides if their slot is reissued."""
    record = read(db, participant)
    update(
        db,
        participant,
        excluded=exclusion_reason(record.trials, record.answers, rules),
        flags="; ".join(flags(record.trials, record.answers, record.events)),
    )


def finish(db: sql.Connection, participant: str, rules: Exclude) -> None:
    """Mark somebody who has answered their whole list as complete, unless more is to come."""
    done = sql.update(participants).filter_by(id=participant, planned=None, withdrawn_at=None)
    done = done.where(participants.c.answered == participants.c.total)
    if db.execute(done.values(completed_at=now())).rowcount:
        judge(db, participant, rules)


def release(db: sql.Connection, participant: str, rules: Exclude) -> None:
    """Let somebody finish without a partner, unless they have one by now."""
    alone = sql.update(participants).filter_by(id=participant, partner=None)
    if db.execute(alone.values(partner="", planned=None)).rowcount:
        finish(db, participant, rules)


def idle_seconds(db: sql.Connection, participant: str) -> float:
    """Return the time since somebody's last answer, or 0 if they have given none."""
    last = db.scalar(
        sql.select(sql.func.max(answers.c.stored_at)).filter_by(participant=participant)
    )
    return (datetime.now(UTC) - datetime.fromisoformat(last)).total_seconds() if last else 0.0


def erase(db: sql.Connection, participant: str) -> None:
    """Delete all that a participant did, and who they were.

    What stays is that somebody withdrew from this slot, for the count of attrition, and a keyed
    hash of the recruiter's id that no longer points to it, so that they can still be paid.
    """
    row = db.execute(sql.select(participants).filter_by(id=participant)).one()
    if row.withdrawn_at:
        return
    for table in (events, answers, trials):
        db.execute(sql.delete(table).filter_by(participant=participant))
    db.execute(sql.update(tokens).filter_by(participant=participant).values(recruit=None))
    outcome = FINISHED_AND_WITHDREW if row.completed_at else WITHDREW
    unlinked = dict.fromkeys(("recruiter_id", "proof", "invited_to", "participant"))
    db.execute(
        sql.update(recruits)
        .filter_by(participant=participant)
        .values(unlinked | {"outcome": outcome})
    )
    emptied = ("consent_text", "consented_at", "completed_at", "excluded", "flags", "paid_at")
    update(
        db,
        participant,
        **dict.fromkeys(emptied),
        planned=None,
        total=0,
        answered=0,
        lease_until=0,
        withdrawn_at=now(),
    )


def discard(db: sql.Connection, *kinds: str) -> None:
    """Delete every run of these kinds, without a trace."""
    chosen = sql.select(participants.c.id).where(participants.c.kind.in_(kinds))
    for table in (events, answers, trials, tokens):
        db.execute(sql.delete(table).where(table.c.participant.in_(chosen)))
    db.execute(sql.delete(participants).where(participants.c.kind.in_(kinds)))


def note_payment(db: sql.Connection, participant: str) -> None:
    """Mark somebody as paid, unless they are already, or have withdrawn."""
    unpaid = sql.update(participants).filter_by(id=participant, paid_at=None, withdrawn_at=None)
    db.execute(unpaid.values(paid_at=now()))
