"""The settings of `jsma`."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from duckrabbit.core.errors import UserError
from duckrabbit.synthesis.base.settings import option
from duckrabbit.synthesis.gradients.settings import GradientSettings


@dataclass(frozen=True, kw_only=True)
class JsmaSettings(GradientSettings):
    """Change a few pixels of each image. "Large" images are those over 64 pixels a side."""

    positive = ("max_pixels", "theta", "pairs")
    advice: ClassVar[dict[str, str]] = {
        "confidence": 'raise `settings["max_pixels"]` or `settings["steps"]`, '
        'or try `settings={"direction": "both"}`'
    }

    max_pixels: float = option(0.145, "The largest share of the pixels that may change.")
    theta: float | None = option(
        None, "How far a chosen value moves, as a share of its range.", shown="1; large images 0.15"
    )
    direction: Literal["up", "down", "both"] | None = option(
        None,
        "Whether values rise, as in the paper, fall, or each go the way that helps the target.",
        shown="up; large images both",
    )
    others: Literal["auto", "sum", "weighted"] = option(
        "auto",
        "How the other classes' logits are added: plainly, as in the paper, or by probability.",
        shown="sum, then weighted where that fails; large images weighted",
    )
    pairs: int | None = option(
        None, "Pairs moved for each gradient.", shown="1, as in the paper; large images 32"
    )
    steps: int = option(500, "The most gradient steps for an image.")
    patience: int = option(10, "Rejections in a row after which a target is given up.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.direction not in (None, "up", "down", "both"):
            raise UserError(
                f"""`settings["direction"]` is up, down or both, but is '{self.direction}'."""
            )
        for name in ("max_pixels", "theta"):
            if (getattr(self, name) or 0) > 1:
                raise UserError(
                    f'`settings["{name}"]` is a share from 0 to 1, such as 0.145, '
                    f"but is {getattr(self, name)}."
                )
