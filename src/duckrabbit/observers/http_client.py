"""One simulated participant's visit to a running server, by the routes that the page uses."""

import hashlib
import logging
import secrets
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx

from duckrabbit.core.errors import UserError
from duckrabbit.design.conditions.items import Item
from duckrabbit.design.protocol.payloads import trial_payload
from duckrabbit.design.study import Study
from duckrabbit.design.trial_lists.sequence import plan_trials
from duckrabbit.design.trial_lists.trial import Trial

Bodies = Mapping[int, Mapping[str, Any]]
_TRIES, _POLL_SECONDS = 6, 0.3
_CURES = {
    "bad_link": "Give the preview link that `serve` prints as --url.",
    "full": "Raise recruit.participants, or give the preview link that `serve` prints.",
}


class Visitor:
    """Takes part at `url`, the address of the study's page."""

    def __init__(self, url: str, study: Study) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise UserError(f"'{url}' is no web address. Give the one that `serve` prints.")
        self._study, self._link = study, dict(parse_qsl(parts.query)) | {"simulated": "1"}
        self._page = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}/"
        self._known = {item.sha256: item.id for item in study.items.values()}
        self.leaving = threading.Event()

    def take_part(self, answer: Callable[[int, Sequence[Trial]], Bodies]) -> tuple[str, int]:
        """Consent, fetch every image, send what `answer` gives, and return the id and the slot."""
        with self._browser() as client:
            session = self._state(client, "PUT", json={"link": self._link})
            trials = plan_trials(self._study, session["slot"])
            self._require_same(session["remaining"] == [trial_payload(trial) for trial in trials])
            bodies = answer(session["slot"], trials)
            for trial in trials:
                for place, image in enumerate(trial.images):
                    reply = self._call(client, "GET", f"trials/{trial.number}/images/{place}")
                    digest = hashlib.sha256(reply.content).hexdigest()
                    self._require_same(digest == self._study.items[image].sha256)
                self._call(
                    client, "PUT", f"trials/{trial.number}/answer", json=bodies[trial.number]
                )
            if self._state(client, "GET")["remaining"]:
                raise UserError(f"{self._page} does not hold every answer. Read the server's log.")
        return session["participant"], session["slot"]

    def sit(self, answer: Callable[[int, Sequence[Trial]], Bodies]) -> str:
        """Take both rounds of a pair study, in the parts that the loop deals. Return the id."""
        with self._browser() as client, TemporaryDirectory() as scratch:
            session = self._state(client, "PUT", json={"link": self._link})
            while not session["end"] and not self.leaving.is_set():
                trials = [self._met(client, seen, Path(scratch)) for seen in session["remaining"]]
                for number, body in answer(session["slot"], trials).items() if trials else ():
                    self._call(client, "PUT", f"trials/{number}/answer", json=body)
                self.leaving.wait(0 if trials else _POLL_SECONDS)
                session = self._state(client, "GET")
        if session["end"] and not session["partnered"]:
            logging.getLogger("duckrabbit").warning(
                "Note: %s had no second round. That takes a partner, and `duckrabbit loop`.",
                session["participant"],
            )
        return str(session["participant"])

    def _met(self, client: httpx.Client, seen: Mapping[str, Any], scratch: Path) -> Trial:
        """Make a trial of what the page is told, and fetch its image if that is a new one."""
        condition, items = self._study.conditions[0], self._study.items
        content = self._call(client, "GET", f"trials/{seen['number']}/images/0").content
        digest = hashlib.sha256(content).hexdigest()
        id_ = self._known.get(digest, f"{scratch.name}/{digest}")
        if id_ not in items:
            (scratch / digest).write_bytes(content)
            items[id_] = Item(id_, scratch / digest, digest, {})
        labels = {condition.name_of(label): label for label in condition.pool}
        self._require_same(set(seen["buttons"]) <= labels.keys())
        options = tuple(labels[name] for name in seen["buttons"])
        return Trial(
            seen["number"], id_, options, views=(id_,), confidence=seen.get("confidence", 0)
        )

    def _browser(self) -> httpx.Client:
        headers = {"Authorization": f"Bearer {secrets.token_hex(24)}"}
        return httpx.Client(base_url=self._page + "api/", headers=headers, timeout=30)

    def _state(self, client: httpx.Client, method: str, **request: Any) -> dict[str, Any]:
        try:
            session: dict[str, Any] = self._call(client, method, "session", **request).json()
            state = session["state"]
        except (ValueError, TypeError, KeyError):
            raise UserError(f"{self._page} is not a duckrabbit study. Check the address.") from None
        if state != "session":
            cure = _CURES.get(state, "Check the address.")
            raise UserError(f"{self._page} turned the observer away ({state}). {cure}")
        return session

    def _call(self, client: httpx.Client, method: str, path: str, **request: Any) -> httpx.Response:
        """Wait out a busy server, as the page does."""
        for attempt in range(_TRIES):
            try:
                reply = client.request(method, path, **request)
            except httpx.HTTPError as error:
                raise UserError(
                    f"Cannot reach {self._page} ({error}). Start `duckrabbit serve`, and give the "
                    "address that it prints."
                ) from None
            if reply.is_success:
                return reply
            if reply.status_code not in (429, 503):
                break
            time.sleep(0.25 * 2**attempt)
        raise UserError(
            f"{self._page} answered {method} {path} with status {reply.status_code}. Check the "
            "address, and read the server's log."
        )

    def _require_same(self, same: bool) -> None:
        if not same:
            raise UserError(
                f"{self._page} serves another design than {self._study.folder} holds. Name the "
                "study that it serves, or restart the server after an edit."
            )
