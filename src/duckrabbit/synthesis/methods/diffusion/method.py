"""`boundary` and `controversial`: images with two targets, under a prior or without one."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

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
from duckrabbit.models.load_prior import PriorLike, load_prior
from duckrabbit.models.priors.diffusers_prior import DiffusersPrior
from duckrabbit.synthesis.base.cpu import in_chunks
from duckrabbit.synthesis.base.criterion import Criterion
from duckrabbit.synthesis.base.goals import PAIR_GOALS
from duckrabbit.synthesis.base.job import AUTO, Job
from duckrabbit.synthesis.base.method import Method
from duckrabbit.synthesis.base.proposal import Proposal
from duckrabbit.synthesis.base.quota import Attempt
from duckrabbit.synthesis.base.targets import Pair
from duckrabbit.synthesis.gradients.pgd import random_pixels
from duckrabbit.synthesis.methods.diffusion.losses import guiding_objective
from duckrabbit.synthesis.methods.diffusion.pixel_ascent import pixel_ascent
from duckrabbit.synthesis.methods.diffusion.prior_defaults import for_prior
from duckrabbit.synthesis.methods.diffusion.sampler import guided_sample
from duckrabbit.synthesis.methods.diffusion.settings import DiffusionSettings

# On a CPU, a shard under a U-Net prior holds this many pixels. On a GPU it holds eight times that.
_PIXELS_IN_UNET_BATCH = 8 * 32 * 32
# The defaults for models fitted to two participants, which are seldom sure of opposite answers.
PERSONAL_THRESHOLD, PERSONAL_CONTRAST, PERSONAL_PATIENCE = 0.5, 4.0, 16


class GuidedDiffusion(Method[DiffusionSettings]):
    """Samples from a diffusion prior, guided towards two targets; or, with no prior, optimises."""

    images = "optional"
    takes_prior = True

    def __init__(self, job: Job[DiffusionSettings]) -> None:
        super().__init__(job)
        self._goal = PAIR_GOALS[self.goal]
        sides = self._goal.sides(job.models)
        self.prior = _load_prior(job.prior, job.models)
        if self.prior is not None:
            self._adapt_to_prior(self.prior)
        if self.settings.prompt and not (self.prior and self.prior.takes_prompt):
            raise UserError(
                "Only a prior of the form of Stable Diffusion takes a prompt. Leave out "
                '`settings["prompt"]`, or name such a prior with `prior=`.'
            )
        two_people = self.goal == "controversial" and all(map(is_personal, job.models))
        if two_people:
            self.patience = self.settings.patience or min(self.patience, PERSONAL_PATIENCE)
        self._contrast = self._contrast_weight(two_people)
        threshold = self.settings.threshold
        if threshold is None:
            threshold = PERSONAL_THRESHOLD if two_people else self._goal.threshold
        self._criterion = Criterion(
            job.models,
            *sides,
            threshold=self._goal.reachable(threshold),
            one_stroke=self._needs_one_stroke(),
            surrogate=self._load_surrogate(),
            every_model=self.settings.every_model,
        )

    def criterion(self) -> Criterion:
        return self._criterion

    def propose(self, attempts: Sequence[Attempt]) -> list[Proposal]:
        if self.prior is None:
            images = in_chunks(self._sample, attempts, self.job.shape)
        else:
            images = self._sample(attempts)
        return [Proposal(pixels) for pixels in images]

    def info(self) -> dict[str, Any]:
        return {"prior": None if self.prior is None else load.describe_model(self.prior)}

    def _sample(self, attempts: Sequence[Attempt]) -> Tensor:
        pairs = [attempt.targets for attempt in attempts]
        seeds = [attempt.seed for attempt in attempts]
        references = self.job.source_pixels(attempts) if self.job.sources else None
        if self.prior is None:
            start = random_pixels(seeds, self.job.shape) if references is None else references * 255
            return pixel_ascent(self._criterion, pairs, start, self.settings.ascent_steps)
        prompts = [self._prompt(pair) for pair in pairs]
        weight, each = self.settings.realism_weight, self.settings.every_model
        objective = guiding_objective(
            self._goal, self._criterion, pairs, weight, self._contrast, each_model=each
        )
        return guided_sample(self.prior, objective, seeds, self.settings, references, prompts)

    def _prompt(self, pair: Pair) -> str:
        """Return the user's prompt, with the targets' names in place of {a} and {b}."""
        prompt, rule = self.settings.prompt, self._criterion
        for key, side, target in zip(("{a}", "{b}"), (rule.side_a, rule.side_b), pair, strict=True):
            labels = rule.models[side[0]].labels
            prompt = prompt.replace(key, labels.names[labels.ids.index(target)])
        return prompt

    def _adapt_to_prior(self, prior: Prior) -> None:
        """Put the prior on the device, and take the settings and the batches that suit it."""
        move_prior(prior, self.job.device)
        self.settings = for_prior(self.settings, prior)
        self.job = replace(self.job, settings=self.settings)
        if isinstance(prior, DiffusersPrior):
            # The gradient keeps all of a U-Net's activations in memory.
            fitting = max(1, _PIXELS_IN_UNET_BATCH // math.prod(prior.image_shape[1:]))
            self.batch_size = self.settings.batch_size or fitting * (
                1 if self.job.device == CPU else 8
            )
            self.patience = self.settings.patience or 12
        else:
            # A smaller batch is hardly faster, so extra attempts at the last pairs cost little.
            self.spare_attempts, self.patience = 16, self.settings.patience or 100

    def _contrast_weight(self, two_people: bool) -> float:
        first, *others = (set(model.labels.ids) for model in self.job.models)
        possible = self.goal == "controversial" and self.prior is not None and others == [first]
        if self.settings.contrast and not possible:
            raise UserError(
                '`settings["contrast"]` is for `controversial` with a prior, and two models that '
                "have the same classes. Leave it out."
            )
        default = PERSONAL_CONTRAST * (two_people and possible)
        return default if self.settings.contrast is None else self.settings.contrast

    def _needs_one_stroke(self) -> bool:
        one_stroke = self.settings.one_stroke
        if one_stroke is None:
            one_stroke = self.prior is not None and self.prior.source == load.DEFAULT_PRIOR
        if one_stroke and self.job.shape[0] != 1:
            raise UserError(
                'Strokes are counted in grey images only. Pass `settings={"one_stroke": False}`.'
            )
        return one_stroke

    def _load_surrogate(self) -> Classifier | None:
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
    """One model or an ensemble is uncertain between two classes."""

    goal = "boundary"
    default_models = (load.DEFAULT_MODEL,)


class Controversial(GuidedDiffusion):
    """Two models disagree: the first is sure of class a, and the second of class b."""

    goal = "controversial"


def _load_prior(given: "PriorLike | None", models: Sequence[Classifier]) -> Prior | None:
    if given == AUTO:
        given = load.DEFAULT_PRIOR if _reads_digits(models[0]) else None
    return None if given is None else load_prior(given)


def _reads_digits(model: Classifier) -> bool:
    """Say whether a model classifies digits. Other categories of that size get no digit prior."""
    labels = getattr(model.network, "labels", model.labels)  # Look beneath any label map.
    return model.shape == load.DIGIT_SHAPE and set(labels.ids) <= set(DIGITS)
