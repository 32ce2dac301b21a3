"""Where a new volume can be made for a claim, and how much room its driver reports there."""

import numpy as np

from moorage.sdk import ClusterView, Json, Mask, Nodes, Selector, units
from moorage.sdk.kube import Requirement, kinds, storage_class_name
from moorage_plugins.volumes.claims import storage_class
from moorage_plugins.volumes.matching import selected, size_of


def can_provision(claim: Json, nodes: Nodes) -> Mask:
    """Return the nodes where the claim's class may make a volume."""
    of_class = storage_class(claim, nodes.cluster)
    if of_class.get("provisioner") in (None, "", "kubernetes.io/no-provisioner"):
        return np.zeros(len(nodes), bool)
    if not (terms := of_class.get("allowedTopologies")):
        return np.ones(len(nodes), bool)
    allowed = (
        Selector(tuple(Requirement(each["key"], "In", tuple(each["values"])) for each in listed))
        for term in terms
        if (listed := term.get("matchLabelExpressions"))
    )
    return selected(allowed, nodes)


def has_space(claim: Json, nodes: Nodes) -> Mask:
    """Return the nodes where the claim's driver has room for it, or does not say."""
    if (roomy := capacities_for(claim, nodes.cluster)) is None:
        return np.ones(len(nodes), bool)
    return selected((Selector.parse(each.get("nodeTopology")) for each in roomy), nodes)


def capacities_for(claim: Json, cluster: ClusterView) -> list[Json] | None:
    """Return the CSIStorageCapacities that fit a claim, or None if its driver reports none."""
    size = size_of(claim)
    driver = cluster.get(kinds.CSI_DRIVER, storage_class(claim, cluster).get("provisioner") or "")
    if not (size and driver and (driver.get("spec") or {}).get("storageCapacity")):
        return None
    of_class = cluster.find(kinds.STORAGE_CAPACITY, _class_of, storage_class_name(claim))
    return [each for each in of_class if units(_largest_volume(each)) >= size]


def _class_of(capacity: Json) -> object:
    return capacity["storageClassName"]


def _largest_volume(capacity: Json) -> object:
    largest = capacity.get("maximumVolumeSize")
    return (capacity.get("capacity") or 0) if largest is None else largest
