"""Finding and opening a study's database, at this release's schema."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sql

from duckrabbit.collect.db import schema
from duckrabbit.collect.db.design_lock import require_same_design
from duckrabbit.collect.db.engine import Access, Place, connect, name_of, postgres_url, transaction
from duckrabbit.core.errors import UserError
from duckrabbit.core.io.json_files import require_known_version
from duckrabbit.design.config.load import read_study_file
from duckrabbit.design.study import Study
from duckrabbit.trials.columns import HUMAN


def place_of(folder: Path, setting: str | None) -> Place:
    """Return where the data of the study in `folder` are, given its `hosting.database`."""
    path = folder / schema.FILE_NAME
    if setting is None:
        return path
    url = postgres_url(setting)
    with snapshot(path) as db:
        if db is not None and _people(db):
            raise UserError(
                f"{path} holds answers, but hosting.database names {name_of(url)}. A study's data "
                "belong in one place: set hosting.database to null, or move that file away."
            )
    return url


def find(folder: Path) -> Place:
    """Return where a study's data are. A SQLite file is found even without a sound study file."""
    try:
        setting = read_study_file(folder).hosting.database
    except UserError:
        if not (folder / schema.FILE_NAME).exists():
            raise
        setting = None
    return place_of(folder, setting)


@contextmanager
def opened(place: Place) -> Iterator[sql.Engine]:
    """Yield an engine, after creating the database's tables or bringing them up to date."""
    with _explained(place), _connected(place) as engine:
        _upgrade(engine, place)
        yield engine


@contextmanager
def prepared(folder: Path, setting: str | None) -> Iterator[sql.Engine]:
    """Yield the engine of a study that has its keys, even if it has not been served yet."""
    with opened(place_of(folder, setting)) as engine:
        with transaction(engine, Access.ALONE) as db:
            if not db.scalar(sql.select(schema.study.c.id)):
                identity = {"id": secrets.token_hex(8), "secret": secrets.token_hex(32)}
                blank = {"format_version": schema.FORMAT_VERSION, "design": {}, "cells": []}
                db.execute(sql.insert(schema.study), identity | blank)
        yield engine


@contextmanager
def changing(folder: Path) -> Iterator[sql.Connection]:
    """Yield a transaction on a study that has been served. It needs no stimuli."""
    place = find(folder)
    if isinstance(place, Path) and not place.exists():
        raise never_served(folder)
    with opened(place) as engine, transaction(engine, Access.ALONE) as db:
        if not db.scalar(sql.select(schema.study.c.id)):
            raise never_served(folder)
        yield db


def never_served(folder: Path) -> UserError:
    return UserError(
        f"{folder} has no data yet. Run this on the computer that serves the study, "
        "once `duckrabbit serve` has started there."
    )


@contextmanager
def snapshot(place: Place) -> Iterator[sql.Connection | None]:
    """Yield one instant of the database, or None if it was never served.

    It changes no SQLite file, and a server does not wait for the block. A reader holds up SQLite's
    commits, so the block reads a copy, which is made at the speed of the disk.
    """
    if isinstance(place, Path) and not place.exists():
        yield None
        return
    with _explained(place), TemporaryDirectory() as scratch:
        source = place
        if isinstance(place, Path):
            source = Path(scratch, schema.FILE_NAME)
            copy_sqlite(place, source, durable=False)
        with _connected(source) as engine:
            if not sql.inspect(engine).has_table(schema.study.name):
                yield None
                return
            _upgrade(engine, place)
            with transaction(engine, Access.READ) as db:
                yield db if db.scalar(sql.select(schema.study.c.id)) else None


def copy_sqlite(source: Path, target: Path, *, durable: bool = True) -> None:
    """Copy one instant of a database that may be in use."""
    with (
        closing(sqlite3.connect(source, timeout=30)) as original,
        closing(sqlite3.connect(target)) as copy,
    ):
        copy.execute(f"PRAGMA synchronous={'FULL' if durable else 'OFF'}")
        original.backup(copy)


def count_participants(study: Study) -> int:
    """Return how many have consented so far; refuse a design that has changed since they did."""
    with snapshot(place_of(study.folder, study.file.hosting.database)) as db:
        if db is None:
            return 0
        require_same_design(db, study)
        return _people(db)


def _people(db: sql.Connection) -> int:
    count = sql.select(sql.func.count()).where(schema.participants.c.kind == HUMAN)
    return db.scalars(count).one()


def _upgrade(engine: sql.Engine, place: Place) -> None:
    with transaction(engine, Access.READ) as db:
        if _revision(db, place) == schema.REVISION:
            return
    from duckrabbit.collect.db.migrations import upgrade

    # All steps are one transaction, so a fault leaves the database as it was.
    with transaction(engine, Access.ALONE) as db:
        upgrade(db)


def _revision(db: sql.Connection, place: Place) -> str | None:
    name, tables = Path(name_of(place)), sql.inspect(db).get_table_names()
    if schema.study.name not in tables:
        if tables:
            raise UserError(
                f"The database {name_of(place)} holds tables that duckrabbit did not make. "
                "Give each study an empty database of its own."
            )
        return None
    version = db.scalar(sql.select(schema.study.c.format_version))
    require_known_version(name, version or 1, schema.FORMAT_VERSION)
    if "alembic_version" not in tables:
        return None
    revision: str = db.exec_driver_sql("SELECT version_num FROM alembic_version").scalar_one()
    require_known_version(name, int(revision), int(schema.REVISION))
    return revision


@contextmanager
def _connected(place: Place) -> Iterator[sql.Engine]:
    engine = connect(place)
    try:
        yield engine
    finally:
        engine.dispose()


@contextmanager
def _explained(place: Place) -> Iterator[None]:
    try:
        yield
    except (sql.exc.DBAPIError, sqlite3.DatabaseError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        cure = (
            "Check that its folder can be written to; if the file is damaged, restore it from a "
            "backup. It has not been replaced."
            if isinstance(place, Path)
            else "Check that it exists, that its server runs, and the password in PGPASSWORD."
        )
        raise UserError(f"Cannot use the database {name_of(place)} ({cause}). {cure}") from error
