"""The NodeDeclaredFeatures plugin, and which of a kubelet's features a pod needs."""

from collections.abc import Iterator

from moorage.sdk import (
    SKIP,
    Codes,
    CycleState,
    Detail,
    Node,
    Nodes,
    Plugin,
    Pod,
    Refusal,
    ReplicaScope,
    Skip,
)


class NodeDeclaredFeatures(Plugin):
    """Refuses nodes whose `status.declaredFeatures` lack a feature that the pod's spec uses."""

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.NODES

    def pre_filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | None:
        return None if any(self._needed_by(pod)) else SKIP

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Refusal:
        needed = frozenset(self._needed_by(pod))
        lacking = _declared(nodes).map(lambda declared: bool(needed.difference(declared or ())))
        return Refusal("node(s) didn't match Pod's required features", lacking, resolvable=False)

    def refusal_detail(self, state: CycleState, pod: Pod, nodes: Nodes, reason: str) -> Detail:
        """Name the features that the node does not declare."""
        needed, declared = frozenset(self._needed_by(pod)), _declared(nodes)

        def text(code: int) -> str:
            missing = sorted(needed.difference(declared.values[code] or ()))
            return f"the node does not declare {' or '.join(missing)}" if missing else ""

        return Detail(declared.codes, text)

    def _needed_by(self, pod: Pod) -> Iterator[str]:
        spec = pod.spec
        if spec.get("hostNetwork") and spec.get("hostUsers") is False:
            yield "UserNamespacesHostNetworkSupport"
        for container in (*spec["containers"], *(spec.get("initContainers") or ())):
            for rule in container.get("restartPolicyRules") or ():
                if rule.get("action") == "RestartAllContainers":
                    yield "RestartAllContainersOnContainerExits"
            for mount in container.get("volumeMounts") or ():
                if mount.get("bindMountOptions") and self.features.bind_mount_options:
                    yield "VolumeBindMountOptions"


def _declared(nodes: Nodes) -> Codes[frozenset[str]]:
    def of(node: Node) -> frozenset[str]:
        return frozenset(node.manifest["status"].get("declaredFeatures") or ())

    return nodes.codes("declared features", of)
