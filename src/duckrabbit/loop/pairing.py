"""The three ways of pairing the people who have finished round one."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import networkx
from torch import Tensor

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.csv_files import read_text_table
from duckrabbit.loop.participants import Participant

Partners = tuple[Participant, Participant]
_COLUMNS = ("first", "second")


def by_arrival(ready: Sequence[Participant]) -> list[Partners]:
    """Pair the first with the second, the third with the fourth, and so on. An odd one waits."""
    return list(zip(ready[::2], ready[1::2], strict=False))


def by_disagreement(ready: Sequence[Participant], disagreement: Tensor) -> list[Partners]:
    """Pair as many as possible, so that the sum of the predicted disagreements is greatest."""
    table, graph = disagreement.tolist(), networkx.Graph()
    # The matching algorithm is exact only for whole numbers.
    edges = ((a, b, round(1e6 * table[a][b])) for a, b in combinations(range(len(ready)), 2))
    graph.add_weighted_edges_from(edges)
    matching = networkx.max_weight_matching(graph, maxcardinality=True)
    return [(ready[a], ready[b]) for a, b in sorted(map(sorted, matching))]


def as_given(ready: Sequence[Participant], listed: Sequence[tuple[str, str]]) -> list[Partners]:
    """Return the listed pairs in which both are ready. An id may be the recruiter's too."""
    by_id = {id_.casefold(): p for p in ready for id_ in (p.recruiter_id, p.id) if id_}
    pairs = [(by_id.get(a.casefold()), by_id.get(b.casefold())) for a, b in listed]
    return [(first, second) for first, second in pairs if first and second and first != second]


def read_pairs(path: Path) -> list[tuple[str, str]]:
    """Read the researcher's list of pairs: a table with the columns `first` and `second`."""
    if not path.is_file():
        raise UserError(
            f"pairs.pairing is `given`, but {path} does not exist. List the pairs there under the "
            "headings first and second, by participant id or recruiter's id."
        )
    table, row_by_id = read_text_table(path, required=_COLUMNS), dict[str, int]()
    for row, *ids in table[list(_COLUMNS)].itertuples():
        for id_ in ids:
            if not id_:
                raise UserError(f"{path}, row {row}: a cell is empty. Name two people in each row.")
            if id_.casefold() in row_by_id:
                raise UserError(
                    f"{path}, row {row}: '{id_}' is in row {row_by_id[id_.casefold()]} already. "
                    "A person has one partner."
                )
            row_by_id[id_.casefold()] = row
    return list(zip(table["first"], table["second"], strict=True))
