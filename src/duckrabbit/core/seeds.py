"""Seeds and random generators, derived from one seed and a name for what they are used for."""

import hashlib
import json

import numpy as np


def derive_seed(seed: int, *purpose: str | int) -> int:
    """Return a 63-bit seed that depends on `seed` and `purpose` and on nothing else."""
    digest = hashlib.sha256(json.dumps([int(seed), *purpose]).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def stream(seed: int, *purpose: str | int) -> np.random.Generator:
    """Return a separate generator for one purpose, as in `stream(seed, "foils", participant)`.

    Drawing more numbers for one purpose then never changes those of another.
    """
    return np.random.default_rng(derive_seed(seed, *purpose))
