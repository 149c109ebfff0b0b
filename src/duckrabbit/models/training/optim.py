"""The parts that every training run shares."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from duckrabbit.core.progress import Progress
from duckrabbit.models.training.checkpoints import Stateful, saved_steps


class Descent:
    """AdamW with a short warm-up and a cosine decay to zero over `steps` steps."""

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        steps: int,
        rate: float,
        *,
        weight_decay: float = 0.01,
        betas: tuple[float, float] = (0.9, 0.99),
    ) -> None:
        self._parameters = list(parameters)
        self._optimizer = torch.optim.AdamW(
            self._parameters, rate, betas, weight_decay=weight_decay, fused=True
        )
        self._rate, self._warm_up, self.taken = rate, max(1, min(300, steps // 10)), 0
        self._cosine = (1 + torch.linspace(0, torch.pi, steps + 1).cos()) / 2

    def step(self, loss: Tensor) -> None:
        """Take one step down `loss`, moving these parameters and no others."""
        share = min(1, (self.taken + 1) / self._warm_up) * float(self._cosine[self.taken])
        self._optimizer.param_groups[0]["lr"] = self._rate * share
        self._optimizer.zero_grad()
        torch.autograd.backward(loss, inputs=self._parameters)
        self._optimizer.step()
        self.taken += 1

    def state_dict(self) -> dict[str, Tensor]:
        """Return the count of steps, and each parameter's moments."""
        moments = self._optimizer.state_dict()["state"]
        named = {f"{n}/{key}": value for n in moments for key, value in moments[n].items()}
        return {"taken": torch.tensor(self.taken), **named}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Go on from what `state_dict` returned."""
        self.taken = int(state["taken"])
        moments: dict[int, dict[str, Tensor]] = {}
        for name in state.keys() - {"taken"}:
            number, key = name.split("/")
            value, parameter = state[name], self._parameters[int(number)]
            # The fused step takes a moment to lie in memory as its parameter does.
            laid_out = value if key == "step" else torch.empty_like(parameter).copy_(value)
            moments.setdefault(int(number), {})[key] = laid_out
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})


class Batches:
    """Shuffled index batches over `count` examples, epoch after epoch, with progress."""

    def __init__(self, count: int, size: int, epochs: float, task: str, progress: Progress) -> None:
        self._count, self._size = count, min(size, count)
        self._task, self._progress = task, progress
        self._steps = max(1, round(epochs * (count // self._size)))
        self._waiting = torch.empty(0, dtype=torch.long)

    def __len__(self) -> int:
        return self._steps

    def __iter__(self) -> Iterator[Tensor]:
        return self.saved_in(None)

    def saved_in(self, folder: Path | None, *parts: Stateful) -> Iterator[Tensor]:
        """Yield the batches still to do, with checkpoints of whatever `parts` they change."""
        for step in saved_steps(folder, self._task, self._steps, [self, *parts]):
            if len(self._waiting) < self._size:
                self._waiting = torch.randperm(self._count)
            rows, self._waiting = self._waiting[: self._size], self._waiting[self._size :]
            yield rows
            self._progress(self._task, step + 1, self._steps)

    def state_dict(self) -> dict[str, Tensor]:
        """Return the rest of the present epoch."""
        return {"waiting": self._waiting}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Go on from what `state_dict` returned."""
        self._waiting = state["waiting"]


def epochs_for(count: int, size: int, epochs: float, fewest_steps: int) -> float:
    """Return `epochs`, or more if there are so few examples that those are too few steps."""
    return max(epochs, fewest_steps / max(1, count // size))


def as_batch(images: NDArray[Any]) -> Tensor:
    """View images as (n, channels, height, width), without a copy."""
    pixels = torch.from_numpy(images)
    return pixels[:, None] if pixels.ndim == 3 else pixels.permute(0, 3, 1, 2)


def device_of(model: nn.Module) -> torch.device:
    """Return where a model's weights are."""
    return next(model.parameters()).device


def fetch(pixels: Tensor, device: torch.device) -> Tensor:
    """Put a batch on `device`, in [0, 1]. Large collections are held as 8 bits until then."""
    pixels = pixels.to(device)
    return pixels if pixels.is_floating_point() else pixels / 255


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch for the block, and give the caller's random state back afterwards.

    Layers draw their first weights and their dropout from the global generator alone.
    """
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """Treat the tiniest floats as zero. Saturated pixels make them, and CPUs crawl on them."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
