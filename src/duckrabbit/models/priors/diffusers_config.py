"""Describe a diffusers pipeline, and refuse one that our sampler would use wrongly.

For a pipeline on disk or on the hub, this reads only its small JSON files, so that no weights are
downloaded in vain.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from duckrabbit.core.errors import UserError

INDEX = "model_index.json"
TEXT_COMPONENTS = ("text_encoder", "tokenizer")
_PREDICTION_TYPES = ("epsilon", "v_prediction", "sample")
# The classes that each component may have. Code that comes with a stored pipeline is never run.
_SUPPORTED_CLASSES = {
    "unet": ("UNet2DModel", "UNet2DConditionModel"),
    "vae": ("AutoencoderKL", "AutoencoderTiny"),
    "vqvae": ("VQModel",),
    "text_encoder": ("CLIPTextModel",),
    "tokenizer": ("CLIPTokenizer", "CLIPTokenizerFast"),
    # These schedulers preserve variance. Only their noise schedule is used.
    "scheduler": tuple(
        f"{name}Scheduler"
        for name in (
            *("DDPM", "DDIM", "PNDM", "LMSDiscrete", "EulerDiscrete", "EulerAncestralDiscrete"),
            *("HeunDiscrete", "KDPM2Discrete", "KDPM2AncestralDiscrete", "DEISMultistep"),
            *("DPMSolverMultistep", "DPMSolverSinglestep", "DPMSolverSDE", "UniPCMultistep"),
        )
    ),
}
_IGNORED_COMPONENTS = ("safety_checker", "feature_extractor")
# If a U-Net's config sets any of these, it needs an input that we cannot supply.
_OTHER_CONDITIONING = (
    *("class_embed_type", "num_class_embeds", "addition_embed_type"),
    *("time_cond_proj_dim", "encoder_hid_dim_type"),
)
# huggingface_hub's errors for a missing file. Its versions keep them in different modules.
_FILE_NOT_ON_HUB = ("EntryNotFoundError", "RemoteEntryNotFoundError")
_CURE = (
    "Give an unconditional U-Net over pixels or over an autoencoder's code, such as "
    "google/ddpm-cifar10-32, or a pipeline of the form of Stable Diffusion 1 or 2."
)


@dataclass(frozen=True)
class ComponentConfig:
    """One component of a pipeline, such as its U-Net: its class, its config and its subfolder."""

    class_name: str
    config: Mapping[str, Any]
    subfolder: str = ""


@dataclass(frozen=True)
class PipelineConfig:
    """The components of a pipeline. `name` is its folder, its hub name, or an object's class."""

    name: str
    components: Mapping[str, ComponentConfig]

    @property
    def state_shape(self) -> tuple[int, ...]:
        """The (channels, height, width) that the U-Net denoises."""
        unet = self.components["unet"].config
        size = unet["sample_size"]
        return unet["in_channels"], *((size, size) if isinstance(size, int) else size)

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The (channels, height, width) of the finished images."""
        autoencoder = self.components.get("vae") or self.components.get("vqvae")
        if autoencoder is None:
            return self.state_shape
        config = autoencoder.config
        stages = config.get("decoder_block_out_channels") or config["block_out_channels"]
        upscaling = 2 ** (len(stages) - 1)
        return config["out_channels"], *(upscaling * side for side in self.state_shape[1:])


def read_pipeline_config(location: str) -> PipelineConfig:
    """Describe and check the pipeline in a folder, or under a name on the Hugging Face hub."""
    index = _read_json(location, INDEX)
    if index is None:
        raise UserError(f"{location} has no {INDEX}, so it is not a diffusers pipeline. {_CURE}")
    # The index lists a component as [library, class], and an absent one as [null, null].
    class_names = {
        name: entry[-1]
        for name, entry in index.items()
        if isinstance(entry, list) and entry and entry[-1] and name not in _IGNORED_COMPONENTS
    }
    _require_supported_components(location, class_names)
    components = {
        name: _read_component(location, name, class_name)
        for name, class_name in class_names.items()
    }
    return _checked(PipelineConfig(location, components))


def config_of_pipeline(pipeline: Any) -> PipelineConfig:
    """Describe and check a `DiffusionPipeline` that is in memory."""
    pipeline_name = type(pipeline).__name__
    class_names = {
        name: type(component).__name__
        for name, component in pipeline.components.items()
        if component is not None and name not in _IGNORED_COMPONENTS
    }
    _require_supported_components(pipeline_name, class_names)
    components = {
        name: ComponentConfig(
            class_name, {} if name in TEXT_COMPONENTS else getattr(pipeline, name).config
        )
        for name, class_name in class_names.items()
    }
    return _checked(PipelineConfig(pipeline_name, components))


def _require_supported_components(pipeline: str, class_names: Mapping[str, str]) -> None:
    for name, class_name in class_names.items():
        if class_name not in _SUPPORTED_CLASSES.get(name, ()):
            raise _unsupported(pipeline, f"has a {class_name} as its {name}")
    needed = ["unet", "scheduler"]
    if class_names.get("unet") == "UNet2DConditionModel":
        needed += TEXT_COMPONENTS
    if missing := [name for name in needed if name not in class_names]:
        raise _unsupported(pipeline, f"has no {missing[0]}")


def _checked(pipeline: PipelineConfig) -> PipelineConfig:
    try:
        _require_supported_settings(pipeline)
    except (KeyError, TypeError) as error:
        raise UserError(
            f"The prior {pipeline.name} does not state its sizes ({type(error).__name__}: "
            f"{error}). Give its U-Net a sample_size."
        ) from None
    return pipeline


def _require_supported_settings(pipeline: PipelineConfig) -> None:
    name, unet = pipeline.name, pipeline.components["unet"].config
    for key in _OTHER_CONDITIONING:
        if unet.get(key) is not None:
            raise _unsupported(name, f"needs an input other than a prompt ({key})")
    if unet.get("time_embedding_type") == "fourier":
        raise _unsupported(name, "takes a noise level, not a time step")
    prediction = pipeline.components["scheduler"].config.get("prediction_type", "epsilon")
    if prediction not in _PREDICTION_TYPES:
        raise _unsupported(name, f"has the prediction type '{prediction}'")
    # A U-Net that also predicts its variance has twice as many outputs as inputs.
    if unet["out_channels"] not in (unet["in_channels"], 2 * unet["in_channels"]):
        raise _unsupported(name, "takes an image or a mask beside the noisy state")
    if len(shape := pipeline.image_shape) != 3 or shape[0] not in (1, 3):
        raise _unsupported(name, f"makes arrays of shape {shape}, not grey or colour images")


def _unsupported(pipeline: str, reason: str) -> UserError:
    return UserError(f"The prior {pipeline} {reason}, which is not supported. {_CURE}")


def _read_component(location: str, name: str, class_name: str) -> ComponentConfig:
    if name in TEXT_COMPONENTS:
        return ComponentConfig(class_name, {}, name)
    file = "scheduler_config.json" if name == "scheduler" else "config.json"
    # The oldest pipelines have no subfolders.
    for subfolder in (name, ""):
        if (config := _read_json(location, f"{subfolder}/{file}".lstrip("/"))) is not None:
            return ComponentConfig(class_name, config, subfolder)
    raise UserError(f"The prior {location} has no {name}/{file}. Download or save it again.")


def _read_json(location: str, file: str) -> dict[str, Any] | None:
    """Read one JSON file of a pipeline. Return None if the pipeline has no such file."""
    path = Path(location, file) if Path(location).is_dir() else _download(location, file)
    if path is None or not path.is_file():
        return None
    damaged = UserError(f"{file} of the prior {location} is damaged. Download or save it again.")
    try:
        document = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise damaged from error
    if not isinstance(document, dict):
        raise damaged
    return document


def _download(name: str, file: str) -> Path | None:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, file))
    except Exception as error:  # The hub's errors share no base class across its versions.
        # Offline, a file that does not exist cannot be told from one that is not in the cache.
        is_not_cached = type(error).__name__ == "LocalEntryNotFoundError" and file != INDEX
        if is_not_cached or type(error).__name__ in _FILE_NOT_ON_HUB:
            return None
        raise UserError(
            f"The prior {name} is not a folder, and cannot be fetched from the Hugging Face hub "
            f"({type(error).__name__}). Check the name and the connection; for a gated model, "
            "run `hf auth login`."
        ) from error
