"""The endpoints for the nodes and pods of the state. Writes are for standalone state."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from moorage.api.wire import answers, examples
from moorage.api.wire.contract import takes
from moorage.api.wire.replies import JSON, JsonText, problems, reply
from moorage.documents.faults import Json, invalid
from moorage.documents.source import Source
from moorage.kube import schema
from moorage.kube.manifests import read_each
from moorage.kube.node import Node
from moorage.kube.pod import Pod
from moorage.placement.requests import typed_node
from moorage.placement.usage import requested_on
from moorage.service.service import Service

T = TypeVar("T")

_CHUNK = 500


def _named(example: str) -> Any:
    return Path(openapi_examples={"demo": {"value": example}})


def router(service: Service) -> APIRouter:
    """Return the routes that read and write nodes and pods."""
    routes, cluster = APIRouter(prefix="/v1", tags=["state"]), service.cluster
    listing: Json = {"response_model": answers.ObjectList, "responses": problems(422, 503)}
    reading: Json = {"response_model": Json, "responses": problems(404, 422, 503)}
    deleting: Json = {"response_model": Json, "responses": problems(404, 409, 422, 507)}

    @routes.get("/nodes", summary="Every node", **listing)
    async def list_nodes() -> Response:
        service.informer.health().require_ready()
        return _listed("NodeList", sorted(cluster.table.nodes, key=lambda node: node.name))

    @routes.get("/nodes/{name}", summary="One node", **reading)
    async def read_node(name: Annotated[str, _named("general-01")]) -> Response:
        service.informer.health().require_ready()
        return JsonText(_found(cluster.node(name), f"node {name}").json)

    @routes.put(
        "/nodes/{name}",
        summary="Register or replace a node",
        response_model=Json,
        responses={201: {"model": Json}, **problems(404, 409, 413, 422, 507)},
        openapi_extra=takes(schema.Node, examples.NODE),
    )
    async def put_node(name: Annotated[str, _named("extra-01")], request: Request) -> Response:
        writer = service.require_writer("write a node")
        node = await asyncio.to_thread(_node_named, name, await request.body())
        status = 200 if cluster.node(name) else 201
        await writer.put_node(node)
        return JsonText(node.json, status)

    @routes.delete(
        "/nodes/{name}", summary="Remove a node. Its pods stay until deleted", **deleting
    )
    async def delete_node(name: Annotated[str, _named("spot-08")]) -> Response:
        writer = service.require_writer("delete a node")
        node = _found(cluster.node(name), f"node {name}")
        await writer.delete_node(name)
        return JsonText(node.json)

    @routes.get("/pods", summary="Every pod: bound, held or pending", **listing)
    async def list_pods(
        node: Annotated[str | None, Query(description="Only those on this node.")] = None,
    ) -> Response:
        service.informer.health().require_ready()
        pods = [pod for pod in cluster.pods.values() if node in (None, pod.node_name)]
        return _listed("PodList", sorted(pods, key=lambda pod: pod.key))

    @routes.get("/pods/{namespace}/{name}", summary="One pod", **reading)
    async def read_pod(
        namespace: Annotated[str, _named("default")], name: Annotated[str, _named("web-pending")]
    ) -> Response:
        service.informer.health().require_ready()
        key = f"{namespace}/{name}"
        return JsonText(_found(cluster.pod(key), f"pod {key}").as_json())

    @routes.delete("/pods/{namespace}/{name}", summary="Release what a pod holds", **deleting)
    async def delete_pod(
        namespace: Annotated[str, _named("default")], name: Annotated[str, _named("finished-with")]
    ) -> Response:
        writer, key = service.require_writer("delete a pod"), f"{namespace}/{name}"
        return JsonText(_found(await writer.delete_pod(key), f"pod {key}").as_json())

    @routes.get(
        "/usage",
        summary="How full each node is",
        response_model=answers.Usage,
        responses=problems(503),
    )
    async def usage() -> Response:
        service.informer.health().require_ready()
        nodes = sorted(cluster.table.nodes, key=lambda node: node.name)
        return reply({"nodes": list(map(_usage, nodes))})

    return routes


def _found(item: T | None, what: str) -> T:
    if item is None:
        raise HTTPException(404, f"there is no {what}")
    return item


def _node_named(name: str, body: bytes) -> Node:
    def read(manifest: Json) -> Node:
        metadata = manifest["metadata"] = manifest.get("metadata") or {}
        if isinstance(metadata, dict) and metadata.setdefault("name", name) != name:
            raise invalid(f'must be "{name}", as in the path', "metadata", "name")
        return typed_node(manifest)

    nodes = read_each(Source(body), read, "Node")
    if len(nodes) != 1:
        raise invalid("the body must be one Node")
    return nodes[0]


def _listed(kind: str, items: Sequence[Node | Pod]) -> Response:
    async def chunks() -> AsyncIterator[bytes]:
        yield b'{"apiVersion":"v1","kind":"%b","items":[' % kind.encode()
        for start in range(0, len(items), _CHUNK):
            some = items[start : start + _CHUNK]
            texts = (each.json if isinstance(each, Node) else each.as_json() for each in some)
            yield (b"," if start else b"") + b",".join(texts)
            await asyncio.sleep(0)
        yield b"]}"

    return StreamingResponse(chunks(), media_type=JSON)


def _usage(node: Node) -> Json:
    return {
        "name": node.name,
        "unschedulable": node.unschedulable,
        "allocatable": dict(node.allocatable),
        "requested": requested_on(node),
    }
