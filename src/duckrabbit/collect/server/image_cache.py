"""Serving images without waiting for the database or reading the disk each time."""

import hashlib
from collections import OrderedDict
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

TRIALS_AHEAD = 32
_MOST_BROWSERS, _FILES_KEPT, _LARGEST_KEPT = 20_000, 400, 200_000


class Image(NamedTuple):
    path: Path
    sha256: str


class ImageChanged(Exception):
    """A file is no longer the one that the models scored, and so is shown to nobody."""


Ahead = dict[int, tuple[Image, ...]]
"""The images of some successive trials, by trial number."""


class Lookahead:
    """The images that each browser will ask for next. A dealt trial never changes."""

    def __init__(self) -> None:
        self._of: OrderedDict[str, Ahead] = OrderedDict()

    def get(self, token: str, number: int) -> tuple[Image, ...] | None:
        return self._of.get(token, {}).get(number)

    def put(self, token: str, ahead: Ahead) -> None:
        self.forget(token)
        self._of[token] = ahead
        if len(self._of) > _MOST_BROWSERS:
            self._of.popitem(last=False)

    def forget(self, token: str) -> None:
        self._of.pop(token, None)


def checked_bytes(image: Image) -> bytes:
    """Return a file's content, if it still has its hash. Up to 80 MB stay in memory."""
    try:
        status = image.path.stat()
        read = _read_again if status.st_size > _LARGEST_KEPT else _read
        return read(image, status.st_mtime_ns, status.st_size)
    except (OSError, ValueError):
        raise ImageChanged(f"{image.path} changed or vanished. Restore it to go on.") from None


def _read_again(image: Image, *_version: int) -> bytes:
    content = image.path.read_bytes()
    if hashlib.sha256(content).hexdigest() != image.sha256:
        raise ValueError
    return content


_read = lru_cache(_FILES_KEPT)(_read_again)
