"""Who is paired with whom, among those who are ready."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import networkx
from torch import Tensor

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.csv_files import read_text_table
from duckrabbit.loop.participants import Member

Pair = tuple[Member, Member]
_COLUMNS = ("first", "second")


def on_arrival(ready: Sequence[Member]) -> list[Pair]:
    """Pair neighbours in the queue. An odd one out waits for the next."""
    return list(zip(ready[::2], ready[1::2], strict=False))


def by_disagreement(ready: Sequence[Member], disagreement: Tensor) -> list[Pair]:
    """Pair as many as can be, so that the sum of the predicted disagreements is greatest."""
    table, graph = disagreement.tolist(), networkx.Graph()
    edges = combinations(range(len(ready)), 2)
    graph.add_weighted_edges_from((a, b, round(1e6 * table[a][b])) for a, b in edges)
    matching = networkx.max_weight_matching(graph, maxcardinality=True)
    return [(ready[a], ready[b]) for a, b in sorted(map(sorted, matching))]


def as_given(ready: Sequence[Member], listed: Sequence[tuple[str, str]]) -> list[Pair]:
    """Return the listed pairs of which both are ready. Either kind of id names a person."""
    named = {name.casefold(): m for m in ready for name in (m.recruiter_id, m.id) if name}
    found = [
        (named.get(first.casefold()), named.get(second.casefold())) for first, second in listed
    ]
    return [(first, second) for first, second in found if first and second and first != second]


def read_pairs(path: Path) -> list[tuple[str, str]]:
    """Read a table with the columns `first` and `second`."""
    if not path.is_file():
        raise UserError(
            f"pairs.pairing is `given`, but {path} does not exist. List the pairs there under the "
            "headings first and second, by participant id or recruiter's id."
        )
    table, rows = read_text_table(path, required=_COLUMNS), dict[str, int]()
    for row, *names in table[list(_COLUMNS)].itertuples():
        for name in names:
            if not name:
                raise UserError(f"{path}, row {row}: a cell is empty. Name two people in each row.")
            if name.casefold() in rows:
                raise UserError(
                    f"{path}, row {row}: '{name}' is in row {rows[name.casefold()]} already. "
                    "A person has one partner."
                )
            rows[name.casefold()] = row
    return list(zip(table["first"], table["second"], strict=True))
