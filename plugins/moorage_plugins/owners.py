"""A pod's siblings: the pods that share its Services and its controller."""

from collections.abc import Iterable

from moorage.sdk import ClusterView, Json, Kind, Pod, Selector
from moorage.sdk.kube import SelectorIndex, kinds

CONTROLLERS = (kinds.REPLICATION_CONTROLLER, kinds.REPLICA_SET, kinds.STATEFUL_SET)
OWNER_KINDS = (kinds.SERVICE, *CONTROLLERS)

_BY_REFERENCE: dict[object, Kind] = {(kind.api_version, kind.name): kind for kind in CONTROLLERS}
_EMPTY = Selector()


def services_of(pod: Pod, cluster: ClusterView) -> list[tuple[str, Selector]]:
    """Return the name and selector of each Service that selects the pod, by name."""
    index = cluster.derived(kinds.SERVICE, _services_by_namespace).get(pod.namespace)
    return sorted(index.matching(pod.labels)) if index else []


def sibling_selector(pod: Pod, cluster: ClusterView) -> Selector:
    """Return what the pod's Services and controller all select; empty if it has none."""
    requirements = list(pod.owner_selector.requirements) if pod.owner_selector else []
    for _, of_service in services_of(pod, cluster):
        requirements += of_service.requirements
    owner = pod.controller
    if owner and (kind := _BY_REFERENCE.get((owner.get("apiVersion"), owner.get("kind")))):
        controller = cluster.get(kind, f"{pod.namespace}/{owner.get('name')}") or {}
        selector = (controller.get("spec") or {}).get("selector")
        if selector and kind is kinds.REPLICATION_CONTROLLER:
            requirements = [each for each in requirements if each.key not in selector]
            requirements += Selector.of(selector).requirements
        elif selector:
            requirements += Selector.parse(selector).requirements
    return _EMPTY.also(requirements) if requirements else _EMPTY


def _services_by_namespace(
    services: Iterable[Json],
) -> dict[str, SelectorIndex[tuple[str, Selector]]]:
    return SelectorIndex.by_namespace(
        (each["metadata"]["namespace"], selector, (each["metadata"]["name"], selector))
        for each in services
        if (selector := Selector.of((each.get("spec") or {}).get("selector"))).requirements
    )
