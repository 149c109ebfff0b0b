"""Holding a study to the design that its data came from."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from duckrabbit.collect.db import participants as people
from duckrabbit.collect.db import schema
from duckrabbit.collect.db.engine import insert_new
from duckrabbit.collect.db.schema import PREVIEW, items, participants
from duckrabbit.core.errors import UserError
from duckrabbit.design.config.schema import FILE_NAME
from duckrabbit.design.fingerprint import design_fingerprint
from duckrabbit.design.study import Study
from duckrabbit.trials.columns import HUMAN, SIMULATED

_LONGEST_SHOWN = 60


def adopt_design(db: sql.Connection, study: Study, *, discard_rehearsals: bool = False) -> None:
    """Record the study's design and rules, unless data exists under another design.

    Previews never hold a design: they are dropped when it changes.
    """
    if discard_rehearsals:
        people.discard(db, SIMULATED, PREVIEW)
    require_same_design(db, study)
    if _change(db, study):
        # Nobody is left but previews and those who withdrew.
        people.discard(db, PREVIEW, SIMULATED, HUMAN)
        db.execute(sql.delete(items))
    rules = study.file.exclude.model_dump(mode="json")
    if db.scalar(sql.select(schema.study.c.rules)) != rules:
        done = sql.select(participants.c.id).where(participants.c.completed_at.is_not(None))
        for participant in db.scalars(done).all():
            people.judge(db, participant, study.file.exclude)
    adopted = {"design": stored_form(study), "cells": list(study.cells), "rules": rules}
    db.execute(sql.update(schema.study).values(adopted))
    # The images are the same ones as before, but their set may have been moved.
    root = study.folder.resolve()
    files = [
        {
            "key": item.id,
            "file": Path(os.path.relpath(item.path, root)).as_posix(),
            "sha256": item.sha256,
        }
        for item in study.items.values()
    ]
    db.execute(insert_new(db.dialect.name, items).values(id=sql.bindparam("key")), files)
    db.execute(sql.update(items).filter_by(id=sql.bindparam("key")), files)


def require_same_design(db: sql.Connection, study: Study) -> None:
    """Refuse a design other than the one that stored participants were shown."""
    kinds = Counter(db.scalars(sql.select(participants.c.kind).filter_by(withdrawn_at=None)))
    if not (kinds[HUMAN] or kinds[SIMULATED]) or not (change := _change(db, study)):
        return
    where = study.folder / FILE_NAME
    if kinds[HUMAN]:
        raise UserError(
            f"{where}: {change} after {kinds[HUMAN]} participant(s) began, and their answers would "
            "no longer be comparable. Change it back, or start a new study with `duckrabbit init`."
        )
    raise UserError(
        f"{where}: {change} after a rehearsal with {kinds[SIMULATED]} simulated observer(s). "
        "Change it back, or drop their answers with `duckrabbit serve --discard-rehearsals`."
    )


def _change(db: sql.Connection, study: Study) -> str:
    now, then = stored_form(study), db.scalars(sql.select(schema.study.c.design)).one()
    if then.pop("partial", False):
        # The first schema described a design in other terms, of which these still mean the same.
        now = {key: now.get(key) for key in then}
        hashes = {item.sha256 for item in study.items.values()}
        if hashes != set(db.scalars(sql.select(items.c.sha256))):
            return "the set of images changed"
    for key in then | now:
        if now.get(key) != then.get(key):
            was = json.dumps(then.get(key), ensure_ascii=False)
            return f"{key} changed" + (f" from {was}" if len(was) <= _LONGEST_SHOWN else "")
    return ""


def stored_form(study: Study) -> dict[str, Any]:
    """Return the design as it comes back from the database, where a tuple has become a list."""
    design: dict[str, Any] = json.loads(json.dumps(design_fingerprint(study)))
    return design
