"""A client for Prolific's REST API, which handles the token, retries and paging."""

import os
import time
from typing import Any

import httpx

from duckrabbit.collect.recruiters.prolific_signature import api_host
from duckrabbit.core.errors import UserError

TOKEN_VARIABLE = "PROLIFIC_API_TOKEN"
TRIES, LONGEST_WAIT_S = 6, 60


class Client(httpx.Client):
    """Calls Prolific with the token in the environment. Every failure is a `UserError`."""

    def __init__(self) -> None:
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not (token.isascii() and token.isprintable() and token):
            raise UserError(
                f"{TOKEN_VARIABLE} holds no token. Make one in Prolific's settings, under API "
                "tokens, and set that variable to it."
            )
        headers = {"Authorization": f"Token {token}"}
        super().__init__(base_url=f"{api_host()}/api/v1", headers=headers, timeout=60)

    def call(self, method: str, path: str, body: Any = None, **query: Any) -> Any:
        """Send a request and return the reply's JSON, or None if the reply is not JSON.

        A request that hit the rate limit is sent again. After a server error, only a GET is sent
        again, because any other request may already have taken effect.
        """
        for attempt in range(1, TRIES + 1):
            try:
                reply = self.request(method, path, json=body, params=query)
            except httpx.TransportError as error:
                raise UserError(
                    f"No reply from Prolific ({error}). Check the connection and run this "
                    "again; it will do only what is still missing."
                ) from None
            can_retry = reply.status_code == 429 or (reply.is_server_error and method == "GET")
            if not can_retry or attempt == TRIES:
                break
            retry_after = reply.headers.get("Retry-After", "")
            time.sleep(
                min(int(retry_after) if retry_after.isdecimal() else 2**attempt, LONGEST_WAIT_S)
            )
        if reply.status_code in (401, 403):
            raise UserError(f"Prolific refuses the token in {TOKEN_VARIABLE} for {path}. Renew it.")
        if not reply.is_success:
            raise UserError(
                f"Prolific answered {reply.status_code} to {method} {path}: {reply.text[:400]!r}. "
                "Mend what it names, or try later. This is safe to run again."
            )
        try:
            return reply.json()
        except ValueError:
            return None

    def get_all_pages(self, path: str) -> list[dict[str, Any]]:
        """Return the entries of every page of a list.

        Pages are requested by number. Following the link in a reply could send the API token to
        another host.
        """
        entries: dict[str, dict[str, Any]] = {}
        page, more = 0, True
        while more:
            page += 1
            reply, count_before = self.call("GET", path, page=page), len(entries)
            if not isinstance(reply, dict) or "results" not in reply:
                raise UserError(f"Prolific's reply to GET {path} is not a list. Try again later.")
            entries |= {entry["id"]: entry for entry in reply["results"]}
            next_page = ((reply.get("_links") or {}).get("next") or {}).get("href")
            total = (reply.get("meta") or {}).get("count", 0)
            more = len(entries) > count_before and bool(next_page or len(entries) < total)
        return list(entries.values())
