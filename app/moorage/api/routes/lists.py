"""The endpoints that list and watch pods and nodes."""

import asyncio
import base64
import binascii
import heapq
from collections.abc import AsyncIterator, Sequence
from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from moorage.api.wire import stored
from moorage.api.wire.contract import streams
from moorage.api.wire.queries import ListQuery, PodListQuery
from moorage.api.wire.replies import JSON, problems
from moorage.documents.faults import Json, invalid, within
from moorage.errors import Conflict, Expired
from moorage.framework.pacing import TimeSlice
from moorage.kube.field_selector import NODE_FIELDS, POD_FIELDS, parse_fields
from moorage.kube.node import Node
from moorage.kube.pod import Pod
from moorage.kube.selector_text import parse_selector
from moorage.kube.selectors import Selector
from moorage.placement.release import EXPLANATIONS
from moorage.service.service import Service
from moorage.stores.events import Event, EventLog, Watched

_CHUNK = 500
_WATCHING = (
    "With `watch=true`, the reply is a line of `{type, object}` for each change. "
    "Read it as a stream, since it does not end without `timeoutSeconds`."
)


def router(service: Service) -> APIRouter:
    """Return the routes of `/v1/nodes` and `/v1/pods`."""
    routes, cluster = APIRouter(prefix="/v1", tags=["state"]), service.cluster

    def listing(model: type, event: type) -> Json:
        responses = streams(event, stored.ErrorEvent) | problems(409, 410, 422, 429, 503)
        return {"description": _WATCHING, "response_model": model, "responses": responses}

    @routes.get(
        "/nodes", summary="List or watch nodes", **listing(stored.NodeList, stored.NodeEvent)
    )
    async def list_nodes(query: Annotated[ListQuery, Query()]) -> Response:
        await service.require_current()
        return await _respond(service, _Selection(Node, query), list(cluster.table.nodes))

    @routes.get("/pods", summary="List or watch pods", **listing(stored.PodList, stored.PodEvent))
    async def list_pods(query: Annotated[PodListQuery, Query()]) -> Response:
        await service.require_current()
        selection = _Selection(Pod, query, query.node)
        node = cluster.node(selection.node or "")
        pods = list(node.pods if node else cluster.pods.values())
        # A hold may come to nothing, and no event would say so.
        is_followed = query.watch or query.labelSelector or query.fieldSelector or query.limit
        if service.store and is_followed and cluster.holds:
            pods = list(filter(None, (service.store.stored_pod(pod.key) for pod in pods)))
        return await _respond(service, selection, pods)

    return routes


class _Selection:
    """The pods or the nodes that a query is about."""

    def __init__(self, kind: type[Watched], query: ListQuery, node: str | None = None) -> None:
        self.kind, self.query, self._on = kind, query, node
        with within("labelSelector"):
            text = query.labelSelector.strip()
            self._labels = parse_selector(text) if text else Selector()
        with within("fieldSelector"):
            self._fields = parse_fields(
                query.fieldSelector, POD_FIELDS if kind is Pod else NODE_FIELDS
            )
        named = (e.value for e in self._fields if e.field == "spec.nodeName" and e.is_equal)
        self.node = next(named, node)
        """The one node that its pods can be on."""

    def matches(self, item: Watched) -> bool:
        return (
            isinstance(item, self.kind)
            and (self._on is None or (isinstance(item, Pod) and item.node_name == self._on))
            and self._labels.matches(item.labels)
            and all(each.matches(item) for each in self._fields)
        )


async def _respond(service: Service, selection: _Selection, items: Sequence[Watched]) -> Response:
    query, store = selection.query, service.store
    version, after = store.events.version if store else 0, ""
    if query.watch:
        if not store:
            raise Conflict("cannot watch while attached to a cluster; watch its API server")
        if query.limit or query.continue_:
            raise invalid("cannot go with limit or continue", "watch")
        store.events.check(since := int(query.resourceVersion or 0) or None)
        version, items = (version, items) if since is None else (since, ())
    elif query.continue_:
        version, after = _read_token(query.continue_)
    chosen, time_slice = [], TimeSlice()
    for each in items:
        await time_slice.yield_if_spent()
        if _key(each) > after and selection.matches(each):
            chosen.append(each)
    if store and query.watch:
        lines = _watched(store.events, selection, sorted(chosen, key=_key), version)
        return StreamingResponse(lines, media_type=JSON)
    page = heapq.nsmallest(query.limit or len(chosen), chosen, key=_key)
    metadata: Json = {"resourceVersion": str(version)} if store else {}
    if rest := len(chosen) - len(page):
        token = base64.urlsafe_b64encode(f"{version} {_key(page[-1])}".encode()).decode()
        metadata |= {"continue": token, "remainingItemCount": rest}
    return StreamingResponse(_listed(selection.kind.__name__, metadata, page), media_type=JSON)


async def _listed(kind: str, metadata: Json, items: Sequence[Watched]) -> AsyncIterator[bytes]:
    head = b'{"apiVersion":"v1","kind":"%bList","metadata":%b,"items":['
    yield head % (kind.encode(), orjson.dumps(metadata))
    for start in range(0, len(items), _CHUNK):
        yield (b"," if start else b"") + b",".join(map(_text, items[start : start + _CHUNK]))
        await asyncio.sleep(0)
    yield b"]}"


async def _watched(
    events: EventLog, selection: _Selection, first: Sequence[Watched], version: int
) -> AsyncIterator[bytes]:
    time_slice, seconds = TimeSlice(), selection.query.timeoutSeconds
    with events.watching(version, selection.matches, selection.node) as watch:
        timer = asyncio.get_running_loop().call_later(seconds, watch.end) if seconds else None
        try:
            for each in first:
                # Only the last may be resumed from, or those after it would be missed.
                yield _line(Event(version if each is first[-1] else 0, None, each))
                await time_slice.yield_if_spent()
            async for event in watch:
                yield _line(event)
                await time_slice.yield_if_spent()
        except Expired as error:
            status = {"kind": "Status", "code": 410, "reason": "Expired", "message": str(error)}
            yield orjson.dumps({"type": "ERROR", "object": status}) + b"\n"
        finally:
            if timer:
                timer.cancel()


def _line(event: Event) -> bytes:
    item = event.new or event.old
    assert item
    manifest = orjson.loads(_text(item))
    manifest["metadata"]["resourceVersion"] = str(event.version)
    if not event.new and isinstance(item, Pod) and event.reason:
        why = {"reason": event.reason, "message": EXPLANATIONS.get(event.reason, "")}
        manifest["status"] = (manifest.get("status") or {}) | why
    kind = "DELETED" if not event.new else "MODIFIED" if event.old else "ADDED"
    return orjson.dumps({"type": kind, "object": manifest}) + b"\n"


def _read_token(token: str) -> tuple[int, str]:
    """Later pages repeat the first one's version, from which a watch misses nothing."""
    try:
        version, key = base64.urlsafe_b64decode(token).decode().split(" ", 1)
        return int(version), key
    except (binascii.Error, ValueError):
        raise invalid("is not the metadata.continue of a list", "continue") from None


def _key(item: Watched) -> str:
    return item.key if isinstance(item, Pod) else item.name


def _text(item: Watched) -> bytes:
    return item.json if isinstance(item, Node) else item.as_json()
