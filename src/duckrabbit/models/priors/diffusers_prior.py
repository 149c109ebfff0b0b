"""A diffusers pipeline as a prior. Its networks and schedule are used, and its sampler is not."""

import math
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from duckrabbit.core.errors import UserError
from duckrabbit.models.base.prior import Denoiser, Prior
from duckrabbit.models.io.transformers_models import quiet
from duckrabbit.models.priors.diffusers_config import Part, Pipeline

# Noise 13 times as strong as the signal: little but an image's mean colour shows through it.
_NOISIEST = 0.95


class PipelinePrior(Prior):
    """A U-Net over pixels in [-1, 1], or over the scaled code of an autoencoder.

    A time t stands for the model's own time step whose ᾱ is nearest to cos²(πt/2), so one setting
    means the same amount of noise under every schedule.
    """

    signals: Tensor
    times: Tensor
    # Each is None where the pipeline has no such part.
    autoencoder: Any
    text_encoder: Any
    tokenizer: Any

    def __init__(self, pipeline: Pipeline, parts: dict[str, Any]) -> None:
        super().__init__()
        self.state_shape, self.image_shape = pipeline.state_shape, pipeline.image_shape
        self.unet, self.autoencoder = parts["unet"], parts.get("vae") or parts.get("vqvae")
        self.text_encoder, self.tokenizer = parts.get("text_encoder"), parts.get("tokenizer")
        self.takes_prompt = pipeline.parts["unet"].kind == "UNet2DConditionModel"
        self.prediction = parts["scheduler"].config.prediction_type
        signals = torch.as_tensor(parts["scheduler"].alphas_cumprod).float()
        self.register_buffer("signals", signals.clamp(1e-8, 1 - 1e-6))
        self.register_buffer("times", self.signals.sqrt().acos() * 2 / math.pi)
        self.first_time = min(_NOISIEST, float(self.times[-1]))

    def timestep(self, time: Tensor) -> Tensor:
        """Return the model's own time step for each time."""
        return (self.times - time.to(self.times.device)[..., None]).abs().argmin(-1)

    def alpha_bar(self, time: Tensor) -> Tensor:
        return self.signals[self.timestep(time)]

    def denoise(self, state: Tensor, time: Tensor) -> Tensor:
        rows = torch.arange(len(state))
        return self.prompted([""] * len(state), 1.0)(state, time, rows)

    def prompted(self, prompts: Sequence[str], weight: float) -> Denoiser:
        if not self.takes_prompt:
            return lambda state, time, rows: self._clean(state, time, self._predict(state, time))
        texts = list(dict.fromkeys(["", *prompts]))
        read, which = self._read(texts), torch.tensor([texts.index(text) for text in prompts])

        def denoise(state: Tensor, time: Tensor, rows: Tensor) -> Tensor:
            own = which[rows.cpu()]
            output = self._predict(state, time, read[own])
            if weight != 1 and own.any():  # Classifier-free guidance (Ho & Salimans 2022).
                output = self._predict(state, time, read[0 * own]).lerp(output, weight)
            return self._clean(state, time, output)

        return denoise

    def encode(self, pixels: Tensor) -> Tensor:
        if self.autoencoder is None:
            return 2 * pixels - 1
        encoded = self.autoencoder.encode(2 * pixels - 1, return_dict=False)[0]
        code: Tensor = encoded if isinstance(encoded, Tensor) else encoded.mode()
        scale, shift = self._code_scale()
        return (code.float() - shift) * scale

    def decode(self, state: Tensor, detail: Tensor | float = 0.0) -> Tensor:
        if self.autoencoder is not None:
            scale, shift = self._code_scale()
            state = self.autoencoder.decode(state / scale + shift, return_dict=False)[0].float()
        return ((state + 1) / 2).clamp(0, 1)

    def _code_scale(self) -> tuple[float, float]:
        config = self.autoencoder.config
        return config.scaling_factor, config.get("shift_factor") or 0.0

    def _read(self, texts: list[str]) -> Tensor:
        most = self.text_encoder.config.max_position_embeddings
        tokens = self.tokenizer(texts, padding="max_length", max_length=most).input_ids
        for text, ids in zip(texts, tokens, strict=True):
            if len(ids) > most:
                raise UserError(
                    f"The prompt '{text}' has {len(ids)} tokens, and the prior {self.name} reads "
                    f"{most}. Shorten it."
                )
        read: Tensor = self.text_encoder(torch.tensor(tokens).to(self.times.device))[0]
        return read

    def _predict(self, state: Tensor, time: Tensor, *text: Tensor) -> Tensor:
        output: Tensor = self.unet(state, self.timestep(time).expand(len(state)), *text).sample
        return output[:, : state.shape[1]].float()

    def _clean(self, state: Tensor, time: Tensor, output: Tensor) -> Tensor:
        signal = self.alpha_bar(time).view(-1, 1, 1, 1)
        keep, add = signal.sqrt(), (1 - signal).sqrt()
        if self.prediction == "epsilon":
            output = (state - add * output) / keep
        elif self.prediction == "v_prediction":
            output = keep * state - add * output
        return output.clamp(-1, 1) if self.autoencoder is None else output


def load_pipeline(pipeline: Pipeline) -> PipelinePrior:
    """Load a pipeline's parts, frozen and in full precision, from safetensors files alone."""
    libraries = ["diffusers"]
    if "text_encoder" in pipeline.parts:
        if find_spec("transformers") is None:
            raise UserError(
                f"The prior {pipeline.place} needs the transformers package. "
                "Run: pip install transformers"
            )
        libraries.append("transformers")
    # Building draws throw-away weights, which must not advance the caller's generator.
    with ExitStack() as stack, torch.random.fork_rng(devices=[]):
        # These libraries warn of each other's deprecations, which a user cannot mend.
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        for library in libraries:
            stack.enter_context(quiet(import_module(f"{library}.utils.logging")))
        parts = {name: _load(pipeline.place, name, part) for name, part in pipeline.parts.items()}
    prior = PipelinePrior(pipeline, parts).float()
    prior.to(memory_format=torch.channels_last)
    return prior.eval().requires_grad_(False)


def _load(place: str, name: str, part: Part) -> Any:
    text = name in ("text_encoder", "tokenizer")
    kind = getattr(import_module("transformers" if text else "diffusers"), part.kind)
    try:
        if name == "scheduler":
            return kind.from_config(dict(part.config))
        if name == "tokenizer":
            return kind.from_pretrained(place, subfolder=part.subfolder)
        network, report = kind.from_pretrained(
            place, subfolder=part.subfolder or None, use_safetensors=True, output_loading_info=True
        )
    except Exception as error:
        reason = (str(error).strip().splitlines() or [""])[0][:200]
        raise UserError(
            f"Cannot load the {name} of the prior {place} ({type(error).__name__}: {reason}). "
            "Weights must be whole and in safetensors files, since loading a pickle can run code."
        ) from error
    if missing := sorted(report["missing_keys"]):
        raise UserError(
            f"The {name} of the prior {place} has no weights for {missing[0]}, so its images "
            "would be noise. Download or save it again."
        )
    return network
