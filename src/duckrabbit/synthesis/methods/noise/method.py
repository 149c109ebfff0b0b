"""The iterative sign gradient, from independent random pixels."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn.functional import one_hot

from duckrabbit.synthesis.base.job import Job
from duckrabbit.synthesis.base.method import Method, Proposal, ProposedImage
from duckrabbit.synthesis.base.quota import Attempt
from duckrabbit.synthesis.gradients.pgd import (
    logit_margin,
    projected_ascent,
    random_pixels,
    run_batches,
    search_copies,
)
from duckrabbit.synthesis.methods.noise.settings import NoiseSettings

_DECAY, _SMALLEST_STEP = 0.85, 0.2


class NoiseMethod(Method[NoiseSettings]):
    """Departs from the paper in that the gradient has momentum, and the steps shrink."""

    def __init__(self, job: Job[NoiseSettings]) -> None:
        super().__init__(job)
        self._searched = search_copies(job.models)

    def propose(self, attempts: Sequence[Attempt]) -> list[Proposal]:
        made = run_batches(self._climb, attempts, self.job)
        return [Proposal([ProposedImage(pixels)]) for pixels in made]

    def _climb(self, attempts: Sequence[Attempt]) -> Tensor:
        job, settings = self.job, self.settings
        wanted = one_hot(job.target_columns(attempts), len(job.model.labels)).bool()
        lead = logit_margin(
            self._searched, wanted, settings.threshold, every_model=settings.every_model, softness=2
        )

        def move(images: Tensor, direction: Tensor, step: int, rows: Tensor) -> Tensor:
            return (
                images + settings.step_size * max(_DECAY**step, _SMALLEST_STEP) * direction.sign()
            )

        start = random_pixels((attempt.seed for attempt in attempts), job.shape)
        return projected_ascent(start, lead, move, settings.steps)
