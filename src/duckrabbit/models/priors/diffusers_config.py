"""What a diffusers pipeline consists of, read from its small JSON files before any weights are."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from duckrabbit.core.errors import UserError

INDEX = "model_index.json"
PREDICTIONS = ("epsilon", "v_prediction", "sample")
_SUPPORTED = (
    "Give an unconditional U-Net over pixels or over an autoencoder's code, such as "
    "google/ddpm-cifar10-32, or a pipeline of the form of Stable Diffusion 1 or 2."
)
# Each part's known classes. A pipeline's own code is never run.
_PARTS = {
    "unet": ("UNet2DModel", "UNet2DConditionModel"),
    "vae": ("AutoencoderKL", "AutoencoderTiny"),
    "vqvae": ("VQModel",),
    "text_encoder": ("CLIPTextModel",),
    "tokenizer": ("CLIPTokenizer", "CLIPTokenizerFast"),
    # The variance-preserving ones. Only their noise schedule is used.
    "scheduler": tuple(
        f"{name}Scheduler"
        for name in (
            *("DDPM", "DDIM", "PNDM", "LMSDiscrete", "EulerDiscrete", "EulerAncestralDiscrete"),
            *("HeunDiscrete", "KDPM2Discrete", "KDPM2AncestralDiscrete", "DEISMultistep"),
            *("DPMSolverMultistep", "DPMSolverSinglestep", "DPMSolverSDE", "UniPCMultistep"),
        )
    ),
}
_UNUSED = ("safety_checker", "feature_extractor")
_CONDITIONS = (
    *("class_embed_type", "num_class_embeds", "addition_embed_type"),
    *("time_cond_proj_dim", "encoder_hid_dim_type"),
)


@dataclass(frozen=True)
class Part:
    """One part of a pipeline: its class, its settings, and the subfolder that holds it."""

    kind: str
    config: Mapping[str, Any]
    subfolder: str


@dataclass(frozen=True)
class Pipeline:
    """A pipeline at `place`, a folder or a hub name, that the sampler can use."""

    place: str
    parts: Mapping[str, Part]

    @property
    def autoencoder(self) -> Part | None:
        return self.parts.get("vae") or self.parts.get("vqvae")

    @property
    def state_shape(self) -> tuple[int, ...]:
        unet = self.parts["unet"].config
        size = unet["sample_size"]
        return unet["in_channels"], *((size, size) if isinstance(size, int) else size)

    @property
    def image_shape(self) -> tuple[int, ...]:
        if self.autoencoder is None:
            return self.state_shape
        config = self.autoencoder.config
        stages = config.get("decoder_block_out_channels") or config["block_out_channels"]
        growth = 2 ** (len(stages) - 1)
        return config["out_channels"], *(growth * side for side in self.state_shape[1:])


def read_pipeline(place: str) -> Pipeline:
    """Read a pipeline's description, and refuse one that the sampler would get wrong."""
    index = _read(place, INDEX)
    if index is None:
        raise UserError(f"{place} has no {INDEX}, so it is no diffusers pipeline. {_SUPPORTED}")
    kinds = {
        name: entry[-1]
        for name, entry in index.items()
        if isinstance(entry, list) and entry and entry[-1] and name not in _UNUSED
    }
    for name, kind in kinds.items():
        if kind not in _PARTS.get(name, ()):
            raise _unsupported(place, f"has a {kind} as its {name}")
    needed = ["unet", "scheduler"]
    if kinds.get("unet") == "UNet2DConditionModel":
        needed += ["text_encoder", "tokenizer"]
    if missing := [name for name in needed if name not in kinds]:
        raise _unsupported(place, f"has no {missing[0]}")
    pipeline = Pipeline(place, {name: _part(place, name, kind) for name, kind in kinds.items()})
    try:
        _require_supported(pipeline)
    except (KeyError, TypeError) as error:
        raise UserError(
            f"The prior {place} does not state its sizes ({type(error).__name__}: {error}). "
            "Give its U-Net a sample_size, and save it again with save_pretrained."
        ) from None
    return pipeline


def _require_supported(pipeline: Pipeline) -> None:
    place, unet = pipeline.place, pipeline.parts["unet"].config
    for key in _CONDITIONS:
        if unet.get(key) is not None:
            raise _unsupported(place, f"needs an input other than a prompt ({key})")
    if unet.get("time_embedding_type") == "fourier":
        raise _unsupported(place, "takes a noise level, not a time step")
    prediction = pipeline.parts["scheduler"].config.get("prediction_type", "epsilon")
    if prediction not in PREDICTIONS:
        raise _unsupported(place, f"has the prediction type '{prediction}'")
    # A U-Net that also predicts its variance has twice the outputs.
    if unet["out_channels"] not in (unet["in_channels"], 2 * unet["in_channels"]):
        raise _unsupported(place, "takes an image or a mask beside the noisy state")
    if len(shape := pipeline.image_shape) != 3 or shape[0] not in (1, 3):
        raise _unsupported(place, f"makes arrays of shape {shape}, not grey or colour images")


def _part(place: str, name: str, kind: str) -> Part:
    if name in ("tokenizer", "text_encoder"):
        return Part(kind, {}, name)
    file = "scheduler_config.json" if name == "scheduler" else "config.json"
    # The oldest pipelines keep all their files side by side.
    for subfolder in (name, ""):
        if (config := _read(place, f"{subfolder}/{file}".lstrip("/"))) is not None:
            return Part(kind, config, subfolder)
    raise UserError(f"The prior {place} has no {name}/{file}. Download or save it again.")


def _read(place: str, file: str) -> dict[str, Any] | None:
    path = Path(place, file) if Path(place).is_dir() else _download(place, file)
    if path is None or not path.is_file():
        return None
    try:
        document = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError:
        document = None
    if not isinstance(document, dict):
        raise UserError(f"{file} of the prior {place} is damaged. Download or save it again.")
    return document


def _download(name: str, file: str) -> Path | None:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, file))
    except Exception as error:
        # Offline, a file that does not exist cannot be told from one that is out of reach.
        if file != INDEX or type(error).__name__ in _ABSENT:
            return None
        raise UserError(
            f"The prior {name} is not a folder, and cannot be fetched from the Hugging Face hub "
            f"({type(error).__name__}). Check the name and the connection; for a gated model, "
            "run `hf auth login`."
        ) from error


_ABSENT = ("EntryNotFoundError", "RemoteEntryNotFoundError")


def _unsupported(place: str, reason: str) -> UserError:
    return UserError(f"The prior {place} {reason}, which is not supported. {_SUPPORTED}")
