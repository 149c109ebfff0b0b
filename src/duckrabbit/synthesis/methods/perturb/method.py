"""Projected gradient ascent around the user's images."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from duckrabbit.core.errors import UserError
from duckrabbit.models.base.classifier import to_images
from duckrabbit.stimuli.images import Images
from duckrabbit.stimuli.stimulus_set import StimulusSet
from duckrabbit.synthesis.base.allocation import class_quotas
from duckrabbit.synthesis.base.job import Job
from duckrabbit.synthesis.base.method import Method, Proposal, ProposedImage
from duckrabbit.synthesis.base.originals import keep_original, over_budget
from duckrabbit.synthesis.base.quota import Attempt, Quota
from duckrabbit.synthesis.base.targets import Targets
from duckrabbit.synthesis.gradients.pgd import (
    logit_margin,
    projected_ascent,
    run_batches,
    search_copies,
)
from duckrabbit.synthesis.methods.perturb.budget import Budget, sizes
from duckrabbit.synthesis.methods.perturb.settings import PerturbSettings

# The first step and the last, as shares of the budget.
_FIRST_STEP, _LAST_STEP = 0.75, 0.05


class PerturbMethod(Method[PerturbSettings]):
    """PGD with momentum and shrinking steps, which starts from the image itself."""

    images = "required"

    def __init__(self, job: Job[PerturbSettings]) -> None:
        super().__init__(job)
        digits = job.shape[0] == 1 and max(job.shape) <= 32
        usual = {"linf": 64.0 if digits else 8.0, "l2": 765.0}[self.settings.norm]
        self._budget = Budget(self.settings.norm, self.settings.epsilon or usual)
        self._searched = search_copies(job.models)

    def plan(self, targets: Targets | None, count: int | None) -> list[Quota]:
        if not self.settings.untargeted:
            return super().plan(targets, count)
        if targets is not None:
            raise UserError("--untargeted takes no --targets. Leave out one of the two.")
        sources = self.job.sources
        count = count or (None if sources.own else len(self.job.model.labels))
        return class_quotas([""], count, sources, self.patience, self.job.seed)

    def propose(self, attempts: Sequence[Attempt]) -> list[Proposal]:
        made = run_batches(self._climb, attempts, self.job)
        return list(map(self._proposal, made, self.job.source_pixels(attempts)))

    def check(self, attempt: Attempt, saved: Images) -> str:
        original = self.job.sources[str(attempt.source)]
        if not all(self._budget.holds(image, original) for image in saved):
            return "over_budget"
        distinct = len({image.tobytes() for image in (original, *saved[:2])})
        return "no_control" if self.settings.control and distinct < 3 else ""

    def info(self) -> dict[str, Any]:
        return {"budget": vars(self._budget)}

    @classmethod
    def audit(cls, stimuli: StimulusSet) -> list[str]:
        budget = Budget(**stimuli.info["budget"])
        return over_budget(stimuli, budget.holds)

    def _climb(self, attempts: Sequence[Attempt]) -> Tensor:
        job, settings, budget = self.job, self.settings, self._budget
        originals, ids = (job.source_pixels(attempts) * 255).round(), job.model.labels.ids
        wanted = torch.zeros(len(attempts), len(ids), dtype=torch.bool)
        for row, attempt in zip(wanted, attempts, strict=True):
            name = str(attempt.source)
            own = {job.sources.label(name), job.sources.true_label(name)} - {""}
            row[[ids.index(label) for label in ([attempt.target] if attempt.target else own)]] = (
                True
            )
        wanted = ~wanted if settings.untargeted else wanted
        threshold = settings.threshold or 0.0
        lead = logit_margin(self._searched, wanted, threshold, every_model=settings.every_model)

        def move(images: Tensor, direction: Tensor, step: int, rows: Tensor) -> Tensor:
            # No part of a step is spent on pushing a value past black or white.
            direction = direction * torch.where(direction > 0, images < 255, images > 0)
            left = (1 + math.cos(math.pi * step / settings.steps)) / 2
            share = _LAST_STEP + (_FIRST_STEP - _LAST_STEP) * left
            return originals[rows] + budget.step(images - originals[rows], direction, share)

        def to_levels(images: Tensor, rows: Tensor) -> Tensor:
            return originals[rows] + budget.rounded(images - originals[rows])

        early = not settings.all_steps
        return projected_ascent(
            originals, lead, move, settings.steps, stop_early=early, to_levels=to_levels
        )

    def _proposal(self, pixels: Tensor, original: Tensor) -> Proposal:
        variants = {"adversarial": pixels}
        if self.settings.control:
            variants["control"] = flipped(pixels, original)
        if self.settings.original:
            variants["original"] = original
        plain = to_images(original[None])[0]
        column, file = keep_original(plain)
        pictures = [
            ProposedImage(
                image,
                {"variant": variant, **column}
                | sizes(to_images(image[None])[0], plain)
                | ({"target_a": ""} if variant == "original" else {}),
            )
            for variant, image in variants.items()
        ]
        return Proposal(pictures, file)


def flipped(pixels: Tensor, original: Tensor) -> Tensor:
    """Elsayed's control: the original, plus the perturbation turned upside down.

    It keeps the perturbation's statistics, but for what is clipped at black and white, and
    breaks its fit to the image.
    """
    return (original + (pixels - original).flip(-2)).clamp(0, 1)
