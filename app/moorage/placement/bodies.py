"""The fields of the requests to /v1/explain, /v1/placements and /v1/plans."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, SkipValidation
from pydantic.alias_generators import to_camel

from moorage.documents.faults import Json
from moorage.kube import object_schema, schema
from moorage.kube.names import ZONE
from moorage.placement.spec import (
    MAX_CHANGED_NODES,
    MAX_LEASE_SECONDS,
    MAX_SEARCH_SECONDS,
    MAX_WAIT_SECONDS,
)

MAX_NODE_TYPES = 200

_Placeable = schema.Pod | object_schema.Workload
_Price = Annotated[float, Field(ge=0, le=1e12, allow_inf_nan=False)]
_SearchSeconds = Annotated[
    float | None,
    Field(
        ge=0,
        le=MAX_SEARCH_SECONDS,
        allow_inf_nan=False,
        description="How long to search for a better answer than the cluster would reach unaided.",
    ),
]


class _Strict(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", strict=True)


class _Body(_Strict):
    profile: str | None = Field(
        None, description="Default: the pod's schedulerName, else the first."
    )
    namespace: str | None = Field(None, description="For the manifests that name none.")


class NodesByLabel(_Strict):
    """The nodes that a selector such as `pool=old` matches."""

    label_selector: str


class ExplainRequest(_Body):
    """One pod, or a workload whose first pod is meant, to explain."""

    pod: SkipValidation[_Placeable]


class WhatIf(_Body):
    """Pods to place, and what to suppose about the cluster."""

    pods: Annotated[list[_Placeable] | None, SkipValidation] = Field(
        None, description="Pods, workloads, and other objects to apply with them."
    )
    cluster: Annotated[list[Json] | Json | None, SkipValidation] = Field(
        None, description="Objects, or a List, to use in place of the service's own state."
    )
    add_nodes: Annotated[list[schema.Node] | None, SkipValidation] = None
    remove_nodes: Annotated[list[str | NodesByLabel] | None, SkipValidation] = Field(
        None, description="Drained: cordoned, and their pods evicted within budgets."
    )
    fail_nodes: Annotated[list[str | NodesByLabel] | None, SkipValidation] = Field(
        None, description="They die, and no budget applies."
    )


class PlacementRequest(WhatIf):
    """Pods to place, and what to suppose about the cluster."""

    commit: bool | None = Field(False, description="Hold the capacity. Standalone only.")
    all_or_nothing: bool | None = False
    lease_seconds: float | None = Field(
        0, ge=0, le=MAX_LEASE_SECONDS, description="The pods are released unless renewed so often."
    )
    wait_seconds: float | None = Field(
        0, ge=0, le=MAX_WAIT_SECONDS, description="How long a commit waits for room for all of it."
    )
    search_seconds: _SearchSeconds = 0


class HeadroomRequest(WhatIf):
    """One pod or workload in `pods`, of whose pod as many copies as fit are counted."""


class NodeTypeOffer(_Strict):
    """A kind of node that can be bought."""

    node: SkipValidation[schema.Node] = Field(
        description="New nodes are like it, and named after it."
    )
    price: _Price = Field(description="Of one node, in any unit.")
    max: int | None = Field(None, ge=0, description="The most that may be bought.")

    @property
    def most(self) -> int:
        """`max`, within the limit for any request."""
        return MAX_CHANGED_NODES if self.max is None else min(self.max, MAX_CHANGED_NODES)


class NodeTypes(_Strict):
    """The nodes that can be bought."""

    node_types: list[NodeTypeOffer] = Field(min_length=1, max_length=MAX_NODE_TYPES)


class ScaleUpRequest(WhatIf, NodeTypes):
    """A what-if to buy nodes for. With no pods and no node that leaves, it is the pending pods."""

    search_seconds: _SearchSeconds = 0


class Prices(_Strict):
    """What nodes cost."""

    prices: dict[str, _Price] | None = Field(
        None, description="By the label node.kubernetes.io/instance-type. Any other node costs 1."
    )


class ScaleDownRequest(WhatIf, Prices):
    """A what-if after which nodes are to be removed."""

    search_seconds: _SearchSeconds = 0


class OutageRequest(WhatIf):
    """A what-if in which each domain is lost in turn."""

    topology_key: str = Field(ZONE, min_length=1, description="The node label of the domains.")


PLAN_REQUESTS: dict[str, type[WhatIf]] = {
    "headroom": HeadroomRequest,
    "scale-up": ScaleUpRequest,
    "scale-down": ScaleDownRequest,
    "outage": OutageRequest,
}
