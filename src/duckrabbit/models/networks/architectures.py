"""Small classifier networks, by name. Each builder takes an image shape and a class count."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from duckrabbit.models.base.classifier import Ensemble, resized
from duckrabbit.models.networks.distilled_ensemble import DistilledEnsemble

Shape = Sequence[int]


def logistic(shape: Shape, classes: int) -> nn.Module:
    """Multinomial logistic regression."""
    return mlp(shape, classes, widths=())


def mlp(shape: Shape, classes: int, widths: Sequence[int] = (256, 128)) -> nn.Module:
    """A fully connected network."""
    return _with_head([], shape, widths, classes)


def lenet(shape: Shape, classes: int) -> nn.Module:
    """LeNet-5, with ReLU and max pooling."""
    layers = [
        nn.Conv2d(shape[0], 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2),
    ]  # fmt: skip
    return _with_head(layers, shape, (120, 84), classes)


def vgg(
    shape: Shape, classes: int, widths: Sequence[int] = (8, 16, 32), hidden: int = 64
) -> nn.Module:
    """Stages of two 3×3 convolutions and a pooling. BAM's widths are 64, 128 and 256."""
    layers: list[nn.Module] = []
    for before, after in pairwise([shape[0], *widths]):
        layers += [
            nn.Conv2d(before, after, 3, padding=1), nn.ReLU(),
            nn.Conv2d(after, after, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
        ]  # fmt: skip
    return _with_head(layers, shape, (hidden,), classes)


def cornet(shape: Shape, classes: int, widths: Sequence[int] = (16, 32, 64, 96)) -> nn.Module:
    """CORnet-Z: areas V1, V2, V4 and IT, each one convolution and a pooling; a linear read-out."""
    layers: list[nn.Module] = []
    for area, (before, after) in enumerate(pairwise([shape[0], *widths])):
        kernel, stride = (7, 2) if area == 0 else (3, 1)
        layers += [
            nn.Conv2d(before, after, kernel, stride, kernel // 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        ]  # fmt: skip
    return _with_head([*layers, nn.AdaptiveAvgPool2d(1)], shape, (), classes)


def convnet(
    shape: Shape,
    classes: int,
    widths: Sequence[int] = (8, 16),
    kernel: int = 3,
    hidden: Sequence[int] = (),
) -> nn.Module:
    """Stages of one convolution and a pooling."""
    layers: list[nn.Module] = []
    for before, after in pairwise([shape[0], *widths]):
        # Pooling before the ReLU gives the same numbers for a quarter of its work.
        layers += [nn.Conv2d(before, after, kernel, 1, kernel // 2), nn.MaxPool2d(2), nn.ReLU()]
    return _with_head(layers, shape, hidden, classes)


def strided(
    shape: Shape, classes: int, widths: Sequence[int] = (16, 32), hidden: int = 64
) -> nn.Module:
    """Strided convolutions and smooth units: a cheap gradient, for the inner loop of guidance."""
    layers: list[nn.Module] = []
    for before, after in pairwise([shape[0], *widths]):
        layers += [nn.Conv2d(before, after, 4, 2, 1), nn.SiLU()]
    return _with_head(layers, shape, (hidden,), classes, nn.SiLU)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(*_normalised(width, width), *_normalised(width, width))

    def forward(self, maps: Tensor) -> Tensor:
        more: Tensor = self.branch(maps)
        return maps + more


def resnet(shape: Shape, classes: int, widths: Sequence[int] = (16, 32, 64)) -> nn.Module:
    """A small residual network for images of any size. A large one is first halved a few times."""
    layers, width, side = _normalised(shape[0], widths[0], max(shape[1:]) > 48), widths[0], 96
    while max(shape[1:]) > side:
        layers, side = [*layers, *_normalised(width, width, halve=True)], 2 * side
    for before, width in pairwise(widths):
        layers += [*_normalised(before, width, halve=True), _Residual(width)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes))


def _normalised(before: int, after: int, halve: bool = False) -> list[nn.Module]:
    return [nn.Conv2d(before, after, 3, 1 + halve, 1, bias=False), nn.BatchNorm2d(after), nn.SiLU()]


class Headed(nn.Module):
    """A timm network without its own head, which sees images at `side` pixels, and a linear one."""

    def __init__(
        self, shape: Shape, classes: int, backbone: str, side: int, pretrained: bool = False
    ) -> None:
        import timm

        super().__init__()
        about: Any = timm.get_pretrained_cfg(backbone)
        sized: dict[str, Any] = {"img_size": side} if about.fixed_input_size else {}
        self.seen = (3, side, side)
        self.backbone = timm.create_model(backbone, pretrained, num_classes=0, **sized).eval()
        with torch.no_grad():
            self.head = nn.Linear(self.features(torch.zeros(1, *self.seen)).shape[1], classes)

    def features(self, pixels: Tensor) -> Tensor:
        """Return what the head reads, (n, features), of normalised pixels."""
        found: Tensor = self.backbone(resized(pixels, self.seen))
        return found

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(pixels))
        return logits


class VisionTransformer(nn.Module):
    """A ViT that reads its answer from a class token."""

    def __init__(
        self, shape: Shape, classes: int, patch: int = 7, width: int = 64, depth: int = 3
    ) -> None:
        super().__init__()
        patches = (shape[1] // patch) * (shape[2] // patch)
        self.embed = nn.Conv2d(shape[0], width, patch, patch)
        self.positions = nn.Parameter(0.2 * torch.randn(1 + patches, width))
        self.blocks = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    width, 4, 2 * width, 0.0, "gelu", batch_first=True, norm_first=True
                )
                for _ in range(depth)
            )
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, classes))

    def forward(self, pixels: Tensor) -> Tensor:
        tokens = self.embed(pixels).flatten(2).transpose(1, 2)
        # The class token is the empty first place, which its position vector fills.
        tokens = nn.functional.pad(tokens, (0, 0, 1, 0)) + self.positions
        logits: Tensor = self.head(self.blocks(tokens)[:, 0])
        return logits


def ensemble(shape: Shape, classes: int, members: Sequence[Mapping[str, Any]]) -> nn.Module:
    """Several of the other architectures, voting."""
    return Ensemble(build_network(member, shape, classes) for member in members)


ARCHITECTURES: dict[str, Callable[..., nn.Module]] = {
    "logistic": logistic,
    "mlp": mlp,
    "lenet": lenet,
    "vgg": vgg,
    "cornet": cornet,
    "convnet": convnet,
    "strided": strided,
    "vit": VisionTransformer,
    "resnet": resnet,
    "timm": Headed,
    "ensemble": ensemble,
    "chorus": DistilledEnsemble,
}


def build_network(architecture: Mapping[str, Any], shape: Shape, classes: int) -> nn.Module:
    """Build `{"name": ..., **options}` with fresh weights."""
    options = dict(architecture)
    return ARCHITECTURES[options.pop("name")](shape, classes, **options)


def _with_head(
    layers: Sequence[nn.Module],
    shape: Shape,
    hidden: Sequence[int],
    classes: int,
    unit: type[nn.Module] = nn.ReLU,
) -> nn.Module:
    network = nn.Sequential(*layers, nn.Flatten())
    for layer in network:
        if isinstance(layer, nn.Conv2d):
            # torch's default scale lets the signal fade in a narrow stack without normalisation.
            nn.init.kaiming_normal_(layer.weight)
    widths = [math.prod(network(torch.zeros(1, *shape)).shape), *hidden]
    for before, after in pairwise(widths):
        network.extend([nn.Linear(before, after), unit()])
    return network.append(nn.Linear(widths[-1], classes))
