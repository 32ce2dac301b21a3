"""The NodePorts plugin, which keeps apart pods that need the same `hostPort`."""

from collections.abc import Iterator

from moorage.sdk import SKIP, CycleState, Detail, Nodes, Plugin, Pod, Refusal, ReplicaScope, Skip
from moorage.sdk.kube import ANY_IP
from moorage_plugins.details import unmet

TAKEN = "node(s) didn't have free ports for the requested pod ports"


class NodePorts(Plugin):
    """Refuses nodes where a host port that the pod needs is in use."""

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.CLUSTER if pod.host_ports else ReplicaScope.NODES

    def pre_filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | None:
        return None if pod.host_ports else SKIP

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Iterator[Refusal]:
        for port in pod.host_ports:
            # The wildcard address clashes with every other, in both directions.
            for ip in [""] if port.ip == ANY_IP else [port.ip, ANY_IP]:
                yield Refusal(TAKEN, nodes.count_using(port._replace(ip=ip)) > 0)

    def refusal_detail(self, state: CycleState, pod: Pod, nodes: Nodes, reason: str) -> Detail:
        """Name the host ports that are taken."""
        taken = (
            (f"{port.port}/{port.protocol}", nodes.count_using(port._replace(ip=ip)) > 0)
            for port in pod.host_ports
            for ip in ([""] if port.ip == ANY_IP else [port.ip, ANY_IP])
        )
        return unmet(taken, nodes, "another pod has the host port {}")
