import pytest
import torch

import duckrabbit as dr
from duckrabbit.loop import pairing


def test_the_matching_has_the_greatest_sum_where_a_greedy_one_would_not():
    table = torch.tensor([[0, 9, 8, 1], [9, 0, 1, 8], [8, 1, 0, 1], [1, 8, 1, 0]]) / 10
    assert pairing.by_disagreement("abcd", table) == [("a", "c"), ("b", "d")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [("a,b\nB,c", "row 3: 'B' is in row 2"), ("a,", "row 2: a cell is empty"), ("a,a", "already")],
)
def test_a_faulty_list_of_pairs_is_refused(tmp_path, rows, message):
    (tmp_path / "pairs.csv").write_text(f"first,second\n{rows}\n")
    with pytest.raises(dr.UserError, match=message):
        pairing.read_pairs(tmp_path / "pairs.csv")
