"""A node, with the pods that are on it."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType

import orjson

from moorage.documents.faults import Json, invalid, shown
from moorage.documents.validation import check
from moorage.kube import limits, schema
from moorage.kube.compact import packed, shared_mapping, trimmed_metadata, without
from moorage.kube.pod import Pod
from moorage.kube.quantity import amount, milli
from moorage.kube.resources import Amounts
from moorage.kube.selectors import Labels
from moorage.kube.taints import Taint

_NONE: Amounts = MappingProxyType({})
_HEARTBEAT = frozenset(["lastHeartbeatTime"])


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """A node and its pods. Treat it as immutable: forks share it, and a change makes a new one."""

    name: str
    labels: Labels
    annotations: Labels
    taints: tuple[Taint, ...]
    unschedulable: bool
    allocatable: Amounts
    images: Mapping[str, int]
    """Size in bytes, by each name of each image."""
    json: bytes
    pods: tuple[Pod, ...]
    requested: Amounts
    scoring_requested: Amounts
    """Like `requested`, with an assumed cpu and memory for containers that name none."""

    @classmethod
    def parse(cls, manifest: object, *, typed: bool = False, limited: bool = False) -> "Node":
        """Validate a manifest, and return its node with no pods.

        `typed` looks for a person's slips, and `limited` refuses a node past `kube.limits`.
        """
        if isinstance(manifest, dict) and manifest.get("kind") not in (None, "Node"):
            raise invalid(f'must be "Node", not {shown(manifest["kind"])}', "kind")
        if limited:
            limits.check_size(manifest)
        known = check(schema.Node, manifest, typed=typed)
        if limited:
            limits.check_node(known)
        assert isinstance(manifest, dict)
        metadata = manifest.get("metadata") or {}
        if not metadata.get("name"):
            raise invalid("is required", "metadata", "name")
        spec, status = manifest.get("spec") or {}, manifest.get("status") or {}
        room = status.get("allocatable") or status.get("capacity") or {}
        return cls(
            name=sys.intern(metadata["name"]),
            labels=MappingProxyType(metadata.get("labels") or {}),
            annotations=MappingProxyType(metadata.get("annotations") or {}),
            taints=tuple(map(Taint.parse, spec.get("taints") or ())),
            unschedulable=bool(spec.get("unschedulable")),
            allocatable=shared_mapping({name: amount(name, milli(n)) for name, n in room.items()}),
            images={
                sys.intern(name): image.get("sizeBytes") or 0
                for image in reversed(status.get("images") or ())
                for name in image.get("names") or ()
            },
            json=packed(_trimmed(metadata, spec, status)),
            pods=(),
            requested=_NONE,
            scoring_requested=_NONE,
        )

    def __repr__(self) -> str:
        return f"<Node {self.name}>"

    @property
    def manifest(self) -> Json:
        """The node as a dict. This parses JSON, so keep it off hot paths."""
        manifest: Json = orjson.loads(self.json)
        return manifest

    def is_as_full_as(self, other: "Node") -> bool:
        """Whether both have as many pods, which request as much."""
        return (
            len(self.pods) == len(other.pods)
            and self.requested == other.requested
            and self.scoring_requested == other.scoring_requested
        )

    def with_pods(self, pods: tuple[Pod, ...]) -> "Node":
        """Return this node with more pods on it, and their requests counted."""
        return self._changed(self.pods + pods, pods, 1)

    def without_pod(self, pod: Pod) -> "Node":
        """Return this node with one of its pods gone, and its requests freed."""
        at = self.pods.index(pod)
        return self._changed(self.pods[:at] + self.pods[at + 1 :], [pod], -1)

    def _changed(self, pods: tuple[Pod, ...], moved: Iterable[Pod], sign: int) -> "Node":
        requested = {**self.requested}
        # Mostly every container names its cpu and memory, and then one dict serves for both.
        scoring = (
            requested if self.scoring_requested is self.requested else {**self.scoring_requested}
        )
        for pod in moved:
            if scoring is requested and pod.resident_scoring_requests is not pod.requests:
                scoring = requested.copy()
            _add(requested, pod.requests, sign)
            if scoring is not requested:
                _add(scoring, pod.resident_scoring_requests, sign)
        return Node(
            self.name,
            self.labels,
            self.annotations,
            self.taints,
            self.unschedulable,
            self.allocatable,
            self.images,
            self.json,
            pods,
            requested,
            scoring,
        )


def _add(totals: dict[str, int], amounts: Amounts, sign: int) -> None:
    for name, n in amounts.items():
        if total := totals.get(name, 0) + sign * n:
            totals[name] = total
        else:
            totals.pop(name, None)


def _trimmed(metadata: Json, spec: Json, status: Json) -> Json:
    """Leave out what a heartbeat changes, so that equal bytes mean nothing happened."""
    if conditions := status.get("conditions"):
        status = status | {"conditions": [without(each, _HEARTBEAT) for each in conditions]}
    metadata = trimmed_metadata(metadata)
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata,
        "spec": spec,
        "status": status,
    }
