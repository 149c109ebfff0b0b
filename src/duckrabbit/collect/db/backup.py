"""A copy of a study's data in one SQLite file, whichever database it comes from."""

import sqlite3
from contextlib import closing
from pathlib import Path

import sqlalchemy as sql

from duckrabbit.collect.db import schema
from duckrabbit.collect.db.database import find, never_served, opened, snapshot
from duckrabbit.collect.db.engine import Access, transaction
from duckrabbit.core.errors import UserError
from duckrabbit.core.io.files import new_file
from duckrabbit.design.study import study_folder

_ROWS_AT_ONCE = 5000


def back_up(study: str | Path, out: str | Path) -> int:
    """Write one instant of the database to the new file `out`, and return its number of answers.

    It is safe while the server runs. To restore, put the file in the study's folder as
    `study.sqlite`. It holds recruiters' ids, so only its owner may read it.
    """
    folder, out = study_folder(study), Path(out)
    if out.exists():
        raise UserError(
            f"{out} already exists, and a backup replaces nothing. Choose another name."
        )
    with snapshot(find(folder)) as source:
        if source is None:
            raise never_served(folder)
        with new_file(out) as scratch:
            scratch.touch(0o600)
            with opened(scratch) as engine, transaction(engine, Access.ALONE) as copy:
                for table in schema.metadata.sorted_tables:
                    rows = source.execute(
                        sql.select(table).execution_options(yield_per=_ROWS_AT_ONCE)
                    )
                    for part in rows.mappings().partitions():
                        copy.execute(sql.insert(table), [dict(row) for row in part])
            return _answers_in(scratch)


def _answers_in(path: Path) -> int:
    with closing(sqlite3.connect(path)) as db:
        if db.execute("PRAGMA integrity_check").fetchone()[0] != "ok":
            raise UserError(f"The copy in {path.parent} did not read back. Check that disk.")
        count: int = db.execute("SELECT count(*) FROM answers").fetchone()[0]
    return count
