"""A diffusers pipeline as a prior. We use its networks and noise schedule, but not its sampler."""

import math
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from duckrabbit.core.errors import UserError
from duckrabbit.models.base.prior import Denoiser, Prior
from duckrabbit.models.io.libraries import only_errors_logged, summarise_error
from duckrabbit.models.priors.diffusers_config import (
    TEXT_COMPONENTS,
    ComponentConfig,
    PipelineConfig,
)

# At this time the noise is 13 times as strong as the signal, and hides nearly everything but the
# mean colour.
_LATEST_FIRST_TIME = 0.95


class DiffusersPrior(Prior):
    """A U-Net that denoises pixels in [-1, 1], or the scaled code of an autoencoder.

    Our time t stands for the pipeline's time step whose ᾱ is nearest to cos²(πt/2). A setting
    therefore means the same amount of noise under every schedule.
    """

    # For each of the pipeline's time steps: its ᾱ, and our time that has this ᾱ.
    alpha_bars: Tensor
    times: Tensor
    # Each of these is None if the pipeline has no such component.
    autoencoder: Any
    text_encoder: Any
    tokenizer: Any

    def __init__(self, config: PipelineConfig, components: Mapping[str, Any]) -> None:
        super().__init__()
        self.name = config.name
        self.state_shape, self.image_shape = config.state_shape, config.image_shape
        self.unet = components["unet"]
        self.autoencoder = components.get("vae") or components.get("vqvae")
        self.text_encoder = components.get("text_encoder")
        self.tokenizer = components.get("tokenizer")
        self.takes_prompt = config.components["unet"].class_name == "UNet2DConditionModel"
        scheduler = components["scheduler"]
        self.prediction_type = scheduler.config.prediction_type
        alpha_bars = torch.as_tensor(scheduler.alphas_cumprod).float()
        self.register_buffer("alpha_bars", alpha_bars.clamp(1e-8, 1 - 1e-6))
        self.register_buffer("times", self.alpha_bars.sqrt().acos() * 2 / math.pi)
        self.first_time = min(_LATEST_FIRST_TIME, float(self.times[-1]))

    def timestep(self, time: Tensor) -> Tensor:
        """Return the pipeline's own time step for each of our times."""
        return (self.times - time.to(self.times.device)[..., None]).abs().argmin(-1)

    def alpha_bar(self, time: Tensor) -> Tensor:
        return self.alpha_bars[self.timestep(time)]

    def denoise(self, state: Tensor, time: Tensor) -> Tensor:
        rows = torch.arange(len(state))
        return self.prompted([""] * len(state), 1.0)(state, time, rows)

    def prompted(self, prompts: Sequence[str], weight: float) -> Denoiser:
        if not self.takes_prompt:
            return lambda state, time, rows: self._clean(state, time, self._run_unet(state, time))
        # Each distinct text is embedded once. Text 0 is the empty prompt.
        texts = list(dict.fromkeys(["", *prompts]))
        embeddings = self._embed(texts)
        text_of_row = torch.tensor([texts.index(prompt) for prompt in prompts])

        def denoise(state: Tensor, time: Tensor, rows: Tensor) -> Tensor:
            text = text_of_row[rows.cpu()]
            output = self._run_unet(state, time, embeddings[text])
            if weight != 1 and text.any():  # Classifier-free guidance (Ho & Salimans 2022).
                unprompted = self._run_unet(state, time, embeddings[torch.zeros_like(text)])
                output = unprompted.lerp(output, weight)
            return self._clean(state, time, output)

        return denoise

    def encode(self, pixels: Tensor) -> Tensor:
        if self.autoencoder is None:
            return 2 * pixels - 1
        encoded = self.autoencoder.encode(2 * pixels - 1, return_dict=False)[0]
        # A variational autoencoder returns a distribution over codes.
        code: Tensor = encoded if isinstance(encoded, Tensor) else encoded.mode()
        scale, shift = self._code_scale_and_shift()
        return (code.float() - shift) * scale

    def decode(self, state: Tensor, detail: Tensor | float = 0.0) -> Tensor:
        if self.autoencoder is not None:
            scale, shift = self._code_scale_and_shift()
            state = self.autoencoder.decode(state / scale + shift, return_dict=False)[0].float()
        return ((state + 1) / 2).clamp(0, 1)

    def _code_scale_and_shift(self) -> tuple[float, float]:
        config = self.autoencoder.config
        return config.scaling_factor, config.get("shift_factor") or 0.0

    def _embed(self, texts: list[str]) -> Tensor:
        """Return the text encoder's output, (texts, tokens, features)."""
        limit = self.text_encoder.config.max_position_embeddings
        tokens = self.tokenizer(texts, padding="max_length", max_length=limit).input_ids
        for text, ids in zip(texts, tokens, strict=True):
            if len(ids) > limit:
                raise UserError(
                    f"The prompt '{text}' has {len(ids)} tokens, and the prior {self.name} reads "
                    f"{limit}. Shorten it."
                )
        embeddings: Tensor = self.text_encoder(torch.tensor(tokens).to(self.times.device))[0]
        return embeddings

    def _run_unet(self, state: Tensor, time: Tensor, *text: Tensor) -> Tensor:
        """Return the U-Net's prediction, without the variance that some U-Nets predict too."""
        output: Tensor = self.unet(state, self.timestep(time).expand(len(state)), *text).sample
        return output[:, : state.shape[1]].float()

    def _clean(self, state: Tensor, time: Tensor, prediction: Tensor) -> Tensor:
        """Turn the U-Net's prediction (noise, velocity or clean state) into the clean state."""
        alpha_bar = self.alpha_bar(time).view(-1, 1, 1, 1)
        signal_scale, noise_scale = alpha_bar.sqrt(), (1 - alpha_bar).sqrt()
        if self.prediction_type == "epsilon":
            clean = (state - noise_scale * prediction) / signal_scale
        elif self.prediction_type == "v_prediction":
            clean = signal_scale * state - noise_scale * prediction
        else:
            clean = prediction
        return clean.clamp(-1, 1) if self.autoencoder is None else clean


def load_components(config: PipelineConfig) -> dict[str, Any]:
    """Load the components of a stored pipeline. Weights are read from safetensors files only."""
    libraries = ["diffusers"]
    if "text_encoder" in config.components:
        if find_spec("transformers") is None:
            raise UserError(
                f"The prior {config.name} needs the transformers package. "
                "Run: pip install transformers"
            )
        libraries.append("transformers")
    # Building a network draws random weights, which must not advance the caller's generator.
    with ExitStack() as stack, torch.random.fork_rng(devices=[]):
        # These libraries warn about each other's deprecations, which a user cannot mend.
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        for library in libraries:
            stack.enter_context(only_errors_logged(library))
        return {
            name: _load_component(config.name, name, component)
            for name, component in config.components.items()
        }


def _load_component(location: str, name: str, component: ComponentConfig) -> Any:
    library = import_module("transformers" if name in TEXT_COMPONENTS else "diffusers")
    component_class = getattr(library, component.class_name)
    try:
        if name == "scheduler":
            return component_class.from_config(dict(component.config))
        if name == "tokenizer":
            return component_class.from_pretrained(location, subfolder=component.subfolder)
        network, report = component_class.from_pretrained(
            location,
            subfolder=component.subfolder or None,
            use_safetensors=True,
            output_loading_info=True,
        )
    except Exception as error:  # The libraries raise many kinds, for downloads and for files.
        raise UserError(
            f"Cannot load the {name} of the prior {location} ({summarise_error(error)}). "
            "Weights must be whole and in safetensors files, since loading a pickle can run code."
        ) from error
    if missing := sorted(report["missing_keys"]):
        raise UserError(
            f"The {name} of the prior {location} has no weights for {missing[0]}, so its images "
            "would be noise. Download or save it again."
        )
    return network
