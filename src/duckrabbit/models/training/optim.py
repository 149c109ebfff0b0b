"""The parts that all training loops share: the optimiser, shuffled batches, and seeding."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from duckrabbit.core.progress import Progress
from duckrabbit.models.training.checkpoints import Stateful, checkpointed_steps

_MOST_WARM_UP_STEPS = 300


class WarmupCosineAdamW:
    """AdamW whose learning rate rises over the first tenth of the `steps`, and then decays to 0."""

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        steps: int,
        learning_rate: float,
        *,
        weight_decay: float = 0.01,
        betas: tuple[float, float] = (0.9, 0.99),
    ) -> None:
        self._parameters = list(parameters)
        self._adamw = torch.optim.AdamW(
            self._parameters, learning_rate, betas, weight_decay=weight_decay, fused=True
        )
        self._learning_rate = learning_rate
        self._warm_up_steps = max(1, min(_MOST_WARM_UP_STEPS, steps // 10))
        self._cosine_decay = (1 + torch.linspace(0, torch.pi, steps + 1).cos()) / 2
        self.steps_done = 0

    def step(self, loss: Tensor) -> None:
        """Take one step that lowers `loss`. Only this optimiser's parameters get gradients."""
        warm_up = min(1, (self.steps_done + 1) / self._warm_up_steps)
        factor = warm_up * float(self._cosine_decay[self.steps_done])
        self._adamw.param_groups[0]["lr"] = self._learning_rate * factor
        self._adamw.zero_grad()
        torch.autograd.backward(loss, inputs=self._parameters)
        self._adamw.step()
        self.steps_done += 1

    def state_dict(self) -> dict[str, Tensor]:
        """Return the number of steps done, and AdamW's running averages for each parameter."""
        state = {"steps_done": torch.tensor(self.steps_done)}
        for index, averages in self._adamw.state_dict()["state"].items():
            state |= {f"{index}/{key}": value for key, value in averages.items()}
        return state

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Restore what `state_dict` returned."""
        self.steps_done = int(state["steps_done"])
        averages: dict[int, dict[str, Tensor]] = {}
        for name in state.keys() - {"steps_done"}:
            index, key = name.split("/")
            value = state[name]
            if key != "step":
                # Fused AdamW assumes that an average has the memory layout of its parameter.
                value = torch.empty_like(self._parameters[int(index)]).copy_(value)
            averages.setdefault(int(index), {})[key] = value
        self._adamw.load_state_dict(self._adamw.state_dict() | {"state": averages})


class ShuffledBatches:
    """The indices of each batch of a training run. Its length is the number of steps.

    Each epoch has a new random order, and leaves out the examples that do not fill a last batch.
    Progress is reported under the name `task`, which also names the checkpoint file.
    """

    def __init__(
        self, example_count: int, batch_size: int, epochs: float, task: str, progress: Progress
    ) -> None:
        self._example_count, self._batch_size = example_count, min(batch_size, example_count)
        self._task, self._progress = task, progress
        self._steps = max(1, round(epochs * (example_count // self._batch_size)))
        self._rest_of_epoch = torch.empty(0, dtype=torch.long)

    def __len__(self) -> int:
        return self._steps

    def checkpointed(self, folder: Path | None, *trained: Stateful) -> Iterator[Tensor]:
        """Yield the batches that are still to do, and save the `trained` objects in `folder`."""
        size = self._batch_size
        for step in checkpointed_steps(folder, self._task, self._steps, [self, *trained]):
            if len(self._rest_of_epoch) < size:
                self._rest_of_epoch = torch.randperm(self._example_count)
            rows, self._rest_of_epoch = self._rest_of_epoch[:size], self._rest_of_epoch[size:]
            yield rows
            self._progress(self._task, step + 1, self._steps)

    def state_dict(self) -> dict[str, Tensor]:
        """Return the indices that the current epoch has not used yet."""
        return {"rest_of_epoch": self._rest_of_epoch}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Restore what `state_dict` returned."""
        self._rest_of_epoch = state["rest_of_epoch"]


def epochs_for(example_count: int, batch_size: int, epochs: float, fewest_steps: int) -> float:
    """Return `epochs`, or more if a small data set needs more to reach `fewest_steps`."""
    return max(epochs, fewest_steps / max(1, example_count // batch_size))


def channels_first_view(images: NDArray[Any]) -> Tensor:
    """View images as (n, channels, height, width). They are neither copied nor rescaled."""
    view = torch.from_numpy(images)
    return view[:, None] if view.ndim == 3 else view.permute(0, 3, 1, 2)


def pixels_on(device: torch.device, batch: Tensor) -> Tensor:
    """Put a batch on `device`, as floats in [0, 1]. To save memory, it may be uint8 until then."""
    batch = batch.to(device)
    return batch if batch.is_floating_point() else batch / 255


def device_of(model: nn.Module) -> torch.device:
    """Return the device that holds a model's weights."""
    return next(model.parameters()).device


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's global generators for the block, and restore the caller's state afterwards.

    Layers draw their initial weights and their dropout from the global generators only.
    """
    # `torch.manual_seed` would also seed devices whose state is not restored here.
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(devices=gpus, device_type="cuda"):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed_all(seed)
        yield
