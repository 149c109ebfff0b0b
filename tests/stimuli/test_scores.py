import pandas as pd

from duckrabbit.stimuli.scores import consensus


def test_consensus_by_hand():
    rows = (
        [[0.6, 0.4, 0], [0.5, 0.2, 0.3]],
        [[0, 1, 0], [0, 0.1, 0.9]],
        [[0.8, 0, 0.2], [0, 0.6, 0.4]],
    )
    tables = [pd.DataFrame(table, columns=list("abc")) for table in rows]
    tables[2] = tables[2][list("cab")]
    assert consensus(tables).to_numpy().tolist() == [["a", 0.7, 2], ["c", 0.9, 1]]
