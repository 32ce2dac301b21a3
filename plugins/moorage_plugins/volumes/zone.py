"""The VolumeZone plugin, which reads the zone and region labels of PersistentVolumes."""

import numpy as np

from moorage.sdk import (
    SKIP,
    ClusterView,
    CycleState,
    Nodes,
    Plugin,
    Pod,
    Refusal,
    ReplicaScope,
    Skip,
)
from moorage.sdk.kube import OLD_REGION, OLD_ZONE, REGION, ZONE, kinds, storage_class_name
from moorage_plugins.volumes.claims import (
    hopeless,
    quoted,
    storage_class,
    waits_for_pod,
)

# Each label, with the one that a node may have in its place.
LABELS = {OLD_ZONE: ZONE, OLD_REGION: REGION, ZONE: ZONE, REGION: REGION}


class VolumeZone(Plugin):
    """Keeps a pod in the zones and regions that its volumes are labelled with."""

    watches = (kinds.CLAIM, kinds.VOLUME, kinds.STORAGE_CLASS)

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.CLUSTER if pod.claims else ReplicaScope.NODES

    def pre_filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | Refusal | None:
        if not pod.claims:
            return SKIP
        places = state.once(_places, pod, state.cluster)
        if isinstance(places, Refusal):
            return places
        return None if places else SKIP

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Refusal:
        places = state.once(_places, pod, state.cluster)
        if isinstance(places, Refusal):
            return places
        inside = np.ones(len(nodes), bool)
        for key, values in places:
            by_newer_label = ~nodes.has_label(key) & nodes.label(LABELS[key]).among(values)
            inside &= nodes.label(key).among(values) | by_newer_label
        # A node with none of the labels is taken to be in a cluster of one zone.
        zoned = np.logical_or.reduce([nodes.has_label(key) for key in LABELS])
        return Refusal("node(s) had no available volume zone", zoned & ~inside, resolvable=False)

    def refusal_detail(self, state: CycleState, pod: Pod, nodes: Nodes, reason: str) -> str | None:
        """Name the zones and regions that the pod's volumes are in."""
        places = state.once(_places, pod, state.cluster)
        if isinstance(places, Refusal):
            return None
        named = dict.fromkeys(" or ".join(values) for _, values in places)
        return f"its volumes are in {' and '.join(named)}"


def _places(pod: Pod, cluster: ClusterView) -> list[tuple[str, list[str]]] | Refusal:
    places = []
    for claim in pod.claims:
        if claim.ephemeral:
            continue
        if not (found := cluster.get(kinds.CLAIM, claim.key)):
            return hopeless(f"{quoted(claim)} not found")
        if not (name := found["spec"].get("volumeName")):
            if waits_for_pod(found, cluster):
                continue
            if not storage_class_name(found):
                return hopeless("PersistentVolumeClaim had no pv name and storageClass name")
            if not storage_class(found, cluster):
                return hopeless(
                    f'storageclass.storage.k8s.io "{storage_class_name(found)}" not found'
                )
            return hopeless("PersistentVolume had no name")
        if not (volume := cluster.get(kinds.VOLUME, name)):
            return hopeless(f'persistentvolume "{name}" not found')
        labels = volume["metadata"].get("labels") or {}
        listed = [(key, labels[key].split("__")) for key in LABELS if key in labels]
        places += [(key, values) for key, values in listed if all(values)]
    return places
