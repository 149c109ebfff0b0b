"""How many stimuli each target still needs, and the attempts that are made to get them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from typing import Any

from duckrabbit.core.seeds import derive_seed
from duckrabbit.synthesis.base.targets import Pair

# Each accepted stimulus allows its target this many more attempts in one pass.
_ATTEMPTS_EARNED = 8


@dataclass(frozen=True)
class Attempt:
    """One try at one stimulus.

    Attributes:
        targets: The label ids a and b. For a method with one target, b is empty.
        seed: The seed of all the random numbers that this attempt may draw.
        source: The name of the image to start from, or None.
        number: How many attempts at the same targets came before it.
        quota: The index of the run's quota that it counts towards.
    """

    targets: Pair
    seed: int
    source: str | None
    number: int
    quota: int

    @property
    def target(self) -> str:
        """The label id to aim at; of a pair, the first."""
        return self.targets[0]


@dataclass
class Quota:
    """The stimuli that are `wanted` of one class or one pair, and the verdicts so far.

    It is open until it is full, or until `patience` attempts in a row have been rejected. With
    `one_try`, each wanted stimulus gets a single attempt instead. Attempts start from the images
    named in `sources`, in turn.
    """

    targets: Pair
    wanted: int
    patience: int
    sources: Sequence[str] = ()
    one_try: bool = False
    planned: int = 0
    accepted: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    failures_in_a_row: int = 0

    @property
    def attempts(self) -> int:
        """The attempts that have had a verdict."""
        return self.accepted + self.failures.total()

    @property
    def open(self) -> bool:
        """Whether further attempts are needed."""
        if self.one_try:
            return self.attempts < self.wanted
        return self.accepted < self.wanted and self.failures_in_a_row < self.patience

    def record(self, failure: str) -> None:
        """Count one verdict: the cause of a rejection, or an empty text for an acceptance."""
        if failure:
            self.failures[failure] += 1
            self.failures_in_a_row += 1
        else:
            self.accepted += 1
            self.failures_in_a_row = 0

    def attempts_needed(self, at_least: int, most_per_stimulus: int) -> int:
        """Estimate, from the acceptance rate so far, how many more attempts will fill the quota.

        A target with no success yet gets only the attempts that are left of its `patience`.
        """
        if self.one_try:
            return self.wanted - self.attempts
        rate = (self.accepted + 1) / (self.attempts + 1)
        # Rounded down: a spare image is wasted, while a missing one just joins the next pass.
        needed = int((self.wanted - self.accepted) * min(1 / rate, most_per_stimulus))
        allowed = self.patience - self.failures_in_a_row + _ATTEMPTS_EARNED * self.accepted
        return min(max(needed, at_least), allowed)

    def summary(self) -> dict[str, Any]:
        """Return this quota's entry under `targets` in set.json."""
        return {
            "target_a": self.targets[0],
            "target_b": self.targets[1],
            "wanted": self.wanted,
            "accepted": self.accepted,
            "attempts": self.attempts,
            "failures": dict(sorted(self.failures.items())),
        }


def next_attempts(
    quotas: Sequence[Quota], size: int, seed: int, spare: int, batch: int | None = None
) -> list[Attempt]:
    """Plan up to `size` attempts, taking the open quotas in turn, the least tried first.

    At least `spare` attempts are planned even if fewer would do. Each missing stimulus gets at most
    `batch` attempts, so a slow method with a batch of 1 makes no more than are needed.
    """
    waiting = [index for index, quota in enumerate(quotas) if quota.open]
    waiting.sort(key=lambda index: quotas[index].planned)
    at_least = math.ceil(spare / max(1, len(waiting)))
    turns = zip_longest(
        *([i] * min(size, quotas[i].attempts_needed(at_least, batch or size)) for i in waiting)
    )
    attempts = []
    for index in islice((i for i in chain.from_iterable(turns) if i is not None), size):
        quota = quotas[index]
        number, names = quota.planned, quota.sources
        source = names[number % len(names)] if names else None
        own_seed = derive_seed(seed, *quota.targets, number)
        attempts.append(Attempt(quota.targets, own_seed, source, number, index))
        quota.planned += 1
    return attempts
