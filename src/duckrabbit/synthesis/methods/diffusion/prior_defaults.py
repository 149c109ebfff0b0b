"""The sampler's settings that depend on the kind of prior."""

from dataclasses import replace
from typing import Any

from duckrabbit.models.base.prior import Prior
from duckrabbit.models.priors.diffusers_prior import PipelinePrior
from duckrabbit.synthesis.methods.diffusion.settings import DiffusionSettings

# A short code: steps are cheap and can only make sound images, so they may be long and many.
_SHORT_CODE: dict[str, Any] = {
    "steps": 28,
    "strength": 0.7,
    "eta": 1.0,
    "jitter": 0.0,
    "damped": False,
    "settle": 0,
    "finish_below": 0.4,
}
# A U-Net: steps are dear, an early estimate is a blur, and a needless push is a blemish.
_UNET: dict[str, Any] = {
    "steps": 14,
    "strength": 0.2,
    "eta": 0.7,
    "jitter": 0.06,
    "damped": True,
    "settle": 5,
    "finish_below": 0.0,
}


def for_prior(settings: DiffusionSettings, prior: Prior) -> DiffusionSettings:
    """Fill in the settings that were left at None."""
    usual = _UNET if isinstance(prior, PipelinePrior) else _SHORT_CODE
    return replace(settings, **{k: v for k, v in usual.items() if getattr(settings, k) is None})
