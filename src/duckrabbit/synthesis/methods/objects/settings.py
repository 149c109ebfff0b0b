"""The settings of `object`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

from duckrabbit.core.errors import UserError
from duckrabbit.synthesis.base.settings import Settings, option


@dataclass(frozen=True, kw_only=True)
class ObjectSettings(Settings):
    """The settings of `object`, for meshes and for photographs alike.

    Where two defaults are shown, the second is for images over 64 pixels a side.
    """

    positive = ("steps", "poses", "step_size", "views", "unseen_poses")
    advice: ClassVar[dict[str, str]] = {
        "confidence": 'raise `settings["steps"]`, or lower `settings["lab_weight"]` or '
        '`settings["threshold"]`',
        "few_poses": 'raise `settings["steps"]`, or lower `settings["lab_weight"]` or '
        '`settings["min_fooled"]`',
    }

    mesh: tuple[str, ...] = option(
        (),
        "An OBJ or glTF file, or baseball, orange, barrel, turtle, teddy or clownfish. "
        "Can be repeated. To attack photographs, give --images instead.",
        shown="all six",
    )
    upright: bool | None = option(
        None,
        "Keep the mesh's y axis nearly vertical, which makes it easier to attack and to recognise.",
        flag="--upright/--any-rotation",
        shown="upright; large images any rotation",
    )
    threshold: float = option(0.95, "The confidence that each exported view must exceed.")
    views: int = option(3, "How many of the most confident views become stimuli.")
    unseen_poses: int = option(100, "New poses on which the finished texture is tested.")
    min_fooled: float = option(0.5, "The share of new poses whose top class must be the target.")
    lab_weight: float | None = option(
        None, "Lambda: the weight of the LAB distance in the loss.", shown="0.01; large images 0.05"
    )
    steps: int | None = option(
        None, "The limit on gradient steps for one object.", shown="400; large images 1500"
    )
    poses: int | None = option(None, "Poses in each step.", shown="2; large images 1")
    step_size: float | None = option(
        None, "Adam's learning rate, for colours from 0 to 1.", shown="0.03; large images 0.01"
    )
    patience: int = option(2, "Rejections in a row after which a target is given up.")
    batch_size: int = option(1, "Objects in a shard.")

    def with_full_paths(self) -> Self:
        from duckrabbit.synthesis.methods.objects.builtin_meshes import SHAPES

        given = (self.mesh,) if isinstance(self.mesh, str | Path) else self.mesh
        # A built-in shape wins over a file of the same name. Links are not resolved, because a
        # mesh is named after the path that the user gave.
        paths = [m if m in SHAPES else str(Path(m).absolute()) for m in given]
        return replace(self, mesh=tuple(paths))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.views > self.unseen_poses:
            raise UserError(
                f"The {self.views} views are chosen among the unseen poses, but there are only "
                f'{self.unseen_poses}. Raise `settings["unseen_poses"]`.'
            )
        if self.min_fooled > 1:
            raise UserError(
                f'`settings["min_fooled"]` is a share from 0 to 1, but is {self.min_fooled}.'
            )
