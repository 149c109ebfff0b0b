"""Steps that go on after a kill from where they were last saved, to the same result."""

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
    """A module, or anything else whose state is named tensors."""

    def state_dict(self) -> Mapping[str, Tensor]: ...

    def load_state_dict(self, state: Mapping[str, Tensor], /) -> Any: ...


def saved_steps(
    folder: Path | None, task: str, total: int, parts: Sequence[Stateful]
) -> Iterator[int]:
    """Count to `total`, saving the `parts` and torch's generator in `folder` between steps.

    If the task was saved before, they are restored, and the count starts where it had got to.
    """
    if folder is None:
        yield from range(total)
        return
    file = folder / (re.sub(r"\W+", "-", task) + ".safetensors")
    first, saved = _restore(file, parts) if file.exists() else 0, time.monotonic()
    for step in range(first, total):
        yield step
        if step + 1 == total or time.monotonic() - saved >= SECONDS_BETWEEN_SAVES:
            _save(file, step + 1, parts)
            saved = time.monotonic()


def _save(file: Path, done: int, parts: Sequence[Stateful]) -> None:
    tensors = {"done": torch.tensor(done), "generator": torch.get_rng_state()}
    for number, part in enumerate(parts):
        tensors |= {f"{number}/{k}": v.cpu().contiguous() for k, v in part.state_dict().items()}
    with new_file(file, overwrite=True) as scratch:
        scratch.write_bytes(save(tensors))


def _restore(file: Path, parts: Sequence[Stateful]) -> int:
    try:
        tensors = load(file.read_bytes())
        for number, part in enumerate(parts):
            own = f"{number}/"
            part.load_state_dict(
                {k.removeprefix(own): v for k, v in tensors.items() if k.startswith(own)}
            )
        torch.set_rng_state(tensors["generator"])
        return int(tensors["done"])
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise UserError(
            f"The checkpoint {file} is damaged. Remove the folder {file.parent} to start afresh."
        ) from error
