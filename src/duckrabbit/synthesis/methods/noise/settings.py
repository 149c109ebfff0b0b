"""The settings of `noise`."""

from dataclasses import dataclass
from typing import ClassVar

from duckrabbit.synthesis.base.settings import option
from duckrabbit.synthesis.gradients.settings import GradientSettings


@dataclass(frozen=True, kw_only=True)
class NoiseSettings(GradientSettings):
    """Start from random pixels, and change them until the target's probability is high enough."""

    positive = ("steps", "step_size")
    advice: ClassVar[dict[str, str]] = {
        "confidence": 'raise `settings["steps"]`, or lower `settings["threshold"]`'
    }

    threshold: float = option(0.99, "The confidence that the target must exceed.")
    steps: int = option(200, "The most gradient steps for an image.")
    step_size: float = option(10.0, "How far the first step moves a pixel, in grey levels of 255.")
