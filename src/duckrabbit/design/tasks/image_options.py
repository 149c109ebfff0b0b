"""The base of the kinds of task whose options are images."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar

from duckrabbit.design.tasks import checks
from duckrabbit.design.tasks.base import Button, TaskKind
from duckrabbit.design.tasks.scores import (
    Percept,
    Probs,
)

if TYPE_CHECKING:
    from duckrabbit.design.conditions.condition import Condition
    from duckrabbit.design.conditions.items import Unit
    from duckrabbit.design.trial_lists.trial import Trial


class ImageOptionsTask(TaskKind):
    """`Trial.options` holds image ids, and each button shows one of these images.

    By default the question names a label, and an observer prefers the image that is most like it.
    """

    label_in_question = "required"
    optional_keys: ClassVar[tuple[str, ...]] = ("examples",)
    widget = "image_buttons"

    def check_settings(self, condition: Condition) -> Iterator[str]:
        yield from super().check_settings(condition)
        if (foils := condition.task.foils) not in ("all", "random"):
            yield f"images are the options, so task.foils cannot be {foils}. Use random or all."
        if condition.trials.display_ms:
            yield "trials.display_ms would hide the images that are the options. Remove it."

    def check_unit(self, condition: Condition, unit: Unit) -> Iterator[str]:
        yield from checks.check_has_label(unit.first)

    def label_pool(self, units: Sequence[Unit]) -> list[str]:
        """A foil is another stimulus, so only the stimuli's own labels can supply one."""
        return list(dict.fromkeys(unit.label for unit in units))

    def buttons(self, trial: Trial) -> list[Button]:
        return [Button("", (image,), index) for index, image in enumerate(trial.options)]

    def observer_probs(self, condition: Condition, trial: Trial, percept: Percept) -> Probs:
        return percept.choose_image(trial.options, trial.columns["prompt_label"])

    def answer_seconds(self, trial: Trial) -> float:
        """Comparing images is slower than reading labels, and each choice takes another look."""
        return super().answer_seconds(trial) * (1 + self.n_choices)
