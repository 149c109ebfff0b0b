"""The sampler's settings that depend on the kind of prior."""

from dataclasses import replace
from typing import Any

from duckrabbit.models.base.prior import Prior
from duckrabbit.models.priors.diffusers_prior import DiffusersPrior
from duckrabbit.synthesis.methods.diffusion.settings import DiffusionSettings

# The defaults for a prior over a short latent code, such as the bundled one. Its steps are cheap,
# and every code decodes to a plausible image, so it can take many steps with strong guidance.
_SHORT_CODE: dict[str, Any] = {
    "steps": 28,
    "strength": 0.7,
    "eta": 1.0,
    "jitter": 0.0,
    "damped": False,
    "settle": 0,
    "finish_below": 0.4,
}
# The defaults for a U-Net. Its steps are costly, its early estimates of the clean image are too
# blurred to be returned, and more guidance than is needed leaves artefacts.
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
