"""The settings of `object`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

from duckrabbit.core.errors import UserError
from duckrabbit.synthesis.base.settings import Settings, option


@dataclass(frozen=True, kw_only=True)
class ObjectSettings(Settings):
    """With `--images`, photographs take the place of meshes: the 2D form.

    Where two defaults are shown, the second is for images over 64 pixels a side.
    """

    positive = ("steps", "poses", "step_size", "views", "unseen_poses")
    cures: ClassVar[dict[str, str]] = {
        "confidence": "raise --steps, or lower --lab-weight or --threshold",
        "few_poses": "raise --steps, or lower --lab-weight or --min-fooled",
    }

    mesh: tuple[str, ...] = option(
        (),
        "An OBJ or glTF file, or baseball, orange, barrel, turtle, teddy or clownfish. "
        "Can be repeated. Give --images instead for the 2D form.",
        shown="all six",
    )
    upright: bool | None = option(
        None,
        "Keep the mesh's y axis nearly vertical, which is easier to fool with and to recognise.",
        flag="--upright/--any-rotation",
        shown="upright; large images any rotation",
    )
    threshold: float = option(0.95, "The confidence that each exported view must exceed.")
    views: int = option(3, "The most confident views, which become the stimuli.")
    unseen_poses: int = option(100, "Poses on which the finished texture is tested.")
    min_fooled: float = option(0.5, "The share of those in which the target must be on top.")
    lab_weight: float | None = option(
        None, "Lambda, the cost of one unit of LAB distance.", shown="0.01; large images 0.05"
    )
    steps: int | None = option(
        None, "The most gradient steps for an object.", shown="400; large images 1500"
    )
    poses: int | None = option(None, "Poses in each step.", shown="2; large images 1")
    step_size: float | None = option(
        None, "Adam's rate, as a share of a texel's range.", shown="0.03; large images 0.01"
    )
    patience: int = option(2, "Rejections in a row after which a target is given up.")
    batch_size: int = option(1, "Objects in a shard.")

    def with_full_paths(self) -> Self:
        from duckrabbit.synthesis.methods.objects.builtin_meshes import SHAPES

        given = (self.mesh,) if isinstance(self.mesh, str | Path) else self.mesh
        # A built-in shape comes first, whatever files lie about; links keep their own names.
        paths = [m if m in SHAPES else str(Path(m).absolute()) for m in given]
        return replace(self, mesh=tuple(paths))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.views > self.unseen_poses:
            raise UserError(
                f"The {self.views} views are chosen among the unseen poses, but there are only "
                f"{self.unseen_poses}. Raise --unseen-poses."
            )
        if self.min_fooled > 1:
            raise UserError(f"min_fooled is a share from 0 to 1, but is {self.min_fooled}.")
