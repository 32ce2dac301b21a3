"""What the API server fills in when it stores a pod, as far as scheduling can tell."""

from moorage.documents.faults import Json
from moorage.kube.names import LONGEST_LABEL, LONGEST_NAME
from moorage.kube.quantity import MAX_AMOUNT
from moorage.kube.resources import is_pod_level, peak


def default_pod(pod: Json, name: str, longest: int = LONGEST_NAME) -> None:
    """Fill in a valid manifest in place. A pod that the API server stored does not change.

    A pod with no name gets `name`, after a generateName that is cut if both exceed `longest`.
    """
    metadata = pod["metadata"] = pod.get("metadata") or {}
    if not metadata.get("name"):
        prefix = metadata.get("generateName") or ""
        if len(prefix) + len(name) > longest:
            prefix = prefix[: LONGEST_LABEL - len(name)]
        metadata["name"] = prefix + name
    if not metadata.get("namespace"):
        metadata["namespace"] = "default"
    spec = pod["spec"]
    for container in (*spec["containers"], *(spec.get("initContainers") or ())):
        resources = container.get("resources")
        if resources and (limits := resources.get("limits")):
            resources["requests"] = limits | (resources.get("requests") or {})
        if spec.get("hostNetwork"):
            for port in container.get("ports") or ():
                port["hostPort"] = port.get("hostPort") or port.get("containerPort")
    resources = spec.get("resources")
    if resources and (limits := resources.get("limits")):
        # A sum past the largest quantity could be stored, but never read again.
        totals = {resource: min(n, MAX_AMOUNT * 1000) for resource, n in peak(spec).items()}
        resources["requests"] = {
            **{resource: n for resource, n in limits.items() if is_pod_level(resource)},
            **{r: f"{n}m" for r, n in totals.items() if r in ("cpu", "memory")},
            **(resources.get("requests") or {}),
        }
