"""The judges: twelve MNIST networks that classify stimuli, and take no part in making them.

They share no code, weights or recipe with the bundled models: ReLU networks, Adam at its default
rate, two epochs, no augmentation. `draw` names an independent training run of all twelve, so that
settings can be tuned on one draw and reported on another.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from duckrabbit.core.seeds import derive_seed
from duckrabbit.datasets.mnist import LabelledImages
from duckrabbit.models.base.classifier import Classifier, to_pixels

CACHE = Path(__file__).parent / "out" / "judges"
EPOCHS = 2
# Each is the channels of the convolutions, their kernel size, and the widths of the dense layers.
ARCHITECTURES = [
    ((16, 32), 3, (64,)),
    ((8, 16), 5, (100,)),
    ((10, 20), 5, (50,)),
    ((12, 24, 48), 3, (64,)),
    ((16,), 5, (64,)),
    ((8, 16), 3, ()),
    ((16, 16), 3, (128,)),
    ((8, 16, 32), 3, ()),
    ((), 0, (128,)),
    ((), 0, (256, 128)),
    ((), 0, (512,)),
    ((), 0, (200, 100, 50)),
]


def build(convolutions: tuple[int, ...], kernel: int, dense: tuple[int, ...]) -> nn.Module:
    network = nn.Sequential()
    for before, after in pairwise((1, *convolutions)):
        network.extend(
            [nn.Conv2d(before, after, kernel, padding="same"), nn.ReLU(), nn.MaxPool2d(2)]
        )
    widths = (network.append(nn.Flatten())(torch.zeros(1, 1, 28, 28)).shape[1], *dense)
    for before, after in pairwise(widths):
        network.extend([nn.Linear(before, after), nn.ReLU()])
    return network.append(nn.Linear(widths[-1], 10))


def load_judges(train: LabelledImages, draw: str) -> list[Classifier]:
    """Return the twelve judges of one draw. Those that are not in the cache yet are trained."""
    CACHE.mkdir(parents=True, exist_ok=True)
    judges = []
    for number, architecture in enumerate(ARCHITECTURES):
        torch.manual_seed(derive_seed(0, "judge", draw, number))
        network, file = build(*architecture), CACHE / f"{draw}-{number}.safetensors"
        if not file.exists():
            print(f"Training judge {number + 1} of {len(ARCHITECTURES)}", flush=True)
            fit(network, train)
            save_file(
                {key: value.contiguous() for key, value in network.state_dict().items()}, file
            )
        network.load_state_dict(load_file(file))
        judges.append(Classifier(network, range(10), (1, 28, 28)).eval())
    return judges


def fit(network: nn.Module, train: LabelledImages) -> None:
    pixels, classes = to_pixels(train.images), torch.tensor(train.classes)
    optimizer = torch.optim.Adam(network.to(memory_format=torch.channels_last).parameters())
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(pixels)).split(128):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(pixels[rows]), classes[rows]).backward()
            optimizer.step()


def votes(judges: list[Classifier], images: np.ndarray) -> np.ndarray:
    """Return each judge's top class for each image, (images, judges)."""
    return np.stack([judge.probabilities(images).argmax(1) for judge in judges], 1)
