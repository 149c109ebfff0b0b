"""Connections to SQLite and PostgreSQL, on which a commit is on the disk when it returns."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

from duckrabbit.core.errors import UserError

Place = Path | sql.URL
"""Where a study's data are: a SQLite file, or a PostgreSQL database."""

_LOCK = int.from_bytes(b"duckrab")


class Access(IntEnum):
    """What a transaction does, and so whom it must wait for."""

    READ = 0
    """Sees one instant of the database."""
    APPEND = 1
    """Adds to single participants' data, perhaps beside other such transactions."""
    ALONE = 2
    """Is the only writer, so that what it reads cannot go stale before it writes."""


def postgres_url(setting: str) -> sql.URL:
    """Read a URL, or `$NAME` for the variable that holds one."""
    text = os.environ.get(setting[1:], "") if setting.startswith("$") else setting
    try:
        url = sql.make_url(text)
    except (sql.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        what = f"The variable {setting[1:]}" if setting.startswith("$") else "The database's URL"
        raise UserError(f"{what} must be set to postgresql://USER@HOST/NAME.")
    return url.set(drivername="postgresql+psycopg")


def name_of(place: Place) -> str:
    """Name a database in a message, without its password."""
    if isinstance(place, Path):
        return str(place)
    return (
        place.set(drivername="postgresql").difference_update_query(["password"]).render_as_string()
    )


def connect(place: Place) -> sql.Engine:
    """Return an engine for use with `transaction`."""
    return _sqlite(place) if isinstance(place, Path) else _postgres(place)


@contextmanager
def transaction(engine: sql.Engine, access: Access) -> Iterator[sql.Connection]:
    """Yield a connection whose work is committed if the block ends without an error."""
    with engine.begin() as db:
        if engine.name == "sqlite":
            db.exec_driver_sql("BEGIN IMMEDIATE" if access else "BEGIN")
        elif access is Access.READ:
            db.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        else:
            shared = "_shared" if access is Access.APPEND else ""
            db.exec_driver_sql(f"SELECT pg_advisory_xact_lock{shared}({_LOCK})")
        yield db


def insert_new(dialect: str, table: sql.Table) -> Any:
    """Return an INSERT that leaves an existing row alone, and whose `rowcount` says if it wrote."""
    insert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    return insert.on_conflict_do_nothing().execution_options(preserve_rowcount=True)


def _sqlite(path: Path) -> sql.Engine:
    """There is no write-ahead log.

    With one, a killed server leaves its answers in a second file, and whoever then moves or copies
    the database alone loses them.
    """
    engine = sql.create_engine(sql.URL.create("sqlite", database=str(path)), hide_parameters=True)

    @sql.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        # The driver would otherwise begin transactions itself, and only at the first write.
        connection.isolation_level = None
        for pragma in (
            "busy_timeout=30000",
            "journal_mode=DELETE",
            "synchronous=EXTRA",
            "fullfsync=ON",  # without it, macOS leaves a commit in the drive's cache
            "cache_spill=OFF",  # the file is touched only while a commit is written
            "cache_size=-65536",  # 64 MB, which holds the page that each participant is on
            "secure_delete=ON",  # a withdrawal overwrites what it deletes
            "foreign_keys=ON",
        ):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres(url: sql.URL) -> sql.Engine:
    try:
        engine = sql.create_engine(url, hide_parameters=True, connect_args={"connect_timeout": 10})
    except ImportError:
        raise UserError(
            "PostgreSQL needs its driver. Install it with: pip install 'psycopg[binary]'"
        ) from None

    @sql.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        # Some hosts turn this off for speed, and then acknowledge commits that a crash can undo.
        if connection.execute("SHOW synchronous_commit").fetchone()[0] == "off":
            connection.execute("SET synchronous_commit = on")
        connection.commit()

    return engine
