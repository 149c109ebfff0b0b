"""Copying a study's data into one SQLite file, from either SQLite or PostgreSQL."""

import sqlite3
from contextlib import closing
from pathlib import Path

import sqlalchemy as sql

from duckrabbit.collect.db import schema
from duckrabbit.collect.db.database import (
    find_database,
    never_served_error,
    open_database,
    snapshot,
)
from duckrabbit.collect.db.engine import Access, transaction
from duckrabbit.core.errors import UserError
from duckrabbit.core.io.files import new_file
from duckrabbit.design.study import study_folder

_ROWS_PER_BATCH = 5000


def back_up(study: str | Path, out: str | Path) -> int:
    """Copy a study's database, as it is at one moment, into a new SQLite file.

    This is safe while the server runs. To restore the copy, stop the server and put the file in
    the study's folder as `study.sqlite`. The file holds recruiters' ids, so only its owner is
    given permission to read it.

    Args:
        study: The study's folder.
        out: The file to write. It must not exist yet.

    Returns:
        The number of answers in the copy.

    Example:
        >>> import duckrabbit as dr
        >>> digits = dr.synthesize("boundary", "digits", targets="3:5", count=4)
        >>> study = dr.init_study("bam-labels", "study", stimuli=digits.folder)
        >>> with dr.serve(study, port=0, block=False) as server:
        ...     trials = dr.simulate(study, 2, observers="guess", url=server.addresses.local)
        local: ...
        >>> dr.back_up(study, "backup.sqlite")
        16
    """
    folder, out = study_folder(study), Path(out)
    if out.exists():
        raise UserError(
            f"{out} already exists, and a backup replaces nothing. Choose another name."
        )
    with snapshot(find_database(folder)) as source:
        if source is None:
            raise never_served_error(folder)
        with new_file(out) as scratch:
            scratch.touch(0o600)
            with open_database(scratch) as engine, transaction(engine, Access.EXCLUSIVE) as copy:
                for table in schema.metadata.sorted_tables:
                    rows = source.execute(
                        sql.select(table).execution_options(yield_per=_ROWS_PER_BATCH)
                    )
                    for batch in rows.mappings().partitions():
                        copy.execute(sql.insert(table), [dict(row) for row in batch])
            return _check_and_count_answers(scratch)


def _check_and_count_answers(path: Path) -> int:
    with closing(sqlite3.connect(path)) as db:
        if db.execute("PRAGMA integrity_check").fetchone()[0] != "ok":
            raise UserError(f"The copy in {path.parent} did not read back. Check that disk.")
        count: int = db.execute("SELECT count(*) FROM answers").fetchone()[0]
    return count
