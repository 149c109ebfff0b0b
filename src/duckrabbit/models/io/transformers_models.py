"""Image classifiers of the transformers library."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from torch import Tensor, nn

from duckrabbit.core.errors import UserError
from duckrabbit.core.labels import Labels
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.stimuli.convert import Framing

# Pillow's numbers for its filters, as image processors store them.
_FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")


class _Logits(nn.Module):
    def __init__(self, inner: nn.Module, reverse_channels: bool) -> None:
        super().__init__()
        self.inner, self.reverse_channels = inner, reverse_channels

    def forward(self, pixels: Tensor) -> Tensor:
        values = pixels.flip(1) if self.reverse_channels else pixels
        logits: Tensor = self.inner(pixel_values=values).logits
        return logits


def load_transformers(name: str, labelled: Callable[[Iterable[str]], Labels]) -> Classifier:
    """Load OWNER/NAME from its safetensors weights. No code of the checkpoint's is run."""
    if find_spec("transformers") is None:
        raise UserError(f"hf/{name} needs the transformers package. Run: pip install transformers")
    import transformers

    with quiet(transformers.utils.logging):
        network, report = transformers.AutoModelForImageClassification.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    if missing := sorted(k for k in report["missing_keys"] if "num_batches_tracked" not in k):
        raise UserError(
            f"hf/{name} has no trained weights for {missing[0]}, so its answers would be random. "
            "Give a checkpoint that was trained for image classification."
        )
    config = network.config
    labels = labelled(config.id2label[index] for index in range(config.num_labels))
    shape, mean, std, reverse = _measure(processor, name)
    inner = _Logits(network.float(), reverse)
    return Classifier(
        inner, labels, shape, mean=mean, std=std, framing=_framing(processor, shape[1])
    )


def _measure(processor: Any, name: str) -> tuple[list[int], list[float], list[float], bool]:
    """Find the input shape and the normalisation from what the processor does to plain colours.

    Its settings would do for most models, but several normalise twice or reverse the channels.
    """
    from PIL import Image

    black, white, red = (
        processor(Image.new("RGB", (256, 256), colour), return_tensors="pt")["pixel_values"][0]
        for colour in ("black", "white", "red")
    )
    if black.ndim != 3 or len(black) != 3:
        raise UserError(f"hf/{name} does not take one colour image. Wrap it in a file.py:function.")
    low, high, probe = (x[:, x.shape[1] // 2, x.shape[2] // 2] for x in (black, white, red))
    std = 1 / (high - low)
    mean = -low * std
    reverse = bool((probe * std + mean)[2] > 0.5)
    if reverse:
        mean, std = mean.flip(0), std.flip(0)
    # Rounded, since these enter the hash by which a set recognises its model on other machines.
    means, stds = ([round(float(value), 5) + 0.0 for value in x] for x in (mean, std))
    return list(black.shape), means, stds, reverse


def _framing(processor: Any, side: int) -> Framing:
    resample = _FILTERS[int(getattr(processor, "resample", None) or 2)]
    size = dict(getattr(processor, "size", None) or {})
    share = getattr(processor, "crop_pct", None)
    if share and side < 384:  # ConvNeXt's processor, which ResNets use too, warps larger images.
        return Framing(share, resample)
    if not share and (edge := size.get("shortest_edge")):
        return Framing(min(side / edge, 1.0), resample)
    return Framing(min(side / (size.get("height") or side), 1.0), resample, squash=True)


@contextmanager
def quiet(logging: Any) -> Iterator[None]:
    """Silence the logging module of transformers or diffusers, and its progress bars."""
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
