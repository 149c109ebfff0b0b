"""The participant's routes. Each can be repeated without harm, and replies after its commit."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from functools import partial

import sqlalchemy as sql
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from duckrabbit.collect.db import loop_files
from duckrabbit.collect.db.engine import Access
from duckrabbit.collect.db.group_commit import Committer, Refused
from duckrabbit.collect.db.keys import Keys
from duckrabbit.collect.recruiters import recruiter_for
from duckrabbit.collect.server import requests
from duckrabbit.collect.server.enrolment import Enrolment, Verdict, Visit, note_exit
from duckrabbit.collect.server.image_cache import Lookahead, checked_bytes
from duckrabbit.collect.server.rate_limit import ENROLLED, Allowance, address_of, too_many
from duckrabbit.collect.server.responses import ResponseStore
from duckrabbit.collect.server.session_state import State, States
from duckrabbit.design.protocol import payloads
from duckrabbit.design.study import Study


class Api:
    """The routes take the bare request, since it is the design that checks an answer."""

    def __init__(self, study: Study, committer: Committer, keys: Keys, dialect: str) -> None:
        self._study, self._run, self._keys = study, committer.run, keys
        self._recruiter = recruiter_for(study.file)
        self._admission = Enrolment(study, self._recruiter, keys)
        self._states = States(study, self._recruiter, keys)
        self._store, self._lookahead = ResponseStore(study, dialect), Lookahead()
        hourly = study.file.hosting.arrivals_per_address
        self._arrivals = Allowance(hourly / 3600, hourly)
        self._whole_list = asyncio.Lock()

    def routes(self) -> list[Route]:
        return [
            Route("/api/trials/{number}/answer", self.answer, methods=["PUT"]),
            Route("/api/trials/{number}/images/{place}", self.image),
            Route("/api/events/{key}", self.event, methods=["PUT"]),
            Route("/api/study", self.describe),
            Route("/api/entry", self.enter, methods=["PUT"]),
            Route("/api/exit", self.leave, methods=["PUT"]),
            Route("/api/session", self.resume),
            Route("/api/session", self.consent, methods=["PUT"]),
            Route("/api/session", self.withdraw, methods=["DELETE"]),
        ]

    async def describe(self, _request: Request) -> Response:
        return JSONResponse(payloads.study_payload(self._study) | {"id": self._keys.study_id})

    async def enter(self, request: Request) -> Response:
        visit = await self._visit(request)
        verdict = await self._run(Access.ALONE, self._admission.arrive, visit)
        async with self._turn(request) if verdict.participant else nullcontext():
            return await self._state(request, verdict, visit.recruiter_id)

    async def consent(self, request: Request) -> Response:
        visit = await self._visit(request)
        if wait := self._arrivals.wait(address_of(request.scope)):
            return too_many(wait)
        async with self._turn(request):
            verdict, state = await self._run(Access.ALONE, self._enrol, visit)
        request.scope[ENROLLED] = verdict.participant is not None
        return JSONResponse(state)

    async def resume(self, request: Request) -> Response:
        participant = await self._run(Access.READ, self._store.participant, requests.token(request))
        async with self._turn(request):
            return await self._state(request, Verdict("session", participant))

    async def leave(self, request: Request) -> Response:
        token, body = requests.token(request), await requests.parsed(request, requests.Exit)
        claim = await asyncio.to_thread(self._recruiter.claim, body.link)
        await self._run(Access.ALONE, note_exit, token, body.reason)
        recruiter_id, real = claim.id if claim else None, "preview" not in body.link
        return JSONResponse(self._states.outside(body.reason, recruiter_id, real=real))

    async def withdraw(self, request: Request) -> Response:
        token = requests.token(request)
        participant, recruiter_id = await self._run(Access.ALONE, self._store.withdraw, token)
        self._lookahead.forget(token)
        await asyncio.to_thread(
            loop_files.delete_models_of, self._study.folder / loop_files.LOOP, participant
        )
        return await self._state(request, Verdict("session", participant), recruiter_id)

    async def image(self, request: Request) -> Response:
        token = requests.token(request)
        number, place = requests.number(request, "number"), requests.number(request, "place")
        if (images := self._lookahead.get(token, number)) is None:
            ahead = await self._run(Access.READ, self._store.images, token, number)
            self._lookahead.put(token, ahead)
            images = ahead[number]
        if place >= len(images):
            raise Refused(404, f"Trial {number} has no image {place}.")
        request.scope[ENROLLED] = True
        content = checked_bytes(images[place])
        return Response(content, media_type="image/jpeg" if content[:1] == b"\xff" else "image/png")

    async def answer(self, request: Request) -> Response:
        return await self._keep(request, self._store.answer, requests.number(request, "number"))

    async def event(self, request: Request) -> Response:
        return await self._keep(request, self._store.event, requests.event_key(request))

    async def _keep(self, request: Request, store: Callable[..., bool], key: int | str) -> Response:
        token, body = requests.token(request), await requests.body(request)
        first = await self._run(Access.APPEND, store, token, key, body)
        request.scope[ENROLLED] = True
        return JSONResponse({"first": first})

    async def _visit(self, request: Request) -> Visit:
        token, link = requests.token(request), (await requests.parsed(request, requests.Entry)).link
        return Visit(token, link, await asyncio.to_thread(self._recruiter.claim, link))

    def _enrol(self, db: sql.Connection, visit: Visit) -> tuple[Verdict, State]:
        """One job, so that the next in the queue does not wait for two flushes."""
        verdict = self._admission.enrol(db, visit)
        if verdict.participant is None:
            return verdict, self._states.outside(verdict.state, visit.recruiter_id)
        return verdict, self._states.session(db, verdict.participant, visit.recruiter_id)

    async def _state(
        self, request: Request, verdict: Verdict, recruiter_id: str | None = None
    ) -> Response:
        if verdict.participant is None:
            return JSONResponse(self._states.outside(verdict.state, recruiter_id))
        request.scope[ENROLLED] = True
        read = partial(
            self._run, Access.READ, self._states.session, verdict.participant, recruiter_id
        )
        state = await read()
        waiting = state["state"] == "session" and not state["remaining"] and not state["end"]
        if waiting and await self._run(Access.ALONE, self._states.end_wait, verdict.participant):
            state = await read()
        return JSONResponse(state)

    @asynccontextmanager
    async def _turn(self, request: Request) -> AsyncIterator[None]:
        """Work on whole lists one at a time, so that a crowd at the door cannot hold up answers."""
        async with self._whole_list:
            # A page that tired of waiting has asked again, further back in the queue.
            if await request.is_disconnected():
                raise ClientDisconnect
            yield
