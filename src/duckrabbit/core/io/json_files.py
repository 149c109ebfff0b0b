"""JSON files that carry a `format_version`, such as set.json and results.json."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from duckrabbit.core.errors import UserError


def write_json(path: Path, document: Mapping[str, Any]) -> None:
    """Write standard JSON. NaN raises an error, since other programs could not read it."""
    text = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")


def read_versioned_json(path: Path, newest: int, *, cure: str) -> dict[str, Any]:
    """Read a JSON object whose `format_version` is at most `newest`.

    `cure` is the sentence that tells the user what to do if the file is missing or damaged.
    """
    try:
        document = json.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise UserError(f"{path} is missing. {cure}") from None
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON ({error}). {cure}") from None
    if not isinstance(document, dict) or not isinstance(document.get("format_version"), int):
        raise UserError(f"{path} has no format_version, so duckrabbit did not write it. {cure}")
    require_known_version(path, document["format_version"], newest)
    return document


def require_known_version(path: Path, version: int, newest: int) -> None:
    """Refuse a file that a later release wrote."""
    if version > newest:
        raise UserError(
            f"{path} has format version {version}, but this duckrabbit reads up to {newest}. "
            "Upgrade duckrabbit to open it."
        )
