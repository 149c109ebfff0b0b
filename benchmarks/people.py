"""The simulated observers of the alignment benchmarks. No method ever sees their weights.

Each is one of the twelve networks of `judges.py`, with class biases of SD 0.7 logits, answers
sampled from its probabilities, and a guess on 2% of the trials.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from duckrabbit.core.seeds import stream
from duckrabbit.models.base.classifier import Classifier

BIAS_SD, LAPSE = 0.7, 0.02


@dataclass
class Simulated:
    """A network, with a `bias` that is added to its ten logits."""

    name: str
    network: Classifier
    bias: np.ndarray
    random: np.random.Generator

    def probs(self, images: np.ndarray) -> np.ndarray:
        """Return the probability of each answer, (n, 10)."""
        logits = np.log(self.network.probabilities(images) + 1e-300) + self.bias
        return (1 - LAPSE) * softmax(logits, 1) + LAPSE / len(self.bias)

    def answer(self, images: np.ndarray) -> np.ndarray:
        """Draw one digit for each image."""
        return self.random.multinomial(1, self.probs(images)).argmax(1)


def simulated(networks: list[Classifier], seed: int, *, identical: bool = False) -> list[Simulated]:
    """Return an observer for each network. `identical` ones come as twins, who share their bias."""
    twins = [number - number % 2 * identical for number in range(len(networks))]
    return [
        Simulated(
            f"simulated-{number + 1:02}",
            networks[twin],
            stream(seed, "bias", twin).normal(0, BIAS_SD, 10),
            stream(seed, "answers", number, identical),
        )
        for number, twin in enumerate(twins)
    ]
