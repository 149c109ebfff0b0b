"""Load a diffusion model from whatever a user gives as a prior."""

import os
import re
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import torch
from torch import nn

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.prior import Prior
from duckrabbit.models.base.validate import try_prior
from duckrabbit.models.io.pretrained import LIBRARIES
from duckrabbit.models.load import (
    DEFAULT_PRIOR,
    bundled_names,
    name_and_source,
    read_bundled_or_folder,
)
from duckrabbit.models.priors.diffusers_config import (
    INDEX,
    PipelineConfig,
    config_of_pipeline,
    read_pipeline_config,
)
from duckrabbit.models.priors.diffusers_prior import PipelinePrior, load_components

if TYPE_CHECKING:
    from diffusers.pipelines.pipeline_utils import DiffusionPipeline

PriorLike: TypeAlias = "str | os.PathLike[str] | Prior | DiffusionPipeline"
"""A prior, in any of the forms that `load_prior` lists."""


def load_prior(prior: PriorLike) -> Prior:
    """Load a diffusion prior, as `synthesize` does with its `prior=`.

    An object of your own is copied, and stays as it is. Like any model, it is refused if it
    would be sampled wrongly.

    Args:
        prior: "digits/prior"; a folder that `train_prior` wrote; a diffusers pipeline, as a
            folder, as a name on the Hugging Face hub or as an object; or a `Prior`. A pipeline
            must have a U-Net, as `DDPMPipeline`, `LDMPipeline` and Stable Diffusion 1 and 2 do.

    Returns:
        The prior: frozen, in evaluation mode, in float32 and on the CPU.

    Example:
        >>> import torch
        >>> import duckrabbit as dr
        >>> prior = dr.load_prior("digits/prior")
        >>> prior.state_shape, prior.image_shape
        ((40,), (1, 28, 28))
        >>> prior.decode(torch.zeros(5, 40)).shape
        torch.Size([5, 1, 28, 28])
    """
    if isinstance(prior, Prior):
        copy = _frozen_copy(prior)
        if not isinstance(copy, PipelinePrior):  # That was checked by its config, at no cost.
            try_prior(copy)
        return copy
    config = _pipeline_config(prior)
    if not isinstance(prior, str | os.PathLike):
        assert config is not None
        components = {name: getattr(prior, name) for name in config.components}
        return _frozen_copy(PipelinePrior(config, components))
    if config is not None:
        loaded = PipelinePrior(config, load_components(config))
        is_folder = Path(config.name).is_dir()
        loaded.name, loaded.source = (
            name_and_source(Path(config.name)) if is_folder else (config.name, config.name)
        )
        return _frozen(loaded)
    model = read_bundled_or_folder(os.fspath(prior))
    if not isinstance(model, Prior):
        raise UserError(f"{model.name} is a classifier, not a prior. Pass it as `models=`.")
    return model


def prior_shape(prior: PriorLike) -> tuple[int, ...]:
    """Return the (channels, height, width) of a prior's images, without loading a large prior."""
    if isinstance(prior, PipelinePrior):
        return prior.image_shape
    config = None if isinstance(prior, Prior) else _pipeline_config(prior)
    return (config or load_prior(prior)).image_shape


def _pipeline_config(prior: PriorLike) -> PipelineConfig | None:
    """Describe a diffusers pipeline. Return None for a prior that is stored in our own format."""
    if not isinstance(prior, str | os.PathLike):
        _require_pipeline(prior)
        return config_of_pipeline(prior)
    text = os.fspath(prior)
    if text in bundled_names():
        return None
    if Path(text).is_dir():
        return read_pipeline_config(text) if Path(text, INDEX).is_file() else None
    on_hub = re.fullmatch(r"(?:hf/)?(?P<name>(?P<owner>\w[\w.-]*)/[\w.-]+)", text)
    is_mistyped_folder = not text.startswith("hf/") and Path(text).parent.exists()
    if on_hub and on_hub["owner"] not in ("digits", *LIBRARIES) and not is_mistyped_folder:
        return read_pipeline_config(on_hub["name"])
    raise UserError(
        f"Unknown prior '{text}'. {suggest(text, [DEFAULT_PRIOR])} You can also give a folder "
        "that `duckrabbit train prior` wrote, a diffusers pipeline's folder, or its name on the "
        "Hugging Face hub, such as google/ddpm-cifar10-32. For no prior, pass `prior=None`."
    )


def _require_pipeline(given: object) -> None:
    if isinstance(given, Classifier):
        raise UserError(f"{given.name} is a classifier, not a prior. Pass it as `models=`.")
    if isinstance(given, type):
        raise UserError(f"`prior=` is the class {given.__name__}. Pass an instance of it.")
    if not isinstance(given, nn.Module):
        from diffusers.pipelines.pipeline_utils import DiffusionPipeline

        if isinstance(given, DiffusionPipeline):
            return
    raise UserError(
        f"A {type(given).__name__} is not a prior. Give a name, a folder or a whole diffusers "
        "pipeline, or wrap your network in a subclass of `duckrabbit.Prior`."
    )


def _frozen_copy(prior: Prior) -> Prior:
    """Copy a user's prior, since it is going to be frozen and perhaps moved to another device."""
    try:
        return _frozen(deepcopy(prior))
    except Exception as error:  # The user's objects are copied here, and can fail in any way.
        raise UserError(
            f"The prior {prior.name} cannot be copied to the CPU ({type(error).__name__}: "
            f"{error}). Remove from it whatever `copy.deepcopy` cannot copy, and any offloading."
        ) from error


def _frozen(prior: Prior) -> Prior:
    prior.cpu().float()
    if isinstance(prior, PipelinePrior):
        prior.to(memory_format=torch.channels_last)  # CPUs convolve this layout fastest.
    return prior.eval().requires_grad_(False)
