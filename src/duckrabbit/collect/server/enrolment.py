"""Who a visitor is, and whether they may begin, go on or neither."""

import secrets
import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sql

from duckrabbit.collect.db import participants as people
from duckrabbit.collect.db import schema, slots
from duckrabbit.collect.db.design_lock import stored_form
from duckrabbit.collect.db.group_commit import Refused
from duckrabbit.collect.db.keys import Keys, same
from duckrabbit.collect.db.schema import PREVIEW, participants, recruits, tokens
from duckrabbit.collect.recruiters.base import Claim, Link, Recruiter
from duckrabbit.design.study import Study
from duckrabbit.design.trial_lists.pair_rounds import opening_trials
from duckrabbit.trials.columns import HUMAN, SIMULATED

RECONNECT_S = 30


@dataclass(frozen=True)
class Visit:
    """A browser's `token` (hashed), the link that it opened, and what the recruiter reads there."""

    token: str
    link: Link
    claim: Claim | None

    @property
    def recruiter_id(self) -> str | None:
        return self.claim.id if self.claim else None


@dataclass(frozen=True)
class Verdict:
    """A `state` as the page knows it. In the state `session` there is a `participant`."""

    state: str
    participant: str | None = None
    kind: str = HUMAN
    recruit: str | None = None


class Enrolment:
    """Each method needs a transaction with `Access.ALONE`."""

    def __init__(self, study: Study, recruiter: Recruiter, keys: Keys) -> None:
        self._study, self._recruiter, self._keys = study, recruiter, keys
        self._design = stored_form(study)

    def arrive(self, db: sql.Connection, visit: Visit) -> Verdict:
        """Find out where a visitor stands, and remember whose browser this is."""
        mine = sql.select(tokens, participants.c.kind, participants.c.slot).outerjoin(participants)
        known = db.execute(mine.where(tokens.c.sha256 == visit.token)).first()
        if "resume" in visit.link:
            return self._resume(db, visit, known)
        kind = self._kind(visit.link)
        if kind is None:
            return Verdict("bad_link")
        if known and (known.kind or HUMAN) != kind:
            return Verdict("new_token")
        if kind == PREVIEW and known and known.slot != _previewed_slot(visit.link):
            return Verdict("new_token")
        if kind == HUMAN and visit.claim:
            return self._recruited(db, visit, visit.claim, known)
        if known and known.participant:
            return Verdict("session", known.participant)
        anybody = kind != HUMAN or self._recruiter.anonymous
        return Verdict("consent" if anybody else "bad_link", kind=kind)

    def enrol(self, db: sql.Connection, visit: Visit) -> Verdict:
        """Record consent and deal a trial list. One token is always one participant."""
        if db.scalar(sql.select(schema.study.c.design)) != self._design:
            raise Refused(503, "A second server has changed this study's design. Stop this one.")
        verdict = self.arrive(db, visit)
        if verdict.state != "consent":
            return verdict
        kind, recruit = verdict.kind, verdict.recruit
        slot = _previewed_slot(visit.link) if kind == PREVIEW else self._slot(db, kind)
        if slot is None:
            _update_recruit(db, recruit, outcome="full")
            return Verdict("full")
        arrival = 1 + (db.scalar(sql.select(sql.func.max(participants.c.arrival))) or 0)
        # The arrival makes the id unique here; the random part, across studies.
        participant = f"{'p' if kind == HUMAN else kind}{arrival:03}-{secrets.token_hex(3)}"
        row = {
            "id": participant,
            "arrival": arrival,
            "kind": kind,
            "slot": slot,
            "lease_until": lease_end(self._study),
            "total": 0,
            "answered": 0,
            "consent_text": self._study.file.pages.consent,
            "consented_at": people.now(),
        }
        db.execute(sql.insert(participants), row)
        first, planned = opening_trials(self._study, slot)
        people.append_trials(db, participant, first)
        if planned > len(first) and kind != PREVIEW:
            people.update(db, participant, planned=planned)
        _bind(db, visit.token, participant, recruit)
        if recruit and visit.claim:
            _update_recruit(
                db,
                recruit,
                recruiter_id=visit.claim.id,
                proof=self._keys.derive("proof", visit.claim.proof) if visit.claim.proof else None,
                participant=participant,
                outcome=None,
            )
        return Verdict("session", participant)

    def _kind(self, link: Link) -> str | None:
        previewing = same(link.get("preview", ""), self._keys.preview)
        if "preview" in link and not previewing:
            return None
        if "simulated" in link:
            return SIMULATED if previewing or self._recruiter.anonymous else None
        return PREVIEW if previewing else HUMAN

    def _resume(self, db: sql.Connection, visit: Visit, known: Any) -> Verdict:
        participant = self._keys.resumed(visit.link["resume"])
        if participant is None or not db.scalar(
            sql.select(participants.c.id).filter_by(id=participant)
        ):
            return Verdict("bad_link")
        if known and known.participant not in (None, participant):
            return Verdict("new_token")
        recruit = db.scalar(sql.select(recruits.c.key).filter_by(participant=participant))
        _bind(db, visit.token, participant, recruit)
        return Verdict("session", participant)

    def _recruited(self, db: sql.Connection, visit: Visit, claim: Claim, known: Any) -> Verdict:
        key = self._keys.recruit(claim.id)
        row = db.execute(sql.select(recruits).filter_by(key=key)).first()
        # A signature lives two minutes, so it is asked for only the first time.
        vouched = claim.signed is not False or (known and known.recruit == key)
        if row and row.outcome in (people.WITHDREW, people.FINISHED_AND_WITHDREW):
            return Verdict("withdrawn")
        if known and known.recruit != key:
            return Verdict("new_token")
        if not vouched or (row is None and self._recruiter.lists_ids):
            return Verdict("bad_link")
        if row is None:
            db.execute(sql.insert(recruits), {"key": key})
        participant = row.participant if row else None
        attached = known and known.participant
        if participant and not attached and not self._proves(claim, row):
            return Verdict("taken")
        if not attached:
            _bind(db, visit.token, participant, key)
        return Verdict("session" if participant else "consent", participant, recruit=key)

    def _proves(self, claim: Claim, row: Any) -> bool:
        """An id alone, which may be a small number, must not open another person's session."""
        return (
            self._study.file.recruit.resume_by_id
            or row.proof == self._keys.derive("proof", claim.proof)
            or row.invited_to == self._keys.derive("invitation", claim.invitation)
        )

    def _slot(self, db: sql.Connection, kind: str) -> int | None:
        person = participants.c
        finished = person.completed_at.is_not(None)
        holding = sql.or_(
            finished & (sql.func.coalesce(person.excluded, "") == ""),
            ~finished & (person.lease_until > time.time()),
        )
        lease = sql.case((finished, None), else_=person.lease_until)
        rows = db.execute(
            sql.select(person.id, person.slot, lease).where(person.kind == kind, holding)
        )
        holders = [slots.Holder(*row) for row in rows.all()]
        cells = len(self._study.cells)
        wanted = self._study.file.recruit.participants if kind == HUMAN else None
        slot = slots.free_slot(holders, cells, wanted)
        if slot is not None or wanted is None or not self._recruiter.books_places:
            return slot
        # The recruiter has reopened a place, so somebody has left before their lease ran out.
        idlest = slots.idlest_lease(holders, cells, wanted)
        if idlest is None:
            return None
        people.update(db, idlest.participant, lease_until=0)
        return idlest.slot


def lease_end(study: Study) -> float:
    """Return until when somebody who acts now keeps their slot."""
    return time.time() + 60 * study.file.recruit.lease_minutes


def excuse_downtime(db: sql.Connection, study: Study) -> None:
    """Give whoever held a lease when the server stopped a moment to reconnect and renew it."""
    lease, until = 60 * study.file.recruit.lease_minutes, participants.c.lease_until
    last_activity = (db.scalar(sql.select(sql.func.max(until))) or 0) - lease
    grace = time.time() + min(lease, RECONNECT_S)
    cut_off = sql.update(participants).where(until > max(last_activity, 0), until < grace)
    db.execute(cut_off.values(lease_until=grace))


def note_exit(db: sql.Connection, token: str, outcome: str) -> None:
    """Note why a recruited visitor left before consenting. Of anybody else, nothing is kept."""
    recruit = db.scalar(sql.select(tokens.c.recruit).filter_by(sha256=token))
    undecided = sql.func.coalesce(recruits.c.outcome, "").not_in(
        (people.WITHDREW, people.FINISHED_AND_WITHDREW)
    )
    theirs = sql.update(recruits).filter_by(key=recruit, participant=None).where(undecided)
    db.execute(theirs.values(outcome=outcome))


def _bind(db: sql.Connection, token: str, participant: str | None, recruit: str | None) -> None:
    db.execute(sql.delete(tokens).filter_by(sha256=token))
    db.execute(
        sql.insert(tokens), {"sha256": token, "participant": participant, "recruit": recruit}
    )


def _update_recruit(db: sql.Connection, key: str | None, **values: Any) -> None:
    db.execute(sql.update(recruits).filter_by(key=key).values(values))


def _previewed_slot(link: Link) -> int:
    text = link.get("slot", "")
    return int(text) if text.isdecimal() and len(text) < 7 else 0
