"""Which files in a folder hold trials."""

import os
from pathlib import Path

from duckrabbit.core.errors import UserError
from duckrabbit.trials.file_formats import CANNOT_READ, SUFFIXES

# What a shared data set, such as a Psych-DS folder, holds beside its trials.
_NO_TRIALS = (
    *("readme.txt", "license.txt", "metadata.json"),
    *("dataset_description.json", "description-participants_data.csv"),
)


def files_in(path: Path, notes: list[str]) -> list[Path]:
    """Return the file itself, a folder's tables, or if it has none, those of the folders in it.

    `notes` is told of the tables that this passes over.
    """
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]
    files: list[Path] = []
    passed: list[Path] = []
    for parent, folders, names in os.walk(path):
        # A report or a stimulus set may well lie beside the data.
        ours = Path(parent) != path and ("report.html" in names or "set.json" in names)
        folders[:] = [] if ours else sorted(name for name in folders if name[0] != ".")
        below = any(file.parent in Path(parent).parents for file in files[-1:])
        for name in () if ours else sorted(names):
            if name.startswith((".", "~$")) or name.lower().endswith(_NO_TRIALS):
                continue
            if name.lower().endswith(SUFFIXES) and not below:
                files.append(Path(parent, name))
            elif name.lower().endswith((*SUFFIXES, *CANNOT_READ)):
                passed.append(Path(parent, name))
    if not files:
        raise UserError(f"{path} holds no file of trials ({', '.join(SUFFIXES)}). Check the path.")
    if passed:
        named = ", ".join(map(str, passed[:3])) + f" and {len(passed) - 3} more" * (len(passed) > 3)
        notes.append(f"Not read, being in a folder below or of another type: {named}.")
    return files
