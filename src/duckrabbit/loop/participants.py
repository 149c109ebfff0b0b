"""What the loop reads from the study's database, and writes to it.

The database is its only memory. Each change is one transaction that first checks that it is still
due, so a kill at any moment loses only work that can be done again.
"""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import sqlalchemy as sql

from duckrabbit.collect.db import participants as people
from duckrabbit.collect.db.engine import Access, insert_new, transaction
from duckrabbit.collect.db.schema import PREVIEW, items, participants, recruits
from duckrabbit.collect.server.enrolment import lease_end
from duckrabbit.design.conditions.items import Item
from duckrabbit.design.study import Study
from duckrabbit.design.trial_lists.trial import Trial

_PERSON = participants.c


@dataclass(frozen=True)
class Member:
    """A row of `participants`, with the recruiter's id, which a file of pairs may use."""

    id: str
    kind: str
    slot: int
    total: int
    answered: int
    planned: int | None
    partner: str | None
    lease_until: float
    completed_at: str | None
    excluded: str | None
    withdrawn_at: str | None
    recruiter_id: str | None

    @property
    def unpaired(self) -> bool:
        return self.partner is None and not self.withdrawn_at

    @property
    def answering(self) -> bool:
        return self.answered < self.total and self.lease_until > time.time()

    @property
    def minutes_since_completion(self) -> float:
        return (time.time() - datetime.fromisoformat(self.completed_at or "").timestamp()) / 60


class Members:
    def __init__(self, study: Study, engine: sql.Engine) -> None:
        self._study, self._engine = study, engine

    def everybody(self) -> list[Member]:
        """List them in order of arrival."""
        names = [name for name in Member.__annotations__ if name != "recruiter_id"]
        query = sql.select(*(_PERSON[name] for name in names), recruits.c.recruiter_id)
        query = query.outerjoin(recruits).where(_PERSON.kind != PREVIEW).order_by(_PERSON.arrival)
        with transaction(self._engine, Access.READ) as db:
            return [Member(**row) for row in db.execute(query).mappings()]

    def record(self, member: Member) -> people.Record:
        with transaction(self._engine, Access.READ) as db:
            return people.read(db, member.id)

    def idle_minutes(self, member: Member) -> float:
        with transaction(self._engine, Access.READ) as db:
            return people.idle_seconds(db, member.id) / 60

    def release(self, member: Member) -> None:
        with transaction(self._engine, Access.ALONE) as db:
            people.release(db, member.id, self._study.file.exclude)

    def deal_batch(self, member: Member, trials: Sequence[Trial]) -> None:
        with transaction(self._engine, Access.ALONE) as db:
            if _unchanged(db, member):
                people.append_trials(db, member.id, trials)

    def deal_round_two(
        self, lists: Mapping[Member, Sequence[Trial]], shown: Sequence[Item]
    ) -> bool:
        """Make two people partners and deal both lists, unless either has left meanwhile."""
        root = self._study.folder.resolve()
        files = [
            {"id": i.id, "file": Path(os.path.relpath(i.path, root)).as_posix(), "sha256": i.sha256}
            for i in shown
        ]
        with transaction(self._engine, Access.ALONE) as db:
            if not all(_unchanged(db, member) for member in lists):
                return False
            db.execute(insert_new(db.dialect.name, items), files)
            for member, partner in zip(lists, reversed(list(lists)), strict=True):
                people.append_trials(db, member.id, lists[member])
                waiting = {"lease_until": lease_end(self._study)} if member.planned else {}
                people.update(db, member.id, partner=partner.id, planned=None, **waiting)
        return True


def _unchanged(db: sql.Connection, member: Member) -> bool:
    same = {"id": member.id, "total": member.total, "partner": None, "withdrawn_at": None}
    return db.scalar(sql.select(_PERSON.id).filter_by(**same)) is not None
