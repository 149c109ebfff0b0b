"""The limits on bodies and rates, and the headers that every reply carries."""

import math
import time
from collections import OrderedDict

from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LARGEST_BODY = 8192
BURST_SECONDS = 20
"""A pause saves up this long a share of requests, for preloading or for an outbox."""
STRANGERS_PER_SECOND, STRANGERS_AT_ONCE = 200, 10_000
ENROLLED = "duckrabbit.enrolled"
"""A route sets this key of its scope once it knows that the token is a participant's."""

_MOST_REMEMBERED = 50_000
_HEADERS = [
    (b"cache-control", b"no-store"),
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data: blob:; base-uri 'none'",
    ),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
]


class Allowance:
    """A token bucket for each key. Keys are kept in memory only, and the idlest are forgotten."""

    def __init__(self, per_second: float, at_once: float) -> None:
        self._rate, self._most = per_second, at_once
        self._left: OrderedDict[object, tuple[float, float]] = OrderedDict()

    def __contains__(self, key: object) -> bool:
        return key in self._left

    def wait(self, key: object, cost: int = 1) -> float:
        """Spend from a key's allowance and return 0, or return the seconds until that can be."""
        now = time.monotonic()
        left, then = self._left.pop(key, (self._most, now))
        left = min(self._most, left + (now - then) * self._rate)
        self._left[key] = (left - cost if left >= 1 else left, now)
        if len(self._left) > _MOST_REMEMBERED:
            self._left.popitem(last=False)
        return max(0, (1 - left) / self._rate)


class Guard:
    """Participants are limited one by one, so that a class behind one address is never held up.

    Only requests from tokens that are not yet known count against their address.
    """

    def __init__(self, app: ASGIApp, requests_per_second: int) -> None:
        self._app = app
        self._people = Allowance(requests_per_second, requests_per_second * BURST_SECONDS)
        self._strangers = Allowance(STRANGERS_PER_SECOND, STRANGERS_AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        headers = dict(scope["headers"])
        credential = hash(headers.get(b"authorization"))
        await (self._refusal(scope, headers, credential) or self._app)(
            scope, receive, send_with_headers
        )
        if scope.get(ENROLLED) and credential not in self._people:
            self._people.wait(credential)
        return None

    def _refusal(
        self, scope: Scope, headers: dict[bytes, bytes], credential: int
    ) -> Response | None:
        if b"transfer-encoding" in headers:
            return JSONResponse({"detail": "Send a Content-Length."}, 411)
        if int(headers.get(b"content-length", 0)) > LARGEST_BODY:
            return JSONResponse({"detail": f"A body may have up to {LARGEST_BODY} bytes."}, 413)
        # A browser does not try a script again, so the page's own files are never refused.
        if not scope["path"].startswith(("/api/", "/monitor")):
            return None
        known = credential in self._people
        wait = self._people.wait(credential) if known else self._strangers.wait(address_of(scope))
        return too_many(wait) if wait else None


def address_of(scope: Scope) -> str:
    """Return who is asking. Behind a proxy on this computer, that is the proxy's client."""
    return str((scope.get("client") or [""])[0])


def too_many(wait: float) -> Response:
    """Return the reply that asks a page to try again in `wait` seconds."""
    headers = {"Retry-After": str(math.ceil(wait))}
    return JSONResponse({"detail": "Too many requests. Try again shortly."}, 429, headers)
