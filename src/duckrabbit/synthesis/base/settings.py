"""What every method lets a user adjust. This module imports no torch, for `--help`."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal, Self, TypeVar, get_args, get_origin, get_type_hints

from duckrabbit.core.errors import UserError, require_positive, suggest

Value = TypeVar("Value")


def option(
    default: Value,
    explanation: str,
    *,
    flag: str | None = None,
    shown: str | None = None,
    may_change: bool = False,
) -> Value:
    """Declare a setting, which is also an option of its method's command.

    `flag` replaces the option's spelling, and `shown` its default in `--help`. A run can be
    resumed with another value only if the setting `may_change`.
    """
    about = {"help": explanation, "flag": flag, "shown": shown, "may_change": may_change}
    return field(default=default, metadata=about)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The base of each method's settings.

    No number may be negative, and those named in `positive` not zero either. `cures` says, for
    each cause of rejection, what the user can do about it.
    """

    positive: ClassVar[tuple[str, ...]] = ()
    cures: ClassVar[dict[str, str]] = {}

    threshold: float | None = option(0.0, "The target must be the top class, and exceed this.")
    every_model: bool = option(False, "Each model must pass by itself, not just their mean.")
    min_distance: float = option(0.0, "RMS difference under which an image is a near-copy.")
    patience: int = option(5, "Rejections in a row after which a target is given up.")
    batch_size: int | None = option(
        None, "Attempts in a shard.", shown="128 small images, or 16 large", may_change=True
    )

    def __post_init__(self) -> None:
        hints = get_type_hints(type(self))
        for name in ("patience", "batch_size", *self.positive):
            if getattr(self, name) is not None:
                require_positive(name, getattr(self, name))
        for name in (setting.name for setting in fields(self)):
            value = getattr(self, name)
            if isinstance(value, int | float) and not 0 <= value < math.inf:
                raise UserError(f"{name} must be 0 or more, but is {value}.")
            if get_origin(hints[name]) is Literal and value not in get_args(hints[name]):
                choices = map(str, get_args(hints[name]))
                raise UserError(f"{name} cannot be '{value}'. {suggest(str(value), choices)}")
        if self.threshold is not None and not self.threshold < 1:
            raise UserError(
                f"threshold is a probability below 1, such as 0.4, but is {self.threshold}."
            )

    def with_full_paths(self) -> Self:
        """Return the settings as a process in another working directory needs them."""
        return self

    def stored(self, *, fixed_only: bool = False) -> dict[str, Any]:
        """Return the settings as JSON values; `fixed_only` omits those that `may_change`."""
        return {
            setting.name: _plain(getattr(self, setting.name))
            for setting in fields(self)
            if not (fixed_only and setting.metadata.get("may_change"))
        }


def _plain(value: object) -> object:
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, int | float | str) else str(value)
