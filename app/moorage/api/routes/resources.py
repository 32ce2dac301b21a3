"""The endpoints for the objects other than pods and nodes that decisions read."""

import asyncio
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Request, Response

from moorage.api.routes.objects import found, named
from moorage.api.wire import answers, examples
from moorage.api.wire.contract import takes
from moorage.api.wire.queries import NO_QUERY
from moorage.api.wire.replies import problems, reply
from moorage.documents.faults import Json, invalid, nearest, shown
from moorage.documents.source import Source
from moorage.errors import NotFound
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Resource, parse_as, read_each, repeated_key_warnings
from moorage.kube.type_meta import describe, identify
from moorage.service.service import Service

MAX_OBJECTS = 10_000

_ELSEWHERE = {kinds.POD: "commit it to /v1/placements", kinds.NODE: "PUT it to /v1/nodes/NAME"}


def router(service: Service) -> APIRouter:
    """Return the routes of `/v1/objects`."""
    routes = APIRouter(prefix="/v1/objects", tags=["state"], dependencies=NO_QUERY)

    @routes.put(
        "",
        summary="Add or replace priority classes, quotas, devices or a plugin's own kinds",
        description="The body is manifests, as JSON or YAML. All are stored, or none.",
        response_model=answers.AppliedObjects,
        responses=problems(409, 413, 422, 503, 507),
        openapi_extra=takes(answers.Manifests, examples.OBJECTS),
    )
    async def put_objects(request: Request) -> Response:
        records, known = (
            service.require_writer("write objects").records,
            service.profiles.stored_kinds,
        )
        objects, warnings = await asyncio.to_thread(_read, await request.body(), known)
        rows = [
            {"resource": each.kind.resource, "key": each.key, "created": is_new}
            for each, is_new in zip(objects, await records.put_objects(objects), strict=True)
        ]
        return reply({"objects": rows, "warnings": warnings})

    @routes.get(
        "/{resource}",
        summary="The objects of one kind, as decisions see them",
        response_model=answers.ObjectList,
        responses=problems(404, 422, 503),
    )
    async def list_objects(resource: Annotated[str, named("priorityclasses")]) -> Response:
        kind = _kind_named(resource, service.profiles.stored_kinds)
        await service.require_current()
        items = sorted(service.cluster.all(kind), key=kind.key)
        return reply({"apiVersion": "v1", "kind": "List", "items": items})

    @routes.delete(
        "/{resource}/{key:path}",
        summary="Delete an object. Its key is `namespace/name`, or its name if it has no namespace",
        response_model=Json,
        responses=problems(404, 409, 422, 503, 507),
    )
    async def delete_object(
        resource: Annotated[str, named("priorityclasses")], key: Annotated[str, named("urgent")]
    ) -> Response:
        records = service.require_writer("delete an object").records
        kind = _kind_named(resource, service.profiles.stored_kinds)
        key = f"default/{key}" if kind.namespaced and "/" not in key else key
        return reply(found(await records.delete_object(kind, key), f"{kind.name} {key}"))

    return routes


def _read(body: bytes, known: Sequence[Kind]) -> tuple[list[Resource], list[str]]:
    source, objects = Source(body), dict[tuple[str, str], Resource]()
    warnings = repeated_key_warnings(source)

    def take(manifest: Json) -> None:
        if not (kind := identify(manifest, known, warnings.append)):
            raise invalid(f"no enabled plugin reads {describe(manifest)}", "kind")
        if kind in _ELSEWHERE:
            raise invalid(f"a {kind.name} does not go here; {_ELSEWHERE[kind]}", "kind")
        if len(objects) >= MAX_OBJECTS:
            raise invalid(f"is past the limit of {MAX_OBJECTS:,} objects")
        parsed = parse_as(kind, manifest, typed=True, limited=True)
        assert isinstance(parsed, Resource)
        if objects.setdefault((kind.resource, parsed.key), parsed) is not parsed:
            raise invalid(f"the {kind.name} {parsed.key} is there twice", "metadata", "name")

    read_each(source, take)
    if not objects:
        raise invalid("the body holds no object")
    return list(objects.values()), warnings


def _kind_named(resource: str, known: Sequence[Kind]) -> Kind:
    """A plural without its group will do, unless several kinds have it."""
    others = [kind for kind in known if kind not in _ELSEWHERE]
    fitting = [kind for kind in others if kind.resource == resource]
    fitting = fitting or [kind for kind in others if kind.plural == resource]
    if len(fitting) == 1:
        return fitting[0]
    near = " or ".join(kind.resource for kind in fitting)
    near = near or nearest(resource, [kind.plural for kind in others]) or ""
    raise NotFound(
        f"there is no resource {shown(resource)}" + (f"; did you mean {near}?" * bool(near))
    )
