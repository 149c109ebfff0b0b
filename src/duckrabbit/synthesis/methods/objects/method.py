"""`object` as a method."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from duckrabbit.core.errors import UserError
from duckrabbit.core.seeds import stream
from duckrabbit.models.base.classifier import to_images
from duckrabbit.stimuli.images import Images, image_id
from duckrabbit.stimuli.stimulus_set import FILES
from duckrabbit.synthesis.base.job import Job
from duckrabbit.synthesis.base.method import Method, Proposal, ProposedImage
from duckrabbit.synthesis.base.quota import Attempt, Quota
from duckrabbit.synthesis.base.targets import Targets
from duckrabbit.synthesis.gradients.smooth_relu import smoothed
from duckrabbit.synthesis.methods.objects.builtin_meshes import SHAPES
from duckrabbit.synthesis.methods.objects.eot import Subject, optimise_texture, try_poses
from duckrabbit.synthesis.methods.objects.mesh import exported
from duckrabbit.synthesis.methods.objects.mesh_sources import Meshes
from duckrabbit.synthesis.methods.objects.render import POSE_SIZE, tilt
from duckrabbit.synthesis.methods.objects.settings import ObjectSettings
from duckrabbit.synthesis.methods.search import png_bytes, with_defaults

_SMALL = {"steps": 400, "poses": 2, "step_size": 0.03, "lab_weight": 0.01, "upright": True}
_LARGE = {"steps": 1500, "poses": 1, "step_size": 0.01, "lab_weight": 0.05, "upright": False}


class ObjectMethod(Method[ObjectSettings]):
    images = "optional"

    def __init__(self, job: Job[ObjectSettings]) -> None:
        given = job.settings.mesh
        if job.sources and given:
            raise UserError("Give --mesh for the 3D form or --images for the 2D form, not both.")
        if not job.sources:
            given = (given,) if isinstance(given, str | Path) else given
            job = replace(job, sources=Meshes([*map(str, given or SHAPES)], job.model))
        super().__init__(with_defaults(job, _SMALL, _LARGE))
        self._searched = smoothed(job.model)

    def plan(self, targets: Targets | None, count: int | None) -> list[Quota]:
        """Without a count, each named target gets an object, or else each mesh gets one try."""
        if isinstance(self.job.sources, Meshes):
            self.job.sources.own = targets is None
        return super().plan(targets, count)

    def propose(self, attempts: Sequence[Attempt]) -> list[Proposal]:
        return [self._make(attempt) for attempt in attempts]

    def _make(self, attempt: Attempt) -> Proposal:
        job, settings, source = self.job, self.settings, str(attempt.source)
        subject, target = self._subject(attempt), int(job.target_columns([attempt]))
        task, most = f"{source} as {job.model.labels.names[target]}", settings.steps or 1
        texture, steps = optimise_texture(
            self._searched,
            subject,
            target,
            settings,
            stream(attempt.seed, "training poses"),
            lambda step: job.progress(task, step, most),
        )
        job.progress(task, most, most)
        size = (settings.unseen_poses, POSE_SIZE)
        poses = stream(attempt.seed, "unseen poses").uniform(-1, 1, size)
        pixels, probabilities, distances = try_poses(job.model, subject, texture, poses)
        fooled = (probabilities.argmax(1) == target).double().mean().item()
        image = to_images(texture[None])[0]
        name = re.sub(r"[^\w-]+", "-", Path(source).stem)[:40] + "-" + image_id(image)[1:7]
        about = {"object": name, "fooled_share": fooled, "lab_distance": distances.mean().item()}
        # Rejected objects are listed too, so that a success rate can count them.
        tried = {"objects": {**about, "source": source, "target": attempt.target, "steps": steps}}
        if fooled < settings.min_fooled:
            return Proposal(failure="few_poses", records=tried)
        files = {f"objects/{name}/{n}": data for n, data in self._files(source, image).items()}
        about["object_file"] = f"{FILES}/{next(iter(files))}"
        best = probabilities[:, target].topk(settings.views).indices
        views = [
            ProposedImage(pixels[pose], {**about, "view": n + 1}) for n, pose in enumerate(best)
        ]
        return Proposal(views, files, records=tried)

    def _subject(self, attempt: Attempt) -> Subject:
        if isinstance(self.job.sources, Meshes):
            upright = bool(self.settings.upright)
            return self.job.sources.subject(str(attempt.source), upright=upright)
        photograph = self.job.source_pixels([attempt])[0].expand(3, -1, -1)
        return Subject(photograph, tilt, solid=False)

    def _files(self, source: str, texture: Images) -> dict[str, bytes]:
        if isinstance(self.job.sources, Meshes):
            return exported(replace(self.job.sources.mesh(source), texture=texture))
        return {"image.png": png_bytes(texture[..., 0] if self.job.shape[0] == 1 else texture)}
