"""`duckrabbit labels`: list the classes of a model."""

from typing import Annotated

import typer

from duckrabbit.cli.options import LabelMapName
from duckrabbit.cli.terminal import say


def labels(
    model: Annotated[str, typer.Argument(help="Any MODEL.")], label_map: LabelMapName = None
) -> None:
    """Check that a model works, and list its classes: index, id and name."""
    from duckrabbit.models.load import load_model

    classes = load_model(model, labels=label_map).labels
    for index, (id_, name) in enumerate(zip(classes.ids, classes.names, strict=True)):
        say(f"{index}\t{id_}\t{name}")
