"""Read the list of stimuli that a researcher has rejected, for `select_stimuli(drop=...)`."""

import re
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path, PurePosixPath

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.io.encoding import read_text
from duckrabbit.stimuli.stimulus_set import StimulusSet, describe_set

Rejected = str | PathLike[str] | Iterable[str | PathLike[str]]
"""Ids, names of image files, or text files that list either. One text may hold several ids."""

_ID = re.compile(r"s[0-9a-f]{12}")
# A longer text, such as many ids with commas between them, cannot be the name of a file.
_LONGEST_NAME = 255


def rejected_ids(stimuli: StimulusSet, drop: Rejected) -> set[str]:
    """Return the ids that `drop` names, and refuse any that the set does not have."""
    known, rejected = set(stimuli.manifest["id"]), set()
    for entry in [drop] if isinstance(drop, str) or not isinstance(drop, Iterable) else drop:
        for place, id_ in _ids_in(str(entry)):
            if id_ not in known:
                raise UserError(
                    f"{place}: {describe_set(stimuli)} has no stimulus '{id_}'. "
                    f"{suggest(id_, sorted(known), most=3)} The contact sheet shows each one's id."
                )
            rejected.add(id_)
    return rejected


def _ids_in(entry: str) -> Iterator[tuple[str, str]]:
    """Yield where each id was found, and the id.

    A file may have a header with the word `id`, comments after `#`, and a reason beside each id.
    """
    path = Path(entry)
    if len(path.name) > _LONGEST_NAME or path.suffix.lower() == ".png" or not path.is_file():
        yield from (("`drop=`", word) for word in _words(entry))
        return
    for number, line in enumerate(read_text(path).splitlines(), 1):
        words = _words(line.partition("#")[0])
        ids = [word for word in words if _ID.fullmatch(word)]
        # A line without an id is a mistake, which its first word lets the caller report.
        if ids or "id" not in words:
            yield from ((f"{entry}, line {number}", word) for word in ids or words[:1])


def _words(text: str) -> list[str]:
    """Split text into words in lower case, and reduce a path such as images/ID.png to its stem."""
    words = re.findall(r"[^\s,;|\"'\ufeff]+", text)
    return [PurePosixPath(word.replace("\\", "/")).stem.lower() for word in words]
