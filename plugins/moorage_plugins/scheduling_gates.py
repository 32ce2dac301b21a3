"""The SchedulingGates plugin, which applies a pod's `spec.schedulingGates`."""

from moorage.sdk import Plugin, Pod, ReplicaScope


class SchedulingGates(Plugin):
    """Keeps a pod waiting until its scheduling gates are removed."""

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.NODES

    def pre_enqueue(self, pod: Pod) -> str | None:
        gates = pod.spec.get("schedulingGates")
        names = gates and " ".join(gate["name"] for gate in gates)
        return f"waiting for scheduling gates: [{names}]" if names else None
