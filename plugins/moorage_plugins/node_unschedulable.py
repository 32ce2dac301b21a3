"""The NodeUnschedulable plugin, which respects `kubectl cordon`."""

from moorage.sdk import CycleState, Mask, Nodes, Plugin, Pod, Refusal, ReplicaScope
from moorage.sdk.kube import Taint

CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


class NodeUnschedulable(Plugin):
    """Keeps pods off cordoned nodes, unless they tolerate that."""

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.NODES

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Refusal | None:
        cordoned = nodes.remembered(_cordoned)
        if cordoned is None or CORDON.tolerated_by(pod.constraints.tolerations):
            return None
        return Refusal("node(s) were unschedulable", nodes.take(cordoned), resolvable=False)


def _cordoned(nodes: Nodes) -> Mask | None:
    cordoned = nodes.column("unschedulable", lambda node: node.unschedulable, bool)
    return cordoned if cordoned.any() else None
