import json

import pandas as pd
import pytest
from helpers import answers, block_of


def test_shape_bias_counts_only_decided_answers_to_conflicting_images():
    table = pd.concat(
        [answers({"p": "sstxs", "q": "ssssx"}), answers({"m": "ttsxs"}, kind="model")]
    )
    table = table.assign(
        true_label="s", texture_label=list("tttts") * 3, options=json.dumps(list("stx"))
    )
    bias = block_of(table)["shape_bias"]
    assert (bias["mean"], bias["models"]["m"]["mean"]) == pytest.approx(((2 / 3 + 1) / 2, 1 / 3))
