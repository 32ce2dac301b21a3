"""Query parameters. One that a route does not know is an error, since it may have been a filter."""

from typing import Annotated

from fastapi import Depends, Query
from pydantic import BaseModel, ConfigDict, Field

from moorage.framework.history import KEPT
from moorage.placement.spec import MAX_LEASE_SECONDS


class _Known(BaseModel):
    model_config = ConfigDict(extra="forbid")


async def _nothing(query: Annotated[_Known, Query()]) -> None:
    pass


NO_QUERY = [Depends(_nothing)]
"""The `dependencies` of a route that has no query parameter."""


class ListQuery(_Known):
    """What to list or watch."""

    labelSelector: str = Field("", description="Such as `app=web,tier!=db`.")
    fieldSelector: str = Field("", description="Such as `spec.nodeName=worker-1`.")
    limit: int = Field(0, ge=0, description="The most items in a page. 0 is all.")
    continue_: str = Field("", alias="continue", description="From the page before.")
    watch: bool = Field(False, description="Send a line for each change. Standalone only.")
    resourceVersion: str = Field(
        "",
        pattern="^[0-9]{0,19}$",
        description="Watch from here. Else all that exists comes first.",
    )
    timeoutSeconds: int = Field(0, ge=0, le=10**9, description="End the watch after so long.")


class PodListQuery(ListQuery):
    """Which pods to list or watch."""

    node: str | None = Field(None, description="Only those on this node.")


class NodeLeaseQuery(_Known):
    """The lease of a node that is put."""

    leaseSeconds: float | None = Field(
        None,
        ge=0,
        le=MAX_LEASE_SECONDS,
        description="It falls silent unless renewed so often. 0 ends a lease. Default: as it was.",
    )


class DecisionQuery(_Known):
    """Which recent decisions to list."""

    pod: str | None = Field(None, description="Exactly this namespace/name.")
    search: str = Field(
        "", description="Words that its namespace/name must contain.", max_length=320
    )
    limit: int = Field(100, ge=1, le=KEPT)
    offset: int = Field(0, description="How many of the newest to skip.", ge=0)
