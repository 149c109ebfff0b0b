"""Checking the arguments that several public functions of this package share."""

from collections.abc import Iterable

from duckrabbit.core.errors import UserError

Ids = str | int | Iterable[str | int]
"""One id, or several in a list or a table's column. Some recruiters' ids are whole numbers."""


def as_id_list(ids: Ids) -> list[str]:
    """Return the ids as text, in their order."""
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        return [str(ids)]
    return [str(id_) for id_ in ids]


def require_dry_run_choice(dry_run: object) -> None:
    """Refuse anything but True or False, so that a stray None cannot spend money or delete data."""
    if not isinstance(dry_run, bool):
        raise UserError(
            f"`dry_run=` is {dry_run!r}. Give True to see what would happen, or False to do it."
        )
