"""`boundary` and `controversial`: images with two targets, under a prior or without one."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from torch import Tensor

from duckrabbit.core.errors import UserError
from duckrabbit.datasets.mnist import DIGITS
from duckrabbit.models import load
from duckrabbit.models.aligned.model import is_personal
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.device import CPU
from duckrabbit.models.base.prior import Prior
from duckrabbit.models.base.validate import require_gradients
from duckrabbit.models.device_wrapper import copy_to_device, move_prior
from duckrabbit.models.load_prior import load_prior
from duckrabbit.models.priors.diffusers_prior import PipelinePrior
from duckrabbit.synthesis.base.allocation import pair_quotas
from duckrabbit.synthesis.base.cpu import in_chunks
from duckrabbit.synthesis.base.criterion import Criterion
from duckrabbit.synthesis.base.job import Job
from duckrabbit.synthesis.base.method import Method, Proposal, ProposedImage
from duckrabbit.synthesis.base.quota import Attempt, Quota
from duckrabbit.synthesis.base.targets import Pair, Targets, resolve_pairs
from duckrabbit.synthesis.engine.load_inputs import AUTO
from duckrabbit.synthesis.gradients.pgd import random_pixels
from duckrabbit.synthesis.methods.diffusion.losses import (
    BOUNDARY,
    CONTROVERSY,
    PERSONAL_CONTRAST,
    PERSONAL_PATIENCE,
    PERSONAL_THRESHOLD,
    Goal,
    guiding_objective,
)
from duckrabbit.synthesis.methods.diffusion.pixel_ascent import unguided_sample
from duckrabbit.synthesis.methods.diffusion.prior_defaults import for_prior
from duckrabbit.synthesis.methods.diffusion.sampler import guided_sample
from duckrabbit.synthesis.methods.diffusion.settings import DiffusionSettings

_UNET_PIXELS = 8 * 32 * 32


class GuidedDiffusion(Method[DiffusionSettings]):
    """Steers images towards the `goal`."""

    goal: ClassVar[Goal]
    images = "optional"
    takes_prior = True

    def __init__(self, job: Job[DiffusionSettings]) -> None:
        super().__init__(job)
        sides = self.goal.sides(job.models)
        self.prior = _prior(job.prior, job.models)
        personal = self.goal is CONTROVERSY and all(map(is_personal, job.models))
        self._contrast = self._contrast_weight(personal)
        if self.prior is not None:
            self._adopt(self.prior)
        if self.settings.prompt and not (self.prior and self.prior.takes_prompt):
            raise UserError(
                "Only a prior of the form of Stable Diffusion takes a prompt. Leave out --prompt, "
                "or name one with --prior."
            )
        threshold = self.settings.threshold
        if personal:
            threshold = PERSONAL_THRESHOLD if threshold is None else threshold
            self.patience = self.settings.patience or min(self.patience, PERSONAL_PATIENCE)
        if threshold is not None and threshold >= self.goal.ideal:
            raise UserError(
                f"Two classes cannot both exceed a probability of {threshold} in one model. "
                f"Give a threshold below {self.goal.ideal}."
            )
        one_stroke = self.settings.one_stroke
        if one_stroke is None:
            one_stroke = self.prior is not None and self.prior.source == load.DEFAULT_PRIOR
        if one_stroke and job.shape[0] != 1:
            raise UserError("Strokes are counted in grey images only. Pass --any-strokes.")
        self._criterion = Criterion(
            job.models,
            *sides,
            self.goal.threshold if threshold is None else threshold,
            self._surrogate(),
            one_stroke,
            self.settings.every_model,
        )

    def criterion(self) -> Criterion:
        return self._criterion

    def plan(self, targets: Targets | None, count: int | None) -> list[Quota]:
        job, rule = self.job, self._criterion
        first, second = job.models[rule.side_a[0]], job.models[rule.side_b[0]]
        pairs = resolve_pairs(
            targets, first, second, ordered=self.goal.ordered, count=count, seed=job.seed
        )
        return pair_quotas(pairs, count, job.sources, self.patience, job.seed)

    def propose(self, attempts: Sequence[Attempt]) -> list[Proposal]:
        if self.prior is None:
            made = in_chunks(self._sample, attempts, self.job.shape)
        else:
            made = self._sample(attempts)
        return [Proposal([ProposedImage(pixels)]) for pixels in made]

    def columns(self, attempt: Attempt) -> dict[str, object]:
        return {"reference": attempt.source}

    def info(self) -> dict[str, Any]:
        return {"prior": None if self.prior is None else load.describe_model(self.prior)}

    def _sample(self, attempts: Sequence[Attempt]) -> Tensor:
        pairs = [attempt.quota.pair for attempt in attempts]
        seeds = [attempt.seed for attempt in attempts]
        near = self.job.source_pixels(attempts) if self.job.sources else None
        if self.prior is None:
            start = random_pixels(seeds, self.job.shape) if near is None else near * 255
            return unguided_sample(self._criterion, pairs, start, self.settings.ascent_steps)
        prompts = [self._prompt(pair) for pair in pairs]
        weight, each = self.settings.realism_weight, self.settings.every_model
        objective = guiding_objective(
            self.goal, self._criterion, pairs, weight, self._contrast, each_model=each
        )
        return guided_sample(self.prior, objective, seeds, self.settings, near, prompts)

    def _prompt(self, pair: Pair) -> str:
        prompt, rule = self.settings.prompt, self._criterion
        for key, side, target in zip(("{a}", "{b}"), (rule.side_a, rule.side_b), pair, strict=True):
            labels = rule.models[side[0]].labels
            prompt = prompt.replace(key, labels.names[labels.ids.index(target)])
        return prompt

    def _adopt(self, prior: Prior) -> None:
        """Put the prior on the device, and take the settings and the batches that suit it."""
        move_prior(prior, self.job.device)
        self.settings = for_prior(self.settings, prior)
        self.job = replace(self.job, settings=self.settings)
        if isinstance(prior, PipelinePrior):
            # The gradient keeps all of a U-Net's activations in memory.
            fitting = max(1, _UNET_PIXELS // math.prod(prior.image_shape[1:]))
            self.batch_size = self.settings.batch_size or fitting * (
                1 if self.job.device == CPU else 8
            )
            self.patience = self.settings.patience or 12
        else:
            # A smaller batch takes nearly as long, so the last few pairs may as well get spares.
            self.spare_attempts, self.patience = 16, self.settings.patience or 100

    def _contrast_weight(self, personal: bool) -> float:
        first, *others = (set(model.labels.ids) for model in self.job.models)
        possible = self.goal is CONTROVERSY and self.prior is not None and others == [first]
        if self.settings.contrast and not possible:
            raise UserError(
                "--contrast is for `controversial` with a prior, and two models that have the "
                "same classes. Leave it out."
            )
        default = PERSONAL_CONTRAST * (personal and possible)
        return default if self.settings.contrast is None else self.settings.contrast

    def _surrogate(self) -> Classifier | None:
        given, shape = self.job.surrogate, self.job.shape
        if given == AUTO:
            digits = shape == load.DIGIT_SHAPE and _reads_digits(self.job.models[0])
            given = load.DEFAULT_SURROGATE if digits and self.prior is not None else None
        if given is None:
            return None
        surrogate = load.load_model(given, shape=shape)
        require_gradients(surrogate)
        if len(surrogate.labels) != 2:
            raise UserError(
                f"The surrogate {surrogate.name} has {len(surrogate.labels)} outputs. "
                "A surrogate has two: not a real image, and a real one."
            )
        return copy_to_device(surrogate, self.job.device, gradients=True)


class Boundary(GuidedDiffusion):
    """One model or an ensemble is torn between two classes."""

    goal = BOUNDARY
    default_models = (load.DEFAULT_MODEL,)


class Controversial(GuidedDiffusion):
    """Each of two models is sure of another class."""

    goal = CONTROVERSY


def _prior(given: str | Path | None, models: Sequence[Classifier]) -> Prior | None:
    if given == AUTO:
        given = load.DEFAULT_PRIOR if _reads_digits(models[0]) else None
    return None if given is None else load_prior(given)


def _reads_digits(model: Classifier) -> bool:
    """Other categories at MNIST's size must not get the digits' prior and surrogate unasked."""
    labels = getattr(model.network, "labels", model.labels)  # Those beneath a label map.
    return model.shape == load.DIGIT_SHAPE and set(labels.ids) <= set(DIGITS)
