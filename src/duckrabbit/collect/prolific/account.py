"""Opening a study together with the researcher's Prolific account."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from duckrabbit.collect.db import schema
from duckrabbit.collect.db.database import open_study_database
from duckrabbit.collect.db.engine import Access, transaction
from duckrabbit.collect.db.keys import Keys
from duckrabbit.collect.prolific.client import Client
from duckrabbit.core.errors import UserError, require_positive
from duckrabbit.design.config.load import read_study_file
from duckrabbit.design.config.schema import FILE_NAME, StudyFile
from duckrabbit.design.study import study_folder

Listing = dict[str, Any]
"""What Prolific calls a study, as its API returns it. Each round of our study has one listing."""


@dataclass(frozen=True)
class Account:
    """One study's file and database, and a client for the Prolific account that recruits for it.

    Never call Prolific inside a transaction: the server would have to wait for Prolific's reply.
    """

    folder: Path
    file: StudyFile
    engine: sql.Engine
    keys: Keys
    client: Client

    def read_ledger(self, key: str, default: Any = None) -> Any:
        """Return an entry of the ledger, the table of what has already been done on Prolific."""
        with transaction(self.engine, Access.READ) as db:
            value = db.scalar(sql.select(schema.ledger.c.value).filter_by(key=f"prolific/{key}"))
        return default if value is None else value

    def write_ledger(self, key: str, value: Any) -> None:
        """Replace an entry of the ledger. A person's id may go in only as a keyed hash."""
        with transaction(self.engine, Access.EXCLUSIVE) as db:
            db.execute(sql.delete(schema.ledger).filter_by(key=f"prolific/{key}"))
            db.execute(sql.insert(schema.ledger), {"key": f"prolific/{key}", "value": value})

    def internal_name(self, round_: int) -> str:
        """Return a name by which a round's listing is found, even if we never received its id."""
        address, code = self.file.hosting.public_url, self.file.recruit.codes.completed
        digest = hashlib.sha256(f"{address} {code}".encode()).hexdigest()
        return f"duckrabbit {digest[:10]} round {round_}"

    def find_listing(self, round_: int) -> Listing | None:
        """Return the listing of a round, or None if Prolific has none."""
        id_ = self.file.recruit.prolific.study_id if round_ == 1 else None
        if id_ is None:
            stored_id, name = self.read_ledger(f"round/{round_}"), self.internal_name(round_)
            listings = self.client.get_all_pages("/studies/")
            matches = [each["id"] for each in listings if each["id"] == stored_id]
            matches += [each["id"] for each in listings if each.get("internal_name") == name]
            if not matches:
                return None
            id_ = matches[0]
            self.write_ledger(f"round/{round_}", id_)
        listing: Listing = self.client.call("GET", f"/studies/{id_}/")
        return listing

    def require_listing(self, round_: int) -> Listing:
        """Return the listing of a round, or raise a `UserError` that says how to make it."""
        require_positive("`round=`", round_)
        if (listing := self.find_listing(round_)) is None:
            cure = (
                "Run `duckrabbit prolific draft`, or set recruit.prolific.study_id to one that you "
                "made on Prolific's site."
                if round_ == 1
                else "Run `duckrabbit prolific invite` first."
            )
            raise UserError(f"Prolific has no study for round {round_} of {self.folder}. {cure}")
        return listing


@contextmanager
def open_account(study: str | Path) -> Iterator[Account]:
    """Yield a study's `Account`. It needs no stimuli, so people can be paid even without them."""
    folder = study_folder(study)
    file = read_study_file(folder)
    if (source := file.recruit.source) != "prolific":
        raise UserError(
            f"{folder / FILE_NAME}: recruit.source is {source}, so the server would not "
            "know Prolific's participants. Set it to prolific."
        )
    with Client() as client, open_study_database(folder, file.hosting.database) as engine:
        with transaction(engine, Access.READ) as db:
            keys = Keys.of(db)
        yield Account(folder, file, engine, keys, client)
