"""Save a training loop from time to time, so that it reaches the same result after a stop."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.files import new_file

SECONDS_BETWEEN_SAVES = 20.0


class Stateful(Protocol):
    """A network, an optimiser, or anything else whose state is a dict of tensors."""

    def state_dict(self) -> Mapping[str, Tensor]: ...

    def load_state_dict(self, state: Mapping[str, Tensor], /) -> Any: ...


def checkpointed_steps(
    folder: Path | None, task: str, total: int, objects: Sequence[Stateful]
) -> Iterator[int]:
    """Count like `range(total)`, and between steps save the `objects` and torch's random state.

    If `folder` holds a checkpoint of this `task`, all of them are restored first, and the count
    starts where it had stopped. Without a folder, nothing is saved.
    """
    if folder is None:
        yield from range(total)
        return
    file = folder / (re.sub(r"\W+", "-", task) + ".safetensors")
    first_step = _restore(file, objects) if file.exists() else 0
    last_save = time.monotonic()
    for step in range(first_step, total):
        yield step
        if step + 1 == total or time.monotonic() - last_save >= SECONDS_BETWEEN_SAVES:
            _save(file, step + 1, objects)
            last_save = time.monotonic()


def _save(file: Path, steps_done: int, objects: Sequence[Stateful]) -> None:
    tensors = {"done": torch.tensor(steps_done), "generator": torch.get_rng_state()}
    for index, each in enumerate(objects):
        for key, value in each.state_dict().items():
            tensors[f"{index}/{key}"] = value.cpu().contiguous()
    with new_file(file, overwrite=True) as scratch:
        scratch.write_bytes(save(tensors))


def _restore(file: Path, objects: Sequence[Stateful]) -> int:
    """Restore the objects and the random state, and return the number of steps done."""
    try:
        tensors = load(file.read_bytes())
        for index, each in enumerate(objects):
            prefix = f"{index}/"
            keys = [key for key in tensors if key.startswith(prefix)]
            each.load_state_dict({key.removeprefix(prefix): tensors[key] for key in keys})
        torch.set_rng_state(tensors["generator"])
        return int(tensors["done"])
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise UserError(
            f"The checkpoint {file} is damaged. Remove the folder {file.parent} to start afresh."
        ) from error
