"""The settings of `noise`."""

from dataclasses import dataclass
from typing import ClassVar

from duckrabbit.synthesis.base.settings import Settings, option


@dataclass(frozen=True, kw_only=True)
class NoiseSettings(Settings):
    """Climb from independent random pixels until the target exceeds the threshold."""

    positive = ("steps", "step_size")
    cures: ClassVar[dict[str, str]] = {"confidence": "raise --steps, or lower --threshold"}

    threshold: float = option(0.99, "The confidence that the target must exceed.")
    steps: int = option(200, "The most gradient steps for an image.")
    step_size: float = option(10.0, "How far the first step moves a pixel, in grey levels of 255.")
