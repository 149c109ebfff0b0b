"""The settings of `evolve`."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from duckrabbit.core.errors import UserError
from duckrabbit.synthesis.base.settings import Settings, option


@dataclass(frozen=True, kw_only=True)
class EvolveSettings(Settings):
    """The settings of `evolve`. A "large" image is one of over 64 pixels a side."""

    positive = ("generations", "population")
    advice: ClassVar[dict[str, str]] = {
        "confidence": 'raise `settings["generations"]` or lower `settings["threshold"]`, '
        "with a new `out=` and with `resume=` naming the .resume folder beside this set, to go on "
        "from where it stopped",
        "near_copy": 'lower `settings["min_distance"]`, or raise `settings["patience"]`',
    }

    encoding: Literal["cppn", "direct", "both"] = option(
        "cppn", "cppn gives regular patterns, direct gives static; both makes half of each."
    )
    generations: int | None = option(
        None, "The most generations in one run.", shown="1000; large images 200", may_change=True
    )
    population: int | None = option(
        None, "Children in each generation.", shown="200; large images 24"
    )
    goal: float | None = option(
        None,
        "The confidence at which a class stops evolving.",
        shown="0.9999; large images 0.99",
        may_change=True,
    )
    threshold: float | None = option(
        None,
        "The confidence that an image must exceed when its run ends.",
        shown="0.99; large images 0.5, or 0.1 with the direct encoding",
        may_change=True,
    )
    min_distance: float = option(
        0.05, "RMS difference under which an image is a near-copy.", may_change=True
    )
    patience: int = option(3, "Runs in a row that may fail a class.", may_change=True)
    checkpoint_seconds: float = option(20.0, "The time between checkpoints.", may_change=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.goal is not None and not self.goal < 1:
            raise UserError(f"goal is a probability below 1, such as 0.99, but is {self.goal}.")
