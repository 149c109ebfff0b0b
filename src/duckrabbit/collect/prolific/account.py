"""One study, as our database and the researcher's Prolific account each know it."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from duckrabbit.collect.db.database import prepared
from duckrabbit.collect.db.engine import Access, transaction
from duckrabbit.collect.db.keys import Keys
from duckrabbit.collect.db.schema import ledger
from duckrabbit.collect.prolific.client import Client
from duckrabbit.core.errors import UserError
from duckrabbit.design.config.load import read_study_file
from duckrabbit.design.config.schema import FILE_NAME, StudyFile
from duckrabbit.design.study import study_folder

Confirm = Callable[[str], bool]
"""Is told what is about to be spent, and says whether to go on."""


@dataclass(frozen=True)
class Account:
    """No transaction is held while Prolific or the researcher is asked, so serving goes on."""

    folder: Path
    file: StudyFile
    engine: sql.Engine
    keys: Keys
    client: Client

    def recall(self, key: str, default: Any = None) -> Any:
        """Return what the ledger holds under a key."""
        with transaction(self.engine, Access.READ) as db:
            value = db.scalar(sql.select(ledger.c.value).filter_by(key=f"prolific/{key}"))
        return default if value is None else value

    def remember(self, key: str, value: Any) -> None:
        """Write to the ledger, which holds no person's id but as a keyed hash."""
        with transaction(self.engine, Access.ALONE) as db:
            db.execute(sql.delete(ledger).filter_by(key=f"prolific/{key}"))
            db.execute(sql.insert(ledger), {"key": f"prolific/{key}", "value": value})

    def internal_name(self, round_: int) -> str:
        """Name a round so that it is found again, even if the reply to its draft was lost."""
        file = self.file
        mark = hashlib.sha256(f"{file.hosting.public_url} {file.recruit.codes.completed}".encode())
        return f"duckrabbit {mark.hexdigest()[:10]} round {round_}"

    def find(self, round_: int) -> dict[str, Any] | None:
        """Return Prolific's study for a round, if there is one."""
        named = self.file.recruit.prolific.study_id if round_ == 1 else None
        if named is None:
            known, name = self.recall(f"round/{round_}"), self.internal_name(round_)
            studies = self.client.listing("/studies/")
            ours = [s["id"] for s in studies if s["id"] == known]
            ours += [s["id"] for s in studies if s.get("internal_name") == name]
            if not ours:
                return None
            self.remember(f"round/{round_}", named := ours[0])
        found: dict[str, Any] = self.client.call("GET", f"/studies/{named}/")
        return found

    def require(self, round_: int) -> dict[str, Any]:
        """Return Prolific's study for a round, or say how to make it."""
        if (found := self.find(round_)) is None:
            cure = (
                "Run `duckrabbit prolific draft`, or set recruit.prolific.study_id to one that you "
                "made on Prolific's site."
                if round_ == 1
                else "Run `duckrabbit prolific invite` first."
            )
            raise UserError(f"Prolific has no study for round {round_} of {self.folder}. {cure}")
        return found


@contextmanager
def account_of(study: str | Path) -> Iterator[Account]:
    """Open a study on Prolific. People can be paid whatever has become of its stimuli."""
    folder = study_folder(study)
    file = read_study_file(folder)
    if (source := file.recruit.source) != "prolific":
        raise UserError(
            f"{folder / FILE_NAME}: recruit.source is {source}, so the server would not "
            "know Prolific's participants. Set it to prolific."
        )
    with Client() as client, prepared(folder, file.hosting.database) as engine:
        with transaction(engine, Access.READ) as db:
            keys = Keys.of(db)
        yield Account(folder, file, engine, keys, client)


def cents_of(amount: object, what: str) -> int:
    """Read an amount in whole currency units, exactly. Prolific's API counts in cents."""
    try:
        cents = Decimal(str(amount)) * 100
        if 0 <= cents < 10**9 and cents == cents.to_integral_value():
            return int(cents)
    except ArithmeticError:
        pass
    raise UserError(f"{what} is '{amount}'. Give a sum such as 1.50, without a currency sign.")


def money(cents: float) -> str:
    """Spell cents as whole currency units."""
    return f"{Decimal(round(cents)) / 100:.2f}"
