"""The endpoints that say what this service is running, and whether it is well."""

import inspect
from importlib.metadata import version

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from moorage.api.metrics import Metrics
from moorage.api.wire import answers
from moorage.api.wire.queries import NO_QUERY
from moorage.api.wire.replies import problems, reply
from moorage.config.attachment import VERBS
from moorage.config.points import GROUP_POINTS, POINTS, points_served
from moorage.config.versions import NEWER_PLUGINS, V1
from moorage.documents.faults import Json
from moorage.framework.history import timestamp
from moorage.service.service import Service

VERSION = version("moorage")


class WeightedPlugin(BaseModel):
    """A score plugin and its weight."""

    name: str
    weight: int


class ProfileSummary(BaseModel):
    """One profile, after defaults and MultiPoint have been expanded."""

    name: str
    plugins: dict[str, list[str] | list[WeightedPlugin]] = Field(
        description="By extension point, in the order in which they run."
    )
    pluginConfig: dict[str, Json]


class ProfileList(BaseModel):
    """The profiles in use, and the hash of their configuration."""

    configHash: str
    profiles: list[ProfileSummary]


class PluginSummary(BaseModel):
    """A plugin that a profile may name."""

    name: str
    description: str
    points: list[str]
    evaluated: bool = Field(description="False if a profile may name it, but it does nothing.")
    args: Json = Field(description="The JSON Schema of its pluginConfig.")


class PluginList(BaseModel):
    """Every plugin that is installed or loaded."""

    plugins: list[PluginSummary]


def router(service: Service) -> APIRouter:
    """Return the routes that describe the profiles, the plugins and the state."""
    routes = APIRouter(
        prefix="/v1", tags=["configuration"], dependencies=NO_QUERY, responses=problems(422)
    )

    @routes.get("/profiles", summary="The expanded profiles", response_model=ProfileList)
    async def profiles() -> Response:
        configuration = service.profiles.configuration
        rows = [
            {"name": p.name, "plugins": p.plugin_lists(), "pluginConfig": p.plugin_config()}
            for p in configuration.profiles
        ]
        return reply({"configHash": configuration.hash, "profiles": rows})

    @routes.get(
        "/plugins", summary="The plugins that a profile may name", response_model=PluginList
    )
    async def plugins() -> Response:
        catalogue = service.profiles.catalogue
        known = V1.under(service.profiles.features).known_plugins(catalogue)
        rows = [
            {
                "name": name,
                "description": inspect.cleandoc(plugin.__doc__ or ""),
                "points": [
                    p
                    for p in (*POINTS, *GROUP_POINTS)
                    if p in known.get(name, points_served(plugin))
                ],
                "evaluated": bool(points_served(plugin)),
                "args": plugin.Args.model_json_schema(),
            }
            for name, plugin in sorted(catalogue.items())
            if name in known or name not in NEWER_PLUGINS
        ]
        return reply({"plugins": rows})

    @routes.get("/status", summary="The state, and who has called", response_model=answers.Status)
    async def status() -> Response:
        await service.informer.catch_up()
        cluster, called = service.cluster, service.last_called
        return reply(
            {
                "version": VERSION,
                "kubernetesVersion": service.profiles.features.version,
                "state": "standalone" if service.writer else "attached",
                "unready": service.health().unready,
                "lacking": {kind.resource: why for kind, why in service.informer.lacking().items()},
                "nodes": len(cluster.table.nodes),
                "pods": len(cluster.pods),
                "holds": len(cluster.holds),
                "configHash": service.profiles.configuration.hash,
                "reloadError": service.reload_error,
                "lastCalled": {v: timestamp(called[v]) if v in called else None for v in VERBS},
            }
        )

    return routes


def health_router(service: Service, metrics: Metrics) -> APIRouter:
    """Return the routes of the probes and the metrics."""
    routes = APIRouter(tags=["health"], default_response_class=PlainTextResponse)

    @routes.get("/healthz", summary="Is the process alive?")
    async def healthz() -> str:
        return "ok"

    @routes.get("/readyz", summary="Is the state loaded and current?", responses=problems(503))
    async def readyz() -> str:
        service.health().require_ready()
        return "ok"

    @routes.get("/metrics", summary="Prometheus metrics", name="metrics")
    async def prometheus() -> Response:
        return Response(metrics.text(), media_type="text/plain; version=0.0.4")

    return routes
