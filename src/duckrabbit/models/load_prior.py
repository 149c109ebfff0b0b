"""From the text of a PRIOR argument to a diffusion model."""

import re
from pathlib import Path

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.models.base.prior import Prior
from duckrabbit.models.io.pretrained import LIBRARIES
from duckrabbit.models.load import DEFAULT_PRIOR, bundled_names, read_named
from duckrabbit.models.priors.diffusers_config import INDEX, Pipeline, read_pipeline
from duckrabbit.models.priors.diffusers_prior import load_pipeline


def load_prior(prior: str | Path) -> Prior:
    """Load `digits/prior`, a folder that `train` wrote, or a diffusers folder or hub name."""
    if (pipeline := _pipeline(str(prior))) is not None:
        loaded, place = load_pipeline(pipeline), Path(pipeline.place)
        loaded.name = place.as_posix()
        loaded.source = str(place.resolve()) if place.is_dir() else pipeline.place
        return loaded
    found = read_named(str(prior), "prior", exclude=())
    if not isinstance(found, Prior):
        raise UserError(f"{prior} is a classifier, not a prior. Pass it as --model.")
    return found


def prior_shape(prior: str | Path) -> tuple[int, ...]:
    """Return the (channels, height, width) of a prior's images, without loading a large one."""
    return (_pipeline(str(prior)) or load_prior(prior)).image_shape


def _pipeline(text: str) -> Pipeline | None:
    """Return the diffusers pipeline that `text` names, or None for a model in our own format."""
    if text in bundled_names():
        return None
    if Path(text).is_dir():
        return read_pipeline(text) if Path(text, INDEX).is_file() else None
    name = re.fullmatch(r"(?:hf/)?((\w[\w.-]*)/[\w.-]+)", text)
    # A mistyped folder is not looked for on the hub.
    local = not text.startswith("hf/") and Path(text).parent.exists()
    if name and name[2] not in ("digits", *LIBRARIES) and not local:
        return read_pipeline(name[1])
    raise UserError(
        f"Unknown prior '{text}'. {suggest(text, [DEFAULT_PRIOR, 'none'])} You can also give a "
        "folder that `duckrabbit train prior` wrote, a diffusers pipeline's folder, or its name "
        "on the Hugging Face hub, such as google/ddpm-cifar10-32."
    )
