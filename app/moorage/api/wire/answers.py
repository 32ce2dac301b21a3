"""The replies of the /v1 routes, as OpenAPI describes them."""

from typing import Literal

from pydantic import BaseModel, Field

from moorage.documents.faults import Json


class Feasible(BaseModel):
    """A node that can take the pod, and its scores."""

    node: str
    score: int
    plugins: dict[str, int] = Field(description="Each plugin's weighted score.")


class Rejected(BaseModel):
    """A node that cannot take the pod, and why."""

    node: str
    plugin: str = Field(description="The first filter that refused.")
    reasons: list[str]
    detail: str = Field(description="The amounts, taints or labels behind `reasons`.")
    resolvable: bool = Field(description="Whether evicting pods could help.")


class Victim(BaseModel):
    """A pod that preemption would evict."""

    pod: str
    priority: int


class Preemption(BaseModel):
    """The evictions that would make room on one node."""

    node: str
    victims: list[Victim]
    budgetViolations: int = Field(description="How many of them a disruption budget protects.")


class Device(BaseModel):
    """A device that one of a pod's ResourceClaims gets."""

    claim: str
    request: str
    driver: str
    pool: str
    device: str


class Explanation(BaseModel):
    """One decision in full."""

    pod: str
    profile: str
    node: str | None
    message: str
    feasible: list[Feasible] = Field(description="Best first.")
    rejected: list[Rejected]
    devices: list[Device] = Field(description="Those that it would get on the best node.")
    preemption: Preemption | None = Field(description="If nothing fits, what would make room.")
    warnings: list[str]


class Placement(BaseModel):
    """Where one pod goes."""

    pod: str
    node: str | None
    score: int | None
    message: str = Field(description="Why it has no node.")
    annotations: dict[str, str] = Field(description="What plugins chose for it there.")
    devices: list[Device]
    detail: str = Field(description="The amounts and taints behind `message`.")
    workload: str = Field(description="Its row in `workloads`.")


class WorkloadOutcome(BaseModel):
    """How one workload or bare pod fares, once the cluster has settled."""

    workload: str = Field(description="Kind/namespace/name of the top owner.")
    wanted: int
    running: int = Field(description="Its up-to-date pods that are on nodes.")
    message: str = Field(description="What stops the rest.")


class Placements(BaseModel):
    """Where a batch of pods goes."""

    fits: bool = Field(
        description="Whether all that was asked for or displaced runs, and nothing is blocked."
    )
    workloads: list[WorkloadOutcome] = Field(description="Those applied, displaced or extended.")
    placements: list[Placement] = Field(description="In request order, then displaced pods.")
    placed: int
    committed: bool = Field(description="Whether the placed pods hold their capacity.")
    warnings: list[str]


class BindResult(BaseModel):
    """The node that a pod was to be bound to, and the error if it was not."""

    node: str
    error: str | None


class ShadowResult(BaseModel):
    """How Moorage's answer compares with what happened."""

    outcome: str
    differs: bool
    note: str


class Decision(BaseModel):
    """One recent attempt to place a pod."""

    time: str
    source: Literal["extender", "commit"]
    pod: str
    uid: str
    profile: str
    configHash: str
    attempts: int = Field(description="Equal refusals in a row are one record.")
    offered: int
    feasible: int
    reasons: dict[str, int] = Field(description="How many nodes gave each reason.")
    message: str
    best: list[Feasible]
    bind: BindResult | None
    shadow: ShadowResult | None = Field(description="In shadow mode, against the real outcome.")
    error: str | None


class Decisions(BaseModel):
    """Recent attempts to place pods."""

    decisions: list[Decision] = Field(description="Newest first.")
    total: int = Field(description="How many match, whatever the limit and the offset.")


class Renewal(BaseModel):
    """A lease that has started anew."""

    leaseSeconds: float = Field(description="How long it now lasts.")


class Manifests(BaseModel):
    """A Kubernetes List. One object, or several YAML documents, will do too."""

    apiVersion: str = "v1"
    kind: str = "List"
    items: list[Json]


class AppliedObject(BaseModel):
    """One object that was stored."""

    resource: str
    key: str
    created: bool = Field(description="False if it replaced another.")


class AppliedObjects(BaseModel):
    """The objects that were stored."""

    objects: list[AppliedObject]
    warnings: list[str]


class ObjectList(BaseModel):
    """A Kubernetes list of objects."""

    apiVersion: str
    kind: str
    items: list[Json]


class NodeUsage(BaseModel):
    """What a node has, and what its pods have asked for."""

    name: str
    unschedulable: bool
    allocatable: dict[str, int] = Field(description="Millicores for cpu; bytes or units otherwise.")
    requested: dict[str, int]


class Usage(BaseModel):
    """How full each node is."""

    nodes: list[NodeUsage]


class Status(BaseModel):
    """The state of the service."""

    version: str
    kubernetesVersion: str = Field(description="Whose behaviour and defaults apply.")
    state: Literal["standalone", "attached"]
    unready: str | None
    lacking: dict[str, str] = Field(description="Why what-ifs go without a resource, by its name.")
    nodes: int
    pods: int
    holds: int
    configHash: str
    reloadError: str | None
    lastCalled: dict[str, str | None] = Field(description="By extender verb.")
