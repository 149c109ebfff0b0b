"""The smaller set that Ctrl-C leaves, and its replacement when the run goes on."""

import json
import shutil
from pathlib import Path

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.files import new_file, new_folder, require_free_folder, sha256_of
from duckrabbit.core.io.json_files import write_json

_SO_FAR = "set-so-far.json"


def require_place(out: Path, resume: Path) -> None:
    """Refuse an `out` that holds anything but, untouched, what this run has made so far."""
    if resume.resolve().is_relative_to(out.resolve()) or out.resolve().is_relative_to(
        resume.resolve()
    ):
        raise UserError("--out and --resume must be two folders, neither inside the other.")
    if not out.is_dir() or not (resume / _SO_FAR).is_file():
        require_free_folder(out)
    elif not _hashes(out).items() <= _noted(resume).items():
        raise UserError(
            f"{out} has changed since its run was interrupted, so it will not be replaced. "
            f"Move it away, or go on with another --out and --resume {resume}."
        )


def deliver(made: Path, out: Path, resume: Path, *, whole: bool) -> None:
    """Move a set to `out`. One that is not `whole` is noted, so that a larger can replace it."""
    require_place(out, resume)
    for path in out.iterdir() if out.is_dir() else ():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    if whole:
        (resume / _SO_FAR).unlink(missing_ok=True)
    else:
        with new_file(resume / _SO_FAR, overwrite=True) as scratch:
            write_json(scratch, _hashes(made))
    with new_folder(out) as folder:
        for path in made.iterdir():
            shutil.move(path, folder)


def _noted(resume: Path) -> dict[str, str]:
    try:
        return dict(json.loads((resume / _SO_FAR).read_text(encoding="utf-8")))
    except (ValueError, TypeError):
        return {}


def _hashes(folder: Path) -> dict[str, str]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): sha256_of(path) for path in files}
