"""The settings of `perturb`."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from duckrabbit.core.errors import UserError
from duckrabbit.synthesis.base.settings import option
from duckrabbit.synthesis.gradients.settings import GradientSettings


@dataclass(frozen=True, kw_only=True)
class PerturbSettings(GradientSettings):
    """Change each image by at most `epsilon`, measured on the saved file."""

    positive = ("epsilon", "steps")
    advice: ClassVar[dict[str, str]] = {
        "confidence": 'raise `settings["epsilon"]` or `settings["steps"]`, '
        'or lower `settings["threshold"]`',
        "no_control": 'leave out `settings["control"]` for images whose control would equal '
        "the image or its original",
    }

    norm: Literal["linf", "l2"] = option(
        "linf", "How a change is measured: by its largest value, or by its Euclidean length."
    )
    epsilon: float | None = option(
        None,
        "The budget, in grey levels of 255.",
        shown="linf: 8, or 64 for digits; l2: 765, which is 3.0 for pixels from 0 to 1",
    )
    steps: int = option(50, "The most gradient steps for an image.")
    untargeted: bool = option(False, "Aim at any class but the present one.")
    all_steps: bool = option(False, "Go on after success, for the strongest image in the budget.")
    control: bool = option(False, "Add each image with its perturbation upside down.")
    original: bool = option(False, "Add each image without its perturbation.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.epsilon is not None and self.epsilon < 1:
            raise UserError(
                f'`settings["epsilon"]` is in grey levels of 255, and {self.epsilon} would change '
                f"no saved pixel. For {self.epsilon} of the full range, "
                f"give {self.epsilon * 255:.4g}."
            )
