"""From the study's database to the trial table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import sqlalchemy as sql

from duckrabbit.collect.db import participants as people
from duckrabbit.collect.db import schema
from duckrabbit.collect.db.database import find, snapshot
from duckrabbit.collect.db.engine import postgres_url
from duckrabbit.collect.db.schema import PREVIEW, participants
from duckrabbit.collect.export.model_rows import model_rows
from duckrabbit.core.errors import UserError
from duckrabbit.design.config.load import read_study_file
from duckrabbit.design.config.schema import Exclude
from duckrabbit.design.protocol.to_table import participant_rows
from duckrabbit.design.study import study_folder
from duckrabbit.design.trial_lists.pair_rounds import with_partner
from duckrabbit.design.trial_lists.trial import Trial
from duckrabbit.stimuli.stimulus_set import IMAGES
from duckrabbit.trials.write import table_from_rows


def export_trials(
    study: str | Path, *, exclusions: bool = True, models: bool = False, database: str | None = None
) -> pd.DataFrame:
    """Return every stored answer but the previews', finished or not. It is safe while serving.

    The `excluded` column follows the rules in the study's file as they stand now. Without
    `exclusions` it is empty, and only the database is needed: the folder's `study.sqlite`, or the
    PostgreSQL URL `database`. With `models`, each model that scored the stimuli answers too.
    """
    folder = study_folder(study)
    place = postgres_url(database) if database else find(folder)
    rules, sets = Exclude(incomplete=False), []
    if exclusions or models:
        try:
            file = read_study_file(folder)
        except UserError as error:
            cure = "The answers are safe: a plain `export --no-exclusions` needs no study.yaml."
            raise UserError(f"{error} {cure}") from None
        rules, sets = file.exclude if exclusions else rules, file.stimuli
    with snapshot(place) as db:
        return stored_trials(db, folder, rules, sets, models) if db else table_from_rows([])


def stored_trials(
    db: sql.Connection, folder: Path, rules: Exclude, sets: Sequence[str] = (), models: bool = False
) -> pd.DataFrame:
    """Return the trial table of an open database. `sets` are relative to the study's `folder`."""
    rows: list[dict[str, Any]] = []
    answered: list[Trial] = []
    items = db.execute(sql.select(schema.items))
    files = {item.id: _locate(folder, item.file, sets) for item in items}
    counted = sql.select(*participants.c["id", "kind", "partner"])
    counted = counted.where(participants.c.kind != PREVIEW).order_by(participants.c.arrival)
    for participant, kind, partner in db.execute(counted).all():
        record = people.read(db, participant)
        trials = with_partner(record.trials, participant, partner) if partner else record.trials
        answers = {n: a | {"stored_at": record.stored_at[n]} for n, a in record.answers.items()}
        rows += participant_rows(
            participant, kind, trials, answers, rules, events=record.events, files=files
        )
        answered += [trial for trial in record.trials if models and trial.number in answers]
    if not models:
        return table_from_rows(rows)
    return table_from_rows(rows + model_rows(answered, [folder / name for name in sets], files))


def _locate(folder: Path, file: str, sets: Sequence[str]) -> Path:
    """Return where an image was when it was served, unless its set has since been moved."""
    places = [folder / file, *(folder / name / IMAGES / Path(file).name for name in sets)]
    return next(filter(Path.exists, places), places[0]).resolve()
