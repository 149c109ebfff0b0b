"""What the pair loop keeps in a study's folder. A withdrawal must reach it with no loop running."""

import shutil
from contextlib import suppress
from pathlib import Path

LOOP, MODELS, REPORT = "loop", "models", "report"


def delete_models_of(loop: Path, participant: str) -> None:
    """Delete somebody's models from the folder `loop`, and the report that lists their answers."""
    for folder in (*loop.glob(f"{MODELS}/*/participants/{participant}*"), loop / REPORT):
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)
