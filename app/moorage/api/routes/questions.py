"""Placement questions from services and people."""

import asyncio
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from moorage.api.request_info import Call
from moorage.api.server.front import Handler
from moorage.api.wire import answers, examples
from moorage.api.wire.contract import takes
from moorage.api.wire.replies import problems, reply
from moorage.documents.faults import invalid
from moorage.documents.source import Source
from moorage.framework.history import KEPT
from moorage.kube.kinds import Kind
from moorage.placement.placer import explain_first, place
from moorage.placement.requests import (
    ExplainRequest,
    PlacementRequest,
    read_explain,
    read_placements,
)
from moorage.placement.spec import PlacementSpec
from moorage.service.service import Scheduler

_Reader = Callable[[Source, Iterable[Kind]], PlacementSpec]
_Profile = Annotated[str | None, Query(description="For a body of bare manifests.")]
_SMALL_BODY = 32 * 1024
_BODY = "The body is JSON or YAML. It may also be bare manifests, as `kubectl apply` takes them."


class Questions:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    async def explain(self, call: Call, body: bytes) -> Response:
        answer = await explain_first(self._scheduler, await self._read(read_explain, call, body))
        call.outcome = "ok" if answer["node"] else "refused"
        return reply(answer)

    async def placements(self, call: Call, body: bytes) -> Response:
        answer = await place(self._scheduler, await self._read(read_placements, call, body))
        call.outcome = "ok" if answer["placed"] == len(answer["placements"]) else "refused"
        return reply(answer)

    async def _read(self, reader: _Reader, call: Call, body: bytes) -> PlacementSpec:
        watches = self._scheduler.profiles.watches

        def read() -> PlacementSpec:
            return reader(Source(body), watches)

        # Reading touches no state, so a long one can leave the event loop free.
        question = read() if len(body) < _SMALL_BODY else await asyncio.to_thread(read)
        if question.profile is None:
            question.profile = call.profile_asked
        first = next(filter(len, question.templates), None)
        spec = first.manifest["spec"] if first else {}
        call.profile = self._scheduler.profiles.named(question.profile, spec)
        return question


def router(scheduler: Scheduler, handlers: dict[str, Handler]) -> APIRouter:
    routes = APIRouter(prefix="/v1", tags=["placement"])

    async def ask(request: Request, profile: str | None) -> Response:
        if unknown := next((name for name in request.query_params if name != "profile"), None):
            raise invalid(
                "is not a query parameter; options go in the body, beside `pods`", unknown
            )
        return await handlers[request.scope["path"]](profile, await request.body())

    @routes.post(
        "/explain",
        summary="Where would this pod go, and why?",
        description=_BODY,
        response_model=answers.Explanation,
        responses=problems(413, 422, 500, 503),
        openapi_extra=takes(ExplainRequest, {"pod": examples.POD}),
    )
    async def explain(request: Request, profile: _Profile = None) -> Response:
        return await ask(request, profile)

    @routes.post(
        "/placements",
        summary="Where would all of these go? Or, with commit, put them there",
        description=_BODY,
        response_model=answers.Placements,
        responses=problems(409, 413, 422, 500, 503, 507),
        openapi_extra=takes(PlacementRequest, {"pods": [examples.DEPLOYMENT]}),
    )
    async def placements(request: Request, profile: _Profile = None) -> Response:
        return await ask(request, profile)

    @routes.get(
        "/decisions",
        summary="Why is my pod pending, or why there?",
        response_model=answers.Decisions,
        responses=problems(422),
    )
    async def decisions(
        pod: Annotated[str | None, Query(description="namespace/name")] = None,
        limit: Annotated[int, Query(ge=1, le=KEPT)] = 100,
    ) -> Response:
        key = f"default/{pod}" if pod and "/" not in pod else pod or None
        records = islice(scheduler.history.newest_first(key), limit)
        return reply({"decisions": [record.as_json() for record in records]})

    return routes
