"""How well predictions fit the test trials."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import special, stats
from torch import Tensor

from duckrabbit.alignment.data.choices import Choices
from duckrabbit.alignment.methods.map_estimate import among
from duckrabbit.analysis.inference.intervals import UPPER, Floats
from duckrabbit.analysis.inference.jackknife import Units, pooled

Block = dict[str, Any]


@dataclass(frozen=True)
class Scores:
    """For each trial: whether the top class was the answer, its NLL, and the entropy predicted.

    The NLL is in nats and the entropy in bits. Classes that tie for the top share the hit.
    """

    hit: Floats
    nll: Floats
    entropy: Floats

    @classmethod
    def of(cls, logits: Tensor, trials: Choices) -> "Scores":
        """Score `logits`, (images, classes), on trials whose `image` numbers their rows."""
        chances = among(logits.double().log_softmax(1)[trials.image], trials.offered)
        given = chances.gather(1, trials.response[:, None])
        top = chances == chances.amax(1, keepdim=True)
        hit = top.gather(1, trials.response[:, None])[:, 0] / top.sum(1).double()
        entropy = torch.special.entr(chances.exp()).sum(1) / math.log(2)
        return cls(hit.numpy(), -given[:, 0].numpy(), entropy.numpy())

    def summary(self, units: Units, counted: Any = True) -> Block:
        """Return the accuracy and the NLL, with intervals over people and images together."""
        tries = np.broadcast_to(counted, self.hit.shape)
        accuracy = pooled(units, self.hit * tries, tries).as_share()
        nll = pooled(units, self.nll * tries, tries).as_number(math.inf)
        ends = nll["ci"] and [max(0.0, end) for end in nll["ci"]]
        return {
            "accuracy": accuracy["mean"],
            "nll": nll["mean"],
            "ci": {"accuracy": accuracy["ci"], "nll": ends},
        }

    def gain_over(self, other: "Scores", units: Units, counted: Any = True) -> Block:
        """Return by how much these are better, trial by trial: more accuracy, and less NLL."""
        tries = np.broadcast_to(counted, self.hit.shape)
        gains = {"accuracy": self.hit - other.hit, "nll": other.nll - self.nll}
        found = {k: pooled(units, g * tries, tries).as_number(math.inf) for k, g in gains.items()}
        return {k: each["mean"] for k, each in found.items()} | {
            "ci": {k: each["ci"] for k, each in found.items()}
        }


def rank_correlation(first: Floats, second: Floats) -> Block | None:
    """Spearman's ρ, with Bonett and Wright's interval; None where it is not defined."""
    if len(first) < 5 or np.ptp(first) < 1e-9 or np.ptp(second) < 1e-9:
        return None
    rho = float(stats.spearmanr(first, second).statistic)
    half = special.ndtri(UPPER) * math.sqrt((1 + rho**2 / 2) / (len(first) - 3))
    middle = math.atanh(min(max(rho, -0.999999), 0.999999))
    return {"spearman": rho, "ci": [math.tanh(middle - half), math.tanh(middle + half)]}
