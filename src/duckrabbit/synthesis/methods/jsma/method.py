"""`jsma` as a method."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from duckrabbit.core.errors import UserError
from duckrabbit.stimuli.images import Images
from duckrabbit.stimuli.stimulus_set import StimulusSet
from duckrabbit.synthesis.base.job import Job
from duckrabbit.synthesis.base.method import Method, Proposal, ProposedImage
from duckrabbit.synthesis.base.originals import changed_mask, keep_original, over_budget
from duckrabbit.synthesis.base.quota import Attempt
from duckrabbit.synthesis.gradients.rewrite import optimised_for_input_gradients
from duckrabbit.synthesis.methods.jsma.attack import Moves, jsma
from duckrabbit.synthesis.methods.jsma.settings import JsmaSettings
from duckrabbit.synthesis.methods.search import is_large, passing, step_reporter, with_defaults

# The gradients of this many values at once fit in a few hundred MB.
_VALUES_AT_ONCE = 4 * 3 * 224 * 224
_SMALL = {"theta": 1.0, "direction": "up", "pairs": 1}
_LARGE = {"theta": 0.15, "direction": "both", "pairs": 32}


class JsmaMethod(Method[JsmaSettings]):
    images = "required"

    def __init__(self, job: Job[JsmaSettings]) -> None:
        super().__init__(with_defaults(job, _SMALL, _LARGE))
        settings = self.settings
        self.batch_size = min(self.batch_size, max(1, _VALUES_AT_ONCE // math.prod(job.shape)))
        self._area = math.prod(job.shape[1:])
        self._budget = _most_pixels(settings.max_pixels, self._area)
        if self._budget < 2:
            raise UserError(
                f"max_pixels {settings.max_pixels} of {self._area} pixels is less than one pair. "
                "Give a larger share."
            )
        usual = ["weighted"] if is_large(job.shape) else ["sum", "weighted"]
        theta, direction, pairs = (
            settings.theta or 1,
            settings.direction or "up",
            settings.pairs or 1,
        )
        self._tries = [
            Moves(theta, direction, others, pairs, self._budget, settings.steps)
            for others in (usual if settings.others == "auto" else [settings.others])
        ]
        self._searched = optimised_for_input_gradients(job.model)

    def propose(self, attempts: Sequence[Attempt]) -> list[Proposal]:
        sources = self.job.source_pixels(attempts)
        made, rules = self.attack(sources, self.job.target_columns(attempts))
        proposals = []
        for attempt, pixels, source, rule in zip(attempts, made, sources, rules, strict=True):
            count = int((pixels != source).any(0).sum())
            about = {"others": rule, "changed_pixels": count, "changed_share": count / self._area}
            column, file = keep_original(self.job.sources[str(attempt.source)])
            proposals.append(Proposal([ProposedImage(pixels, about | column)], file))
        return proposals

    def attack(self, sources: Tensor, targets: Tensor) -> tuple[Tensor, list[str]]:
        """Return the changed images, and the rule that made each. Every try starts afresh."""
        made, rules = sources.clone(), np.empty(len(sources), object)
        rows, passes = torch.arange(len(sources)), passing(self.settings.threshold)
        for moves in self._tries:
            report = step_reporter(self.job, moves.steps)
            made[rows], passed = jsma(
                self._searched, sources[rows], targets[rows], moves, passes, report
            )
            rules[rows.numpy()] = moves.others
            if not len(rows := rows[~passed]):
                break
        return made, rules.tolist()

    def check(self, attempt: Attempt, saved: Images) -> str:
        differs = changed_mask(saved[0], self.job.sources[str(attempt.source)])
        return "budget" if differs.sum() > self._budget else ""

    @classmethod
    def audit(cls, stimuli: StimulusSet) -> list[str]:
        def holds(image: Images, original: Images) -> bool:
            differs = changed_mask(image, original)
            most = _most_pixels(stimuli.info["settings"]["max_pixels"], differs.size)
            return bool(differs.sum() <= most)

        return over_budget(stimuli, holds)


def _most_pixels(share: float, area: int) -> int:
    return int(share * area + 1e-9)
