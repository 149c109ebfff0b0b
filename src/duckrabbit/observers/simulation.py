"""Rehearse a study: simulated observers take the lists that people would get."""

import logging
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from duckrabbit.core.errors import UserError, require_positive, suggest
from duckrabbit.core.progress import Progress, silent
from duckrabbit.core.seeds import stream
from duckrabbit.datasets.mnist import DIGITS
from duckrabbit.design.protocol.payloads import checked_answer
from duckrabbit.design.protocol.to_table import participant_rows
from duckrabbit.design.study import Study, open_study
from duckrabbit.design.trial_lists.sequence import plan_trials
from duckrabbit.design.trial_lists.trial import Trial
from duckrabbit.observers.chance import GUESSERS
from duckrabbit.observers.observer import Observer
from duckrabbit.observers.softmax import STORED, stored_observer
from duckrabbit.trials.columns import SIMULATED
from duckrabbit.trials.write import table_from_rows

if TYPE_CHECKING:
    from duckrabbit.models.load import Model

# None of these is part of the ensemble that guides by default.
DIGIT_OBSERVERS = tuple(
    f"digits/{name}" for name in ("vit", "vgg", "cornet", "mlp", "lenet", "logistic")
)
_AT_ONCE = 8
# A simulated observer has no screen, so the rest of an answer says nothing.
_KEPT = ("response", "responses", "confidence", "rt_ms")
Rows = list[dict[str, Any]]


def simulate(
    study: str | Path,
    participants: int,
    *,
    observers: Sequence["Model"] = (),
    url: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Return the trial table of simulated participants.

    They take turns among `observers`: `guess`, `careless`, `stored` or any model. The default is
    the six bundled classifiers for digits, and otherwise `stored`.

    Without `url`, the study's database is not touched. With it, they take part through the server
    at that address, which stores them as simulated and gives them nobody's place.
    """
    require_positive("participants", participants)
    checked = open_study(study)
    panel = _Panel(checked, observers_for(checked, observers), seed)
    if url and checked.file.pairs and checked.file.pairs.one_sitting:
        return panel.in_one_sitting(participants, url, progress)
    rows = []
    taking_part = panel.online(participants, url) if url else panel.offline(participants)
    for done, own in enumerate(taking_part, 1):
        rows += own
        progress("simulate", done, participants)
    return table_from_rows(rows)


def observers_for(study: Study, observers: Sequence["Model"]) -> list[Observer]:
    """Return the named observers, or those that suit the study."""
    digits = all(set(condition.names) == set(DIGITS) for condition in study.conditions)
    default = DIGIT_OBSERVERS if digits else (STORED,)
    names = [observers] if isinstance(observers, str) else observers or default
    if STORED in names:
        logging.getLogger("duckrabbit").warning(
            "Note: `stored` observers answer from the scores of the set's own models. A model that "
            "was fooled agrees with itself under any foils, so this rehearses the design, and "
            "shows no effect. For a network that did not guide the images, give --observer MODEL."
        )
    return [_observer(name, study) for name in names]


class _Panel:
    def __init__(self, study: Study, observers: Sequence[Observer], seed: int) -> None:
        self._study, self._observers, self._seed = study, observers, seed
        self._files = {id_: item.path for id_, item in study.items.items()}
        self._thinking = threading.Lock()

    def offline(self, participants: int) -> Iterator[Rows]:
        for slot in range(participants):
            name = f"simulated-{self._seed}-{slot + 1:03}-{Path(self._of(slot).name).name}"
            yield self._rows(name, slot)

    def online(self, participants: int, url: str) -> Iterator[Rows]:
        from duckrabbit.observers.http_client import Visitor

        visitor = Visitor(url, self._study)
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            visits = [pool.submit(visitor.take_part, self._bodies) for _ in range(participants)]
            for visit in visits:
                yield self._rows(*visit.result())
        finally:
            pool.shutdown(cancel_futures=True)

    def in_one_sitting(self, participants: int, url: str, progress: Progress) -> pd.DataFrame:
        """The server alone knows these lists, so the table is read back from its database."""
        from duckrabbit.collect.export.trials import export_trials
        from duckrabbit.observers.http_client import Visitor

        def answer(slot: int, trials: Sequence[Trial]) -> dict[int, dict[str, Any]]:
            luck = stream(self._seed, "answers", slot, trials[0].number)
            with self._thinking:
                traits = stream(self._seed, "observer", slot)
                return self._of(slot).answer(self._study, trials, luck, traits)

        visitor, ids = Visitor(url, self._study), []
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            for visit in [pool.submit(visitor.sit, answer) for _ in range(participants)]:
                ids.append(visit.result())
                progress("simulate", len(ids), participants)
        finally:
            visitor.leaving.set()
            pool.shutdown(cancel_futures=True)
        table = export_trials(self._study.folder)
        return table[table["participant"].isin(ids)].reset_index(drop=True)

    def _of(self, slot: int) -> Observer:
        """Turns go by cell, and are shuffled, or they would fall into step with the subsets."""
        turn, cell = divmod(slot, len(self._study.cells))
        lap, place = divmod(turn, len(self._observers))
        order = stream(self._seed, "turns", lap, cell).permutation(len(self._observers))
        return self._observers[int(order[place])]

    def _bodies(self, slot: int, trials: Sequence[Trial]) -> dict[int, dict[str, Any]]:
        with self._thinking:
            return self._of(slot).answer(self._study, trials, stream(self._seed, "observer", slot))

    def _rows(self, participant: str, slot: int) -> Rows:
        trials = plan_trials(self._study, slot)
        bodies, answers = self._bodies(slot, trials), {}
        for trial in trials:
            answer = checked_answer(trial, bodies[trial.number])
            kept = {key: answer[key] for key in _KEPT if key in answer}
            answers[trial.number] = kept | {"observer": self._of(slot).name}
        rules = self._study.file.exclude
        return participant_rows(participant, SIMULATED, trials, answers, rules, files=self._files)


def _observer(name: "Model | Observer", study: Study) -> Observer:
    if isinstance(name, Observer):
        return name
    if isinstance(name, str) and name in GUESSERS:
        return GUESSERS[name]
    if name == STORED:
        return stored_observer(study)
    known = [*GUESSERS, STORED]
    if get_close_matches(str(name), known) and not Path(str(name)).exists():
        raise UserError(f"Unknown observer '{name}'. {suggest(str(name), known)} Or give a model.")
    # Imported here, so that the others run without torch.
    from duckrabbit.observers.networks import network_observer

    return network_observer(name, study)
