"""The model folder: `model.json` beside `weights.safetensors`. Nothing is pickled."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.json_files import read_versioned_json, write_json
from duckrabbit.core.labels import Labels
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.prior import LatentPrior, Prior
from duckrabbit.models.networks.architectures import build_network

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parents[1] / "weights"
CARD = "model.json"
WEIGHTS = "weights.safetensors"
_CURE = "Name a folder that `duckrabbit train` or `align` wrote, or train the model again."
_DAMAGED = (
    ArithmeticError, AttributeError, LookupError, OSError, RuntimeError, SafetensorError,
    TypeError, ValueError,
)  # fmt: skip


def build_model(card: Mapping[str, Any]) -> Classifier | Prior:
    """Build the untrained classifier or prior that a card describes."""
    if card["kind"] == "prior":
        return LatentPrior(card["shape"], **card["architecture"])
    labels = Labels(tuple(card["labels"]["ids"]), tuple(card["labels"]["names"]))
    network = build_network(card["architecture"], card["shape"], len(labels))
    return Classifier(network, labels, card["shape"], mean=card["mean"], std=card["std"])


def round_to_stored(model: nn.Module) -> None:
    """Round the weights as `save_model` does, so that what is measured is what is shipped."""
    model.half().float()


def save_model(folder: Path, model: nn.Module, card: Mapping[str, Any]) -> None:
    """Write a model into an existing folder, with half-precision weights."""
    weights = {
        key: (value.half() if value.is_floating_point() else value).contiguous()
        for key, value in model.state_dict().items()
    }
    (folder / WEIGHTS).write_bytes(save(weights))
    write_json(folder / CARD, {"format_version": FORMAT_VERSION, **card})


def read_card(folder: Path) -> dict[str, Any]:
    """Read what a model folder says of itself."""
    inner = min((card.parent for card in folder.glob(f"*/{CARD}")), default=None)
    cure = f"Name one model inside it, such as {inner}." if inner else _CURE
    return read_versioned_json(folder / CARD, FORMAT_VERSION, cure=cure)


@contextmanager
def explained_damage(folder: Path, cure: str) -> Iterator[None]:
    """Turn whatever a card or weights that do not fit together raise into one message."""
    try:
        yield
    except _DAMAGED as error:
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
        raise UserError(f"The model in {folder} is damaged ({reason}). {cure}") from error


def read_model(folder: Path) -> Classifier | Prior:
    """Load a model folder, frozen and in evaluation mode."""
    card = read_card(folder)
    with explained_damage(folder, _CURE):
        # Building draws throw-away weights, which must not advance the caller's generator.
        with torch.random.fork_rng(devices=[]):
            model = build_model(card)
        model.load_state_dict(load_file(folder / WEIGHTS))
    # Channels-last halves the time of narrow convolutions and poolings on a CPU.
    model.to(memory_format=torch.channels_last)
    return model.eval().requires_grad_(False)


def weights_hash(model: nn.Module) -> str:
    """Return a SHA-256 of every weight and buffer, the same wherever the model came from."""
    digest = hashlib.sha256()
    for _, tensor in [*model.named_parameters(), *model.named_buffers()]:
        digest.update(tensor.detach().cpu().float().contiguous().numpy().tobytes())
    return digest.hexdigest()
