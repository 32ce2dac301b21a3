"""What the API server fills in when it stores a pod, as far as scheduling can tell."""

from moorage.documents.faults import Json
from moorage.kube.resources import is_pod_level, peak


def default_pod(pod: Json, name: str) -> None:
    """Fill in a valid manifest in place. A pod that the API server stored does not change."""
    metadata = pod["metadata"] = pod.get("metadata") or {}
    if not metadata.get("name"):
        metadata["name"] = (metadata.get("generateName") or "") + name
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
        resources["requests"] = {
            **{resource: n for resource, n in limits.items() if is_pod_level(resource)},
            **{r: f"{n}m" for r, n in peak(spec).items() if r in ("cpu", "memory")},
            **(resources.get("requests") or {}),
        }
