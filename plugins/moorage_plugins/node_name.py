"""The NodeName plugin, which applies a pod's `spec.nodeName`."""

from moorage.sdk import CycleState, Nodes, Only, Plugin, Pod, Refusal, ReplicaScope


class NodeName(Plugin):
    """Keeps a pod that names its node to that node."""

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.NODES

    def pre_filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Only | None:
        return Only(frozenset([pod.node_name])) if pod.node_name else None

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Refusal | None:
        if not pod.node_name:
            return None
        others = ~nodes.named(pod.node_name)
        return Refusal("node(s) didn't match the requested node name", others, resolvable=False)

    def refusal_detail(self, state: CycleState, pod: Pod, nodes: Nodes, reason: str) -> str:
        """Name the node that the pod asks for."""
        missing = "" if state.cluster.node(pod.node_name) else ", which does not exist"
        return f"its nodeName is {pod.node_name}{missing}"
