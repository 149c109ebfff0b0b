"""One model's stored probabilities: CSV for a few labels, and NumPy's format for many."""

import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.csv_files import read_text_table, write_table
from duckrabbit.core.io.files import new_file
from duckrabbit.core.labels import Labels

# As text, 1,000 labels take four times the room, and seconds to read.
MOST_IN_CSV = 100


@dataclass(frozen=True)
class Scores:
    """One model's `probabilities`, (stimuli, labels) in manifest order, and who the model is."""

    identity: Mapping[str, Any]
    labels: Labels
    probabilities: NDArray[np.float64]


def write_scores(folder: Path, number: int, ids: Sequence[str], scored: Scores) -> dict[str, Any]:
    """Write the scores of a set's `number`-th model, and return its entry in set.json."""
    stem = f"scores/{number}-{re.sub(r'[^A-Za-z0-9]+', '-', scored.identity['name'])[-60:]}"
    as_text = len(scored.labels) <= MOST_IN_CSV
    file = f"{stem}.csv" if as_text else f"{stem}.npz"
    # No model in set.json has this number yet, so a file of this name is a leftover.
    with new_file(folder / file, overwrite=True) as scratch:
        if as_text:
            table = pd.DataFrame(scored.probabilities, columns=list(scored.labels.ids))
            table.insert(0, "id", list(ids))
            write_table(scratch, table)
        else:
            with scratch.open("wb") as opened:
                np.savez(
                    opened,
                    ids=np.array(list(ids), str),
                    labels=np.array(scored.labels.ids, str),
                    probabilities=scored.probabilities.astype(np.float32),
                )
    return {**scored.identity, "scores": file, "labels": asdict(scored.labels)}


def read_scores(path: Path, cure: str) -> pd.DataFrame:
    """Return a scores file as it is: a row a stimulus id, a column a label id."""
    if path.suffix != ".npz":
        return read_text_table(path, required=("id",)).set_index("id")
    try:
        with path.open("rb") as opened, np.load(opened, allow_pickle=False) as stored:
            ids = pd.Index(stored["ids"].tolist(), name="id")
            return pd.DataFrame(stored["probabilities"], ids, stored["labels"].tolist())
    except (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise UserError(f"Cannot read the scores in {path} ({error}). {cure}") from None


def consensus(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return, for each stimulus, the top class of the most models, as `machine_label`.

    `agreeing` counts those models, and `machine_p` is the mean of their confidence, which also
    settles a tie.
    """
    tops = np.stack([np.array(table.columns)[table.to_numpy().argmax(1)] for table in tables], 1)
    sure = np.stack([table.to_numpy().max(1) for table in tables], 1)
    same = tops[:, :, None] == tops[:, None, :]
    votes = same.sum(2)
    confidence = (same * sure[:, None, :]).sum(2) / votes
    best = np.arange(len(tops)), (2 * votes + confidence).argmax(1)
    found = {"machine_label": tops[best], "machine_p": confidence[best], "agreeing": votes[best]}
    return pd.DataFrame(found)
