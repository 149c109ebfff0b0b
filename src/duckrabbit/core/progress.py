"""The callback through which long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called as `progress(task, done, total)`: a name for the work, and two counts of its steps."""


def silent(task: str, done: int, total: int) -> None:
    """Ignore the progress. This is the default callback."""
