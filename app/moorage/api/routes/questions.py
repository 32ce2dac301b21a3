"""The endpoints for placement questions from services and people."""

from collections.abc import Callable, Sequence
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response

from moorage.api.metrics import Metrics
from moorage.api.request_info import RequestInfo
from moorage.api.routes.asking import Asking, Readers
from moorage.api.wire import answers, examples
from moorage.api.wire.contract import takes
from moorage.api.wire.replies import problems, reply
from moorage.documents.faults import invalid
from moorage.documents.source import Source
from moorage.framework.history import KEPT
from moorage.kube.kinds import Kind
from moorage.placement.requests import (
    ExplainRequest,
    PlacementRequest,
    PlacementSpec,
    read_explain,
    read_placements,
)
from moorage.service.service import Service

_Reader = Callable[[Source, Sequence[Kind]], PlacementSpec]
# Described here and read by `_profile_in`, which also refuses every other parameter.
_QUERY = {
    "parameters": [
        {
            "name": "profile",
            "in": "query",
            "description": "For a body of bare manifests.",
            "schema": {"type": "string"},
        }
    ]
}
_BODY = "The body is JSON or YAML. It may also be bare manifests, as `kubectl apply` takes them."


def install(app: FastAPI, service: Service, metrics: Metrics) -> None:
    """Add the endpoints that explain and place pods, and list past decisions."""
    readers = Readers()

    @app.post(
        "/v1/explain",
        tags=["placement"],
        summary="Where would this pod go, and why?",
        description=_BODY,
        response_model=answers.Explanation,
        responses=problems(413, 422, 429, 500, 503, 504),
        openapi_extra=_QUERY | takes(ExplainRequest, {"pod": examples.POD}),
    )
    async def explain(request: Request) -> Response:
        profile = _profile_in(request)
        with Asking(request, service.flow_control, readers) as asking:
            await asking.receive()
            with metrics.counted("explain", service.profiles, profile) as info:
                spec = await _read(read_explain, info, asking)
                answer = await asking.answer(service.explain, spec)
                info.outcome = "ok" if answer["node"] else "refused"
                return reply(answer)

    @app.post(
        "/v1/placements",
        tags=["placement"],
        summary="Where would all of these go? Or, with commit, put them there",
        description=_BODY,
        response_model=answers.Placements,
        responses=problems(409, 413, 422, 429, 500, 503, 504, 507),
        openapi_extra=_QUERY | takes(PlacementRequest, {"pods": [examples.DEPLOYMENT]}),
    )
    async def placements(request: Request) -> Response:
        profile = _profile_in(request)
        with Asking(request, service.flow_control, readers) as asking:
            await asking.receive()
            with metrics.counted("placements", service.profiles, profile) as info:
                spec = await _read(read_placements, info, asking)
                answer = await asking.answer(service.place, spec)
                info.outcome = "ok" if answer["placed"] == len(answer["placements"]) else "refused"
                return reply(answer)

    @app.get(
        "/v1/decisions",
        tags=["placement"],
        summary="Why is my pod pending, or why there?",
        response_model=answers.Decisions,
        responses=problems(422),
    )
    async def decisions(
        pod: Annotated[str | None, Query(description="Exactly this namespace/name.")] = None,
        search: Annotated[
            str, Query(description="Words that its namespace/name must contain.", max_length=320)
        ] = "",
        limit: Annotated[int, Query(ge=1, le=KEPT)] = 100,
        offset: Annotated[int, Query(description="How many of the newest to skip.", ge=0)] = 0,
    ) -> Response:
        key = f"default/{pod}" if pod and "/" not in pod else pod or None
        records = service.history.newest_first(key, search)
        rows = [record.as_json() for record in records[offset : offset + limit]]
        return reply({"decisions": rows, "total": len(records)})


def _profile_in(request: Request) -> str | None:
    if not request.scope["query_string"]:
        return None
    if unknown := next((name for name in request.query_params if name != "profile"), None):
        raise invalid("is not a query parameter; options go in the body, beside `pods`", unknown)
    return request.query_params.get("profile")


async def _read(reader: _Reader, info: RequestInfo, asking: Asking) -> PlacementSpec:
    kinds = info.profiles.stored_kinds
    spec = await asking.read(lambda source: reader(source, kinds))
    if spec.profile is None:
        spec.profile = info.asked
    first = next(filter(len, spec.templates), None)
    info.profile = info.profiles.named(spec.profile, first.manifest["spec"] if first else {})
    return spec
