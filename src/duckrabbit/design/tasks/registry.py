"""The kinds of task, by the name that `task.kind` has in study.yaml."""

from duckrabbit.core.errors import UserError
from duckrabbit.design.tasks.base import TaskKind
from duckrabbit.design.tasks.best_worst import BestWorstTask
from duckrabbit.design.tasks.free_labels import FreeLabelsTask
from duckrabbit.design.tasks.image import ImageTask
from duckrabbit.design.tasks.label import LabelTask
from duckrabbit.design.tasks.yes_no import YesNoTask

_KINDS = (LabelTask(), ImageTask(), YesNoTask(), BestWorstTask(), FreeLabelsTask())
TASK_KINDS: dict[str, TaskKind] = {kind.name: kind for kind in _KINDS}
DEFAULT_KIND = LabelTask.name


def task_kind_named(name: str) -> TaskKind:
    """Return the kind of task that a study or a stored trial names."""
    if name not in TASK_KINDS:
        raise UserError(
            f"This study has trials of the kind '{name}', which this version of duckrabbit does "
            "not know. Use the version that ran the study."
        )
    return TASK_KINDS[name]
