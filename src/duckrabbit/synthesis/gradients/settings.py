"""The setting that `noise`, `perturb`, `jsma` and `patch` share."""

from dataclasses import dataclass
from typing import Literal

from duckrabbit.synthesis.base.settings import Settings, option


@dataclass(frozen=True, kw_only=True)
class GradientSettings(Settings):
    """The base of the settings of a method that can search in low precision."""

    precision: Literal["auto", "full", "bfloat16"] = option(
        "auto",
        "The number format of the search on a CPU. Images are always accepted in full precision.",
        shown="bfloat16 for large images if the processor has it, or else full",
    )
