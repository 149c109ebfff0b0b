"""`Prior`, the interface of the diffusion model that keeps a guided image looking natural."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from torch import Tensor, nn

Denoiser = Callable[[Tensor, Tensor, Tensor], Tensor]
"""Estimates clean states from noisy states, the time, and the states' rows in the whole batch."""


class Prior(nn.Module, ABC):
    """A diffusion model, as the sampler of `boundary` and `controversial` uses it.

    The *state* is whatever is diffused: the pixels themselves, or a latent code. Time runs from
    0 (clean) to 1 (pure noise). A noisy state is √ᾱ·clean + √(1 - ᾱ)·noise, where the noise is
    standard normal and ᾱ is `alpha_bar(time)`.

    To use a diffusion model of your own, write a subclass and pass an instance as `prior=`:

    - Set `state_shape` and `image_shape`.
    - Write `alpha_bar`, `denoise`, `encode` and `decode`. They take and return float32 tensors,
      treat each image of a batch by itself, and draw no random numbers.
    - Let gradients pass through `denoise` and `decode`, since guidance follows them.
    - Keep your networks as attributes and other tensors as buffers, so that they can be moved
      to a GPU. duckrabbit works on a `copy.deepcopy` of the instance, which stays as it is.

    Attributes:
        state_shape: The shape of one state.
        image_shape: The (channels, height, width) of one image, with 1 channel or 3.
        detail_shape: The shape of one image's *detail*, if the prior has any. This is an offset
            inside the decoder, with which guidance can retouch an image in ways that the state
            cannot express. It is zero for an ordinary sample.
        first_time: The time at which sampling starts from pure noise.
        takes_prompt: Whether the prior follows a text. If so, write `prompted` too.
        name: What a stimulus set calls the prior. By default it is the name of the class.
        source: The text from which `load_prior` can load this prior again, or None if the prior
            exists only in memory.

    Example:
        A prior under which all pixels are independent and normal. For these, the best estimate
        of the clean image is known exactly, so it needs no network.

        >>> import torch
        >>> import duckrabbit as dr
        >>> class WhiteNoise(dr.Prior):
        ...     state_shape = image_shape = (1, 28, 28)
        ...     def alpha_bar(self, time):
        ...         return torch.cos(time * torch.pi / 2) ** 2
        ...     def denoise(self, state, time):
        ...         return self.alpha_bar(time).sqrt().view(-1, 1, 1, 1) * state
        ...     def encode(self, pixels):
        ...         return 4 * (pixels - 0.5)
        ...     def decode(self, state, detail=0.0):
        ...         return (state / 4 + 0.5).clamp(0, 1)
        >>> prior = dr.load_prior(WhiteNoise())  # This checks it, as `synthesize` would.
        >>> prior.name, prior.image_shape
        ('WhiteNoise', (1, 28, 28))
    """

    state_shape: tuple[int, ...]
    image_shape: tuple[int, ...]
    detail_shape: tuple[int, ...] = (0,)
    first_time: float = 0.7
    takes_prompt: bool = False
    name: str = ""
    source: str | None = None

    def __init__(self) -> None:
        super().__init__()
        self.name = self.name or type(self).__name__

    @abstractmethod
    def alpha_bar(self, time: Tensor) -> Tensor:
        """Return ᾱ, the share of a noisy state's variance that is signal.

        Args:
            time: Times from 0 to 1, in a tensor of any shape.

        Returns:
            ᾱ for each time. It falls from about 1 at time 0 to about 0 at time 1.
        """

    @abstractmethod
    def denoise(self, state: Tensor, time: Tensor) -> Tensor:
        """Estimate the clean states from noisy ones, differentiably.

        Args:
            state: Noisy states, (n, *state_shape).
            time: The time of each state, (n,), or one time for all, (1,).

        Returns:
            The clean states (not the noise), (n, *state_shape).
        """

    @abstractmethod
    def encode(self, pixels: Tensor) -> Tensor:
        """Turn images into clean states. Sampling near given images starts from these.

        Args:
            pixels: Images in [0, 1], (n, *image_shape).

        Returns:
            The states, (n, *state_shape).
        """

    @abstractmethod
    def decode(self, state: Tensor, detail: Tensor | float = 0.0) -> Tensor:
        """Turn clean states into images, differentiably.

        Args:
            state: Clean states, (n, *state_shape).
            detail: Offsets, (n, *detail_shape), or 0. A prior that has no detail ignores this.

        Returns:
            Images in [0, 1], (n, *image_shape).
        """

    def prompted(self, prompts: Sequence[str], weight: float) -> Denoiser:
        """Return the denoiser for a batch of prompts. By default the prompts are ignored.

        Args:
            prompts: One text for each image of the batch.
            weight: The scale of classifier-free guidance.

        Returns:
            A function `(state, time, rows)` that does as `denoise`. Finished images leave the
            batch, so `rows`, (n,), gives the index of each state's prompt.
        """
        return lambda state, time, rows: self.denoise(state, time)
