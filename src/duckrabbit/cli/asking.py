"""Asking for confirmation before a step that cannot be undone."""

from typing import Annotated

import typer

from duckrabbit.cli.terminal import say
from duckrabbit.core.errors import UserError

Yes = Annotated[bool, typer.Option("--yes", help="Go on without asking.")]


def ask(consequence: str, yes: bool) -> bool:
    """Say what is about to happen, and return whether the user agrees. The default is no."""
    say(consequence)
    try:
        return yes or typer.confirm("Go on?", default=False)
    except typer.Abort:
        say()
        raise UserError("No answer came, so nothing was done. In a script, pass --yes.") from None
