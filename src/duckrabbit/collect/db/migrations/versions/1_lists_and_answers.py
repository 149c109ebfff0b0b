"""The first schema. Its only task is to choose a label, and every arrival gets a new slot."""

from typing import Any

import sqlalchemy as sql
from alembic import op

revision, down_revision = "1", None


def upgrade() -> None:
    op.create_table(
        "study",
        sql.Column("id", sql.Text, primary_key=True),
        *_required(format_version=sql.Integer, design=sql.JSON),
    )
    op.create_table(
        "items",
        sql.Column("id", sql.Text, primary_key=True),
        *_required(file=sql.Text, sha256=sql.Text, catch=sql.Boolean, facts=sql.JSON),
    )
    op.create_table(
        "participants",
        sql.Column("id", sql.Text, primary_key=True),
        *_required(slot=sql.Integer, token_sha256=sql.Text),
        *_required(consented_at=sql.Text, consent_text=sql.Text),
        sql.UniqueConstraint("slot"),
        sql.UniqueConstraint("token_sha256"),
    )
    op.create_table(
        "trials",
        *_required(participant=sql.Text, number=sql.Integer, item=sql.Text, options=sql.JSON),
        sql.PrimaryKeyConstraint("participant", "number"),
        sql.ForeignKeyConstraint(["participant"], ["participants.id"]),
        sql.ForeignKeyConstraint(["item"], ["items.id"]),
    )
    op.create_table(
        "answers",
        *_required(participant=sql.Text, number=sql.Integer, response=sql.Text, rt_ms=sql.Float),
        *_required(input=sql.Text, drawn_px=sql.Integer, pixel_ratio=sql.Float),
        *_required(resumed=sql.Boolean, stored_at=sql.Text),
        sql.PrimaryKeyConstraint("participant", "number"),
        sql.ForeignKeyConstraint(
            ["participant", "number"], ["trials.participant", "trials.number"]
        ),
    )


def _required(**types: Any) -> list[sql.Column[Any]]:
    return [sql.Column(name, type_, nullable=False) for name, type_ in types.items()]
