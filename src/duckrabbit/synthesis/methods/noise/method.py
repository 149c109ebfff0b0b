"""The `noise` method: steps along the sign of the gradient, from independent random pixels."""

from collections.abc import Sequence
from functools import partial

from torch import Tensor
from torch.nn.functional import one_hot

from duckrabbit.synthesis.base.cpu import in_chunks
from duckrabbit.synthesis.base.job import Job
from duckrabbit.synthesis.base.method import Method
from duckrabbit.synthesis.base.proposal import Proposal, ProposedImage
from duckrabbit.synthesis.base.quota import Attempt
from duckrabbit.synthesis.gradients.pgd import (
    logit_margin,
    projected_ascent,
    random_pixels,
    search_models,
    search_objectives,
)
from duckrabbit.synthesis.gradients.precision import precision_column
from duckrabbit.synthesis.methods.noise.settings import NoiseSettings

# The factor by which each step shrinks, and the shortest step as a share of the first.
_STEP_DECAY, _SMALLEST_STEP = 0.85, 0.2


class NoiseMethod(Method[NoiseSettings]):
    """The attack of Dujmović et al. (2020), but with momentum and with steps that shrink."""

    def __init__(self, job: Job[NoiseSettings]) -> None:
        super().__init__(job)
        self._models = search_models(job)

    def propose(self, attempts: Sequence[Attempt]) -> list[Proposal]:
        images, columns = (
            in_chunks(self._search, attempts, self.job.shape),
            precision_column(self._models),
        )
        return [Proposal([ProposedImage(pixels, columns)]) for pixels in images]

    def _search(self, attempts: Sequence[Attempt]) -> Tensor:
        job, settings = self.job, self.settings
        margin = partial(
            logit_margin,
            wanted=one_hot(job.target_columns(attempts), len(job.model.labels)).bool(),
            threshold=settings.threshold,
            every_model=settings.every_model,
            temperature=2,
        )
        objective, exact = search_objectives(self._models, margin)

        def move(images: Tensor, direction: Tensor, step: int, rows: Tensor) -> Tensor:
            size = settings.step_size * max(_STEP_DECAY**step, _SMALLEST_STEP)
            return images + size * direction.sign()

        start = random_pixels((attempt.seed for attempt in attempts), job.shape)
        return projected_ascent(start, objective, move, settings.steps, exact=exact)
