"""Extended resources, such as `example.com/gpu`, that a DeviceClass backs."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from moorage.sdk import ClusterView, Codes, Ints, Json, Mask, Node, Nodes, Pod
from moorage.sdk.kube import Features, kinds, milli
from moorage_plugins.dynamic_resources.demand import View, option_of
from moorage_plugins.dynamic_resources.inventories import Inventories
from moorage_plugins.dynamic_resources.matching import passes
from moorage_plugins.dynamic_resources.pools import Inventory
from moorage_plugins.dynamic_resources.selectors import names_read_by

_IMPLICIT = "deviceclass.resource.kubernetes.io/"


def backed_requests(pod: Pod, cluster: ClusterView, features: Features) -> dict[str, str]:
    """Return the pod's resources that devices provide where a node has none, with their classes."""
    backed = {}
    for name, amount in pod.requests.items():
        if amount and "/" in name:
            own = name.removeprefix(_IMPLICIT)
            is_implicit = own != name and features.dra_implicit_extended_resources
            if is_implicit and cluster.get(kinds.DEVICE_CLASS, own):
                backed[name] = own
            elif found := cluster.derived(kinds.DEVICE_CLASS, _by_resource).get(name):
                backed[name] = found
    return backed


def lacks(node: Node, resource: str, features: Features) -> bool:
    """Whether a node leaves a resource that a class backs to its devices."""
    if features.dra_backs_zero_allocatable:
        return not node.allocatable.get(resource)
    return resource not in node.allocatable


def left_to_devices(nodes: Nodes, resource: str, features: Features) -> Mask:
    """Return `lacks` for each node."""
    key = (lacks, resource, features.dra_backs_zero_allocatable)
    return nodes.column(key, lambda node: lacks(node, resource, features), bool)


def devices_wanted(pod: Pod, resource: str, features: Features) -> int:
    """Return how many devices a pod's claim for a resource asks for."""
    if features.dra_reuses_init_devices:
        return pod.requests[resource]
    spec = pod.spec
    containers = (*(spec.get("initContainers") or ()), *spec["containers"])
    requests = ((each.get("resources") or {}).get("requests") or {} for each in containers)
    return sum(milli(each.get(resource, 0)) for each in requests) // 1000


def devices_of_class(name: str, nodes: Nodes, features: Features) -> tuple[Ints, Ints]:
    """Return how many devices of a class each node has, and how many of those are free."""
    option = option_of(name, {"deviceClassName": name}, nodes.cluster)
    view = View(names_read_by(option.selectors), has_taken=True, has_capacity=False)
    inventories = Inventories(nodes.cluster, view, features)

    def counted(inventory: Inventory | None) -> tuple[int, int]:
        offers = inventory.offers if inventory else ()
        matching = [each for each in offers if passes(option, each.traits) is True]
        return len(matching), sum(not each.is_taken for each in matching)

    def per_node(codes: Codes[Any], inventory_of: Callable[[Any], Inventory | None]) -> Ints:
        return np.array([counted(inventory_of(each)) for each in codes.values]).take(codes.codes, 0)

    counts = per_node(inventories.local(nodes), lambda inventory: inventory)
    if reached := inventories.reached(nodes):
        counts += per_node(
            reached, lambda parts: inventories.shared(parts or frozenset()).inventory
        )
    return counts[:, 0], counts[:, 1]


def _by_resource(classes: Iterable[Json]) -> dict[str, str]:
    """Of several classes the newest counts, and of equally new ones the first by name."""
    by_name = sorted(classes, key=kinds.DEVICE_CLASS.key, reverse=True)
    return {
        resource: each["metadata"]["name"]
        for each in sorted(by_name, key=lambda c: c["metadata"].get("creationTimestamp") or "")
        if (resource := (each.get("spec") or {}).get("extendedResourceName"))
    }
