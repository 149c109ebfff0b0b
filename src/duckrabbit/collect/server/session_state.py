"""What the page is told about where its visitor stands."""

from typing import Any

import sqlalchemy as sql

from duckrabbit.collect.db import participants as people
from duckrabbit.collect.db.keys import Keys
from duckrabbit.collect.db.schema import PREVIEW, answers, participants, recruits, trials
from duckrabbit.collect.recruiters.base import Recruiter
from duckrabbit.collect.server.pair_debrief import differences
from duckrabbit.design.config.hosting import Codes
from duckrabbit.design.protocol import payloads
from duckrabbit.design.study import Study
from duckrabbit.design.trial_lists.trial import Trial
from duckrabbit.trials.columns import HUMAN, SIMULATED

State = dict[str, Any]
_NO_EXIT = {"code": None, "redirect": None}


class States:
    def __init__(self, study: Study, recruiter: Recruiter, keys: Keys) -> None:
        self._study, self._recruiter, self._keys = study, recruiter, keys

    def outside(self, state: str, recruiter_id: str | None, *, real: bool = True) -> State:
        """Describe any state but `session`. A rehearsal, which is not `real`, gets no code."""
        leaving = real and state in Codes.model_fields
        return {"state": state, **(self._exit(state, recruiter_id) if leaving else _NO_EXIT)}

    def session(
        self, db: sql.Connection, participant: str, recruiter_id: str | None = None
    ) -> State:
        """Describe what is left for a participant to do."""
        mine = sql.select(participants, recruits.c.recruiter_id).outerjoin(recruits)
        person = db.execute(mine.where(participants.c.id == participant)).one()
        real = person.kind == HUMAN
        if person.withdrawn_at:
            return self.outside("withdrawn", recruiter_id, real=real)
        unanswered = (
            sql.select(trials.c.record)
            .outerjoin(answers)
            .where(trials.c.participant == participant, answers.c.number.is_(None))
            .order_by(trials.c.number)
        )
        remaining = [
            payloads.trial_payload(Trial.from_record(record)) for record in db.scalars(unanswered)
        ]
        end = None
        # The end page may explain the study, so it waits for the last answer as the code does.
        if not remaining and person.planned is None:
            outcome = "excluded" if person.excluded else "completed"
            leaving = self._exit(outcome, person.recruiter_id) if real else _NO_EXIT
            end = self._closing(db, person) | leaving
        rehearsing = {"slot": person.slot, "partnered": bool(person.partner)}
        return {
            "state": "session",
            "participant": participant,
            "total": person.planned or person.total,
            "answered": person.answered,
            "remaining": remaining,
            "preview": person.kind == PREVIEW,
            "resume": self._keys.resume(participant),
            "end": end,
            **(rehearsing if person.kind == SIMULATED else {}),
        }

    def end_wait(self, db: sql.Connection, participant: str) -> bool:
        """Let somebody finish who has waited too long for more trials, and say if so.

        The server does this itself, so that they get their code even if no loop is running.
        """
        file = self._study.file
        person = db.execute(sql.select(participants).filter_by(id=participant)).one()
        waiting = person.planned is not None and person.answered == person.total
        limit = 60 * file.pairs.wait_minutes if file.pairs else 0
        if overdue := waiting and people.idle_seconds(db, participant) > limit:
            people.release(db, participant, file.exclude)
        return bool(overdue)

    def _closing(self, db: sql.Connection, person: Any) -> State:
        closing, file = payloads.debrief_payload(self._study), self._study.file
        if file.pairs is None or person.kind == PREVIEW or (person.excluded and not person.partner):
            return closing
        if not person.partner:
            why = file.words.come_back if person.partner is None else file.words.no_second_part
            return closing | {"text": f"{why}\n\n{closing['text']}"}
        shown = file.pairs.show_differences
        return closing | {
            "differences": differences(db, person.id, person.partner) if shown else None
        }

    def _exit(self, outcome: str, recruiter_id: str | None) -> State:
        return {
            "code": self._recruiter.code(outcome),
            "redirect": self._recruiter.redirect(outcome, recruiter_id),
        }
