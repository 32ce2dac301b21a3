"""Pods and nodes as replies have them, alone, in lists and in watches, for OpenAPI."""

from typing import Literal

from pydantic import BaseModel, Field

from moorage.kube import schema


class NodeMeta(BaseModel):
    """The metadata of a stored node."""

    name: str
    uid: str | None = None
    resourceVersion: str | None = Field(
        None, description='In a watch: where to resume. "0" means from the beginning.'
    )
    creationTimestamp: str | None = None
    deletionTimestamp: str | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    ownerReferences: list[schema.OwnerReference] | None = None


class PodMeta(NodeMeta):
    """The metadata of a stored pod."""

    namespace: str
    generateName: str | None = None


class StoredPodStatus(schema.PodStatus, total=False):
    """In a watch's DELETED event, `reason` is Released, LeaseExpired or NodeLost."""

    reason: str | None
    message: str | None


class StoredPod(BaseModel):
    """A pod without its containers' environment, commands and probes."""

    apiVersion: str
    kind: str
    metadata: PodMeta
    spec: schema.PodSpec
    status: StoredPodStatus | None = None


class StoredNode(BaseModel):
    """A node. One whose lease has lapsed has the condition LeaseExpired."""

    apiVersion: str
    kind: str
    metadata: NodeMeta
    spec: schema.NodeSpec
    status: schema.NodeStatus


class ListMeta(BaseModel):
    """Where a list stands."""

    resourceVersion: str = Field("", description="To watch from. Standalone only.")
    continue_: str = Field(
        "", alias="continue", description="Gives the next page, if there is one."
    )
    remainingItemCount: int = 0


class NodeList(BaseModel):
    """A Kubernetes list of nodes."""

    apiVersion: str
    kind: str
    metadata: ListMeta
    items: list[StoredNode]


class PodList(BaseModel):
    """A Kubernetes list of pods."""

    apiVersion: str
    kind: str
    metadata: ListMeta
    items: list[StoredPod]


class PodEvent(BaseModel):
    """One line of a watch on pods."""

    type: Literal["ADDED", "MODIFIED", "DELETED"]
    object: StoredPod


class NodeEvent(BaseModel):
    """One line of a watch on nodes."""

    type: Literal["ADDED", "MODIFIED", "DELETED"]
    object: StoredNode


class WatchFailure(BaseModel):
    """Why a watch was dropped."""

    kind: str
    code: int
    reason: str
    message: str


class ErrorEvent(BaseModel):
    """The last line of a watch that has missed changes. List again."""

    type: Literal["ERROR"]
    object: WatchFailure
