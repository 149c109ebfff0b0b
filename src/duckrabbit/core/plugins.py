"""Classes that other installed packages add to duckrabbit through entry points."""

from importlib import metadata
from typing import TypeVar

from duckrabbit.core.errors import UserError

Base = TypeVar("Base")


def find_plugins(group: str) -> dict[str, metadata.EntryPoint]:
    """Return the entry points of a group, such as `duckrabbit.methods`, by name, importing none."""
    found: dict[str, metadata.EntryPoint] = {}
    for entry in sorted(metadata.entry_points(group=group), key=lambda entry: entry.name):
        found.setdefault(entry.name, entry)
    return found


def load_plugin(entry: metadata.EntryPoint, base: type[Base]) -> type[Base]:
    """Import the class that an entry point names, which must be a subclass of `base`."""
    rivals = {other.value for other in metadata.entry_points(group=entry.group, name=entry.name)}
    if len(rivals) > 1:
        raise UserError(
            f"Several packages register '{entry.name}' in {entry.group}: "
            f"{', '.join(sorted(rivals))}. Uninstall all but one."
        )
    about = f"The plugin '{entry.name}' ({entry.value}, in {entry.group})"
    cure = f"Mend or uninstall {entry.dist.name if entry.dist else 'its package'}."
    try:
        loaded = entry.load()
    except Exception as error:
        raise UserError(
            f"{about} cannot be imported: {type(error).__name__}: {error}. {cure}"
        ) from error
    if not (isinstance(loaded, type) and issubclass(loaded, base)):
        raise UserError(f"{about} is not a subclass of duckrabbit.{base.__name__}. {cure}")
    return loaded
