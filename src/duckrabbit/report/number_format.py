"""Numbers as a paper prints them."""

from collections.abc import Mapping, Sequence
from typing import Any

from duckrabbit.trials.columns import SIMULATED

NONE = "–"


def percent(share: float | None) -> str:
    """Give one decimal, or two where one would hide a small share or misstate 1 in 16."""
    if share is None:
        return NONE
    fine = 0 < abs(share) < 0.01 or (abs(share) < 0.1 and round(1e4 * share, 6) % 10 == 5)
    return _minus(f"{share:.2%}" if fine else f"{share:.1%}")


def number(value: float | None) -> str:
    return NONE if value is None else _minus(f"{value:,.2f}")


def fine(value: float | None) -> str:
    return NONE if value is None else _minus(f"{value:,.3f}")


def bounded(value: float | None) -> str:
    """A value that cannot exceed 1 has no leading zero."""
    return NONE if value is None else _minus(f"{value:.2f}".replace("0.", ".", 1))


def points(difference: float | None) -> str:
    """A difference of two shares, in percentage points."""
    return NONE if difference is None else _minus(f"{100 * difference:+.1f}")


def count(value: float | None) -> str:
    return NONE if value is None else f"{value:,.0f}"


UNITS = {each.__name__: each for each in (percent, number, fine, bounded, points, count)}


def interval(ends: Sequence[float] | None, unit: str = "percent") -> str:
    """Return `[low, high]`, or nothing where there is no interval."""
    return "" if ends is None else f"[{UNITS[unit](ends[0])}, {UNITS[unit](ends[1])}]"


def p_value(p: float | None) -> str:
    """Return what follows the letter p."""
    if p is None:
        return NONE
    return "< .001" if p < 0.001 else "> .999" if p > 0.999 else f"= {p:.3f}".replace("0.", ".")


def counted(size: int, one: str, many: str | None = None) -> str:
    return f"{size:,} {one if size == 1 else many or one + 's'}"


def noun(kind: str) -> str:
    """What to call whoever answered."""
    return "simulated observer" if kind == SIMULATED else "participant"


def who(block: Mapping[str, Any]) -> str:
    """Count the participants of a condition."""
    if block["n_participants"] is None:
        return f"An unknown number of {noun(block['kind'])}s"
    return counted(block["n_participants"], noun(block["kind"]))


def _minus(text: str) -> str:
    return text.replace("-", "−") if text.strip("+-0.%") else text.lstrip("+-")
