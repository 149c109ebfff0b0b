"""Atomic output: a file or folder appears whole or not at all, and replaces nothing unless asked.

It is written under a hidden name beside its destination, and renamed when it is complete.
"""

import hashlib
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from duckrabbit.core.errors import UserError

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]


def as_paths(given: Paths) -> list[Path]:
    """Return one path or several as a list."""
    several = [given] if isinstance(given, str | PathLike) else list(given)
    for each in several:
        if not isinstance(each, str | PathLike):
            raise UserError(
                f"A path or a list of paths is needed, but the argument holds a "
                f"{type(each).__name__}. To make a stimulus set of images, use `import_images`."
            )
    return [Path(each) for each in several]


def sha256_of(path: Path) -> str:
    """Return the hex SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def require_free_folder(path: Path) -> None:
    """Refuse a path that exists, unless it is an empty folder."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{path} already exists. Choose another name, or move it away first.")


def require_free_file(path: Path, *, overwrite: bool) -> None:
    """Refuse a path that is a folder, or an existing file unless `overwrite` allows it."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and not overwrite:
        raise UserError(f"{path} already exists. Choose another name, or pass `overwrite=True`.")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path` if the block ends without an error."""
    require_free_folder(path)
    path = path.resolve()
    scratch = _scratch_beside(path)
    scratch.mkdir()
    try:
        yield scratch
        if path.exists():
            require_free_folder(path)
            # The empty folder may be somebody's working directory, so fill it and keep it.
            for child in scratch.iterdir():
                child.rename(path / child.name)
        else:
            scratch.rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def new_file(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block ends without an error."""
    require_free_file(path, overwrite=overwrite)
    scratch = _scratch_beside(path.resolve())
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _scratch_beside(path: Path) -> Path:
    # Not in the system's temporary folder, since a rename is atomic only within one file system.
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(
            f"Cannot create the folder {path.parent} ({error.strerror}). Choose another place."
        ) from error
    return path.with_name(f".{path.name}.partial-{secrets.token_hex(4)}")
