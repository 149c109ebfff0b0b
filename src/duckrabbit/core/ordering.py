"""The order in which a reader expects labels."""

import re


def natural_key(text: str) -> list[str | int]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]{1,18})", text)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
