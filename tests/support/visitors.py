"""Participants who call the server's routes directly, and a server inside the test's process."""

import json
import secrets
import time
from contextlib import ExitStack

import httpx
import sqlalchemy as sql
import yaml
from starlette.testclient import TestClient

from duckrabbit.collect.db import participants, schema
from duckrabbit.collect.db.database import open_study_database
from duckrabbit.collect.db.design_lock import adopt_design
from duckrabbit.collect.db.engine import Access, transaction
from duckrabbit.collect.db.keys import Keys
from duckrabbit.collect.server.app import create_app
from duckrabbit.design.protocol.payloads import sample_answer
from duckrabbit.design.study import open_study

EVENT = {"type": "focus", "change": "blur", "trial": 1, "at_ms": 0}
TWO_CELLS = {"side": {"vary": "between", "levels": {"a": {}, "b": {}}}}


def configure(study, **sections):
    """Merge settings into a study's file."""

    def merged(old, new):
        if not (isinstance(old, dict) and isinstance(new, dict)):
            return new
        return old | {key: merged(old.get(key), value) for key, value in new.items()}

    file = study / "study.yaml"
    settings = merged(yaml.safe_load(file.read_text(encoding="utf-8")), sections)
    file.write_text(yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")


class Host:
    """The study's application, inside the test's process."""

    def __init__(self, folder):
        self.folder, self.stack = folder, ExitStack()

    def start(self, **sections):
        """Merge `sections` into study.yaml, and start the application, or restart it."""
        self.stop()
        configure(self.folder, **sections)
        self.study = open_study(self.folder)
        self.engine = self.stack.enter_context(
            open_study_database(self.folder, self.study.file.hosting.database)
        )
        self.do(adopt_design, self.study)
        self.client = self.stack.enter_context(TestClient(create_app(self.study, self.engine)))
        self.keys = self.do(Keys.of)
        return self

    def stop(self):
        self.stack.close()

    def do(self, work, *arguments, **named):
        """Return `work(db, ...)`, run in a transaction on the study's database."""
        with transaction(self.engine, Access.EXCLUSIVE) as db:
            return work(db, *arguments, **named)

    def dump(self):
        """Return every row of the database, as text."""
        tables = schema.metadata.sorted_tables
        return self.do(lambda db: repr([db.execute(sql.select(table)).all() for table in tables]))

    def visitor(self, **link):
        """Return a new browser, which opens the study with these query parameters."""
        return Visitor(self.client, **link)

    def lapse(self, visitor):
        """Let a visitor's lease run out."""
        self.do(participants.update, visitor.id, lease_until=time.time() - 1)

    def finish(self, visitor, *, attentive=True):
        """Answer every trial and return the end page. Unless `attentive`, fail the catch trials."""
        if visitor.id is None:
            visitor.consent()
        for trial in self.do(participants.read, visitor.id).trials:
            right = trial.options.index(trial.columns["true_label"]) if trial.catch else 3
            visitor.answer(trial.number, right + (not attentive)).raise_for_status()
        return visitor.session()["end"]


class Visitor:
    """One browser. `client` is the test client of a `Host`, or the address of a real server."""

    def __init__(self, client, **link):
        self.client, self.link, self.token = client, link, secrets.token_hex(24)
        self.id, self.shown = None, {}

    def call(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {self.token}"}
        content = body if isinstance(body, bytes | None) else json.dumps(body)
        if isinstance(self.client, str):
            url, options = f"{self.client}api/{path}", {"trust_env": False, "verify": False}
            return httpx.request(
                method, url, headers=headers, content=content, timeout=60, **options
            )
        return self.client.request(method, f"/api/{path}", headers=headers, content=content)

    def state(self, method, path, body=None):
        """Call a route that replies with a state, and remember the id and the trials in it."""
        state = self.call(method, path, body).raise_for_status().json()
        self.id = state.get("participant", self.id)
        self.shown |= {trial["number"]: trial for trial in state.get("remaining", ())}
        return state

    def enter(self):
        return self.state("PUT", "entry", {"link": self.link})

    def consent(self):
        return self.state("PUT", "session", {"link": self.link})

    def session(self):
        return self.state("GET", "session")

    def leave(self, reason):
        return self.state("PUT", "exit", {"reason": reason, "link": self.link})

    def withdraw(self):
        return self.state("DELETE", "session")

    def answer(self, number, choice=3, **changes):
        """Send a valid answer to trial `number`, with any `changes` to its body."""
        seen = self.shown.get(number, {"kind": "label", "buttons": "0123456789"})
        return self.call("PUT", f"trials/{number}/answer", sample_answer(seen, choice) | changes)
