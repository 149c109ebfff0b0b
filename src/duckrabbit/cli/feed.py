"""`duckrabbit feed`: pass a pre-study's result on to the next study."""

from pathlib import Path
from typing import Annotated

import typer

from duckrabbit.cli.options import Overwrite
from duckrabbit.cli.terminal import command_line, say, warn


def feed(
    pre_study: Annotated[Path, typer.Argument(help="The pre-study's folder, or its trial table.")],
    study: Annotated[Path, typer.Argument(help="The folder of the study that is to use it.")],
    overwrite: Overwrite = False,
) -> None:
    """Give a study the best and worst images, or the free labels, that a pre-study found."""
    from duckrabbit.collect.check import require_no_participants
    from duckrabbit.collect.export.trials import export_trials
    from duckrabbit.design.authoring.prestudy import feed_study
    from duckrabbit.design.config.schema import FILE_NAME
    from duckrabbit.design.study import study_folder
    from duckrabbit.trials.read import read_trials

    require_no_participants(study)
    is_study = (study_folder(pre_study) / FILE_NAME).is_file()
    trials = export_trials(pre_study) if is_study else read_trials(pre_study)
    result = feed_study(trials, study, overwrite=overwrite)
    say(f"Wrote {' and '.join(map(str, result.files))}, from {result.participants} participants.")
    for note in result.notes:
        warn(note)
    say(f"Read the result, then:\n  {command_line('check', study)}")
