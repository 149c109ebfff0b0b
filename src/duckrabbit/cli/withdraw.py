"""`duckrabbit withdraw`."""

from typing import Annotated

import typer

from duckrabbit.cli.asking import Yes, ask
from duckrabbit.cli.options import Study
from duckrabbit.cli.terminal import say


def withdraw(
    study: Study,
    ids: Annotated[list[str], typer.Argument(help="The study's ids, or the recruiter's.")],
    yes: Yes = False,
) -> None:
    """Delete the data of participants who have asked for that."""
    from duckrabbit.collect import manage

    chosen = manage.withdraw(study, ids, dry_run=True)
    names, answers = ", ".join(chosen["participant"]), chosen["answered"].sum()
    if not ask(f"This permanently deletes all data of {names}, with {answers} answer(s).", yes):
        say("Nothing was deleted.")
        return
    manage.withdraw(study, chosen["participant"], dry_run=False)
    say(f"Deleted the data of {names}.")
    say("Earlier backups, exports, reports and aligned models still hold them. Replace those.")
