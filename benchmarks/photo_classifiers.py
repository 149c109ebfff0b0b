"""Five classifiers of 32-pixel photographs, no two of which share any weights.

Four are trained on CIFAR-10's classes, once, and kept in benchmarks/out/photos. The fifth is an
ImageNet model whose classes are pooled into nine animals.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import AutoModel

import duckrabbit as dr
from duckrabbit.models.base.classifier import resized, to_pixels
from duckrabbit.models.training.fit.linear_probe import ridge_head
from duckrabbit.stimuli.convert import convert_image

CACHE = Path(__file__).parent / "out" / "photos"
SHAPE = (3, 32, 32)
# The 10,000 photographs, sorted by name, are split between the training of the linear heads, of the
# network from scratch and of ResNet-18's head. No classifier is trained on the last thousand.
HEADS, SCRATCH, OTHER_HEAD, UNSEEN = slice(1500), slice(6000), slice(6000, 9000), slice(9000, None)


def label(path: Path) -> str:
    return path.stem.partition("_")[2]


def read(paths: Sequence[Path]) -> np.ndarray:
    return np.stack([convert_image(path, SHAPE) for path in paths])


def trained(name: str, photos: Sequence[Path], **options: object) -> Path:
    """Return the folder that `duckrabbit train classifier` makes of these photographs."""
    model, folder = CACHE / name, CACHE / f"{name}-photos"
    if not model.exists():
        for path in photos:
            (folder / label(path)).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / label(path))
        print(name, dr.train_classifier(folder, model, test_share=0.05, **options), flush=True)
        shutil.rmtree(folder)
    return model


class Dino(nn.Module):
    """Features of an image: the class token of DINOv2-small, which sees it at 84 pixels a side."""

    def __init__(self) -> None:
        super().__init__()
        self.inner = AutoModel.from_pretrained("facebook/dinov2-small", use_safetensors=True)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.inner(resized(pixels, (3, 84, 84))).pooler_output


def dino_with_head(photos: Sequence[Path]) -> dr.Classifier:
    """Return DINOv2-small with a linear head, fitted to the photographs by ridge regression."""
    labels, file = sorted(set(map(label, photos))), CACHE / "dino-head.safetensors"
    network = nn.Sequential(Dino())
    normalisation = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
    model = dr.Classifier(network, labels, SHAPE, name="DINOv2-small, head", **normalisation)
    model.eval().requires_grad_(False)
    if not file.exists():
        features = torch.cat([model(part) for part in to_pixels(read(photos)).split(32)])
        targets = torch.eye(len(labels))[[labels.index(label(path)) for path in photos]]
        torch.manual_seed(0)
        weight, bias, _ = ridge_head(features, targets)
        save_file({"weight": weight, "bias": bias}, file)
    head = nn.Linear(384, len(labels))
    head.load_state_dict(load_file(file))
    network.append(head)
    return model.eval().requires_grad_(False)


def load_classifiers(photos: Sequence[Path]) -> dict[str, dr.Classifier]:
    CACHE.mkdir(parents=True, exist_ok=True)

    def with_head(name: str, backbone: str, rows: slice) -> dr.Classifier:
        return dr.load_model(trained(name, photos[rows], backbone=backbone, backbone_size=96))

    return {
        "DINOv2": dino_with_head(photos[HEADS]),
        "ResNet-18": with_head("resnet18", "timm/resnet18.a1_in1k", OTHER_HEAD),
        "ResNet-50": with_head("resnet50", "timm/resnet50.a1_in1k", HEADS),
        "scratch": dr.load_model(trained("scratch", photos[SCRATCH], mirror=True, effort=0.5)),
        "ViT-B": dr.load_model("hf/google/vit-base-patch16-224", labels="animals9"),
    }
