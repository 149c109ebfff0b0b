"""Reading text files in the encodings that editors and spreadsheets use."""

import codecs
from functools import partial
from pathlib import Path

from duckrabbit.core.errors import UserError

_BLOCK_BYTES = 1 << 20


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return a file's text, with its line ends as they are."""
    encoding = encoding_of(path, encoding)
    return path.read_bytes().decode(encoding)


def encoding_of(path: Path, given: str | None = None) -> str:
    """Return an encoding that decodes the whole file: `given`, or UTF-8, UTF-16 or Windows-1252."""
    try:
        with path.open("rb") as file:
            for encoding in [given] if given else _candidates(file.read(4096)):
                file.seek(0)
                try:
                    blocks = iter(partial(file.read, _BLOCK_BYTES), b"")
                    for _ in codecs.iterdecode(blocks, encoding):
                        pass
                except UnicodeError:
                    continue
                return encoding
    except OSError as error:
        raise UserError(f"Cannot read {path} ({error.strerror}). Check the path.") from None
    raise UserError(
        f"{path} is not plain text{f' in {given}' if given else ''}. "
        "Save it as text (a table as CSV) in UTF-8."
    )


def _candidates(start: bytes) -> tuple[str, ...]:
    """Return the encodings to try, in order, for a file that begins with these bytes."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return ("utf-16",)
    if b"\0" not in start:
        return ("utf-8-sig", "cp1252")
    # UTF-16 without a byte-order mark has a zero byte beside each ASCII character.
    even, odd = start[0:32:2], start[1:32:2]
    if all(even) and not any(odd):
        return ("utf-16-le",)
    return ("utf-16-be",) if all(odd) and not any(even) else ()
