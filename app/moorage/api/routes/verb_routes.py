"""Each extender verb, at the root and under each profile."""

from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Path, Request, Response

from moorage.api.server.front import Handler
from moorage.api.wire import examples
from moorage.api.wire import extender_types as wire
from moorage.api.wire.contract import takes
from moorage.api.wire.replies import problems
from moorage.documents.faults import Json

ProfileName = Annotated[str, Path(openapi_examples={"demo": {"value": "bin-packing"}})]


class Verb(NamedTuple):
    summary: str
    request: type
    example: Json
    result: Any
    failures: tuple[int, ...] = (422,)


VERBS = {
    "filter": Verb(
        "Which of these nodes can take the pod?",
        wire.ExtenderArgs,
        examples.OFFER,
        wire.ExtenderFilterResult,
    ),
    "prioritize": Verb(
        "Score these nodes from 0 to 10",
        wire.ExtenderArgs,
        examples.OFFER,
        list[wire.HostPriority],
        (422, 500, 503),
    ),
    "preempt": Verb(
        "On which of these nodes would evicting these pods make room?",
        wire.ExtenderPreemptionArgs,
        examples.PREEMPT,
        wire.ExtenderPreemptionResult,
        (422, 500, 503),
    ),
    "bind": Verb(
        "Check the node again, reserve it, and bind the pod",
        wire.ExtenderBindingArgs,
        examples.BIND,
        wire.ExtenderBindingResult,
    ),
}


def router(handlers: dict[str, Handler]) -> APIRouter:
    routes = APIRouter(tags=["extender"])
    for name, verb in VERBS.items():
        _add(routes, name, verb, handlers[f"/{name}"])
    return routes


def _add(routes: APIRouter, name: str, verb: Verb, handler: Handler) -> None:
    described: Json = {
        "summary": verb.summary,
        "response_model": verb.result,
        "responses": problems(403, 404, 413, *verb.failures),
        "openapi_extra": takes(verb.request, verb.example),
    }

    @routes.post(f"/{name}", operation_id=name, **described)
    async def by_pod(request: Request) -> Response:
        return await handler(None, await request.body())

    @routes.post(f"/profiles/{{profile}}/{name}", operation_id=f"{name}_in_profile", **described)
    async def by_path(request: Request, profile: ProfileName) -> Response:
        return await handler(profile, await request.body())
