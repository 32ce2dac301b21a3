"""The kinds of Kubernetes object that the state can hold."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from moorage.documents.faults import Json, invalid
from moorage.documents.validation import check
from moorage.kube import device_schema, object_schema, schema
from moorage.kube.apply import keep_applied_fields
from moorage.kube.compact import as_json, trimmed_metadata
from moorage.kube.services import keep_exposing_fields
from moorage.kube.stored_workloads import keep_workload


@dataclass(frozen=True, slots=True)
class Kind:
    """A kind of object, such as `Kind("example.com/v1", "Disk", "disks", namespaced=False)`."""

    api_version: str
    name: str
    plural: str
    namespaced: bool = True
    fields: type | None = field(default=None, repr=False)
    """A TypedDict of the fields to validate and keep. Without it, objects are kept whole."""
    whole: bool = field(default=False, repr=False)
    optional: bool = field(default=False, repr=False, compare=False, kw_only=True)
    """Whether Moorage is ready without it, in a cluster that lacks it or does not show it."""

    group: str = field(init=False, repr=False, compare=False)
    resource: str = field(init=False, repr=False, compare=False)
    """The name that kubectl and RBAC know it by, such as `replicasets.apps`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "group", group := self.api_version.rpartition("/")[0])
        object.__setattr__(self, "resource", f"{self.plural}.{group}" if group else self.plural)

    @property
    def url(self) -> str:
        """The API server's path for this kind's objects in all namespaces."""
        return f"/{'apis' if self.group else 'api'}/{self.api_version}/{self.plural}"

    def describes(self, api_version: object, kind: object) -> bool:
        """Whether this apiVersion and kind name this one. Any version of its group does."""
        return kind == self.name and (
            not isinstance(api_version, str) or api_version.rpartition("/")[0] == self.group
        )

    def key(self, manifest: Json) -> str:
        """Return `namespace/name`, or the name alone if the kind has no namespaces."""
        metadata = manifest["metadata"]
        name: str = metadata["name"]
        return f"{metadata.get('namespace') or 'default'}/{name}" if self.namespaced else name

    def parse(self, manifest: object, *, typed: bool = False) -> Json:
        """Validate an object, and return what the state keeps of it."""
        kept = check(self.fields or schema.Object, manifest, typed=typed and bool(self.fields))
        if (self.whole or not self.fields) and isinstance(manifest, dict):
            kept = dict(manifest)
            as_json(kept)  # It must be possible to store it.
        metadata = kept["metadata"] = trimmed_metadata(kept.get("metadata") or {})
        if not metadata.get("name"):
            raise invalid("is required", "metadata", "name")
        if self.namespaced and not metadata.get("namespace"):
            metadata["namespace"] = "default"
        if self.resource in _CONTROLLING and isinstance(manifest, dict):
            keep_workload(manifest | {"kind": self.name}, kept, whole=self.whole)
        elif self.resource == RESOURCE_QUOTA.resource and isinstance(manifest, dict):
            keep_applied_fields(manifest, kept)
        elif self.resource == SERVICE.resource and isinstance(manifest, dict) and not self.whole:
            keep_exposing_fields(manifest, kept)
        return kept | {"apiVersion": self.api_version, "kind": self.name}


_STORAGE = "storage.k8s.io/v1"
_s = object_schema

NODE = Kind("v1", "Node", "nodes", False, schema.Node)
POD = Kind("v1", "Pod", "pods", True, schema.Pod)
NAMESPACE = Kind("v1", "Namespace", "namespaces", False, schema.Object)
SERVICE = Kind("v1", "Service", "services", True, _s.MapSelecting)
REPLICATION_CONTROLLER = Kind(
    "v1", "ReplicationController", "replicationcontrollers", True, _s.MapSelecting
)
REPLICA_SET = Kind("apps/v1", "ReplicaSet", "replicasets", True, _s.Selecting)
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets", True, _s.Selecting)
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments", True, schema.Object)
DAEMON_SET = Kind("apps/v1", "DaemonSet", "daemonsets", True, schema.Object)
JOB = Kind("batch/v1", "Job", "jobs", True, schema.Object)
LIMIT_RANGE = Kind("v1", "LimitRange", "limitranges", True, _s.LimitRange)
RESOURCE_QUOTA = Kind("v1", "ResourceQuota", "resourcequotas", True, _s.ResourceQuota)
RUNTIME_CLASS = Kind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", False, _s.RuntimeClass)
DISRUPTION_BUDGET = Kind(
    "policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", True, _s.PodDisruptionBudget
)
PRIORITY_CLASS = Kind(
    "scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", False, _s.PriorityClass
)
CLAIM = Kind(
    "v1", "PersistentVolumeClaim", "persistentvolumeclaims", True, _s.PersistentVolumeClaim
)
VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes", False, _s.PersistentVolume)
STORAGE_CLASS = Kind(_STORAGE, "StorageClass", "storageclasses", False, _s.StorageClass)
CSI_NODE = Kind(_STORAGE, "CSINode", "csinodes", False, _s.CSINode)
CSI_DRIVER = Kind(_STORAGE, "CSIDriver", "csidrivers", False, _s.CSIDriver)
STORAGE_CAPACITY = Kind(
    _STORAGE, "CSIStorageCapacity", "csistoragecapacities", True, _s.CSIStorageCapacity
)
VOLUME_ATTACHMENT = Kind(
    _STORAGE, "VolumeAttachment", "volumeattachments", False, _s.VolumeAttachment
)

_d, _device_kind = device_schema, partial(Kind, "resource.k8s.io/v1", optional=True)
DEVICE_CLASS = _device_kind("DeviceClass", "deviceclasses", False, _d.DeviceClass)
RESOURCE_SLICE = _device_kind("ResourceSlice", "resourceslices", False, _d.ResourceSlice)
RESOURCE_CLAIM = _device_kind("ResourceClaim", "resourceclaims", True, _d.ResourceClaim)
CLAIM_TEMPLATE = _device_kind(
    "ResourceClaimTemplate", "resourceclaimtemplates", True, _d.ResourceClaimTemplate
)
DEVICE_TAINT_RULE = _device_kind("DeviceTaintRule", "devicetaintrules", False, _d.DeviceTaintRule)

BUILT_IN = tuple(value for value in list(globals().values()) if isinstance(value, Kind))
CRON_JOB = Kind("batch/v1", "CronJob", "cronjobs", True, schema.Object)
"""It is read in a request, and not kept: its Jobs say all that a what-if needs."""
CONTROLLERS = (DEPLOYMENT, REPLICA_SET, STATEFUL_SET, DAEMON_SET, JOB, REPLICATION_CONTROLLER)
"""The kinds that keep pods running."""
FOR_WHAT_IFS = (
    *CONTROLLERS,
    *(NAMESPACE, LIMIT_RANGE, RESOURCE_QUOTA, RUNTIME_CLASS, PRIORITY_CLASS, DISRUPTION_BUDGET),
    *(CLAIM, VOLUME, STORAGE_CLASS),
)
"""The kinds that admission, the controllers and drains read, whichever plugins are enabled."""
DEVICES = (DEVICE_CLASS, RESOURCE_SLICE, RESOURCE_CLAIM, CLAIM_TEMPLATE, DEVICE_TAINT_RULE)
"""The kinds of dynamic resource allocation."""
_CONTROLLING = {kind.resource for kind in CONTROLLERS}
_BY_RESOURCE = {kind.resource: kind for kind in BUILT_IN}


def merged(wanted: Iterable[Kind]) -> list[Kind]:
    """Return each kind once, kept whole if anyone wants it whole."""
    by_resource: dict[str, Kind] = {}
    for kind in wanted:
        known = _BY_RESOURCE.get(kind.resource) or by_resource.get(kind.resource, kind)
        if kind == known or known in (NODE, POD):
            by_resource.setdefault(kind.resource, known)
        else:
            by_resource[kind.resource] = replace(known, whole=True)
    return list(by_resource.values())


def with_built_in(wanted: Iterable[Kind]) -> list[Kind]:
    """Return the kinds that Moorage itself reads, and the wanted ones, each once."""
    return merged((*BUILT_IN, *wanted))


def kept_whole(wanted: Iterable[Kind]) -> list[Kind]:
    """Return each kind once, in the form that is stored: with no field trimmed away."""
    return [each if each in (NODE, POD) else replace(each, whole=True) for each in merged(wanted)]


def unserved(kind: Kind) -> str:
    """Return the reason that a kind is lacking if the API server does not have it at all."""
    return f"the API server does not serve {kind.url}"
