"""The sampler's settings that depend on the kind of prior."""

from dataclasses import replace
from typing import Any

from duckrabbit.models.base.prior import Prior
from duckrabbit.models.priors.diffusers_prior import DiffusersPrior
from duckrabbit.synthesis.methods.diffusion.settings import DiffusionSettings

# A prior over a short latent code: steps are cheap, and every code decodes to a plausible image,
# so there may be many long steps.
_SHORT_CODE: dict[str, Any] = {
    "steps": 28,
    "strength": 0.7,
    "eta": 1.0,
    "jitter": 0.0,
    "damped": False,
    "settle": 0,
    "finish_below": 0.4,
}
# A U-Net: steps are costly, early estimates are too blurred to finish on, and more guidance than
# is needed leaves artefacts.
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
    """Return the settings with the prior's defaults in place of those that are None."""
    usual = _UNET if isinstance(prior, DiffusersPrior) else _SHORT_CODE
    return replace(settings, **{k: v for k, v in usual.items() if getattr(settings, k) is None})
