"""The endpoints for single nodes and pods, and their leases. Writes are for standalone state."""

import asyncio
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Path, Query, Request, Response

from moorage.api.wire import answers, examples
from moorage.api.wire.contract import takes
from moorage.api.wire.queries import NO_QUERY, NodeLeaseQuery
from moorage.api.wire.replies import JsonText, problems, reply
from moorage.api.wire.stored import StoredNode, StoredPod
from moorage.documents.faults import Json, invalid
from moorage.documents.source import Source
from moorage.errors import NotFound
from moorage.kube import schema
from moorage.kube.manifests import read_each
from moorage.kube.node import Node
from moorage.placement.requests import typed_node
from moorage.placement.usage import requested_on
from moorage.service import demo
from moorage.service.service import Service

T = TypeVar("T")


def named(example: str) -> Any:
    """Declare a path parameter, with a value that works on the demo."""
    return Path(openapi_examples={"demo": {"value": example}})


def found(item: T | None, what: str) -> T:
    """Return an item, or raise NotFound if there is none."""
    if item is None:
        raise NotFound(f"there is no {what}")
    return item


def router(service: Service) -> APIRouter:
    """Return the routes that read and write a node or a pod."""
    routes, cluster = APIRouter(prefix="/v1", tags=["state"]), service.cluster
    reading: Json = {"responses": problems(404, 422, 503), "dependencies": NO_QUERY}
    writing: Json = {"responses": problems(404, 409, 422, 503, 507), "dependencies": NO_QUERY}

    @routes.get("/nodes/{name}", summary="One node", response_model=StoredNode, **reading)
    async def read_node(name: Annotated[str, named("general-01")]) -> Response:
        await service.require_current()
        return JsonText(found(cluster.node(name), f"node {name}").json)

    @routes.put(
        "/nodes/{name}",
        summary="Register or replace a node",
        response_model=StoredNode,
        responses={201: {"model": StoredNode}, **problems(404, 409, 413, 422, 503, 507)},
        openapi_extra=takes(schema.Node, examples.NODE),
    )
    async def put_node(
        name: Annotated[str, named("extra-01")],
        query: Annotated[NodeLeaseQuery, Query()],
        request: Request,
    ) -> Response:
        records = service.require_writer("write a node").records
        node = await asyncio.to_thread(_node_named, name, await request.body())
        node, is_new = await records.put_node(node, query.leaseSeconds)
        return JsonText(node.json, 201 if is_new else 200)

    @routes.delete(
        "/nodes/{name}",
        summary="Remove a node. Its pods stay until deleted",
        response_model=StoredNode,
        **writing,
    )
    async def delete_node(name: Annotated[str, named("spot-08")]) -> Response:
        records = service.require_writer("delete a node").records
        return JsonText(found(await records.delete_node(name), f"node {name}").json)

    @routes.post(
        "/nodes/{name}/renew",
        summary="Renew a node's lease. One that was silent takes pods again",
        response_model=answers.Renewal,
        **writing,
    )
    async def renew_node(name: Annotated[str, named(demo.LEASED_NODE)]) -> Response:
        expiry = service.require_writer("renew a lease").expiry
        return reply({"leaseSeconds": await expiry.renew_node(name)})

    @routes.get("/pods/{namespace}/{name}", summary="One pod", response_model=StoredPod, **reading)
    async def read_pod(
        namespace: Annotated[str, named("default")], name: Annotated[str, named("web-pending")]
    ) -> Response:
        await service.require_current()
        key = f"{namespace}/{name}"
        return JsonText(found(cluster.pod(key), f"pod {key}").as_json())

    @routes.delete(
        "/pods/{namespace}/{name}",
        summary="Release what a pod holds",
        response_model=StoredPod,
        **writing,
    )
    async def delete_pod(
        namespace: Annotated[str, named("default")], name: Annotated[str, named("finished-with")]
    ) -> Response:
        records, key = service.require_writer("delete a pod").records, f"{namespace}/{name}"
        return JsonText(found(await records.delete_pod(key), f"pod {key}").as_json())

    @routes.post(
        "/pods/{namespace}/{name}/renew",
        summary="Renew a pod's lease",
        response_model=answers.Renewal,
        **writing,
    )
    async def renew_pod(
        namespace: Annotated[str, named("default")], name: Annotated[str, named(demo.LEASED_POD)]
    ) -> Response:
        expiry = service.require_writer("renew a lease").expiry
        return reply({"leaseSeconds": await expiry.renew_pod(f"{namespace}/{name}")})

    @routes.get(
        "/usage",
        summary="How full each node is",
        response_model=answers.Usage,
        responses=problems(422, 503),
        dependencies=NO_QUERY,
    )
    async def usage() -> Response:
        await service.require_current()
        nodes = sorted(cluster.table.nodes, key=lambda node: node.name)
        return reply({"nodes": list(map(_usage, nodes))})

    return routes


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


def _usage(node: Node) -> Json:
    return {
        "name": node.name,
        "unschedulable": node.unschedulable,
        "allocatable": dict(node.allocatable),
        "requested": requested_on(node),
    }
