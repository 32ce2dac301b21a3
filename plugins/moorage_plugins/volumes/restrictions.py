"""The VolumeRestrictions plugin, and the disks that a node cannot mount twice."""

from collections.abc import Iterator

import numpy as np

from moorage.sdk import SKIP, CycleState, Nodes, Plugin, Pod, Refusal, ReplicaScope, Skip
from moorage.sdk.kube import kinds
from moorage_plugins.volumes.claims import hopeless, quoted

DISK_TAKEN = "node(s) had no available disk"
CLAIM_TAKEN = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod"
)
# For each type that cannot be mounted twice on a node, whether readers may still share it.
READERS_SHARE = {
    "awsElasticBlockStore": False,
    "gcePersistentDisk": True,
    "iscsi": True,
    "rbd": True,
}


class VolumeRestrictions(Plugin):
    """Keeps apart pods that cannot share a disk or a ReadWriteOncePod claim."""

    watches = (kinds.CLAIM,)

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.CLUSTER if pod.claims or pod.disks else ReplicaScope.NODES

    def pre_filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | Refusal | None:
        for claim in pod.claims:
            if not claim.ephemeral and not state.cluster.get(kinds.CLAIM, claim.key):
                return hopeless(f"{quoted(claim)} not found")
        return None if pod.claims or pod.disks else SKIP

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Iterator[Refusal]:
        clash = np.zeros(len(nodes), bool)
        for disk in pod.disks:
            if disk.type in READERS_SHARE:
                clash |= nodes.count_using(disk._replace(read_only=False)) > 0
                if not (disk.read_only and READERS_SHARE[disk.type]):
                    clash |= nodes.count_using(disk._replace(read_only=True)) > 0
        yield Refusal(DISK_TAKEN, clash)
        for claim in pod.claims:
            found = None if claim.ephemeral else state.cluster.get(kinds.CLAIM, claim.key)
            alone = found and "ReadWriteOncePod" in (found["spec"].get("accessModes") or ())
            if alone and nodes.everywhere.count_using(claim).any():
                yield Refusal(CLAIM_TAKEN, ~clash)

    def refusal_detail(self, state: CycleState, pod: Pod, nodes: Nodes, reason: str) -> str | None:
        """Name the ReadWriteOncePod claim, and the pod that has it."""
        for claim in pod.claims if reason == CLAIM_TAKEN else ():
            found = state.cluster.get(kinds.CLAIM, claim.key)
            if found and "ReadWriteOncePod" in (found["spec"].get("accessModes") or ()):
                for user in state.cluster.pods_using(claim):
                    return f"the claim {found['metadata']['name']} is in use by {user.key}"
        return None
