"""The `patch` method: choose images and places, run the search, and check the result."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from duckrabbit.core.errors import UserError
from duckrabbit.core.seeds import stream
from duckrabbit.models.base.classifier import to_images, to_pixels
from duckrabbit.stimuli.images import Images, image_id, png_bytes, shape_of
from duckrabbit.stimuli.stimulus_set import FILES, StimulusSet
from duckrabbit.synthesis.base.allocation import class_quotas
from duckrabbit.synthesis.base.job import Job
from duckrabbit.synthesis.base.method import Method
from duckrabbit.synthesis.base.originals import changed_mask, keep_original, over_budget
from duckrabbit.synthesis.base.proposal import Proposal, ProposedImage
from duckrabbit.synthesis.base.quota import Attempt, Quota
from duckrabbit.synthesis.base.source_images import SourceImages
from duckrabbit.synthesis.base.targets import Targets, resolve_classes
from duckrabbit.synthesis.gradients.precision import precision_column, search_model
from duckrabbit.synthesis.methods.patch.lavan import Search, patch_per_image, transferable_patch
from duckrabbit.synthesis.methods.patch.placement import Place, corner_places, paste, side_for
from duckrabbit.synthesis.methods.patch.receptive_field import PatchScorer
from duckrabbit.synthesis.methods.patch.settings import PatchSettings
from duckrabbit.synthesis.methods.search import pass_test, step_reporter, with_defaults

# Digit models ignore the corners, where digits have no ink, so their patch must reach further in.
_SMALL_DEFAULTS, _LARGE_DEFAULTS = {"area": 0.16}, {"area": 0.02}


class PatchMethod(Method[PatchSettings]):
    """Makes a patch for each image or, if `transferable`, one for each target."""

    images = "required"

    def __init__(self, job: Job[PatchSettings]) -> None:
        super().__init__(with_defaults(job, _SMALL_DEFAULTS, _LARGE_DEFAULTS))
        settings, self._side = self.settings, side_for(self.settings.area or 0, job.shape)
        self._places = corner_places(settings.corner, settings.margin, self._side, job.shape)
        self._model = search_model(job.model, job, smooth=True)
        self._search = Search(
            PatchScorer(self._model),
            settings.steps,
            settings.step_size,
            pass_test(settings.threshold),
            step_reporter(job, settings.steps),
        )
        self._training, self._held_out = self._split_images() if settings.transferable else ([], [])
        self._patch_by_target: dict[str, Tensor] = {}

    def _split_images(self) -> tuple[list[str], list[str]]:
        """Return the images that train transferable patches, and those that may become stimuli."""
        job, names = self.job, list(self.job.sources)
        if len(names) < 2:
            raise UserError(
                "A transferable patch trains on some images and is shown on others, but there "
                "is only one. Give several `images=`; dozens are better."
            )
        order = stream(job.seed, "training").permutation(len(names))
        n_training = min(self.settings.training_images, len(names) // 2)
        training = sorted(names[n] for n in order[:n_training])
        return training, [names[n] for n in sorted(order[n_training:])]

    def plan(self, targets: Targets | None, count: int | None) -> list[Quota]:
        if not self.settings.transferable:
            return super().plan(targets, count)
        job = self.job
        held_out = SourceImages(self._held_out, job.sources.__getitem__, job.model, job.sources.own)
        classes = resolve_classes(targets, job.model)
        return class_quotas(classes, count, held_out, self.settings.patience, job.seed)

    def propose(self, attempts: Sequence[Attempt]) -> list[Proposal]:
        images, places = self.job.source_pixels(attempts), [self._place(a) for a in attempts]
        if self.settings.transferable:
            patches = torch.stack([self._transferable_patch(each.target) for each in attempts])
        else:
            targets, search = self.job.target_columns(attempts), self._search
            patches = torch.empty(len(attempts), self.job.shape[0], self._side, self._side)
            # The images of one batch must have their patches in the same place.
            for place in dict.fromkeys(places):
                rows = [row for row, other in enumerate(places) if other == place]
                randoms = [stream(attempts[row].seed, "start") for row in rows]
                starts = partial(self._starts, randoms)
                patches[rows] = patch_per_image(search, images[rows], targets[rows], starts, place)
        return list(map(self._proposal, images, patches, places))

    def check(self, attempt: Attempt, saved: Images) -> str:
        original, place = self.job.sources[str(attempt.source)], self._place(attempt)
        return "" if _only_within(saved[0], original, place, self._side) else "budget"

    @classmethod
    def audit(cls, stimuli: StimulusSet) -> list[str]:
        settings = stimuli.info["settings"]

        def holds(image: Images, original: Images) -> bool:
            side = side_for(settings["area"], shape_of(image))
            places = corner_places(settings["corner"], settings["margin"], side, shape_of(image))
            return any(_only_within(image, original, place, side) for place in places)

        return over_budget(stimuli, holds)

    def info(self) -> dict[str, Any]:
        return {"training_images": self._training} if self._training else {}

    def _place(self, attempt: Attempt) -> Place:
        return self._places[stream(attempt.seed, "corner").integers(len(self._places))]

    def _starts(self, randoms: Sequence[np.random.Generator]) -> Tensor:
        """Return a starting patch for each generator: faint noise, so that two tries differ."""
        size = (self.job.shape[0], self._side, self._side)
        return torch.tensor(np.stack([r.uniform(0.45, 0.55, size) for r in randoms])).float()

    def _transferable_patch(self, target: str) -> Tensor:
        """Train a target's patch on first use. Any thread or worker gets the same patch."""
        if target not in self._patch_by_target:
            job, random = self.job, stream(self.job.seed, "transferable", target)
            images = to_pixels(np.stack([job.sources[name] for name in self._training]))
            column = job.model.labels.ids.index(target)
            self._patch_by_target[target] = transferable_patch(
                self._search, images, column, self._starts([random])[0], self._places, random
            )
        return self._patch_by_target[target]

    def _proposal(self, image: Tensor, patch: Tensor, place: Place) -> Proposal:
        patch_image = to_images(patch[None])[0]
        name = f"patches/{image_id(patch_image)}.png"
        column, file = keep_original(to_images(image[None])[0])
        columns = column | {
            "patch_file": f"{FILES}/{name}",
            "patch_top": place[0],
            "patch_left": place[1],
            "patch_side": self._side,
            "patch_share": self._side**2 / math.prod(self.job.shape[1:]),
        }
        columns |= precision_column([self._model])
        files = file | {name: png_bytes(patch_image)}
        return Proposal([ProposedImage(paste(image, patch, *place), columns)], files)


def _only_within(image: Images, original: Images, place: Place, side: int) -> bool:
    """Say whether the image differs from its original only inside the patch's square."""
    differs, (top, left) = changed_mask(image, original), place
    differs[top : top + side, left : left + side] = False
    return not differs.any()
