"""Sorting labels and ids in the order that people expect."""

import re


def natural_key(text: str) -> list[str | int]:
    """Return a sort key that compares numbers by value, so that `p2` comes before `p10`."""
    parts = re.split(r"([0-9]{1,18})", text)
    # Splitting on a group puts the numbers at the odd positions.
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
