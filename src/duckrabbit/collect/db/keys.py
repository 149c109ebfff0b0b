"""The keys in links, each derived from the one secret in the study's database."""

import hmac
import os
from dataclasses import dataclass, field
from typing import Self

import sqlalchemy as sql

from duckrabbit.collect.db import schema
from duckrabbit.core.errors import UserError

MONITOR_VARIABLE = "DUCKRABBIT_MONITOR_TOKEN"
_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Keys:
    """No key tells anything about another."""

    study_id: str
    secret: str = field(repr=False)

    @classmethod
    def of(cls, db: sql.Connection) -> Self:
        return cls(*db.execute(sql.select(schema.study.c.id, schema.study.c.secret)).one())

    def derive(self, purpose: str, text: str = "") -> str:
        """Return 128 bits that only the holder of the database can compute."""
        return hmac.digest(self.secret.encode(), f"{purpose}\n{text}".encode(), "sha256")[:16].hex()

    @property
    def preview(self) -> str:
        return self.derive("preview")

    @property
    def monitor(self) -> str:
        chosen = os.environ.get(MONITOR_VARIABLE)
        if chosen and len(chosen) < _SHORTEST_TOKEN:
            raise UserError(
                f"{MONITOR_VARIABLE} is short enough to be guessed. "
                f"Give it {_SHORTEST_TOKEN} characters or more, or unset it."
            )
        return chosen or self.derive("monitor")

    def recruit(self, recruiter_id: str) -> str:
        return self.derive("recruit", recruiter_id)

    def resume(self, participant: str) -> str:
        return f"{participant}.{self.derive('resume', participant)}"

    def resumed(self, key: str) -> str | None:
        """Return whose `resume` key this is."""
        participant = key.partition(".")[0]
        return participant if same(key, self.resume(participant)) else None


def same(given: str, key: str) -> bool:
    """Compare in a time that does not tell how much of a guess was right."""
    return hmac.compare_digest(given.encode(errors="replace"), key.encode(errors="replace"))
