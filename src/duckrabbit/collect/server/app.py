"""The web application of one study: the page, the participant's routes and the monitor."""

import logging
import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from duckrabbit.collect.db.engine import Access, transaction
from duckrabbit.collect.db.group_commit import Committer, Refused
from duckrabbit.collect.db.keys import Keys
from duckrabbit.collect.monitor import monitor_routes
from duckrabbit.collect.server.image_cache import ImageChanged
from duckrabbit.collect.server.rate_limit import Guard
from duckrabbit.collect.server.routes import Api
from duckrabbit.design.study import Study

STATIC = Path(__file__).parents[1] / "static"


def create_app(study: Study, engine: sql.Engine) -> ASGIApp:
    """Return the application that serves a study whose design the database has adopted."""
    # Windows may have told Python that .js is plain text, which browsers refuse as a module.
    mimetypes.add_type("text/javascript", ".js")
    with transaction(engine, Access.READ) as db:
        keys = Keys.of(db)
    committer = Committer(engine)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        yield
        committer.close()

    async def page(_request: Request) -> Response:
        return FileResponse(STATIC / "index.html")

    handlers: Any = {
        Refused: _refuse,
        ImageChanged: _withhold_image,
        sql.exc.DBAPIError: _ask_to_wait,
        ClientDisconnect: _drop,
    }
    api = Starlette(
        routes=Api(study, committer, keys, engine.name).routes(), exception_handlers=handlers
    )
    pages = FastAPI(
        openapi_url=None,
        routes=[Route("/", page), Mount("/static", StaticFiles(directory=STATIC))],
        exception_handlers=handlers,
        lifespan=lifespan,
    )
    pages.include_router(monitor_routes(study, committer, keys))

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        """The participant's routes need none of FastAPI's layers, and are asked the most."""
        await (api if scope.get("path", "").startswith("/api/") else pages)(scope, receive, send)

    return Guard(app, study.file.hosting.requests_per_second)


@lru_cache(maxsize=256)
def _log_once(message: str) -> None:
    """Pages ask again every few seconds, and would fill the terminal with one fault."""
    logging.getLogger(__name__).error(message)


async def _refuse(_request: Request, refusal: Any) -> Response:
    if refusal.status >= 500:
        _log_once(str(refusal))
    return JSONResponse({"detail": str(refusal)}, refusal.status)


async def _withhold_image(_request: Request, error: Exception) -> Response:
    _log_once(str(error))
    return JSONResponse({"detail": "This image is not available at the moment."}, 503)


async def _ask_to_wait(_request: Request, error: Any) -> Response:
    _log_once(
        f"The database cannot be used ({str(error.orig).strip()}). Is the disk full, the file "
        "moved or its server down? Meanwhile, browsers keep their answers and send them again."
    )
    return JSONResponse({"detail": "Nothing was stored. Try again."}, 503)


async def _drop(_request: Request, _error: Exception) -> Response:
    return Response(status_code=400)
