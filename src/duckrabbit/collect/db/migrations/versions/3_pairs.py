"""For pair studies: each participant's partner, and the planned length of a list that grows."""

import sqlalchemy as sql
from alembic import op

revision, down_revision = "3", "2"


def upgrade() -> None:
    op.add_column("participants", sql.Column("planned", sql.Integer))
    op.add_column("participants", sql.Column("partner", sql.Text))
