"""The NodeVolumeLimits plugin, and how it counts the volumes that are attached to a node."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from moorage.sdk import (
    SKIP,
    ClusterView,
    CycleState,
    Detail,
    Json,
    Kind,
    Mask,
    Node,
    Nodes,
    Plugin,
    PluginArgs,
    Pod,
    Refusal,
    ReplicaScope,
    Skip,
)
from moorage.sdk.kube import MIGRATED, Claim, Disk, disks, kinds
from moorage_plugins.details import unmet
from moorage_plugins.volumes.claims import hopeless, quoted, storage_class
from moorage_plugins.volumes.migration import handle_of

TOO_MANY = "node(s) exceed max volume count"
UNLIMITED = 2**31
DRIVER_OF_PROVISIONER = {each.provisioner: each.driver for each in MIGRATED.values()}


class Volume(NamedTuple):
    """An attachable volume, as its CSI driver knows it."""

    driver: str
    handle: str


class NodeVolumeLimits(Plugin):
    """Refuses nodes that cannot attach any more of a CSI driver's volumes."""

    watches: Sequence[Kind] = (
        kinds.CLAIM,
        kinds.VOLUME,
        kinds.STORAGE_CLASS,
        kinds.CSI_NODE,
        kinds.VOLUME_ATTACHMENT,
    )

    def __init__(self, args: PluginArgs) -> None:
        super().__init__(args)
        if self.features.volume_limit_scaling:  # Only then does it need the right to list them.
            self.watches = (*self.watches, kinds.CSI_DRIVER)

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.CLUSTER if pod.claims or pod.disks else ReplicaScope.NODES

    def pre_filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | None:
        return None if pod.claims or pod.disks else SKIP

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Iterator[Refusal]:
        for claim in pod.claims:
            if not state.cluster.get(kinds.CLAIM, claim.key):
                yield hopeless(f"looking up PVC {claim.key}: {quoted(claim)} not found")
                return
        wanted = set(_volumes(pod, state.cluster))
        drivers = sorted({volume.driver for volume in wanted})
        served = np.ones(len(nodes), bool)  # A node gets only the first reason that it has.
        for driver in drivers if self.features.volume_limit_scaling else ():
            if _must_be_installed(driver, state.cluster):
                missing = served & ~_installed(driver, nodes)
                yield Refusal(f"{driver} CSI driver is not installed on the node", missing)
                served = served & ~missing
        for driver in drivers:
            of_driver = {volume for volume in wanted if volume.driver == driver}
            yield Refusal(TOO_MANY, served & _too_many(driver, of_driver, nodes))

    def refusal_detail(
        self, state: CycleState, pod: Pod, nodes: Nodes, reason: str
    ) -> Detail | None:
        """Name the CSI driver that can attach no more."""
        if reason != TOO_MANY:
            return None
        wanted = set(_volumes(pod, state.cluster))
        full = (
            (driver, _too_many(driver, {each for each in wanted if each.driver == driver}, nodes))
            for driver in sorted({volume.driver for volume in wanted})
        )
        return unmet(full, nodes, "the node can attach no more volumes of {}")


def _must_be_installed(driver: str, cluster: ClusterView) -> bool:
    spec = (cluster.get(kinds.CSI_DRIVER, driver) or {}).get("spec") or {}
    return bool(spec.get("preventPodSchedulingIfMissing"))


def _installed(driver: str, nodes: Nodes) -> Mask:
    def has_driver(node: Node) -> bool:
        return _entry(node, driver, nodes.cluster) is not None

    return nodes.column((has_driver.__qualname__, driver), has_driver, bool)


def _too_many(driver: str, wanted: set[Volume], nodes: Nodes) -> Mask:
    cluster = nodes.cluster

    def in_use(node: Node) -> frozenset[Volume]:
        volumes = (volume for pod in node.pods for volume in _volumes(pod, cluster))
        return frozenset(volume for volume in volumes if volume.driver == driver)

    def places_left(node: Node) -> int:
        if (limit := _limit(node, driver, cluster)) is None:
            return UNLIMITED
        return limit - len(in_use(node) | _attached(node, driver, cluster))

    left = nodes.column((places_left.__qualname__, driver), places_left, pods=True)
    short: Mask = left < len(wanted)
    if short.any():  # A volume that a pod there already uses takes no new place.
        used = nodes.column((in_use.__qualname__, driver), in_use, object, pods=True)
        new = np.fromiter(map(len, map(wanted.difference, used[short])), np.int64)
        short[short.copy()] = new > np.maximum(left[short], 0)
    return short


def _entry(node: Node, driver: str, cluster: ClusterView) -> Json | None:
    """Return what the node's CSINode says of a driver."""
    drivers = ((cluster.get(kinds.CSI_NODE, node.name) or {}).get("spec") or {}).get("drivers")
    return next((each for each in drivers or () if each["name"] == driver), None)


def _limit(node: Node, driver: str, cluster: ClusterView) -> int | None:
    count: int | None = ((_entry(node, driver, cluster) or {}).get("allocatable") or {}).get(
        "count"
    )
    return count


def _node_of(attachment: Json) -> object:
    return attachment["spec"]["nodeName"]


def _attached(node: Node, driver: str, cluster: ClusterView) -> set[Volume]:
    """Return what is still attached to a node, though its pod may be gone."""
    attached = set()
    for attachment in cluster.find(kinds.VOLUME_ATTACHMENT, _node_of, node.name):
        name = attachment["spec"]["source"].get("persistentVolumeName")
        volume = cluster.get(kinds.VOLUME, name) if name else None
        if attachment["spec"]["attacher"] == driver and volume and volume["spec"].get("csi"):
            attached.add(Volume(driver, volume["spec"]["csi"]["volumeHandle"]))
    return attached


def _volumes(pod: Pod, cluster: ClusterView) -> Iterator[Volume]:
    yield from filter(None, (_migrated(disk, {}) for disk in pod.disks))
    yield from filter(None, (_claimed(claim, cluster) for claim in pod.claims))


def _claimed(claim: Claim, cluster: ClusterView) -> Volume | None:
    if not (found := cluster.get(kinds.CLAIM, claim.key)):
        return None
    if volume := cluster.get(kinds.VOLUME, found["spec"].get("volumeName") or ""):
        if csi := volume["spec"].get("csi"):
            return Volume(csi["driver"], csi["volumeHandle"])
        labels = volume["metadata"].get("labels") or {}
        return next((_migrated(disk, labels) for disk in disks(volume["spec"])), None)
    provisioner: str = storage_class(found, cluster).get("provisioner") or ""
    if provisioner:
        return Volume(DRIVER_OF_PROVISIONER.get(provisioner, provisioner), f"claim {claim.key}")
    return None


def _migrated(disk: Disk, labels: Mapping[str, str]) -> Volume | None:
    if disk.type not in MIGRATED:
        return None
    return Volume(MIGRATED[disk.type].driver, handle_of(disk, labels))
