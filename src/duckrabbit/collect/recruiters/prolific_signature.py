"""Checking that a link really comes from Prolific (`recruit.prolific.signed_entry`).

Prolific adds a JSON Web Token to the link, signed with RS256. It says who was sent to which
address, and expires after two minutes.
"""

import math
import os
import threading
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from duckrabbit.collect.errors import RequestError

HOST_VARIABLE = "PROLIFIC_API_URL"
CLOCK_SLACK_S = 30
"""How far our clock may differ from Prolific's."""
KEEP_KEYS_S, ASK_AGAIN_S = 86_400, 10
"""How long Prolific's public keys are kept, and the shortest time between requests for them."""


def api_host() -> str:
    """Return the address of Prolific's API. Tests replace it through the environment."""
    return (os.environ.get(HOST_VARIABLE) or "https://api.prolific.com").rstrip("/")


class SignatureChecker:
    """Checks tokens against Prolific's public keys, which it fetches when it needs them."""

    def __init__(self, public_url: str) -> None:
        self._public_url, self._lock = public_url, threading.Lock()
        self._keys: dict[str, Any] = {}
        self._fetched_at = self._asked_at = -math.inf

    def is_valid(self, token: str, ids: Mapping[str, str]) -> bool:
        """Say whether Prolific signed exactly these ids for this study, and it has not expired."""
        import jwt

        checks: Any = {"require": ["exp", "aud", "sub"], "verify_aud": False, "verify_exp": True}
        try:
            # Check the expiry before fetching any key. A reloaded page sends its expired token
            # again, and a reload must work even while Prolific is down.
            jwt.decode(token, options=checks | {"verify_signature": False}, leeway=CLOCK_SLACK_S)
            key = self._public_key(str(jwt.get_unverified_header(token).get("kid")))
            if key is None:
                return False
            claims = jwt.decode(token, key, ["RS256"], options=checks, leeway=CLOCK_SLACK_S)
        except jwt.PyJWTError:
            return False
        audiences = claims["aud"] if isinstance(claims["aud"], list) else [claims["aud"]]
        return claims["sub"] == ids["SESSION_ID"] and any(
            self._matches(str(audience), claims.get("prolific") or {}, ids)
            for audience in audiences
        )

    def _matches(self, audience: str, payload: Mapping[str, str], ids: Mapping[str, str]) -> bool:
        """Say whether the token was signed for this study's address, and for these `ids`."""
        signed = dict(parse_qsl(urlsplit(audience).query)) | dict(payload)
        is_this_study = audience.partition("?")[0].rstrip("/") == self._public_url.rstrip("/")
        return is_this_study and all(signed.get(name) == value for name, value in ids.items())

    def _public_key(self, name: str) -> Any:
        """Return the public key with this name, or None if Prolific has no such key."""
        with self._lock:
            now = time.monotonic()
            stale = name not in self._keys or now - self._fetched_at > KEEP_KEYS_S
            if stale and now - self._asked_at > ASK_AGAIN_S:
                self._asked_at = now
                self._fetch_keys()
            if name not in self._keys and self._fetched_at < self._asked_at:
                raise RequestError(503, "Prolific's keys cannot be fetched at the moment.")
            return self._keys.get(name)

    def _fetch_keys(self) -> None:
        """Replace the keys. If that fails, keep the old ones: `_public_key` reports the failure."""
        import httpx
        import jwt

        try:
            reply = httpx.get(f"{api_host()}/.well-known/study/jwks.json", timeout=5)
            keys = jwt.PyJWKSet.from_dict(reply.raise_for_status().json()).keys
        except (httpx.HTTPError, ValueError, jwt.PyJWTError):
            return
        self._keys = {str(key.key_id): key.key for key in keys}
        self._fetched_at = time.monotonic()
