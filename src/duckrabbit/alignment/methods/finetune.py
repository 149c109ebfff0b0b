"""BAM's recipe: fine-tune every weight on single answers, mixed with the original task.

Departure: the best epoch is chosen on validation images, and never on those that are reported.
"""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from duckrabbit.alignment.data.choices import Choices
from duckrabbit.alignment.data.split import TRAIN, VALIDATION
from duckrabbit.alignment.methods.base import Fitted, Method
from duckrabbit.alignment.methods.extract_features import batch_for
from duckrabbit.alignment.methods.map_estimate import among
from duckrabbit.core.parallel.shards import Shards
from duckrabbit.core.seeds import derive_seed
from duckrabbit.models.aligned.model import FineTuned
from duckrabbit.models.base.classifier import to_pixels
from duckrabbit.models.base.device import full_precision
from duckrabbit.models.training.optim import seeded
from duckrabbit.stimuli.images import Images

EPOCHS, BATCH = 16, 128
GROUP_RATE, GROUP_DRAWS = 1e-3, 100_000
PERSON_RATE, PERSON_DRAWS = 5e-4, 500
Arrays = dict[str, np.ndarray]


@dataclass
class _Tuning:
    """The work of the shards: an epoch of the group, or all of one person's epochs."""

    network: FineTuned
    images: Images
    probes: Images
    training: Choices
    validation: Choices
    replay: Choices | None
    effort: float
    device: torch.device

    def __call__(self, item: dict[str, Any], seed: int) -> dict[str, Any]:
        network = copy.deepcopy(self.network).to(self.device).requires_grad_(True)
        with seeded(seed):
            if "person" in item:
                return self._person(network, item["person"])
            return self._group_epoch(network, item)

    def _group_epoch(self, network: nn.Module, before: dict[str, Any]) -> dict[str, Any]:
        """The state of Adam goes from each epoch's shard to the next."""
        optimizer = torch.optim.Adam(network.parameters(), GROUP_RATE)
        if before:
            network.load_state_dict(_tensors(before["weights"]))
            state = {int(key): _tensors(own) for key, own in before["adam"].items()}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        self._epoch(network, optimizer, [self.training, self.replay], GROUP_DRAWS)
        return {
            "weights": _arrays(network.state_dict()),
            "adam": {key: _arrays(own) for key, own in optimizer.state_dict()["state"].items()},
            "surprise": self._surprise(network, self.validation),
        }

    def _person(self, network: nn.Module, person: int) -> dict[str, Any]:
        optimizer = torch.optim.Adam(network.parameters(), PERSON_RATE)
        own, checked = self.training.of(person), self.validation.of(person)
        least, best = math.inf, Arrays()
        for _ in range(EPOCHS):
            self._epoch(network, optimizer, [own, own, self.training, self.replay], PERSON_DRAWS)
            # Somebody with no validation trials scores 0 throughout, and gets the last epoch.
            if (surprise := self._surprise(network, checked)) <= least or not best:
                least, best = surprise, _arrays(network.state_dict())
        network.load_state_dict(_tensors(best))
        return {"weights": best, "log_chances": self.log_chances(network, self.probes).numpy()}

    def _epoch(
        self,
        network: nn.Module,
        optimizer: torch.optim.Optimizer,
        sources: Sequence[Choices | None],
        draws: int,
    ) -> None:
        """Draw equally from each source, with replacement."""
        present = [source for source in sources if source]
        each = max(2, round(draws * self.effort / len(present)))
        drawn = [source[torch.randint(len(source), (each,))] for source in present]
        image, response = (torch.cat([getattr(d, n) for d in drawn]) for n in ("image", "response"))
        offered = torch.cat([part.offered for part in drawn])
        network.train()
        for rows in torch.randperm(len(image)).tensor_split(math.ceil(len(image) / BATCH)):
            logits = network(to_pixels(self.images[image[rows].numpy()]).to(self.device))
            chances = among(logits.log_softmax(1), offered[rows].to(self.device))
            optimizer.zero_grad()
            nn.functional.nll_loss(chances, response[rows].to(self.device)).backward()
            optimizer.step()

    def _surprise(self, network: nn.Module, answers: Choices) -> float:
        if not answers:
            return 0.0
        image, offered, counts = answers.tallied()
        chances = among(self.log_chances(network, self.images[image.numpy()]), offered)
        return float(-(counts * chances).sum() / counts.sum())

    @torch.no_grad()
    def log_chances(self, network: nn.Module, images: Images) -> Tensor:
        network.to(self.device).eval()
        with full_precision():
            parts = batch_for(images).map(
                lambda some: network(to_pixels(some).to(self.device)).cpu(), images
            )
        return torch.cat(parts).log_softmax(1)


class Paper(Method):
    _tuning: _Tuning

    def group(self) -> tuple[Tensor, Fitted]:
        job, material = self.job, self.job.material
        images, replay = material.images, None
        if original := material.original:
            places = len(images) + np.arange(len(original.replay.images))
            replay = Choices.among_all(0, places, original.replay.classes, len(material.labels))
            images = np.concatenate([images, original.replay.images])
        network = FineTuned(copy.deepcopy(material.base), material.labels)
        own, checked = (material.choices[material.within(part)] for part in (TRAIN, VALIDATION))
        tuning = _Tuning(network, images, job.probes, own, checked, replay, job.effort, job.device)
        base = tuning.log_chances(network, job.probes)
        state: dict[str, Any] = {}
        best: dict[str, Any] = {}
        with Shards(tuning, job.folder, seed=job.seed, cluster=job.cluster) as shards:
            for epoch in range(1, EPOCHS + 1):
                job.progress("group", epoch - 1, EPOCHS)
                (state,) = shards.map([(f"group-{epoch}", state)])
                if not best or state["surprise"] < best["surprise"]:
                    best, self.details = state, {"group_epoch": epoch}
        job.progress("group", EPOCHS, EPOCHS)
        network.load_state_dict(_tensors(best["weights"]))
        self._tuning = replace(tuning, network=network)
        chances = tuning.log_chances(network, job.probes)
        return base, Fitted(network.cpu(), chances)

    def people(self, group: Fitted, people: Sequence[int]) -> Iterator[Fitted]:
        job = self.job
        items = ((f"person-{person}", {"person": person}) for person in people)
        seed = derive_seed(job.seed, "people")
        with Shards(self._tuning, job.folder, seed=seed, cluster=job.cluster) as shards:
            for result in shards.map(items):
                network = copy.deepcopy(group.network)
                network.load_state_dict(_tensors(result["weights"]))
                yield Fitted(network, torch.from_numpy(result["log_chances"]))

    def stand_in(self, group: Fitted) -> Fitted:
        return group


def _arrays(tensors: dict[str, Tensor]) -> Arrays:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def _tensors(arrays: Arrays) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
