"""`duckrabbit links`."""

from typing import Annotated

import typer

from duckrabbit.cli.options import Study, TableOut
from duckrabbit.cli.terminal import say, warn


def links(
    study: Study, out: TableOut, count: Annotated[int, typer.Option(help="How many to issue.")]
) -> None:
    """Issue links that are each good for one participant."""
    import pandas as pd

    from duckrabbit.collect.manage import make_links
    from duckrabbit.core.io.csv_files import write_table
    from duckrabbit.core.io.files import new_file

    with new_file(out) as scratch:
        issued = make_links(study, count)
        ids = [link.rpartition("=")[2] for link in issued]
        write_table(scratch, pd.DataFrame({"link": issued, "recruiter_id": ids}))
    say(f"Wrote {count} link(s) to {out}. Keep that file: the study cannot list them again.")
    if issued[0].startswith("http://127.0.0.1"):
        warn("They lead to this computer only. For others, set hosting.public_url first.")
