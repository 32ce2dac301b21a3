"""What a pod gets from its PriorityClass and RuntimeClass, and a claim from the StorageClasses."""

from collections.abc import Iterable

from moorage.cluster.state import Cluster
from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.resources import thousandths
from moorage.simulation.admission.refused import Refused

SYSTEM_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
JUST_NOW = "9999-12-31T23:59:59Z"
"""The creationTimestamp of what a what-if makes: later than that of anything that exists."""

_DEFAULT_CLASS_MARKS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)


def with_priority(spec: Json, cluster: Cluster, *, exactly: bool) -> Json | None:
    """Return a pod's spec with its priority, or None if its class does not exist.

    A pod may state a priority of its own. The API server allows that only if it is `exactly`
    that of its class.
    """
    if spec.get("priority") is not None and not exactly:
        return spec
    if name := spec.get("priorityClassName"):
        found = cluster.get(kinds.PRIORITY_CLASS, name)
        if not found and name not in SYSTEM_CLASSES:
            return None
        found = found or {"metadata": {"name": name}, "value": SYSTEM_CLASSES[name]}
    else:
        found = cluster.derived(kinds.PRIORITY_CLASS, _global_default)
    value, policy = (found or {}).get("value") or 0, (found or {}).get("preemptionPolicy")
    if exactly:
        computed = {"priority": value, "preemptionPolicy": policy or "PreemptLowerPriority"}
        for field, right in computed.items():
            if spec.get(field) not in (None, right):
                raise Refused(
                    f"{field} ({spec[field]}) must not be provided in pod spec; priority "
                    f"admission controller computed {right} from the given PriorityClass name"
                )
    if not found:
        return spec
    added = {"priority": value, "priorityClassName": found["metadata"]["name"]}
    return spec | added | ({"preemptionPolicy": policy} if policy else {})


def with_runtime_class(spec: Json, runtime_class: Json) -> Json:
    """Return a pod's spec with its runtime's overhead, node selector and tolerations."""
    spec = dict(spec)
    if overhead := (runtime_class.get("overhead") or {}).get("podFixed"):
        if spec.get("overhead") and thousandths(spec["overhead"]) != thousandths(overhead):
            raise Refused(
                "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead"
            )
        spec["overhead"] = overhead
    scheduling = runtime_class.get("scheduling") or {}
    if selector := scheduling.get("nodeSelector"):
        own = spec.get("nodeSelector") or {}
        if key := next(
            (key for key in selector if own.get(key, selector[key]) != selector[key]), ""
        ):
            raise Refused(
                f"conflict: runtimeClass.scheduling.nodeSelector[{key}] = {selector[key]}; "
                f"pod.spec.nodeSelector[{key}] = {own[key]}"
            )
        spec["nodeSelector"] = own | selector
    if tolerations := scheduling.get("tolerations"):
        listed = spec.get("tolerations") or []
        spec["tolerations"] = listed + [each for each in tolerations if each not in listed]
    return spec


def default_storage_class(cluster: Cluster) -> str | None:
    """Return the name of the newest default StorageClass; of equally new ones, the first."""
    return cluster.derived(kinds.STORAGE_CLASS, _newest_default)


def _global_default(classes: Iterable[Json]) -> Json | None:
    defaults = (each for each in classes if each.get("globalDefault"))
    return min(defaults, key=lambda each: each.get("value") or 0, default=None)


def _newest_default(classes: Iterable[Json]) -> str | None:
    ages: dict[str, str] = {
        metadata["name"]: metadata.get("creationTimestamp") or ""
        for metadata in (each["metadata"] for each in classes)
        if "true" in map((metadata.get("annotations") or {}).get, _DEFAULT_CLASS_MARKS)
    }
    return max(sorted(ages), key=ages.__getitem__, default=None)
