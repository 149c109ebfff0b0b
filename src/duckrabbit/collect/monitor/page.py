"""The monitor's figures, and its HTML."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import jinja2
import sqlalchemy as sql

from duckrabbit.collect.db.keys import Keys
from duckrabbit.collect.db.roster import ACTIVE, STATUSES, USABLE, Cell, Person, by_cell, roster
from duckrabbit.collect.db.schema import PREVIEW, recruits
from duckrabbit.design.study import Study
from duckrabbit.trials.columns import HUMAN, SIMULATED

LATEST = 25
_TURNED_AWAY = {
    "declined": "declined",
    "device": "had an unsuitable device",
    "full": "found it full",
}
_PAGES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    undefined=jinja2.StrictUndefined,
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Overview:
    everybody: list[Person]
    outcomes: Counter[str]
    """Why recruited visitors did not become participants."""


def overview(db: sql.Connection) -> Overview:
    """Read all that the page shows. It reads no answer, so it is quick in a study of any size."""
    return Overview(roster(db), Counter(db.scalars(sql.select(recruits.c.outcome))))


def locked_page(*, wrong: bool) -> str:
    """Return the page that asks for the token."""
    return _PAGES.get_template("locked.html.j2").render(wrong=wrong)


def overview_page(study: Study, keys: Keys, facts: Overview) -> str:
    """Return the monitor. Until a person has begun, it shows the rehearsal, marked as such."""
    kinds = Counter(person.kind for person in facts.everybody)
    kind = SIMULATED if kinds[SIMULATED] and not kinds[HUMAN] else HUMAN
    shown = [person for person in facts.everybody if person.kind == kind]
    wanted = study.file.recruit.participants
    cells = by_cell(shown, study.cells, wanted, kind)
    total = Cell("All", wanted, {s: sum(cell.counts[s] for cell in cells) for s in STATUSES})
    flagged = [person for person in shown if person.flags]
    return _PAGES.get_template("overview.html.j2").render(
        title=study.file.title,
        source=study.file.recruit.source,
        lease_minutes=study.file.recruit.lease_minutes,
        now=datetime.now(UTC),
        preview=keys.preview,
        simulated=kind == SIMULATED,
        uncounted={name: kinds[name] for name in (PREVIEW, SIMULATED) if name != kind},
        turned_away={text: facts.outcomes[key] for key, text in _TURNED_AWAY.items()},
        cells=cells,
        total=total,
        widest=max(1, *(max(c.wanted or 0, c.counts[USABLE] + c.counts[ACTIVE]) for c in cells)),
        answers=sum(person.answered for person in shown),
        complete=sum(person.complete for person in shown),
        paid=sum(person.paid for person in shown),
        minutes=_median_minutes(shown),
        flagged=flagged[::-1],
        latest=shown[: -LATEST - 1 : -1],
        most=LATEST,
    )


def _median_minutes(shown: Sequence[Person]) -> float | None:
    spans = [
        datetime.fromisoformat(p.completed_at) - datetime.fromisoformat(p.consented_at)
        for p in shown
        if p.complete
    ]
    return median(span.total_seconds() for span in spans) / 60 if spans else None
