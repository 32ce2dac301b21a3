"""The endpoint that shows each gang, and what it waits for."""

from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from moorage.api.wire.queries import NO_QUERY
from moorage.api.wire.replies import problems, reply
from moorage.extender.gangs.status import PHASES, status_of
from moorage.framework.pacing import TimeSlice
from moorage.service.service import Service


class GangStatus(BaseModel):
    """One gang that has a pod in the state."""

    gang: str = Field(description="Its `namespace/name`.")
    profile: str
    phase: Literal["Waiting", "Preempting", "Starting", "Partial", "Running"] = Field(
        description="Partial means that some members are bound, but fewer than the minimum."
    )
    minMembers: int | None = Field(description="Null if it is not known; `message` says why.")
    members: int = Field(description="Those that exist and have not finished.")
    seen: int = Field(description="Those that kube-scheduler has brought, or has one like.")
    held: int = Field(description="Those that have a node held for them.")
    bound: int
    succeeded: int = Field(description="They are counted only if the gang is short without them.")
    reserved: int = Field(description="The members for which freed room is being kept.")
    domain: str = Field(description="A selector of its nodes. Empty means anywhere, or none yet.")
    victims: list[str] = Field(description="The pods that must leave before it starts.")
    message: str = Field(description="The fixed cause for which members wait, if any do.")
    detail: str = Field(description="What is short, with the numbers.")
    since: str = Field(description="When this process first saw it.")


class GangList(BaseModel):
    """The gangs, with those that need attention first and the waiting ones in their order."""

    gangs: list[GangStatus]


def router(service: Service) -> APIRouter:
    """Return the route of `/v1/gangs`."""
    routes, coordinator = (
        APIRouter(prefix="/v1", tags=["state"], dependencies=NO_QUERY),
        service.gangs,
    )

    @routes.get(
        "/gangs",
        summary="Each gang, and what it waits for",
        response_model=GangList,
        responses=problems(422, 503),
    )
    async def list_gangs() -> Response:
        await service.informer.catch_up()
        service.health().require_ready()
        rows, time_slice = [], TimeSlice()
        with service.profiles.in_use:
            await coordinator.count_members()
            for gang in sorted(coordinator.gangs.values(), key=lambda gang: gang.rank):
                await time_slice.yield_if_spent()
                rows.append(status_of(gang, coordinator.reservation, service.cluster))
        return reply({"gangs": sorted(rows, key=lambda row: PHASES.index(row["phase"]))})

    return routes
