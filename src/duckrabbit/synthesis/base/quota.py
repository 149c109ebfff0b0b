"""The book-keeping that fills each target and gives up on a hopeless one."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from typing import Any

from duckrabbit.core.seeds import derive_seed
from duckrabbit.synthesis.base.targets import Pair

# Each acceptance earns a pair this many more attempts in one round.
_GROWTH = 8


@dataclass
class Quota:
    """One target's or pair's account. It closes when full, or after `patience` rejections in a row.

    With `one_try`, each of the `wanted` stimuli gets a single attempt instead. Attempts take
    turns with the `sources`, the names of the images that they start from.
    """

    pair: Pair
    wanted: int
    patience: int
    sources: Sequence[str] = ()
    one_try: bool = False
    accepted: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    issued: int = 0
    streak: int = 0

    @property
    def attempts(self) -> int:
        return self.accepted + self.failures.total()

    @property
    def open(self) -> bool:
        if self.one_try:
            return self.attempts < self.wanted
        return self.accepted < self.wanted and self.streak < self.patience

    def record(self, fault: str) -> None:
        """Book one verdict; an empty `fault` is an acceptance."""
        if fault:
            self.failures[fault] += 1
            self.streak += 1
        else:
            self.accepted += 1
            self.streak = 0

    def worth_trying(self, at_least: int, most_for_each: int) -> int:
        """Estimate how many more attempts fill this pair, from its acceptance rate so far.

        Until it has had acceptances, it gets no more than it would take to give it up.
        """
        if self.one_try:
            return self.wanted - self.attempts
        rate = (self.accepted + 1) / (self.attempts + 1)
        # Rounded down: a spare image is wasted, while a missing one just joins the next batch.
        needed = int((self.wanted - self.accepted) * min(1 / rate, most_for_each))
        return min(max(needed, at_least), self.patience - self.streak + _GROWTH * self.accepted)

    def summary(self) -> dict[str, Any]:
        """Return this pair's entry in set.json."""
        return {
            "target_a": self.pair[0],
            "target_b": self.pair[1],
            "wanted": self.wanted,
            "accepted": self.accepted,
            "attempts": self.attempts,
            "failures": dict(sorted(self.failures.items())),
        }


@dataclass(frozen=True)
class Attempt:
    """One try at one stimulus: the `number`-th for its target, counting from 0."""

    quota: Quota
    seed: int
    source: str | None
    number: int

    @property
    def target(self) -> str:
        """The label id to aim at; of a pair, the first."""
        return self.quota.pair[0]


def next_attempts(
    quotas: Sequence[Quota], size: int, seed: int, spare: int, batch: int | None = None
) -> list[Attempt]:
    """Return up to `size` attempts from the open pairs in turn, the least tried first.

    Up to `spare` attempts are issued even if fewer would do. A missing stimulus gets at most one
    `batch` of them, so a method that makes one costly thing at a time makes none too many.
    """
    waiting = sorted((quota for quota in quotas if quota.open), key=lambda quota: quota.issued)
    share = math.ceil(spare / max(1, len(waiting)))
    turns = zip_longest(*([q] * min(size, q.worth_trying(share, batch or size)) for q in waiting))
    attempts = []
    for quota in islice(filter(None, chain.from_iterable(turns)), size):
        names, number = quota.sources, quota.issued
        source = names[number % len(names)] if names else None
        attempts.append(Attempt(quota, derive_seed(seed, *quota.pair, number), source, number))
        quota.issued += 1
    return attempts
