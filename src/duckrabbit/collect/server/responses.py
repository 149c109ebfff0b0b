"""What the server does to the database for somebody who has consented.

Every method finds the participant from the browser's token. No route takes a participant's id,
so there is no way to name another person's data.
"""

import json
from typing import Any

import sqlalchemy as sql

from duckrabbit.collect.db import participants as people
from duckrabbit.collect.db.engine import insert_new
from duckrabbit.collect.db.group_commit import Refused
from duckrabbit.collect.db.schema import (
    answers,
    events,
    items,
    participants,
    recruits,
    tokens,
    trials,
)
from duckrabbit.collect.db.statements import Statement
from duckrabbit.collect.server.enrolment import lease_end
from duckrabbit.collect.server.image_cache import TRIALS_AHEAD, Ahead, Image
from duckrabbit.design.protocol import payloads
from duckrabbit.design.study import Study
from duckrabbit.design.trial_lists.trial import Trial

MOST_EVENTS = 1000

_RECORD = sql.cast(trials.c.record, sql.Text).label("record")
_HOLDER = (
    sql.select(*participants.c["id", "withdrawn_at", "completed_at"])
    .join_from(tokens, participants)
    .where(tokens.c.sha256 == sql.bindparam("token"))
)
_DEALT = _HOLDER.add_columns(_RECORD).outerjoin(
    trials, (trials.c.participant == participants.c.id) & (trials.c.number == sql.bindparam("n"))
)
_FOLLOWING = sql.select(_RECORD).where(
    trials.c.participant == sql.bindparam("who"),
    trials.c.number.between(sql.bindparam("n"), sql.bindparam("n") + (TRIALS_AHEAD - 1)),
)
# The lock keeps two workers from counting one participant's answers at once.
_TO_ANSWER = _DEALT.add_columns(participants.c.total, participants.c.answered).with_for_update(
    of=participants, key_share=True
)
_COUNT_ANSWER = (
    sql.update(participants)
    .where(participants.c.id == sql.bindparam("who"))
    .values(answered=sql.bindparam("count"), lease_until=sql.bindparam("until"))
)


class ResponseStore:
    """`token` is always the hash of the browser's credential."""

    def __init__(self, study: Study, dialect: str) -> None:
        self._study = study
        self._images = {item.id: Image(item.path, item.sha256) for item in study.items.values()}
        self._dealt, self._following = Statement(dialect, _DEALT), Statement(dialect, _FOLLOWING)
        self._to_answer = Statement(dialect, _TO_ANSWER)
        self._add_answer = Statement(dialect, insert_new(dialect, answers))
        self._count_answer = Statement(dialect, _COUNT_ANSWER)
        self._add_event = insert_new(dialect, events)

    def participant(self, db: sql.Connection, token: str) -> str:
        """Return whose token this is, even after their withdrawal."""
        participant: str = _enrolled(db.execute(_HOLDER, {"token": token}).first()).id
        return participant

    def images(self, db: sql.Connection, token: str, number: int) -> Ahead:
        """Return the images of a trial and of those that follow it."""
        participant = _dealt(db, self._dealt, token, number).id
        return {
            trial.number: tuple(self._image(db, id_) for id_ in trial.images)
            for trial in map(_trial, self._following.rows(db, who=participant, n=number))
        }

    def answer(self, db: sql.Connection, token: str, number: int, body: Any) -> bool:
        """Store an answer unless the trial has one: the first stands. Say whether this was it."""
        dealt = _dealt(db, self._to_answer, token, number)
        try:
            answer = payloads.checked_answer(_trial(dealt), body)
        except ValueError as error:
            raise Refused(422, str(error)) from None
        participant, answered, now = dealt.id, dealt.answered + 1, people.now()
        if not self._add_answer.write(
            db, participant=participant, number=number, answer=json.dumps(answer), stored_at=now
        ):
            return False
        self._count_answer.write(db, who=participant, count=answered, until=lease_end(self._study))
        if answered == dealt.total:
            people.finish(db, participant, self._study.file.exclude)
        return True

    def event(self, db: sql.Connection, token: str, key: str, body: Any) -> bool:
        """Store an event once under its key. Say whether it was stored now."""
        holder = _staying(db.execute(_HOLDER, {"token": token}).first())
        try:
            event = payloads.checked_event(body)
        except ValueError as error:
            raise Refused(422, str(error)) from None
        count = db.scalars(
            sql.select(sql.func.count()).where(events.c.participant == holder.id)
        ).one()
        row = {"participant": holder.id, "key": key, "number": count + 1, "event": event}
        if (
            count >= MOST_EVENTS
            or not db.execute(self._add_event, row | {"stored_at": people.now()}).rowcount
        ):
            return False
        if holder.completed_at:
            people.judge(db, holder.id, self._study.file.exclude)
        return True

    def withdraw(self, db: sql.Connection, token: str) -> tuple[str, str | None]:
        """Delete a participant's data. Return our id and, a last time, their recruiter's."""
        participant = self.participant(db, token)
        theirs = sql.select(recruits.c.recruiter_id).filter_by(participant=participant)
        recruiter_id = db.scalar(theirs)
        people.erase(db, participant)
        return participant, recruiter_id

    def _image(self, db: sql.Connection, id_: str) -> Image:
        if id_ not in self._images:
            # It was made for a later round, after this server started.
            added = db.execute(sql.select(items).filter_by(id=id_)).one()
            self._images[id_] = Image(self._study.folder / added.file, added.sha256)
        return self._images[id_]


def _dealt(db: sql.Connection, query: Statement, token: str, number: int) -> Any:
    row = _staying(query.first(db, token=token, n=number))
    if row.record is None:
        raise Refused(404, f"There is no trial {number}.")
    return row


def _trial(row: Any) -> Trial:
    return Trial.from_record(json.loads(row.record))


def _enrolled(holder: Any) -> Any:
    if holder is None:
        raise Refused(401, "This browser has not consented to this study.")
    return holder


def _staying(holder: Any) -> Any:
    if _enrolled(holder).withdrawn_at:
        raise Refused(410, "This participant has withdrawn, and their data are deleted.")
    return holder
