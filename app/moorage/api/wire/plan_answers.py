"""The replies of /v1/plans, as OpenAPI describes them."""

from pydantic import BaseModel, Field

from moorage.api.wire.answers import Placements, WorkloadOutcome
from moorage.documents.faults import Json
from moorage.kube import schema


class UsageChange(BaseModel):
    """What a node's pods request before a plan and after it."""

    node: str
    allocatable: dict[str, int] = Field(description="Millicores for cpu; bytes or units otherwise.")
    before: dict[str, int] | None = Field(description="Null for a node that is added.")
    after: dict[str, int] | None = Field(description="Null for a node that is removed or fails.")


class Headroom(BaseModel):
    """How many more copies of a pod fit."""

    replicas: int
    message: str = Field(description="Why the next does not.")
    usage: list[UsageChange]
    warnings: list[str]


class Purchase(BaseModel):
    """The nodes of one type in a plan."""

    name: str
    count: int
    price: float = Field(description="Of them all.")


class ScaleUp(Placements):
    """The nodes to buy, and the what-if that has them."""

    addNodes: list[schema.Node] = Field(description="Beside those of the request.")
    addObjects: list[Json] = Field(description="Their ResourceSlices and CSINodes.")
    nodeTypes: list[Purchase]
    price: float
    lowerBound: float = Field(description="No plan that fits can cost less.")
    usage: list[UsageChange]


class KeptNode(BaseModel):
    """A node that stays, and why."""

    node: str
    message: str


class ScaleDown(Placements):
    """The nodes that can go, and the what-if that drains them."""

    removeNodes: list[str] = Field(description="Beside those of the request.")
    price: float = Field(description="What they cost together.")
    kept: list[KeptNode]
    usage: list[UsageChange]


class DomainOutage(BaseModel):
    """What happens if the nodes that have one value of the label fail."""

    domain: str
    nodes: int
    fits: bool
    workloads: list[WorkloadOutcome] = Field(description="Those applied or displaced.")


class Outage(BaseModel):
    """Whether the loss of any one domain is survived."""

    fits: bool
    domains: list[DomainOutage]
    warnings: list[str]
