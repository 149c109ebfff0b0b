"""Alembic migrations, which take an empty or older database to the present schema.

Users' databases have been through the released steps, so those must never be edited: add a new one.
"""

from pathlib import Path

import sqlalchemy as sql
from alembic import command
from alembic.config import Config

FIRST = "1"


def upgrade(db: sql.Connection, revision: str = "head") -> None:
    """Run the steps that are missing, up to `revision`, inside the caller's transaction."""
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    tables = sql.inspect(db).get_table_names()
    # A database with the first schema does not record its revision, so record it first.
    if "study" in tables and "alembic_version" not in tables:
        command.stamp(config, FIRST)
    command.upgrade(config, revision)
