"""`Classifier`, the interface through which duckrabbit uses any network that labels images.

Throughout the package, *images* are 8-bit arrays as they are stored, (n, height, width) or
(n, height, width, 3). *Pixels* are what a network takes: a float tensor in [0, 1],
(n, channels, height, width). `to_pixels` and `to_images` convert between the two.
"""

import math
from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from duckrabbit.core.errors import UserError
from duckrabbit.core.interrupt import raise_if_cancelled
from duckrabbit.core.labels import Labels
from duckrabbit.models.base.device import ShrinkingBatch, full_precision, is_out_of_memory
from duckrabbit.models.base.user_images import as_uniform_batches
from duckrabbit.stimuli.arrays import ImageBatch, Pixels, batch_as_array
from duckrabbit.stimuli.convert import Framing

# Scoring only this many pixel values at once keeps a large network's activations in the cache.
_VALUES_PER_BATCH = 8 * 3 * 224 * 224
# The shares of red, green and blue in grey (ITU-R 601), which Pillow uses too.
_LUMA_WEIGHTS = (0.299, 0.587, 0.114)
_LAYERS_WITH_A_TRAINING_MODE = (
    nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm,
    nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d, nn.AlphaDropout, nn.FeatureAlphaDropout,
)  # fmt: skip


class Classifier(nn.Module):
    """A network, together with its labels, its input shape and its normalisation.

    Wrap your own network in one to use it wherever a model is taken. duckrabbit does not change
    the network: it keeps its weights, its mode, its device and its `requires_grad`.

    Args:
        network: A module on the CPU and in evaluation mode. It takes normalised pixels,
            (n, channels, height, width), and returns logits, (n, labels), without a softmax.
        labels: One label for each output, in order. Each is turned into text.
        shape: The (channels, height, width) that the network takes, with 1 channel or 3.
        name: The name under which the model's scores are stored and reported.
        mean: What is subtracted from pixels in [0, 1]: one value, or one for each channel.
        std: What the pixels are then divided by: one value, or one for each channel.
        framing: How a photograph of another size is resized and cropped. By default it is
            resized to cover the input, and its centre is kept. To do as a published model
            does, pass that model's `framing`.

    Attributes:
        labels: The classes. Files store their `ids`, and people read their `names`.
        source: The text from which `load_model` can load this model again, or None if the
            model exists only in memory.

    Example:
        >>> import numpy as np
        >>> import torch
        >>> import duckrabbit as dr
        >>> two_pixels = torch.nn.Flatten().eval()  # Each pixel is the logit of one class.
        >>> model = dr.Classifier(two_pixels, ["left", "right"], (1, 1, 2), name="brighter side")
        >>> model.labels.ids
        ('left', 'right')
        >>> model.probabilities(np.array([[[1.0, 0.0]]])).round(2)
        array([[0.73, 0.27]])
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        network: nn.Module,
        labels: Labels | Iterable[object],
        shape: Sequence[int],
        *,
        name: str = "unnamed",
        mean: Sequence[float] = (0.0,),
        std: Sequence[float] = (1.0,),
        framing: Framing | None = None,
    ) -> None:
        super().__init__()
        self.network = network
        self.labels = labels if isinstance(labels, Labels) else Labels.of(labels)
        self.shape = tuple(shape)
        self.name = name
        self.framing = framing or Framing()
        self.source: str | None = None
        self._needs_contiguous_input = False
        images_that_fit = _VALUES_PER_BATCH // max(1, math.prod(shape))
        self.batch = ShrinkingBatch(max(1, min(256, images_that_fit)))
        for key, values in (("mean", mean), ("std", std)):
            per_channel = torch.as_tensor(values, dtype=torch.float32).reshape(-1, 1, 1)
            self.register_buffer(key, per_channel, persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        """Compute logits, with gradients. Call the model itself, as in `model(pixels)`.

        Args:
            pixels: A float tensor in [0, 1], (n, channels, height, width). The range is not
                checked here, as it is by `probabilities`. Pixels of another shape than the
                model's are resized without cropping.

        Returns:
            The logits, (n, labels).
        """
        raise_if_cancelled()
        if not (isinstance(pixels, Tensor) and pixels.is_floating_point() and pixels.ndim == 4):
            raise UserError(
                f"The model {self.name} is called with a float tensor in [0, 1], (n, channels, "
                "height, width). To score images in any other form, call its `probabilities`."
            )
        if pixels.shape[1:] != self.shape:
            pixels = resized(pixels, self.shape)
        return self._run_network((pixels - self.mean) / self.std)

    def _run_network(self, inputs: Tensor) -> Tensor:
        """Run the network on inputs as they lie in memory or, if it cannot take that, on a copy.

        Colour images lie in memory with their channels last, and a CPU convolves them faster that
        way. But a network that flattens with `view` fails unless its input is contiguous.
        """
        if not (self._needs_contiguous_input or inputs.is_contiguous()):
            try:
                return cast(Tensor, self.network(inputs))
            except RuntimeError as error:
                if is_out_of_memory(error):
                    raise
                # An error that has another cause is raised again by the call below.
                self._needs_contiguous_input = True
        return cast(Tensor, self.network(inputs.contiguous()))

    @torch.no_grad()
    def probabilities(self, images: "ImageBatch | Image.Image") -> NDArray[np.float64]:
        """Compute the probability of each label for each image, always in full precision.

        A PIL image is treated as a photograph, and scores as it would after `import_images`:
        it is turned upright, converted to sRGB, and resized and cropped as the model's `framing`
        says. An array or a tensor is treated as a finished stimulus, and scores as it would in
        a set: if it is not at the model's size, it is resized without cropping. In both,
        transparent parts are black.

        Args:
            images: An array or a tensor whose first axis counts the images, with the channels
                first, last or absent; a list of arrays, tensors or PIL images, whose sizes may
                differ; or one PIL image. Values are uint8 from 0 to 255, or floats from 0 to 1,
                which are not rounded. Do not normalise them. Values or a layout that could be
                read in two ways are refused.

        Returns:
            An array, (images, labels), whose rows sum to 1. The columns follow `labels.ids`.
        """
        if self.network.training and has_layers_in_training_mode(self.network):
            raise UserError(f"The model {self.name} is in training mode. Call .eval() on it first.")
        logits: list[Tensor] = []
        with full_precision():
            for batch in as_uniform_batches(images, self.shape, self.framing):
                logits += self.batch.map(lambda part: self(_channels_first(part)), batch)
        if not logits:
            return np.empty((0, len(self.labels)))
        return torch.cat(logits).double().softmax(1).numpy()


class Ensemble(nn.Module):
    """Averages the probabilities of networks with the same outputs, and returns the logarithm."""

    def __init__(self, members: Iterable[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, pixels: Tensor) -> Tensor:
        return log_mean([member(pixels).log_softmax(1) for member in self.members])


def has_layers_in_training_mode(network: nn.Module) -> bool:
    """Say whether a network would apply dropout, or normalise by the statistics of the batch."""
    return any(
        layer.training and isinstance(layer, _LAYERS_WITH_A_TRAINING_MODE)
        for layer in network.modules()
    )


def resized(pixels: Tensor, shape: Sequence[int]) -> Tensor:
    """Give a batch another (channels, height, width), differentiably and without cropping."""
    if pixels.shape[1] == 3 and shape[0] == 1:
        pixels = torch.einsum("nchw,c->nhw", pixels, pixels.new_tensor(_LUMA_WEIGHTS))[:, None]
    if pixels.shape[2:] != tuple(shape[1:]):
        pixels = nn.functional.interpolate(pixels, shape[1:], mode="bilinear", antialias=True)
    return pixels.expand(-1, shape[0], -1, -1)


def log_mean(log_values: Sequence[Tensor]) -> Tensor:
    """Return the logarithm of the mean of tensors that are given as logarithms."""
    return torch.stack(list(log_values)).logsumexp(0) - math.log(len(log_values))


def to_pixels(images: Pixels) -> Tensor:
    """Turn 8-bit images, or floats in [0, 1], into the batch of pixels that a model takes."""
    if images.dtype != np.uint8:
        images = batch_as_array(images, "`images=`")
    return _channels_first(images)


def to_images(pixels: Tensor) -> NDArray[np.uint8]:
    """Round a batch of pixels to 8-bit images. This is the inverse of `to_pixels`."""
    images = (pixels.detach().clamp(0, 1) * 255).round().to(torch.uint8).permute(0, 2, 3, 1)
    return images.squeeze(3).numpy()


def _channels_first(images: Pixels) -> Tensor:
    """Do the work of `to_pixels`, for images whose range and layout have been checked."""
    # torch cannot read an array that runs backwards, as `images[..., ::-1]` does.
    values = torch.tensor(np.ascontiguousarray(images))
    values = values[:, None] if values.ndim == 3 else values.permute(0, 3, 1, 2)
    pixels = values / 255 if values.dtype == torch.uint8 else values
    # With an alpha channel, transparent parts become black, as in `import_images`.
    return pixels[:, :3] * pixels[:, 3:] if pixels.shape[1] == 4 else pixels
