"""Prolific's signed entry: an RS256 token that says who was sent to which address."""

import math
import os
import threading
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from duckrabbit.collect.db.group_commit import Refused

HOST_VARIABLE = "PROLIFIC_API_URL"
CLOCK_SLACK_S, KEEP_KEYS_S, ASK_AGAIN_S = 30, 86_400, 10


def api_host() -> str:
    """Return Prolific's API host, or the stand-in that the environment names."""
    return (os.environ.get(HOST_VARIABLE) or "https://api.prolific.com").rstrip("/")


class Signatures:
    """Checks tokens against Prolific's public keys, which it keeps for a day."""

    def __init__(self, public_url: str) -> None:
        self._public_url, self._lock = public_url, threading.Lock()
        self._keys: dict[str, Any] = {}
        self._fetched = self._asked = -math.inf

    def vouch(self, token: str, ids: Mapping[str, str]) -> bool:
        """Say whether Prolific sent exactly these ids to this study, a moment ago."""
        import jwt

        checks: Any = {"require": ["exp", "aud", "sub"], "verify_aud": False, "verify_exp": True}
        try:
            # A reload brings the expired token again, and must not depend on Prolific being up.
            jwt.decode(token, options=checks | {"verify_signature": False}, leeway=CLOCK_SLACK_S)
            key = self._key(str(jwt.get_unverified_header(token).get("kid")))
            if key is None:
                return False
            claims = jwt.decode(token, key, ["RS256"], options=checks, leeway=CLOCK_SLACK_S)
        except jwt.PyJWTError:
            return False
        audiences = claims["aud"] if isinstance(claims["aud"], list) else [claims["aud"]]
        return claims["sub"] == ids["SESSION_ID"] and any(
            self._names(str(audience), claims.get("prolific") or {}, ids) for audience in audiences
        )

    def _names(self, audience: str, payload: Mapping[str, str], ids: Mapping[str, str]) -> bool:
        signed = dict(parse_qsl(urlsplit(audience).query)) | dict(payload)
        here = audience.partition("?")[0].rstrip("/") == self._public_url.rstrip("/")
        return here and all(signed.get(name) == value for name, value in ids.items())

    def _key(self, name: str) -> Any:
        with self._lock:
            now = time.monotonic()
            stale = name not in self._keys or now - self._fetched > KEEP_KEYS_S
            if stale and now - self._asked > ASK_AGAIN_S:
                self._asked = now
                self._fetch()
            if name not in self._keys and self._fetched < self._asked:
                raise Refused(503, "Prolific's keys cannot be fetched at the moment.")
            return self._keys.get(name)

    def _fetch(self) -> None:
        import httpx
        import jwt

        try:
            reply = httpx.get(f"{api_host()}/.well-known/study/jwks.json", timeout=5)
            keys = jwt.PyJWKSet.from_dict(reply.raise_for_status().json()).keys
        except (httpx.HTTPError, ValueError, jwt.PyJWTError):
            return
        self._keys = {str(key.key_id): key.key for key in keys}
        self._fetched = time.monotonic()
