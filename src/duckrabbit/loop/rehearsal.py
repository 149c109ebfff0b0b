"""Both rounds with simulated observers, on a database of their own and without a server."""

from collections.abc import Callable, Sequence
from pathlib import Path

import sqlalchemy as sql

from duckrabbit.analysis.api import Analysis
from duckrabbit.collect.db import participants as people
from duckrabbit.collect.db import schema
from duckrabbit.collect.db.database import prepared
from duckrabbit.collect.db.design_lock import adopt_design
from duckrabbit.collect.db.engine import Access, transaction
from duckrabbit.collect.db.keys import Keys
from duckrabbit.collect.export.trials import stored_trials
from duckrabbit.collect.recruiters import recruiter_for
from duckrabbit.collect.server.enrolment import Enrolment, Visit
from duckrabbit.collect.server.responses import ResponseStore
from duckrabbit.core.errors import UserError
from duckrabbit.core.io.files import require_free_folder
from duckrabbit.core.progress import Progress, silent
from duckrabbit.core.seeds import stream
from duckrabbit.design.conditions.items import Item
from duckrabbit.design.study import Study, open_study
from duckrabbit.loop.report import write_outcome
from duckrabbit.loop.worker import TRIALS_IN_HAND, Worker, settings_of
from duckrabbit.models.load import Model
from duckrabbit.observers.observer import Observer
from duckrabbit.observers.simulation import observers_for
from duckrabbit.trials.write import write_trials


def rehearse_loop(
    study: str | Path,
    participants: int,
    out: str | Path,
    *,
    observers: Sequence[Model] = (),
    seed: int = 0,
    device: str = "auto",
    tell: Callable[[str], None] = print,
    progress: Progress = silent,
) -> Analysis:
    """Take simulated observers through both rounds, and write `out/trials.csv` and `out/report`.

    They take turns among `observers`, as in `simulate`. The study's own database is not touched.
    """
    checked, out = open_study(study), Path(out)
    pairs = settings_of(checked)
    if participants < 2:
        raise UserError(f"A pair takes two participants, but there are to be {participants}.")
    require_free_folder(out)
    panel = observers_for(checked, observers)
    out.mkdir(parents=True, exist_ok=True)
    with prepared(out, None) as engine:
        worker = Worker(checked, engine, out, device=device, tell=tell, progress=progress)
        tell(origin := worker.population.origin())
        room = _Room(checked, engine, seed, min(TRIALS_IN_HAND, (pairs.batch or 0) // 2))
        room.admit([panel[n % len(panel)] for n in range(participants)])
        while room.answer() | worker.step(hurry=True):
            everybody = worker.members.everybody()
            wanted = sum(member.planned or member.total for member in everybody)
            progress("answers", sum(member.answered for member in everybody), wanted)
        for member in worker.members.everybody():
            worker.members.release(member)
        with transaction(engine, Access.READ) as db:
            trials = stored_trials(db, checked.folder, checked.file.exclude)
        everybody = worker.members.everybody()
    trials["observer"] = trials["participant"].map(room.names)
    write_trials(trials, out / "trials.csv")
    return write_outcome(trials, everybody, origin, out / "report")


class _Room:
    """The observers. Like people, they are still `in_hand` trials from the end of a batch when the
    next is chosen."""

    def __init__(self, study: Study, engine: sql.Engine, seed: int, in_hand: int) -> None:
        self._study, self._engine, self._seed, self._in_hand = study, engine, seed, in_hand
        self._store = ResponseStore(study, engine.name)
        self._seats: dict[str, Observer] = {}
        self._totals: dict[str, int] = {}

    @property
    def names(self) -> dict[str, str]:
        return {participant: observer.name for participant, observer in self._seats.items()}

    def admit(self, observers: Sequence[Observer]) -> None:
        with transaction(self._engine, Access.ALONE) as db:
            adopt_design(db, self._study)
            keys = Keys.of(db)
            admission = Enrolment(self._study, recruiter_for(self._study.file), keys)
            for seat, observer in enumerate(observers):
                visit = Visit(str(seat), {"simulated": "1", "preview": keys.preview}, None)
                self._seats[str(admission.enrol(db, visit).participant)] = observer

    def answer(self) -> bool:
        """Let everybody answer what they have been dealt, and say whether anybody did."""
        answered = False
        with transaction(self._engine, Access.ALONE) as db:
            for id_, file, sha256 in db.execute(sql.select(schema.items)):
                self._study.items.setdefault(id_, Item(id_, self._study.folder / file, sha256, {}))
            for seat, (participant, observer) in enumerate(self._seats.items()):
                record = people.read(db, participant)
                due = [trial for trial in record.trials if trial.number not in record.answers]
                if self._totals.get(participant) != len(record.trials):
                    due = due[: max(1, len(due) - self._in_hand)]
                self._totals[participant] = len(record.trials)
                if due:
                    luck = stream(self._seed, "answers", seat, due[0].number)
                    traits = stream(self._seed, "observer", seat)
                    for number, body in observer.answer(self._study, due, luck, traits).items():
                        answered |= self._store.answer(db, str(seat), number, body)
        return answered
