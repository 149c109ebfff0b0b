"""Add any kind of task, leases on slots, several devices per person, recruiters and events."""

import secrets
from collections import Counter
from typing import Any

import sqlalchemy as sql
from alembic import op
from sqlalchemy import JSON, Column, ForeignKey, Integer, Text

revision, down_revision = "2", "1"
Rows = dict[str, list[dict[str, Any]]]


def upgrade() -> None:
    # Every table changes its shape, which SQLite can do only by making it anew.
    db, first = op.get_bind(), sql.MetaData()
    first.reflect(db, only=["study", "items", "participants", "trials", "answers"])
    old = {
        name: [dict(row) for row in db.execute(sql.select(table)).mappings()]
        for name, table in first.tables.items()
    }
    first.drop_all(db)
    new = _converted(old)
    for table in _create():
        if rows := new.get(table.name):
            db.execute(sql.insert(table), rows)


def _converted(old: Rows) -> Rows:
    items = {item["id"]: item for item in old["items"]}
    dealt = Counter(trial["participant"] for trial in old["trials"])
    answered = Counter(answer["participant"] for answer in old["answers"])
    last = {
        a["participant"]: a["stored_at"]
        for a in sorted(old["answers"], key=lambda a: a["stored_at"])
    }
    kept = ("participant", "number", "stored_at")
    return {
        "study": [
            study
            | {"secret": secrets.token_hex(32), "cells": ["all"]}
            | {"design": {"partial": True, "seed": study["design"]["seed"]}}
            for study in old["study"]
        ],
        "items": [{key: item[key] for key in ("id", "file", "sha256")} for item in old["items"]],
        "participants": [
            {key: person[key] for key in ("id", "slot", "consented_at", "consent_text")}
            | {"arrival": person["slot"] + 1, "kind": "human", "lease_until": 0}
            | {"total": dealt[id_], "answered": answered[id_]}
            | {"completed_at": last[id_] if dealt[id_] == answered[id_] else None}
            for person in old["participants"]
            for id_ in [person["id"]]
        ],
        "tokens": [
            {"sha256": p["token_sha256"], "participant": p["id"]} for p in old["participants"]
        ],
        "trials": [
            {
                "participant": trial["participant"],
                "number": trial["number"],
                "record": {
                    "number": trial["number"],
                    "stimulus": trial["item"],
                    "options": trial["options"],
                    "views": [trial["item"]],
                    "catch": items[trial["item"]]["catch"],
                    "columns": items[trial["item"]]["facts"],
                },
            }
            for trial in old["trials"]
        ],
        "answers": [
            {key: answer[key] for key in kept}
            | {"answer": {key: value for key, value in answer.items() if key not in kept}}
            for answer in old["answers"]
        ],
    }


def _create() -> list[sql.Table]:
    def required(**types: Any) -> list[Column[Any]]:
        return [Column(name, type_, nullable=False) for name, type_ in types.items()]

    def texts(*names: str) -> list[Column[Any]]:
        return [Column(name, Text) for name in names]

    def key(name: str, *more: Any) -> Column[Any]:
        return Column(name, Integer if name == "number" else Text, *more, primary_key=True)

    person = "participants.id"
    return [
        op.create_table(
            "study",
            key("id"),
            *required(format_version=Integer, secret=Text, design=JSON, cells=JSON),
            Column("rules", JSON),
        ),
        op.create_table("items", key("id"), *required(file=Text, sha256=Text)),
        op.create_table(
            "participants",
            key("id"),
            Column("arrival", Integer, nullable=False, unique=True),
            *required(
                kind=Text, slot=Integer, lease_until=sql.Double, total=Integer, answered=Integer
            ),
            *texts("consent_text", "consented_at", "completed_at", "excluded", "flags"),
            *texts("paid_at", "withdrawn_at"),
        ),
        op.create_table(
            "recruits",
            key("key"),
            *texts("recruiter_id", "proof", "invited_to"),
            Column("participant", Text, ForeignKey(person), unique=True),
            *texts("outcome"),
        ),
        op.create_table(
            "tokens",
            key("sha256"),
            Column("participant", Text, ForeignKey(person), index=True),
            Column("recruit", Text, ForeignKey("recruits.key"), index=True),
        ),
        op.create_table(
            "trials", key("participant", ForeignKey(person)), key("number"), *required(record=JSON)
        ),
        op.create_table(
            "answers",
            key("participant"),
            key("number"),
            *required(answer=JSON, stored_at=Text),
            sql.ForeignKeyConstraint(
                ["participant", "number"], ["trials.participant", "trials.number"]
            ),
        ),
        op.create_table(
            "events",
            key("participant", ForeignKey(person)),
            key("key"),
            *required(number=Integer, event=JSON, stored_at=Text),
        ),
        op.create_table("ledger", key("key"), *required(value=JSON)),
    ]
