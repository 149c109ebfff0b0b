"""Prolific's submissions beside our own records, and where the two disagree."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import sqlalchemy as sql

from duckrabbit.collect.db import participants
from duckrabbit.collect.db.engine import Access, transaction
from duckrabbit.collect.db.roster import ACTIVE, Person, roster
from duckrabbit.collect.db.schema import recruits
from duckrabbit.collect.prolific.account import Account

AWAITING, APPROVED = "AWAITING REVIEW", "APPROVED"
_LEFT = ("RETURNED", "TIMED OUT", "REJECTED", "SCREENED OUT")
_UNDER_WAY = ("ACTIVE", "RESERVED")


@dataclass(frozen=True)
class Submission:
    """`person` is our record of its maker; `outcome` says why there is none. Sums are cents."""

    id: str
    round: int
    prolific_id: str
    status: str
    reward: int
    bonuses: int
    person: Person | None
    outcome: str | None

    @property
    def finished(self) -> bool:
        """Whether the work was done. Exclusion from the analysis makes no difference to that."""
        if self.person is None:
            return self.round == 1 and self.outcome == participants.FINISHED_AND_WITHDREW
        return self.person.complete and (
            self.round == 1 or self.person.answered == self.person.total
        )


@dataclass(frozen=True)
class Difference:
    prolific_id: str
    participant: str
    round: int
    prolific: str
    here: str
    advice: str


def submissions(account: Account) -> list[Submission]:
    """Fetch every round's submissions, and take note of who was paid and who has left."""
    fetched = []
    for round_ in count(1):
        study = account.require(1) if round_ == 1 else account.find(round_)
        if study is None:
            break
        listed = account.client.listing(f"/studies/{study['id']}/submissions/")
        fetched += [(round_, study["reward"], entry) for entry in listed]
    with transaction(account.engine, Access.ALONE) as db:
        persons = {person.participant: person for person in roster(db)}
        known = {row.key: row for row in db.execute(sql.select(recruits))}
        found = []
        for round_, reward, entry in fetched:
            row = known.get(account.keys.recruit(entry["participant_id"]))
            person = persons.get(row.participant) if row else None
            status = str(entry["status"]).upper().replace("_", " ").replace("-", " ")
            bonuses = round(sum(entry.get("bonus_payments") or ()))
            outcome = row.outcome if row else None
            found.append(
                Submission(
                    entry["id"],
                    round_,
                    entry["participant_id"],
                    status,
                    round(reward),
                    bonuses,
                    person,
                    outcome,
                )
            )
            if person and status == APPROVED:
                participants.note_payment(db, person.participant)
            if person and status in _LEFT and person.status == ACTIVE:
                participants.update(db, person.participant, lease_until=0)
    return found


def reconcile(account: Account) -> tuple[list[Submission], list[Difference]]:
    """Return the submissions, and each point on which Prolific and the answers disagree."""
    found = submissions(account)
    differences = [
        Difference(
            s.prolific_id,
            s.person.participant if s.person else "",
            s.round,
            s.status,
            _here(s.person, s.outcome),
            advice,
        )
        for s in found
        if (advice := _advice(s))
    ]
    return found, [*differences, *_unknown_to_prolific(account, {s.prolific_id for s in found})]


def _advice(submission: Submission) -> str:
    status, finished = submission.status, submission.finished
    if status in _LEFT:
        return "They did all of the work. Pay them on Prolific's site." if finished else ""
    if status in _UNDER_WAY:
        return "They have not entered their code yet. Look again later." if finished else ""
    if status == AWAITING:
        return "" if finished else "`approve` leaves this one out. Decide on Prolific's site."
    if status == APPROVED:
        return "" if finished else "They were paid, but their answers are not all here."
    return "duckrabbit does not know this status. See Prolific's site."


def _here(person: Person | None, outcome: str | None) -> str:
    if person is None:
        return outcome or "never consented"
    return f"answered {person.answered} of {person.total}"


def _unknown_to_prolific(account: Account, submitted: set[str]) -> Iterator[Difference]:
    with transaction(account.engine, Access.READ) as db:
        persons = {person.participant: person for person in roster(db)}
        rows = db.execute(sql.select(recruits).where(recruits.c.participant.is_not(None))).all()
    advice = "A test of yours, or an invented id. `duckrabbit withdraw` frees its place."
    for row in rows:
        if row.recruiter_id not in submitted:
            here = _here(persons[row.participant], None)
            yield Difference(row.recruiter_id, row.participant, 1, "no submission", here, advice)
