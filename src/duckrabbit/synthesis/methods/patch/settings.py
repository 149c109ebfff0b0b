"""The settings of `patch`."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from duckrabbit.core.errors import UserError
from duckrabbit.synthesis.base.settings import option
from duckrabbit.synthesis.gradients.settings import GradientSettings


@dataclass(frozen=True, kw_only=True)
class PatchSettings(GradientSettings):
    """Replace a square of each image. "Large" images are those over 64 pixels a side."""

    positive = ("area", "steps", "step_size", "training_images")
    advice: ClassVar[dict[str, str]] = {
        "confidence": 'raise `settings["steps"]`, `settings["area"]` or `settings["margin"]`, '
        'or lower `settings["threshold"]`',
        "near_copy": "give more `images=`, or a lower `count=`",
    }

    threshold: float = option(0.75, "The confidence that the target must exceed.")
    area: float | None = option(
        None, "The largest share of the pixels in the patch.", shown="0.16; large images 0.02"
    )
    corner: Literal["bottom-right", "bottom-left", "top-right", "top-left", "any"] = option(
        "bottom-right", "Where the patch goes. With any, each image gets a random corner."
    )
    margin: float = option(0.1, "Its distance from the edges, as a share of the image's side.")
    transferable: bool = option(
        False, "Train one patch for each target on other images, and paste it on these."
    )
    training_images: int = option(64, "The most images on which a transferable patch trains.")
    steps: int = option(900, "The most gradient steps for a patch.")
    step_size: float = option(
        0.2, "Adam's learning rate, as a share of the whole range of a pixel."
    )
    batch_size: int = option(8, "Attempts made together.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.area is not None and self.area > 1:
            raise UserError(
                f'`settings["area"]` is a share from 0 to 1, such as 0.02, but is {self.area}.'
            )
