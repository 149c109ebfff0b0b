"""The `jsma` method: choose the rules of the attack, run it, and check the pixel budget."""

import math
from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor

from duckrabbit.core.errors import UserError
from duckrabbit.stimuli.images import Images
from duckrabbit.stimuli.stimulus_set import StimulusSet
from duckrabbit.synthesis.base.job import Job, is_large
from duckrabbit.synthesis.base.method import Method
from duckrabbit.synthesis.base.originals import changed_mask, keep_original, over_budget
from duckrabbit.synthesis.base.proposal import Proposal, ProposedImage
from duckrabbit.synthesis.base.quota import Attempt
from duckrabbit.synthesis.gradients.precision import SearchModel, precision_column, search_model
from duckrabbit.synthesis.methods.jsma.attack import Rule, jsma
from duckrabbit.synthesis.methods.jsma.settings import JsmaSettings
from duckrabbit.synthesis.methods.search import pass_test, step_reporter, with_defaults

# The gradients of this many values at once fit in a few hundred MB.
_VALUES_AT_ONCE = 4 * 3 * 224 * 224
_SMALL_DEFAULTS = {"theta": 1.0, "direction": "up", "pairs": 1}
_LARGE_DEFAULTS = {"theta": 0.15, "direction": "both", "pairs": 32}


class JsmaMethod(Method[JsmaSettings]):
    """Changes a few pixels. For small images, a second rule takes over where the paper's fails."""

    images = "required"

    def __init__(self, job: Job[JsmaSettings]) -> None:
        super().__init__(with_defaults(job, _SMALL_DEFAULTS, _LARGE_DEFAULTS))
        settings = self.settings
        self.batch_size = min(self.batch_size, max(1, _VALUES_AT_ONCE // math.prod(job.shape)))
        self._area = math.prod(job.shape[1:])
        self._max_pixels = _pixel_budget(settings.max_pixels, self._area)
        if self._max_pixels < 2:
            raise UserError(
                f'`settings["max_pixels"]` is {settings.max_pixels} of {self._area} pixels, which '
                "is less than one pair. Give a larger share."
            )
        automatic = ["weighted"] if is_large(job.shape) else ["sum", "weighted"]
        theta, direction, pairs = (
            settings.theta or 1,
            settings.direction or "up",
            settings.pairs or 1,
        )
        self._rules = [
            Rule(theta, direction, others, pairs, self._max_pixels, settings.steps)
            for others in (automatic if settings.others == "auto" else [settings.others])
        ]
        self._models = [search_model(job.model, job, smooth=False)]
        if self._models[0].in_bfloat16:
            # A second model, in full precision, for the images that fail. β adds up gradients that
            # largely cancel, so bfloat16 can choose worse pairs.
            self._models.append(SearchModel(job.model, job.model))

    def propose(self, attempts: Sequence[Attempt]) -> list[Proposal]:
        sources = self.job.source_pixels(attempts)
        images, rows = self.attack(sources, self.job.target_columns(attempts))
        proposals = []
        for attempt, pixels, source, columns in zip(attempts, images, sources, rows, strict=True):
            count = int((pixels != source).any(0).sum())
            changes = {"changed_pixels": count, "changed_share": count / self._area}
            column, file = keep_original(self.job.sources[str(attempt.source)])
            proposals.append(Proposal([ProposedImage(pixels, columns | changes | column)], file))
        return proposals

    def attack(self, sources: Tensor, targets: Tensor) -> tuple[Tensor, list[dict[str, object]]]:
        """Return the changed images, and for each the manifest columns that say how it was made.

        An image that fails starts again from its source: in full precision if it failed in
        bfloat16, and then under the next rule.
        """
        images, rows = sources.clone(), torch.arange(len(sources))
        test, columns = pass_test(self.settings.threshold), dict[int, dict[str, object]]()
        for rule, model in product(self._rules, self._models):
            report = step_reporter(self.job, rule.max_steps)
            images[rows], passed = jsma(model, sources[rows], targets[rows], rule, test, report)
            for row in rows.tolist():
                columns[row] = {"others": rule.others, **precision_column([model])}
            if not len(rows := rows[~passed]):
                break
        return images, list(columns.values())

    def check(self, attempt: Attempt, saved: Images) -> str:
        differs = changed_mask(saved[0], self.job.sources[str(attempt.source)])
        return "budget" if differs.sum() > self._max_pixels else ""

    @classmethod
    def audit(cls, stimuli: StimulusSet) -> list[str]:
        def holds(image: Images, original: Images) -> bool:
            differs = changed_mask(image, original)
            budget = _pixel_budget(stimuli.info["settings"]["max_pixels"], differs.size)
            return bool(differs.sum() <= budget)

        return over_budget(stimuli, holds)


def _pixel_budget(share: float, area: int) -> int:
    """Return the whole pixels in a share of the area. 1e-9 makes up for rounding error."""
    return int(share * area + 1e-9)
