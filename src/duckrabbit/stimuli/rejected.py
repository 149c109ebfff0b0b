"""The stimuli that a researcher has struck out."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.io.encoding import read_text
from duckrabbit.stimuli.stimulus_set import StimulusSet

_ID = re.compile(r"s[0-9a-f]{12}")
_LONGEST_NAME = 255


def struck_out(stimuli: StimulusSet, drop: str | Path | Sequence[str | Path]) -> set[str]:
    """Return the ids that are named, as such or by their image, directly or in a file."""
    ids, struck = set(stimuli.manifest["id"]), set()
    for given in [drop] if isinstance(drop, str | Path) else drop:
        for where, word in _named(str(given)):
            if word not in ids:
                raise UserError(
                    f"{where}{stimuli.folder} has no stimulus '{word}'. "
                    f"{suggest(word, sorted(ids), most=3)} The sheet shows each one's id."
                )
            struck.add(word)
    return struck


def _named(given: str) -> Iterator[tuple[str, str]]:
    """Yield each id with its place. In a file, a header may come first, and notes go with ids."""
    path = Path(given)
    if len(path.name) > _LONGEST_NAME or path.suffix.lower() == ".png" or not path.is_file():
        yield from (("", word) for word in _words(given))
        return
    for number, line in enumerate(read_text(path).splitlines(), 1):
        words = _words(line.partition("#")[0])
        ids = [word for word in words if _ID.fullmatch(word)]
        if ids or "id" not in words:
            yield from ((f"{given}, line {number}: ", word) for word in ids or words[:1])


def _words(text: str) -> list[str]:
    words = re.findall(r"[^\s,;|\"'\ufeff]+", text)
    return [PurePosixPath(word.replace("\\", "/")).stem.lower() for word in words]
