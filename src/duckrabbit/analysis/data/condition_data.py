"""One condition's trials, with what several statistics need worked out once."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from duckrabbit.analysis.data.model_responses import ModelAnswers, model_answers
from duckrabbit.analysis.inference.intervals import Floats
from duckrabbit.analysis.inference.jackknife import Codes, Units
from duckrabbit.trials.columns import ANONYMOUS

Block = dict[str, Any]
Marks = NDArray[np.bool_]


class MissingData(Exception):
    """The table cannot give a statistic. The message names what it would need."""


def matches(trials: pd.DataFrame, column: str) -> tuple[Marks, Marks]:
    """Say which responses equal this column, and which trials have a value there at all.

    A missed trial is counted, and never matches.
    """
    scored = (trials[column] != "").to_numpy(bool)
    return (trials["response"] == trials[column]).to_numpy(bool) & scored, scored


def units_of(trials: pd.DataFrame, stimuli: Any) -> Units:
    """In count data, each answer is taken to come from another person."""
    people = pd.factorize(trials["participant"])[0]
    anonymous = (trials["participant"] == ANONYMOUS).to_numpy(bool)
    return Units.of(np.where(anonymous, -1 - np.arange(len(trials)), people), stimuli)


@dataclass(frozen=True, eq=False)
class ConditionData:
    """`trials` are the forced choices, numbered from 0; `models` are the rows of all models."""

    trials: pd.DataFrame
    models: pd.DataFrame

    @cached_property
    def anonymous(self) -> bool:
        return bool((self.trials["participant"] == ANONYMOUS).any())

    @cached_property
    def units(self) -> Units:
        return units_of(self.trials, self.trials["stimulus"])

    @cached_property
    def stimuli(self) -> "pd.Index[str]":
        """The stimulus ids, in the order of their numbers in `units`."""
        ids: pd.Index[str] = pd.Index(self.trials["stimulus"]).unique()
        return ids

    @cached_property
    def guess(self) -> Floats:
        """Each trial's chance level; NaN where its options are not known."""
        return np.reciprocal(self.trials["n_options"].to_numpy(np.float64))

    def scored(self, column: str) -> tuple[Marks, Marks]:
        """Do as `matches`, for a statistic that cannot be given without this column."""
        hits, scored = matches(self.trials, column)
        if not scored.any():
            raise MissingData(column)
        return hits, scored

    @cached_property
    def labels(self) -> "pd.Index[str]":
        """Every label that was offered, or that a participant or a model gave."""
        given = (*self.trials["response"].unique(), *self.models["response"].unique())
        offered = (label for offer in self._offers[1] for label in offer)
        return pd.Index(
            sorted({*given, *offered, *self.trials["machine_label"].unique()} - {""}), dtype="str"
        )

    def codes(self, labels: "pd.Series[str]") -> Codes:
        """Number these labels as in `labels`, with −1 for none."""
        codes, distinct = pd.factorize(labels)
        return np.append(self.labels.get_indexer(distinct), -1)[codes]

    @cached_property
    def response(self) -> Codes:
        return self.codes(self.trials["response"])

    @cached_property
    def counts(self) -> sparse.csr_array:
        """How often each stimulus (row) got each label (column)."""
        given = self.response >= 0
        places = (self.units.stimulus[given], self.response[given])
        return sparse.csr_array(
            (np.ones(given.sum()), places), (len(self.stimuli), len(self.labels))
        )

    @cached_property
    def guessed_counts(self) -> sparse.csr_array | None:
        """What `counts` would be on average if everyone guessed; None without options."""
        codes, offers = self._offers
        if not all(offers):
            return None
        sizes = np.array([len(offer) for offer in offers])
        columns = self.labels.get_indexer(pd.Index([label for offer in offers for label in offer]))
        places = (np.repeat(np.arange(len(offers)), sizes), columns)
        chances = sparse.csr_array(
            (np.repeat(1 / sizes, sizes), places), (len(offers), len(self.labels))
        )
        dealt = sparse.csr_array((np.ones(len(codes)), (self.units.stimulus, codes)))
        return sparse.csr_array(dealt @ chances)

    @cached_property
    def fixed_options(self) -> bool:
        """Whether the options are known, and every trial of a stimulus offered the same."""
        codes, offers = self._offers
        dealt = np.unique(self.units.stimulus * len(offers) + codes)
        return all(offers) and len(dealt) == len(self.stimuli)

    @cached_property
    def answers(self) -> ModelAnswers:
        """The models' answers over all their labels, or where that makes no sense, as shown."""
        free = model_answers(self.trials, self.models, shown=False)
        pictures_as_options = (self.trials["prompt"] != "").any()
        unusable = free.table.empty or pictures_as_options
        return self.shown_answers if unusable and not self.shown_answers.table.empty else free

    @cached_property
    def shown_answers(self) -> ModelAnswers:
        return model_answers(self.trials, self.models, shown=True)

    @cached_property
    def _offers(self) -> tuple[Codes, list[list[str]]]:
        codes, texts = pd.factorize(self.trials["offer"])
        return codes, [json.loads(text or "[]") for text in texts.tolist()]


def look_up(matrix: sparse.csr_array, rows: Codes, columns: Codes) -> Floats:
    """Return one entry for each row and column; 0 where the column is −1."""
    found = np.zeros(len(rows))
    if (valid := columns >= 0).any():
        found[valid] = matrix[rows[valid], columns[valid]]
    return found
