"""The replies of the /v1 routes, as OpenAPI describes them."""

from typing import Literal

from pydantic import BaseModel, Field

from moorage.documents.faults import Json


class Feasible(BaseModel):
    node: str
    score: int
    plugins: dict[str, int] = Field(description="Each plugin's weighted score.")


class Rejected(BaseModel):
    node: str
    plugin: str = Field(description="The first filter that refused.")
    reasons: list[str]
    resolvable: bool = Field(description="Whether evicting pods could help.")


class Victim(BaseModel):
    pod: str
    priority: int


class Preemption(BaseModel):
    node: str
    victims: list[Victim]
    budgetViolations: int = Field(description="How many of them a disruption budget protects.")


class Explanation(BaseModel):
    pod: str
    profile: str
    node: str | None
    message: str
    feasible: list[Feasible] = Field(description="Best first.")
    rejected: list[Rejected]
    preemption: Preemption | None = Field(description="If nothing fits, what would make room.")
    warnings: list[str]


class Placement(BaseModel):
    pod: str
    node: str | None
    score: int | None
    message: str = Field(description="Why it has no node.")
    annotations: dict[str, str] = Field(description="What plugins chose for it there.")


class Placements(BaseModel):
    placements: list[Placement] = Field(description="In request order, then displaced pods.")
    placed: int
    committed: bool = Field(description="Whether the placed pods hold their capacity.")
    warnings: list[str]


class BindResult(BaseModel):
    node: str
    error: str | None


class ShadowResult(BaseModel):
    outcome: str
    differs: bool
    note: str


class Decision(BaseModel):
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
    decisions: list[Decision] = Field(description="Newest first.")


class ObjectList(BaseModel):
    apiVersion: str
    kind: str
    items: list[Json]


class NodeUsage(BaseModel):
    name: str
    unschedulable: bool
    allocatable: dict[str, int] = Field(description="Millicores for cpu; bytes or units otherwise.")
    requested: dict[str, int]


class Usage(BaseModel):
    nodes: list[NodeUsage]


class Status(BaseModel):
    version: str
    state: Literal["standalone", "attached"]
    unready: str | None
    nodes: int
    pods: int
    holds: int
    configHash: str
    reloadError: str | None
    lastCalled: dict[str, str | None] = Field(description="By extender verb.")
