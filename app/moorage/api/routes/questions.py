"""The endpoints for placement questions from services and people."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from fastapi.datastructures import QueryParams

from moorage.api.metrics import Metrics
from moorage.api.request_info import RequestInfo
from moorage.api.routes.asking import Asking, Readers
from moorage.api.wire import answers, examples, plan_answers
from moorage.api.wire.contract import takes
from moorage.api.wire.queries import DecisionQuery
from moorage.api.wire.replies import problems, reply
from moorage.documents.faults import Json, invalid, within
from moorage.documents.source import Source
from moorage.kube.kinds import Kind
from moorage.kube.operators import Operators
from moorage.placement.bodies import PLAN_REQUESTS, ExplainRequest, PlacementRequest
from moorage.placement.options import number_in, prices_in, take_node_types
from moorage.placement.requests import read_explain, read_placements
from moorage.placement.spec import PlacementSpec, checked, node_entry
from moorage.service.service import Service

# For a body of bare manifests. They are read by hand, so that any other is refused.
_TEXTS = ("profile", "namespace")
_NODE_LISTS = ("removeNodes", "failNodes")
_PLAN_OPTIONS = {
    "headroom": (),
    "scale-up": ("searchSeconds",),
    "scale-down": ("searchSeconds", "prices"),
    "outage": ("topologyKey",),
}
_EACH_IS = dict.fromkeys(_NODE_LISTS, "a node's name, or a selector such as pool=old") | {
    "prices": "like m5.large=0.096"
}
_Reader = Callable[[Source, Sequence[Kind], Operators], PlacementSpec]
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
        openapi_extra=_query(_TEXTS) | takes(ExplainRequest, {"pod": examples.POD}),
    )
    async def explain(request: Request) -> Response:
        query = _options(request, _TEXTS)
        with Asking(request, service.flow_control, readers) as asking:
            await asking.receive()
            with metrics.counted("explain", service.profiles, query.get("profile")) as info:
                spec = await _read(
                    partial(read_explain, namespace=query.get("namespace")), info, asking
                )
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
        openapi_extra=_query(_TEXTS + _NODE_LISTS)
        | takes(PlacementRequest, {"pods": [examples.DEPLOYMENT]}),
    )
    async def placements(request: Request) -> Response:
        query = _options(request, _TEXTS + _NODE_LISTS)
        with Asking(request, service.flow_control, readers) as asking:
            await asking.receive()
            with metrics.counted("placements", service.profiles, query.get("profile")) as info:
                spec = await _read(partial(_with_options, query, None), info, asking)
                answer = await asking.answer(service.place, spec)
                info.outcome = "ok" if answer["fits"] else "refused"
                return reply(answer)

    def install_plan(name: str, summary: str, model: type, is_met: Callable[[Json], bool]) -> None:
        parameters = _TEXTS + _NODE_LISTS + _PLAN_OPTIONS[name]

        @app.post(
            f"/v1/plans/{name}",
            name=f"plan_{name.replace('-', '_')}",
            tags=["plans"],
            summary=summary,
            description="It changes nothing. The body is JSON or YAML.",
            response_model=model,
            responses=problems(413, 422, 429, 500, 503, 504),
            openapi_extra=_query(parameters) | takes(PLAN_REQUESTS[name], examples.PLANS[name]),
        )
        async def plan(request: Request) -> Response:
            query = _options(request, parameters)
            with Asking(request, service.flow_control, readers) as asking:
                await asking.receive()
                with metrics.counted(name, service.profiles, query.get("profile")) as info:
                    spec = await _read(partial(_with_options, query, name), info, asking)
                    answer = await asking.answer(partial(service.plan, name), spec)
                    info.outcome = "ok" if is_met(answer) else "refused"
                    return reply(answer)

    fits, has_room = itemgetter("fits"), itemgetter("replicas")
    install_plan("headroom", "How many more copies fit?", plan_answers.Headroom, has_room)
    install_plan("scale-up", "Which nodes should be bought?", plan_answers.ScaleUp, fits)
    install_plan("scale-down", "Which nodes can go?", plan_answers.ScaleDown, fits)
    install_plan("outage", "Does all run again if a zone is lost?", plan_answers.Outage, fits)

    @app.get(
        "/v1/decisions",
        tags=["placement"],
        summary="Why is my pod pending, or why there?",
        response_model=answers.Decisions,
        responses=problems(422),
    )
    async def decisions(query: Annotated[DecisionQuery, Query()]) -> Response:
        key = f"default/{pod}" if (pod := query.pod) and "/" not in pod else pod or None
        records = service.history.newest_first(key, query.search)
        rows = [record.as_json() for record in records[query.offset :][: query.limit]]
        return reply({"decisions": rows, "total": len(records)})


def _query(names: Sequence[str]) -> Json:
    def described(name: str) -> Json:
        schema: Json = {"type": "number" if name == "searchSeconds" else "string"}
        text = "For a body of bare manifests."
        if name in _EACH_IS:
            schema = {"type": "array", "items": schema}
            text += f" Each is {_EACH_IS[name]}."
        return {"name": name, "in": "query", "description": text, "schema": schema}

    return {"parameters": list(map(described, names))}


def _options(request: Request, known: Sequence[str]) -> QueryParams:
    query = request.query_params
    if unknown := next((name for name in query if name not in known), None):
        raise invalid("is not a query parameter; options go in the body, beside `pods`", unknown)
    return query


def _with_options(
    query: QueryParams,
    plan: str | None,
    source: Source,
    kinds: Sequence[Kind],
    operators: Operators,
) -> PlacementSpec:
    changes_nodes = any(name in query for name in _NODE_LISTS)
    spec = read_placements(
        source,
        kinds,
        operators,
        namespace=query.get("namespace"),
        changes_nodes=changes_nodes,
        plan=plan,
        options=_plan_options(query, plan, source),
    )
    if not changes_nodes:
        return spec
    for name, entries in zip(_NODE_LISTS, (spec.remove_nodes, spec.fail_nodes), strict=True):
        with within(name):
            entries += map(node_entry, query.getlist(name))
    return checked(spec)


def _plan_options(query: QueryParams, plan: str | None, source: Source) -> Json:
    """Return the fields that come beside bare manifests. Node types are too long for a query."""
    options: Json = {}
    if "searchSeconds" in query:
        options["searchSeconds"] = number_in(query["searchSeconds"], "searchSeconds")
    if "prices" in query:
        options["prices"] = prices_in(query.getlist("prices"))
    if "topologyKey" in query:
        options["topologyKey"] = query["topologyKey"]
    if plan == "scale-up" and (node_types := take_node_types(source)):
        options["nodeTypes"] = node_types
    return options


async def _read(reader: _Reader, info: RequestInfo, asking: Asking) -> PlacementSpec:
    kinds, operators = info.profiles.stored_kinds, info.profiles.operators
    spec = await asking.read(lambda source: reader(source, kinds, operators))
    if spec.profile is None:
        spec.profile = info.asked
    first = next((copies for each in spec.workloads for copies in each.copies), None)
    info.profile = info.profiles.named(
        spec.profile, first.template.manifest["spec"] if first else {}
    )
    return spec
