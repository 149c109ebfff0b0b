"""What a researcher does to participants' records: list, invite, mark as paid, delete."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields
from pathlib import Path

import pandas as pd
import sqlalchemy as sql

from duckrabbit.collect.db import loop_files
from duckrabbit.collect.db import participants as people
from duckrabbit.collect.db.database import changing, find, prepared, snapshot
from duckrabbit.collect.db.engine import Access, transaction
from duckrabbit.collect.db.keys import Keys
from duckrabbit.collect.db.roster import Cell, Person, by_cell, cell_names, roster
from duckrabbit.collect.db.schema import participants, recruits
from duckrabbit.core.errors import UserError, require_positive
from duckrabbit.design.config.load import read_study_file
from duckrabbit.design.config.schema import FILE_NAME
from duckrabbit.design.study import study_folder

MOST_LINKS = 100_000


def export_participants(
    study: str | Path, *, exclusions: bool = True, recruiter_ids: bool = False
) -> pd.DataFrame:
    """Return one row a participant, with their cell and status. Previews are listed too.

    With `recruiter_ids`, the table links answers to accounts, and is not for sharing. Without
    `exclusions`, people stay as the server last judged them, and only the database is needed.
    """
    folder = study_folder(study)
    rules = read_study_file(folder).exclude if exclusions else None
    with snapshot(find(folder)) as db:
        rows = [] if db is None else [asdict(person) for person in roster(db, rules)]
        table = pd.DataFrame(rows, columns=[field.name for field in fields(Person)])
        if recruiter_ids:
            pairs = sql.select(recruits.c.participant, recruits.c.recruiter_id)
            ids = {} if db is None else {row[0]: row[1] for row in db.execute(pairs)}
            table.insert(1, "recruiter_id", [ids.get(id_, "") for id_ in table["participant"]])
    return table


def study_status(study: str | Path) -> list[Cell]:
    """Return how far each cell has filled, and its attrition. Rehearsals are not counted."""
    folder = study_folder(study)
    file = read_study_file(folder)
    with snapshot(find(folder)) as db:
        if db is None:
            return []
        return by_cell(roster(db, file.exclude), cell_names(db), file.recruit.participants)


def make_links(study: str | Path, count: int) -> list[str]:
    """Issue `count` further single-use links. They cannot be listed again, so keep them."""
    require_positive("count", count)
    if count > MOST_LINKS:
        raise UserError(f"{count} links are too many at once. Ask for up to {MOST_LINKS}.")
    folder = study_folder(study)
    file = read_study_file(folder)
    if file.recruit.source != "single-use":
        raise UserError(
            f"{folder / FILE_NAME}: recruit.source is {file.recruit.source}, so "
            "the server would not ask for these links. Set it to single-use."
        )
    address = file.hosting.public_url or "http://127.0.0.1:8000/"
    issued = [secrets.token_hex(12) for _ in range(count)]
    with prepared(folder, file.hosting.database) as engine, transaction(engine, Access.ALONE) as db:
        keys = Keys.of(db)
        db.execute(sql.insert(recruits), [{"key": keys.recruit(key)} for key in issued])
    return [f"{address}?key={key}" for key in issued]


def withdraw(study: str | Path, ids: Sequence[str]) -> list[str]:
    """Delete the data of these people, named by our id or the recruiter's. Return our ids."""
    with changing(folder := study_folder(study)) as db:
        gone = _for_each(db, ids, people.erase)
    for participant in gone:
        loop_files.delete_models_of(folder / loop_files.LOOP, participant)
    return gone


def mark_paid(study: str | Path, ids: Sequence[str]) -> list[str]:
    """Note that these people, named by our id or the recruiter's, have been paid."""
    with changing(study_folder(study)) as db:
        return _for_each(db, ids, people.note_payment)


def _for_each(
    db: sql.Connection, ids: Sequence[str], act: Callable[[sql.Connection, str], None]
) -> list[str]:
    pairs = db.execute(sql.select(recruits.c.recruiter_id, recruits.c.participant))
    known = {row[0]: row[1] for row in pairs if row[1]}
    known |= {id_: id_ for id_ in db.scalars(sql.select(participants.c.id))}
    if unknown := [id_ for id_ in ids if id_ not in known]:
        raise UserError(
            f"Nobody has the id '{unknown[0]}', so nothing was changed. They may have withdrawn "
            "already. `duckrabbit export --format recruiter-ids` lists everybody."
        )
    found = list(dict.fromkeys(known[id_] for id_ in ids))
    for participant in found:
        act(db, participant)
    return found
