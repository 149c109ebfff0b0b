"""`duckrabbit paid`."""

from typing import Annotated

import typer

from duckrabbit.cli.options import Study
from duckrabbit.cli.terminal import say


def paid(
    study: Study,
    ids: Annotated[list[str], typer.Argument(help="The study's ids, or the recruiter's.")],
) -> None:
    """Record that participants were paid or given credit outside Prolific."""
    from duckrabbit.collect.manage import mark_paid

    say(f"Marked {len(mark_paid(study, ids))} participant(s) as paid.")
