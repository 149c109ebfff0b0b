"""The `object` method: find a texture, test it in new poses, and propose its best views."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from duckrabbit.core.errors import UserError
from duckrabbit.core.seeds import stream
from duckrabbit.models.base.classifier import to_images
from duckrabbit.stimuli.images import Images, image_id, png_bytes
from duckrabbit.stimuli.stimulus_set import FILES
from duckrabbit.synthesis.base.job import Job
from duckrabbit.synthesis.base.method import Method
from duckrabbit.synthesis.base.proposal import Proposal, ProposedImage
from duckrabbit.synthesis.base.quota import Attempt, Quota
from duckrabbit.synthesis.base.targets import Targets
from duckrabbit.synthesis.gradients.smooth_relu import smoothed
from duckrabbit.synthesis.methods.objects.builtin_meshes import SHAPES
from duckrabbit.synthesis.methods.objects.eot import (
    TexturedObject,
    evaluate_poses,
    optimise_texture,
)
from duckrabbit.synthesis.methods.objects.mesh import export_files
from duckrabbit.synthesis.methods.objects.mesh_sources import Meshes
from duckrabbit.synthesis.methods.objects.render import POSE_SIZE, photograph_camera
from duckrabbit.synthesis.methods.objects.settings import ObjectSettings
from duckrabbit.synthesis.methods.search import with_defaults

# The defaults for models of small images, such as digits, and for models of photographs.
_SMALL = {"steps": 400, "poses": 2, "step_size": 0.03, "lab_weight": 0.01, "upright": True}
_LARGE = {"steps": 1500, "poses": 1, "step_size": 0.01, "lab_weight": 0.05, "upright": False}


class ObjectMethod(Method[ObjectSettings]):
    """Attacks meshes, or photographs if the job has source images. One attempt makes one object."""

    images = "optional"

    def __init__(self, job: Job[ObjectSettings]) -> None:
        given = job.settings.mesh
        if job.sources and given:
            raise UserError(
                'Give `settings["mesh"]` for 3D objects or `images=` for photographs, not both.'
            )
        if not job.sources:
            given = (given,) if isinstance(given, str | Path) else given
            job = replace(job, sources=Meshes([*map(str, given or SHAPES)], job.model))
        super().__init__(with_defaults(job, _SMALL, _LARGE))
        self._search_model = smoothed(job.model)

    def plan(self, targets: Targets | None, count: int | None) -> list[Quota]:
        """Without a count, make one object for each named target, or else try each mesh once."""
        if isinstance(self.job.sources, Meshes):
            self.job.sources.own = targets is None
        return super().plan(targets, count)

    def propose(self, attempts: Sequence[Attempt]) -> list[Proposal]:
        return [self._make_object(attempt) for attempt in attempts]

    def _make_object(self, attempt: Attempt) -> Proposal:
        job, settings, source = self.job, self.settings, str(attempt.source)
        original, target = self._original(attempt), int(job.target_columns([attempt]))
        task, max_steps = f"{source} as {job.model.labels.names[target]}", settings.steps or 1
        texture, steps = optimise_texture(
            self._search_model,
            original,
            target,
            settings,
            stream(attempt.seed, "training poses"),
            lambda step: job.progress(task, step, max_steps),
        )
        job.progress(task, max_steps, max_steps)

        size = (settings.unseen_poses, POSE_SIZE)
        poses = stream(attempt.seed, "unseen poses").uniform(-1, 1, size)
        pixels, probs, distances = evaluate_poses(job.model, original, texture, poses)
        fooled = (probs.argmax(1) == target).double().mean().item()

        image = to_images(texture[None])[0]
        name = re.sub(r"[^\w-]+", "-", Path(source).stem)[:40] + "-" + image_id(image)[1:7]
        columns = {"object": name, "fooled_share": fooled, "lab_distance": distances.mean().item()}
        # Rejected objects are listed too, so that a success rate can count them.
        records = {
            "objects": {**columns, "source": source, "target": attempt.target, "steps": steps}
        }
        if fooled < settings.min_fooled:
            return Proposal(failure="few_poses", records=records)

        exported = self._export(source, image)
        files = {f"objects/{name}/{file}": content for file, content in exported.items()}
        columns["object_file"] = f"{FILES}/{next(iter(files))}"
        best_poses = probs[:, target].topk(settings.views).indices
        views = [
            ProposedImage(pixels[pose], {**columns, "view": n + 1})
            for n, pose in enumerate(best_poses)
        ]
        return Proposal(views, files, records=records)

    def _original(self, attempt: Attempt) -> TexturedObject:
        if isinstance(self.job.sources, Meshes):
            upright = bool(self.settings.upright)
            return self.job.sources.textured_object(str(attempt.source), upright=upright)
        photograph = self.job.source_pixels([attempt])[0].expand(3, -1, -1)
        return TexturedObject(photograph, photograph_camera, is_3d=False)

    def _export(self, source: str, texture: Images) -> dict[str, bytes]:
        if isinstance(self.job.sources, Meshes):
            return export_files(replace(self.job.sources.mesh(source), texture=texture))
        return {"image.png": png_bytes(texture[..., 0] if self.job.shape[0] == 1 else texture)}
