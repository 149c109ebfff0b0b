"""Where output goes when a function is called without `out`, for a quick look in a notebook."""

import atexit
import shutil
import tempfile
from os import PathLike
from pathlib import Path

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.files import new_folder

_PREFIX = "duckrabbit-quick-look-"


def output_path(out: str | PathLike[str] | None, name: str) -> Path:
    """Return `out` or, if it is None, an unused path ending in `name` that lasts until exit."""
    if out is not None:
        return Path(out)
    parent = tempfile.mkdtemp(prefix=_PREFIX)
    atexit.register(shutil.rmtree, parent, ignore_errors=True)
    return Path(parent, name)


def is_temporary(path: str | PathLike[str]) -> bool:
    """Say whether a path came from `output_path(None, ...)`, and so will be deleted at exit."""
    return any(part.startswith(_PREFIX) for part in Path(path).resolve().parts)


def require_lasting(path: str | PathLike[str], what: str) -> None:
    """Refuse a temporary result as the input of something that must outlive this process."""
    if is_temporary(path):
        raise UserError(
            f"{what} was made without `out=`, so it will be deleted when Python exits. "
            "Keep it with its `save(folder)` method, and pass on what that returns."
        )


def copy_folder(source: Path, out: str | PathLike[str]) -> Path:
    """Copy a result to the new folder `out`, whole or not at all, and return that folder."""
    if not source.is_dir():
        raise UserError("The result cannot be saved, since its folder is gone. Make it again.")
    if Path(out).resolve().is_relative_to(source.resolve()):
        raise UserError(f"`out=` is {out}, which is in the folder being saved. Choose another.")
    with new_folder(Path(out)) as scratch:
        shutil.copytree(source, scratch, dirs_exist_ok=True)
    return Path(out)
