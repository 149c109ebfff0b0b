"""The Alembic steps from an empty database, or from any earlier schema, to today's."""

from pathlib import Path

import sqlalchemy as sql
from alembic import command
from alembic.config import Config

FIRST = "1"


def upgrade(db: sql.Connection, revision: str = "head") -> None:
    """Run the missing steps inside the caller's transaction."""
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    tables = sql.inspect(db).get_table_names()
    # Databases of the first schema carry no revision.
    if "study" in tables and "alembic_version" not in tables:
        command.stamp(config, FIRST)
    command.upgrade(config, revision)
