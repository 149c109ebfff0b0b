"""The monitor's routes. They only read, and none of them gives a recruiter's id."""

import asyncio
import secrets
import subprocess
import sys
from pathlib import Path

from fastapi import APIRouter, Request
from starlette.responses import FileResponse, HTMLResponse, RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from duckrabbit.collect.db.engine import Access
from duckrabbit.collect.db.group_commit import Committer, Refused
from duckrabbit.collect.db.keys import Keys, same
from duckrabbit.collect.monitor.page import locked_page, overview, overview_page
from duckrabbit.design.study import Study

_DOWNLOADS = {
    "trials.csv": [],
    "trials-and-models.csv": ["--models"],
    "participants.csv": ["--format", "participants"],
}


def monitor_routes(study: Study, committer: Committer, keys: Keys) -> APIRouter:
    """Return the routes under /monitor."""
    router, one_export = APIRouter(prefix="/monitor"), asyncio.Semaphore(1)
    # Cookies ignore ports, so two studies on one computer need different names.
    cookie, ticket = f"monitor-{keys.study_id}", keys.derive("cookie", keys.monitor)

    def admitted(request: Request) -> bool:
        bearer = request.headers.get("authorization", "")
        return same(request.cookies.get(cookie, ""), ticket) or same(
            bearer, f"Bearer {keys.monitor}"
        )

    @router.get("")
    async def page(request: Request, token: str | None = None) -> Response:
        if token is not None and same(token.strip(), keys.monitor):
            # The token leaves the address bar, where a shared screen would show it.
            response = RedirectResponse("monitor", 303)
            response.set_cookie(cookie, ticket, httponly=True, secure=request.url.scheme == "https")
            return response
        if not admitted(request):
            return HTMLResponse(locked_page(wrong=token is not None), 401)
        facts = await committer.run(Access.READ, overview)
        return HTMLResponse(overview_page(study, keys, facts))

    @router.get("/style.css")
    async def style() -> Response:
        return FileResponse(Path(__file__).with_name("style.css"), media_type="text/css")

    @router.get("/{name}")
    async def download(request: Request, name: str) -> Response:
        if not admitted(request):
            raise Refused(401, "Open the monitor's link first.")
        if name not in _DOWNLOADS:
            raise Refused(404, f"The downloads are {', '.join(_DOWNLOADS)}.")
        # A process of its own, so that a large table neither holds up answers nor stays in memory.
        # Written in the study's folder, the table names its images relative to that.
        out = study.folder / f".download-{secrets.token_hex(4)}.csv"
        command = [sys.executable, "-m", "duckrabbit", "export", study.folder, "--out", out]
        async with one_export:
            done = await asyncio.to_thread(_run, [*map(str, command), *_DOWNLOADS[name]])
        if done.returncode:
            return Response(done.stderr, 500, media_type="text/plain")
        return _Once(out, media_type="text/csv", filename=name)

    return router


class _Once(FileResponse):
    """Deletes its file, even if the download is broken off: a withdrawal could not reach it."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            Path(self.path).unlink()


def _run(command: list[str]) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
