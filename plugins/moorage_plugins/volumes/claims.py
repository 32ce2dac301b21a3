"""Reading claims and their classes."""

from moorage.sdk import ClusterView, Json, Refusal
from moorage.sdk.kube import Claim, kinds, storage_class_name


def annotation(item: Json, key: str) -> str | None:
    """Return the value of an object's annotation, or None if it lacks it."""
    value: str | None = (item["metadata"].get("annotations") or {}).get(key)
    return value


def storage_class(claim: Json, cluster: ClusterView) -> Json:
    """Return the claim's StorageClass, or an empty object."""
    return cluster.get(kinds.STORAGE_CLASS, storage_class_name(claim)) or {}


def waits_for_pod(claim: Json, cluster: ClusterView) -> bool:
    """Return whether the claim's class binds a volume only once a pod has a node."""
    return storage_class(claim, cluster).get("volumeBindingMode") == "WaitForFirstConsumer"


def quoted(claim: Claim) -> str:
    """Return the claim as kube-scheduler's messages name it."""
    return f'persistentvolumeclaim "{claim.key.partition("/")[2]}"'


def hopeless(reason: str) -> Refusal:
    """Return a refusal of all nodes that no eviction could lift."""
    return Refusal(reason, resolvable=False)
