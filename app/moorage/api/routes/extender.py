"""The endpoints of kube-scheduler's extender verbs, each at the root and under every profile."""

import logging
from collections.abc import Awaitable, Callable
from itertools import compress
from typing import Annotated, Any, NamedTuple, TypeAlias

import orjson
from fastapi import FastAPI, Path, Request, Response

from moorage.api.metrics import Metrics
from moorage.api.request_info import RequestInfo
from moorage.api.wire import examples
from moorage.api.wire import extender_types as wire
from moorage.api.wire.contract import takes
from moorage.api.wire.extender_args import ArgsReader
from moorage.api.wire.name_codec import NameCodec
from moorage.api.wire.neutral import is_shadowed, neutral_reply
from moorage.api.wire.replies import JsonText, problems, reply
from moorage.documents.faults import InvalidInput, Json
from moorage.errors import SchedulingError
from moorage.extender.modes import FilterResult
from moorage.framework.pacing import deadline_in
from moorage.service.service import Service

log = logging.getLogger("moorage.api")

UNKNOWN_NODE = "node(s) are not in Moorage's state"

_ProfileName = Annotated[str, Path(openapi_examples={"demo": {"value": "bin-packing"}})]
_Answer: TypeAlias = Callable[[RequestInfo, bytes], Awaitable[Response]]


class _Verb(NamedTuple):
    name: str
    summary: str
    request: type
    example: Json
    result: Any
    has_error_field: bool = False
    """kube-scheduler discards the body of any reply but a 200, and shows this field on the pod."""


_FILTER = _Verb(
    "filter",
    "Which of these nodes can take the pod?",
    wire.ExtenderArgs,
    examples.OFFER,
    wire.ExtenderFilterResult,
    has_error_field=True,
)
_PRIORITIZE = _Verb(
    "prioritize",
    "Score the nodes that passed filter, from 0 for the worst to 10 for the best",
    wire.ExtenderArgs,
    examples.FILTERED,
    list[wire.HostPriority],
)
_PREEMPT = _Verb(
    "preempt",
    "On which of these nodes would evicting these pods make room?",
    wire.ExtenderPreemptionArgs,
    examples.PREEMPT,
    wire.ExtenderPreemptionResult,
)
_BIND = _Verb(
    "bind",
    "Check the node again, reserve it, and bind the pod",
    wire.ExtenderBindingArgs,
    examples.BIND,
    wire.ExtenderBindingResult,
    has_error_field=True,
)


def install(app: FastAPI, service: Service, metrics: Metrics) -> None:
    """Add the endpoints of filter, prioritize, preempt and bind."""
    extender, args = service.extender, ArgsReader(service.cluster)

    def endpoint(verb: _Verb) -> Callable[[_Answer], None]:
        return lambda answer: _add_routes(app, verb, answer, service, metrics)

    @endpoint(_FILTER)
    async def filter(info: RequestInfo, body: bytes) -> Response:
        pod, candidates, texts = args.read(body)
        result = await extender.filter(info.select(pod), pod, candidates)
        info.outcome = "ok" if result.record.feasible else "refused"
        return _filter_reply(result, texts)

    @endpoint(_PRIORITIZE)
    async def prioritize(info: RequestInfo, body: bytes) -> Response:
        pod, candidates, _ = args.read(body)
        profile = info.select(pod)
        found, scores = await extender.mode(profile).prioritize(profile, pod, candidates)
        codec = found.cluster.table.by_membership(NameCodec)
        return JsonText(codec.host_priorities(found.rows, scores, found.unknown))

    @endpoint(_PREEMPT)
    async def preempt(info: RequestInfo, body: bytes) -> Response:
        fields = wire.Fields.of(body)
        pod, proposed = wire.read_pod(fields), wire.read_victims(fields)
        profile = info.select(pod)
        kept = await extender.mode(profile).preempt(profile, pod, proposed)
        info.outcome = "ok" if kept else "refused"
        return reply(wire.victims_reply(kept))

    @endpoint(_BIND)
    async def bind(info: RequestInfo, body: bytes) -> Response:
        deadline, fields = deadline_in(), wire.Fields.of(body)
        key = f"{fields.get('PodNamespace', str) or 'default'}/{fields.require('PodName', str)}"
        uid, node_name = fields.get("PodUID", str) or "", fields.require("Node", str)
        info.select()  # For the metrics, should the pod not be found.
        info.profile, pod = await extender.pod_to_bind(
            info.profiles, info.asked, key, uid, deadline
        )
        await extender.mode(info.profile).bind(info.profile, pod, node_name, deadline)
        return reply({"Error": ""})


def _add_routes(
    app: FastAPI, verb: _Verb, answer: _Answer, service: Service, metrics: Metrics
) -> None:
    name, failures = verb.name, (422,) if verb.has_error_field else (422, 500, 503)
    described: Json = {
        "tags": ["extender"],
        "summary": verb.summary,
        "response_model": verb.result,
        "responses": problems(403, 404, 413, *failures),
        "openapi_extra": takes(verb.request, verb.example),
    }

    @app.post(f"/{name}", operation_id=name, **described)
    async def by_pod(request: Request) -> Response:
        return await respond(None, await request.body())

    @app.post(f"/profiles/{{profile}}/{name}", operation_id=f"{name}_in_profile", **described)
    async def by_path(request: Request, profile: _ProfileName) -> Response:
        return await respond(profile, await request.body())

    async def respond(profile: str | None, body: bytes) -> Response:
        await service.informer.catch_up()
        profiles = service.profiles
        try:
            with profiles.in_use, metrics.counted(name, profiles, profile) as info:
                # This comes before reading, since a shadow must pass even an unreadable pod.
                if profiles.shadowed and verb is not _BIND and is_shadowed(profiles, profile, body):
                    await _for_the_record(answer, info, body)
                    return neutral_reply(name, wire.Fields.of(body))
                return await answer(info, body)
        except (InvalidInput, SchedulingError) as error:
            if not verb.has_error_field:
                raise
            return reply({"Error": str(error)})


async def _for_the_record(answer: _Answer, info: RequestInfo, body: bytes) -> None:
    """Work out the answer in shadow mode. Nothing that goes wrong may reach the caller."""
    try:
        await answer(info, body)
    except Exception as error:
        info.failed(error)
        if not isinstance(error, InvalidInput | SchedulingError):
            log.exception("%s failed in shadow mode", info.verb)


def _filter_reply(result: FilterResult, texts: list[bytes] | None) -> Response:
    """`texts` are those of whole nodes, which must go back as they came."""
    found, filtered = result.found, result.filtered
    codec = found.cluster.table.by_membership(NameCodec)
    passed = filtered.nodes.where(filtered.passing).rows
    assert passed is not None
    failed: dict[bool, Json] = {True: {}, False: dict.fromkeys(found.unknown, UNKNOWN_NODE)}
    for _, reasons, resolvable, at in filtered.rejections:
        failed[resolvable] |= dict.fromkeys(codec.names_of(found.rows.take(at)), ", ".join(reasons))
    items = None if texts is None else map(orjson.Fragment, compress(texts, filtered.passing))
    return reply(
        {
            "Nodes": items and {"items": list(items)},
            "NodeNames": orjson.Fragment(codec.name_list(passed)) if texts is None else None,
            "FailedNodes": failed[True],
            "FailedAndUnresolvableNodes": failed[False],
            # An Error is retried, where a refusal would park the pod.
            "Error": UNKNOWN_NODE if found.unknown and not len(passed) else "",
        }
    )
