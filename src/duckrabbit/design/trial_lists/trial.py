"""One trial as it was dealt: all that is needed to show it, check its answer and write its rows."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Literal, Self

Kind = Literal["label", "image", "yes_no", "best_worst", "free_labels"]
Pause = Literal["", "practice", "main", "block", "break"]


@dataclass(frozen=True)
class Trial:
    """Trial `number` of one participant's list, counted from 1. Images are named by item id."""

    number: int
    stimulus: str
    options: tuple[str, ...] = ()
    """What can be answered, in the order shown: label ids, or image ids."""
    kind: Kind = "label"
    part: int = 0
    """Which of the study's conditions gives the question and the display settings."""
    views: tuple[str, ...] = ()
    """The images to judge."""
    names: tuple[str, ...] = ()
    """The text on each option's button, where that is not its id."""
    pictures: tuple[tuple[str, ...], ...] = ()
    """The images on each option's button."""
    forbidden: tuple[int, str, tuple[str, ...]] | None = None
    """The place, text and images of a button that is shown but cannot be chosen."""
    prompt: str = ""
    examples: tuple[str, ...] = ()
    """The photographs beside the prompt."""
    texts: int = 0
    """How many free labels are asked for."""
    confidence: int = 0
    """The number of points on the confidence scale, if there is one."""
    timed: bool = False
    """Whether the trial can run out without an answer."""
    pause: Pause = ""
    """The page of text that comes first."""
    practice: bool = False
    catch: bool = False
    repeat: bool = False
    columns: Mapping[str, Any] = field(default_factory=dict)
    """Its further columns in the trial table, such as `condition` and `machine_label`."""

    @property
    def images(self) -> tuple[str, ...]:
        """Every image of the trial, once, in the order in which they lie on the screen."""
        on_buttons = [image for _, images, _ in self.buttons for image in images]
        return tuple(dict.fromkeys([*self.views, *self.examples, *on_buttons]))

    @property
    def buttons(self) -> list[tuple[str, tuple[str, ...], int | None]]:
        """The text and images of each button, and its place in `options` if it can be chosen."""
        count = len(self.options)
        if self.kind in ("image", "best_worst"):
            return [("", (image,), place) for place, image in enumerate(self.options)]
        names, pictures = self.names or self.options, self.pictures or ((),) * count
        buttons: list[tuple[str, tuple[str, ...], int | None]]
        buttons = list(zip(names, pictures, range(count), strict=True))
        if self.forbidden:
            place, name, images = self.forbidden
            buttons.insert(place, (name, images, None))
        return buttons

    def to_record(self) -> dict[str, Any]:
        """Return the trial as JSON, without whatever is at its default."""
        return {
            name: _as(list, value)
            for name, default in _DEFAULTS.items()
            if (value := getattr(self, name)) != default
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Undo `to_record`."""
        return cls(**{name: _as(tuple, value) for name, value in record.items()})


_DEFAULTS = {
    each.name: each.default if each.default_factory is MISSING else each.default_factory()
    for each in fields(Trial)
}


def _as(sequence: type, value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value
    return sequence(part if isinstance(part, str) else _as(sequence, part) for part in value)
