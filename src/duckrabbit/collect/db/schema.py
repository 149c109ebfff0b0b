"""The study's database. A change here needs a step in `migrations/versions`.

It holds each trial list as it was dealt, so the answers can be exported whatever later happens to
the stimulus set or to the code that plans trials. Recruiters' ids are in `recruits` and nowhere
else, and no export of answers reads that table.
"""

import sqlalchemy as sql
from sqlalchemy import JSON, Column, Double, ForeignKey, Integer, Table, Text

FORMAT_VERSION = 1
REVISION = "3"
FILE_NAME = "study.sqlite"
PREVIEW = "preview"
"""A kind of participant, beside the trial table's `human` and `simulated`."""

metadata = sql.MetaData()

study = Table(
    "study",
    metadata,
    Column("id", Text, primary_key=True),
    Column("format_version", Integer, nullable=False),
    Column("secret", Text, nullable=False),  # every key in a link is derived from it
    Column("design", JSON, nullable=False),
    Column("cells", JSON, nullable=False),
    Column("rules", JSON),  # those that `participants.excluded` was last judged by
)

items = Table(
    "items",
    metadata,
    Column("id", Text, primary_key=True),
    Column("file", Text, nullable=False),  # relative to the study's folder
    Column("sha256", Text, nullable=False),
)

participants = Table(
    "participants",
    metadata,
    Column("id", Text, primary_key=True),
    Column("arrival", Integer, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("slot", Integer, nullable=False),  # a reissued slot has had several holders
    Column("lease_until", Double, nullable=False),  # seconds since 1970
    Column("total", Integer, nullable=False),
    Column("answered", Integer, nullable=False),
    Column("consent_text", Text),
    Column("consented_at", Text),
    Column("completed_at", Text),  # when no trial was left; a later round may add more
    Column("excluded", Text),
    Column("flags", Text),
    Column("paid_at", Text),
    Column("withdrawn_at", Text),
    Column("planned", Integer),  # the length that the list is to reach, while more is to come
    Column("partner", Text),  # in a pair study; empty once it is settled that there is none
)

recruits = Table(
    "recruits",
    metadata,
    Column("key", Text, primary_key=True),  # a keyed hash of the id, which outlives a withdrawal
    Column("recruiter_id", Text),
    Column("proof", Text),  # a keyed hash of the part of their link that others cannot guess
    Column("invited_to", Text),  # a keyed hash of the recruiter's id for a later round
    Column("participant", ForeignKey(participants.c.id), unique=True),
    Column("outcome", Text),  # why there is no participant
)

tokens = Table(
    "tokens",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("participant", ForeignKey(participants.c.id), index=True),
    Column("recruit", ForeignKey(recruits.c.key), index=True),
)

trials = Table(
    "trials",
    metadata,
    Column("participant", ForeignKey(participants.c.id), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("record", JSON, nullable=False),
)

answers = Table(
    "answers",
    metadata,
    Column("participant", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("answer", JSON, nullable=False),
    Column("stored_at", Text, nullable=False),
    sql.ForeignKeyConstraint(["participant", "number"], [trials.c.participant, trials.c.number]),
)

events = Table(
    "events",
    metadata,
    Column("participant", ForeignKey(participants.c.id), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("number", Integer, nullable=False),
    Column("event", JSON, nullable=False),
    Column("stored_at", Text, nullable=False),
)

# What has been done at a recruiter, so that a repeated command does not do it again.
ledger = Table(
    "ledger",
    metadata,
    Column("key", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)
