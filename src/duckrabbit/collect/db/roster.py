"""Who took part and how far they got, person by person and cell by cell."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sql

from duckrabbit.collect.db import participants as people
from duckrabbit.collect.db import schema
from duckrabbit.collect.db.schema import PREVIEW, participants
from duckrabbit.collect.db.slots import places
from duckrabbit.design.config.schema import Exclude
from duckrabbit.design.protocol.to_table import exclusion_reason
from duckrabbit.trials.columns import HUMAN

STATUSES = USABLE, ACTIVE, EXCLUDED, DROPPED, WITHDRAWN = (
    "usable",
    "active",
    "excluded",
    "dropped out",
    "withdrawn",
)


@dataclass(frozen=True)
class Person:
    """`preview`, `complete`, `usable` and `paid` are separate facts. `status` sums them up."""

    participant: str
    kind: str
    cell: str
    slot: int
    status: str
    preview: bool
    complete: bool
    usable: bool
    paid: bool
    answered: int
    total: int
    excluded: str
    flags: str
    consented_at: str
    completed_at: str


@dataclass(frozen=True)
class Cell:
    """How many people of a between-participants cell have each status."""

    name: str
    wanted: int | None
    counts: dict[str, int]

    @property
    def began(self) -> int:
        return sum(self.counts.values())

    @property
    def attrition(self) -> float | None:
        """The share who dropped out or withdrew, among those who are no longer answering."""
        settled = self.began - self.counts[ACTIVE]
        return (self.counts[DROPPED] + self.counts[WITHDRAWN]) / settled if settled else None


def cell_names(db: sql.Connection) -> list[str]:
    names: list[str] = db.scalars(sql.select(schema.study.c.cells)).one()
    return names


def roster(db: sql.Connection, rules: Exclude | None = None) -> list[Person]:
    """List everybody in order of arrival, judged by `rules`, or else as the server last did."""
    cells, now, everybody = cell_names(db), time.time(), []
    columns = [column for column in participants.c if column.name != "consent_text"]
    for row in db.execute(sql.select(*columns).order_by(participants.c.arrival)).all():
        complete, excluded = row.completed_at is not None, row.excluded or ""
        if complete and rules is not None:
            record = people.read(db, row.id)
            excluded = exclusion_reason(record.trials, record.answers, rules)
        if row.withdrawn_at:
            status = WITHDRAWN
        elif complete:
            status = EXCLUDED if excluded else USABLE
        else:
            status = ACTIVE if row.lease_until > now else DROPPED
        everybody.append(
            Person(
                participant=row.id,
                kind=row.kind,
                cell=cells[row.slot % len(cells)],
                slot=row.slot,
                status=status,
                preview=row.kind == PREVIEW,
                complete=complete,
                usable=status == USABLE and row.kind != PREVIEW,
                paid=row.paid_at is not None,
                answered=row.answered,
                total=row.total,
                excluded=excluded,
                flags=row.flags or "",
                consented_at=row.consented_at or "",
                completed_at=row.completed_at or "",
            )
        )
    return everybody


def by_cell(
    everybody: Sequence[Person], names: Sequence[str], wanted: int | None, kind: str = HUMAN
) -> list[Cell]:
    """Count the participants of one kind in each cell."""
    room: Sequence[int | None] = places(len(names), wanted) if wanted else [None] * len(names)
    cells = [Cell(n, r, dict.fromkeys(STATUSES, 0)) for n, r in zip(names, room, strict=True)]
    for person in everybody:
        if person.kind == kind:
            cells[person.slot % len(cells)].counts[person.status] += 1
    return cells
