"""A pod, reduced to what scheduling reads."""

import math
import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from operator import attrgetter
from types import MappingProxyType
from typing import Any, NamedTuple

import orjson

from moorage.documents.faults import Json, invalid, shown
from moorage.documents.validation import check
from moorage.kube import limits, schema
from moorage.kube.affinity import (
    NodeAffinityTerms,
    PodAffinityTerm,
    SpreadConstraint,
    pod_affinity_terms,
)
from moorage.kube.compact import PRIVATE, packed, shared, shared_mapping, trimmed_metadata, without
from moorage.kube.defaults import default_pod
from moorage.kube.features import Features
from moorage.kube.resources import Amounts, is_resizing, is_sidecar, pod_requests
from moorage.kube.selectors import Labels, Selector
from moorage.kube.siblings import Base, base_for
from moorage.kube.taints import Toleration
from moorage.kube.volumes import Claim, Disk, claims, disks, with_claims

ANY_IP = "0.0.0.0"

_NOTHING: Mapping[object, Any] = MappingProxyType({})
_GRANTED_FIELDS = ("resources", "allocatedResources")
_RESIZE_FIELDS = ("name", *_GRANTED_FIELDS)
_KEPT_STATUS = (
    *("phase", "nominatedNodeName", "startTime"),
    *("resourceClaimStatuses", "extendedResourceClaimStatus", *_GRANTED_FIELDS),
)
_TELLING_CONDITIONS = ("PodResizePending", "DisruptionTarget")


class HostPort(NamedTuple):
    """A port that a pod takes on its node."""

    protocol: str
    port: int
    ip: str


class Owner(NamedTuple):
    """The controller that manages a pod, as the pod's owner reference names it."""

    api_version: str
    kind: str
    name: str
    uid: str


class Constraints(NamedTuple):
    """A pod's node selector, node affinity, tolerations and spread constraints."""

    node_selector: Selector
    node_affinity: NodeAffinityTerms
    tolerations: tuple[Toleration, ...]
    spread: tuple[SpreadConstraint, ...]

    @classmethod
    def parse(cls, spec: Json, labels: Labels) -> "Constraints":
        """Read them from a valid pod's spec and labels."""
        spread = spec.get("topologySpreadConstraints")
        return cls(
            Selector.of(spec.get("nodeSelector")),
            NodeAffinityTerms.parse((spec.get("affinity") or {}).get("nodeAffinity")),
            tuple(map(Toleration.parse, spec.get("tolerations") or ())),
            tuple([SpreadConstraint.parse(each, labels) for each in spread]) if spread else (),
        )


_CONSTRAINING = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints")
_UNCONSTRAINED = Constraints.parse({}, {})


@dataclass(slots=True, eq=False, repr=False)
class _PodFields:
    """What a pod has. As a dataclass, it gives a pod a quick way to copy itself."""

    name: str
    namespace: str
    key: str
    uid: str
    resource_version: str
    labels: Labels
    terminating: bool
    node_name: str
    nominated_node_name: str
    priority: int
    requests: Amounts
    scoring_requests: Amounts
    resident_scoring_requests: Amounts
    host_ports: tuple[HostPort, ...]
    claims: tuple[Claim, ...]
    disks: tuple[Disk, ...]
    affinity_terms: tuple[PodAffinityTerm, ...]
    owner: Owner | None
    owner_selector: Selector | None
    """For a copy of a workload that exists only in a question, that workload's selector."""
    is_unready: bool
    """Whether it has a node, and its status says that it is Pending or not Ready."""
    is_from_scheduler: bool
    """Whether it came in an extender's call, and so has passed kube-scheduler's own plugins."""
    spec_hash: str
    """For a committed pod: tells a repeat from a change, even in what is trimmed away."""
    looked_up: Mapping[object, Any]
    placed_at: float
    """When it got its node, in seconds since 1970; 0 if that is not known."""
    _manifest: Json | bytes
    _base: Base | None
    _annotations: Labels | None
    _constraints: Constraints | None
    _family: object
    """What the replicas of one prototype have in common, and no other pod has."""
    _is_resizing: bool
    _was_refused: bool


class Pod(_PodFields):
    """A pod, with what scheduling reads of it worked out.

    Treat it as immutable: the state and its forks share pods. Only its version moves on.
    """

    __slots__ = ()

    def __init__(self, manifest: Json) -> None:
        """Take a valid, defaulted manifest; `parse` makes one."""
        metadata, spec, status = (
            manifest["metadata"],
            manifest["spec"],
            manifest.get("status") or {},
        )
        self._manifest = manifest
        self._base = None
        self._annotations = None
        self._constraints = None
        self._family = None
        self.name = metadata["name"]
        self.namespace = sys.intern(metadata["namespace"])
        self.key = f"{self.namespace}/{self.name}"
        self.uid = metadata.get("uid") or ""
        self.resource_version = metadata.get("resourceVersion") or ""
        self.labels = shared_mapping(metadata.get("labels"))
        self.terminating = bool(metadata.get("deletionTimestamp"))
        self.node_name = sys.intern(spec.get("nodeName") or "")
        self.nominated_node_name = status.get("nominatedNodeName") or ""
        self.priority = spec.get("priority") or 0
        actual, arriving, resident = pod_requests(spec, status)
        self.requests = shared_mapping(actual)
        self.scoring_requests = self.requests if arriving is actual else shared_mapping(arriving)
        self.resident_scoring_requests = (
            self.scoring_requests if resident is arriving else shared_mapping(resident)
        )
        self._is_resizing = bool(self.node_name and status) and is_resizing(spec, status)
        self.owner = _owner(owners) if (owners := metadata.get("ownerReferences")) else None
        self.is_unready = bool(self.node_name and status) and _is_unready(status)
        self._was_refused = not self.node_name and any(map(_parks, status.get("conditions") or ()))
        self.owner_selector = None
        self.is_from_scheduler = False
        self.spec_hash = ""
        self.looked_up = _NOTHING
        self.placed_at = _scheduled_at(status) if self.node_name else 0.0
        self.host_ports = _host_ports(spec)
        self.claims = ()
        self.disks = ()
        if spec.get("volumes"):
            self._read_volumes(spec)
        self.affinity_terms = ()
        if affinity := spec.get("affinity"):
            self.affinity_terms = shared(pod_affinity_terms(affinity, metadata))

    @classmethod
    def parse(
        cls, manifest: object, *, typed: bool = False, limited: bool = False, name: str = "unnamed"
    ) -> "Pod":
        """Validate a manifest and fill in its defaults, in place. `name` serves if it has none.

        `typed` looks for a person's slips, and `limited` refuses a pod past `kube.limits`.
        """
        if isinstance(manifest, dict) and manifest.get("kind") not in (None, "Pod"):
            raise invalid(f'must be "Pod", not {shown(manifest["kind"])}', "kind")
        if limited:
            limits.check_size(manifest)
        known = check(schema.Pod, manifest, typed=typed)
        if limited:
            limits.check_pod(known)
        assert isinstance(manifest, dict)
        default_pod(manifest, name)
        return cls(manifest)

    def __repr__(self) -> str:
        return f"<Pod {self.key}>"

    @property
    def manifest(self) -> Json:
        """The pod as a dict. For a resident pod this parses JSON, so keep it off hot paths."""
        manifest = self._manifest
        return manifest if isinstance(manifest, dict) else orjson.loads(self.as_json())

    @property
    def spec(self) -> Json:
        """The manifest's `spec`. For a resident pod this parses JSON, as `manifest` does."""
        spec: Json = self.manifest["spec"]
        return spec

    @property
    def annotations(self) -> Labels:
        """The pod's annotations, read-only."""
        if self._annotations is None:
            self._annotations = shared_mapping(self.manifest["metadata"].get("annotations"))
        return self._annotations

    @property
    def constraints(self) -> Constraints:
        """What limits the pod's choice of node. It is read on first use."""
        if self._constraints is None:
            spec = self.spec
            is_free = spec.keys().isdisjoint(_CONSTRAINING)
            self._constraints = _UNCONSTRAINED if is_free else Constraints.parse(spec, self.labels)
        return self._constraints

    @property
    def controller(self) -> Json | None:
        """The owner reference of the workload that made this pod."""
        return (
            controller_among(self.manifest["metadata"]["ownerReferences"]) if self.owner else None
        )

    @property
    def created(self) -> float:
        """When it was created, in seconds since 1970; 0 if that is not known."""
        return _seconds(self.manifest["metadata"].get("creationTimestamp"), 0)

    @property
    def started(self) -> float:
        """When it started, in seconds since 1970. If it has not, later than any pod that has."""
        return _seconds((self.manifest.get("status") or {}).get("startTime"), math.inf)

    @property
    def is_parked(self) -> bool:
        """Whether a scheduler has found no node for it."""
        return self._was_refused and not self.node_name

    def is_same(self, other: "Pod") -> bool:
        """Whether these may be one pod, and not two that had the same name in turn."""
        return self.key == other.key and (self.uid == other.uid or not (self.uid and other.uid))

    def adds_nothing_to(self, older: "Pod") -> bool:
        """Whether two compacted versions of a pod differ in nothing that is kept."""
        return _kept_of(self) == _kept_of(older)

    def counted_by(self, features: Features) -> "Pod":
        """Return this pod with a resize counted as a version does. A new pod follows 1.34."""
        if not self._is_resizing:
            return self
        manifest = self.manifest
        counted = pod_requests(manifest["spec"], manifest["status"], features)
        if counted == (self.requests, self.scoring_requests, self.resident_scoring_requests):
            return self
        twin = self._copy()
        twin.requests, twin.scoring_requests, twin.resident_scoring_requests = map(
            shared_mapping, counted
        )
        return twin

    def replica(
        self, name: str, labels: Labels | None = None, claims: Mapping[str, str] | None = None
    ) -> "Pod":
        """Return a pod of another name, with no uid, that shares this one's parsed parts.

        `labels` are added to its own. `claims` names a PersistentVolumeClaim for each of some
        volumes, which replace those of the same names, as a StatefulSet's do.
        """
        if self._family is None:
            self._family = object()
        manifest, constraints, twin = self.manifest, self.constraints, self._copy()
        metadata, spec = {**manifest["metadata"], "name": name}, manifest["spec"]
        metadata.pop("uid", None)
        twin.name, twin.key, twin.uid = name, f"{self.namespace}/{name}", ""
        if labels:
            metadata["labels"] = {**self.labels, **labels}
            twin.labels = MappingProxyType(metadata["labels"])
            # Through matchLabelKeys, the new labels may be part of a selector.
            if self.affinity_terms:
                twin.affinity_terms = shared(pod_affinity_terms(spec["affinity"], metadata))
            if constraints.spread:
                twin._constraints = None
        if claims:
            spec = {**spec, "volumes": with_claims(spec.get("volumes") or (), claims)}
        if claims or self.claims:  # An ephemeral volume's claim is named after its pod.
            twin._read_volumes(spec)
        twin._manifest = {**manifest, "metadata": metadata, "spec": spec}
        twin._base, twin.looked_up = None, _NOTHING
        return twin

    def is_like(self, other: "Pod") -> bool:
        """Whether both are replicas of one pod, or that pod, and differ only as `replica` allows.

        That is in their names, their labels and the names of their claims.
        """
        return (
            self._family is other._family is not None
            and len(self.claims) == len(other.claims)
            and self.disks == other.disks
        )

    def on(self, node_name: str, annotations: Mapping[str, str] | None = None) -> "Pod":
        """Return this pod, compacted, as it is once bound to a node."""
        manifest = _trimmed(self.manifest)
        manifest["spec"]["nodeName"] = node_name
        if annotations:
            metadata = manifest["metadata"]
            metadata["annotations"] = {**(metadata.get("annotations") or {}), **annotations}
        bound = self._holding(packed(manifest))
        bound.node_name, bound.placed_at, bound.is_unready = node_name, time.time(), False
        return bound

    def from_scheduler(self) -> "Pod":
        """Return this pod as kube-scheduler would send it to an extender."""
        twin = self._copy()
        twin.is_from_scheduler = True
        return twin

    def compacted(self) -> "Pod":
        """Return this pod as the state keeps it: bytes, without environment and arguments."""
        if isinstance(self._manifest, bytes):
            return self
        text = packed(_trimmed(self._manifest))
        prefix = self._manifest["metadata"].get("generateName")
        base = base_for(text, (self.namespace, prefix)) if prefix else None
        return self._holding(base.difference(text) if base else text, base)

    def as_json(self) -> bytes:
        """Return the manifest in a form that is safe to show and to store."""
        kept = self._manifest
        if isinstance(kept, dict):
            return packed(_trimmed(kept))
        return self._base.restore(kept) if self._base else kept

    def _read_volumes(self, spec: Json) -> None:
        self.claims = claims(spec, self.namespace, self.name)
        self.disks = tuple(disk for volume in spec["volumes"] for disk in disks(volume))

    def _copy(self) -> "Pod":
        twin = Pod.__new__(Pod)
        _PodFields.__init__(twin, *_fields_of(self))
        return twin

    def _holding(self, manifest: bytes, base: Base | None = None) -> "Pod":
        twin = self._copy()
        twin._manifest, twin._annotations, twin._constraints = manifest, None, None
        twin._base, twin._family, twin.looked_up = base, None, _NOTHING
        twin.is_from_scheduler = False
        return twin


_FIELDS = [each.name for each in fields(Pod)]
_fields_of = attrgetter(*_FIELDS)
_kept_of = attrgetter(
    *set(_FIELDS) - {"resource_version", "_annotations", "_constraints", "_family"}
)


def is_finished(manifest: Json) -> bool:
    """Whether a valid pod has run to its end, and so takes no room."""
    return (manifest.get("status") or {}).get("phase") in ("Succeeded", "Failed")


def controller_among(owners: list[Json]) -> Json | None:
    """Return the one of an object's ownerReferences that controls it."""
    for owner in owners:
        if owner.get("controller"):
            return owner
    return None


def _owner(owners: list[Json]) -> Owner | None:
    if not (found := controller_among(owners)):
        return None
    return shared(Owner(*[found.get(f) or "" for f in ("apiVersion", "kind", "name", "uid")]))


def _is_unready(status: Json) -> bool:
    return status.get("phase") == "Pending" or _denies_ready(status.get("conditions") or ())


def _denies_ready(conditions: Iterable[Json]) -> bool:
    for condition in conditions:
        if condition.get("type") == "Ready":
            return condition.get("status") != "True"
    return False


def _parks(condition: Json) -> bool:
    return (condition.get("type"), condition.get("reason")) == ("PodScheduled", "Unschedulable")


def _scheduled_at(status: Json) -> float:
    for condition in status.get("conditions") or ():
        if condition.get("type") == "PodScheduled":
            return _seconds(condition.get("lastTransitionTime"), 0)
    return 0


def _seconds(timestamp: Any, otherwise: float) -> float:
    try:
        return datetime.fromisoformat(timestamp).timestamp()
    except (TypeError, ValueError):
        return otherwise


def _host_ports(spec: Json) -> tuple[HostPort, ...]:
    lasting, ports = spec["containers"], []
    if init_containers := spec.get("initContainers"):
        lasting = [*filter(is_sidecar, init_containers), *lasting]
    for container in lasting:
        for port in container.get("ports") or ():
            if number := port.get("hostPort"):
                ports.append(
                    HostPort(port.get("protocol") or "TCP", number, port.get("hostIP") or ANY_IP)
                )
    return tuple(ports)


def _trimmed(manifest: Json) -> Json:
    spec = dict(manifest["spec"])
    spec.pop("ephemeralContainers", None)
    for field in ("containers", "initContainers"):
        if containers := spec.get(field):
            spec[field] = [without(container, PRIVATE) for container in containers]
    metadata = trimmed_metadata(manifest["metadata"])
    kept = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    if status := manifest.get("status"):
        kept["status"] = _trimmed_status(status)
    return kept


def _trimmed_status(status: Json) -> Json:
    kept: Json = {f: status[f] for f in _KEPT_STATUS if f in status}
    for field in ("containerStatuses", "initContainerStatuses"):
        if reports := [
            r for r in status.get(field) or () if not r.keys().isdisjoint(_GRANTED_FIELDS)
        ]:
            kept[field] = [{f: each[f] for f in _RESIZE_FIELDS if f in each} for each in reports]
    conditions = status.get("conditions") or ()
    telling = [c for c in conditions if c.get("type") in _TELLING_CONDITIONS or _parks(c)]
    if _denies_ready(conditions):  # Without its times and message, which change to no effect.
        telling.append({"type": "Ready", "status": "False"})
    if telling:
        kept["conditions"] = telling
    return kept
