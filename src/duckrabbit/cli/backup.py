"""`duckrabbit backup`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from duckrabbit.cli.options import Study
from duckrabbit.cli.terminal import say


def backup(
    study: Study,
    out: Annotated[
        Path | None, typer.Option(help="A new file, or a folder. By default, STUDY/backups.")
    ] = None,
) -> None:
    """Copy a study's database into one SQLite file. Safe while the study runs."""
    from duckrabbit.collect.db.backup import back_up
    from duckrabbit.design.study import study_folder

    if out is None or out.is_dir():
        name = f"study-{datetime.now(UTC):%Y%m%d-%H%M%S}.sqlite"
        out = (out or study_folder(study) / "backups") / name
    say(f"Wrote {back_up(study, out)} answers to {out}")
    say("It holds recruiters' ids, so keep it private. To restore, name it STUDY/study.sqlite.")
