"""The nodes that a scale-down plan must keep, however much room there is elsewhere."""

from collections.abc import Hashable

from moorage.cluster.nodes import Nodes
from moorage.cluster.state import Cluster
from moorage.kube import kinds
from moorage.kube.node import Node
from moorage.kube.pod import Pod
from moorage.kube.selectors import node_selector
from moorage.kube.volumes import Claim
from moorage.simulation.nodes import must_move

_AUTOSCALER, _KARPENTER = "cluster-autoscaler.kubernetes.io", "karpenter.sh"
_SAFE, _SAFE_VOLUMES = f"{_AUTOSCALER}/safe-to-evict", f"{_AUTOSCALER}/safe-to-evict-local-volumes"
_NODE_MARKS = (
    (f"{_AUTOSCALER}/scale-down-disabled", "true"),
    (f"{_KARPENTER}/do-not-disrupt", "true"),
    (f"{_KARPENTER}/do-not-consolidate", "true"),
)
_POD_MARKS = (
    (_SAFE, "false"),
    (f"{_KARPENTER}/do-not-disrupt", "true"),
    (f"{_KARPENTER}/do-not-evict", "true"),
)
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


class Keeping:
    """Says why a node has to stay. It reads the volumes of only one of a revision's pods."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._local: dict[Hashable, list[str]] = {}

    def cause(self, node: Node) -> str | None:
        """Return what marks a node as one to keep, or which of its pods cannot move."""
        for key, value in _NODE_MARKS:
            if node.annotations.get(key) == value:
                return f"it has the annotation {key}={value}"
        if not node.labels.keys().isdisjoint(_CONTROL_PLANE):
            return "it is part of the control plane"
        for pod in sorted(node.pods, key=lambda pod: pod.key):
            if must_move(pod) and (cause := self._pins(pod)):
                return f"the pod {pod.key} {cause}"
        return None

    def _pins(self, pod: Pod) -> str | None:
        annotations = pod.annotations
        for key, value in _POD_MARKS:
            if annotations.get(key) == value:
                return f"has the annotation {key}={value}"
        if not (pod.owner or pod.spec_hash):
            return "has no controller to make it again"
        if claim := next(filter(self._is_on_one_node, pod.claims), None):
            return f"uses the claim {claim.key}, whose volume no other node can reach"
        if annotations.get(_SAFE) == "true":
            return None
        if (kind := likeness(pod)) not in self._local:
            self._local[kind] = _local_volumes(pod)
        waived = {each.strip() for each in annotations.get(_SAFE_VOLUMES, "").split(",")}
        kept = next((name for name in self._local[kind] if name not in waived), None)
        return None if kept is None else f'has data on the node, in the volume "{kept}"'

    def _is_on_one_node(self, claim: Claim) -> bool:
        """An ephemeral claim is made anew with its pod."""
        stored = None if claim.ephemeral else self._cluster.get(kinds.CLAIM, claim.key)
        volume = stored and self._cluster.get(kinds.VOLUME, stored["spec"].get("volumeName") or "")
        if not (
            volume and (required := (volume["spec"].get("nodeAffinity") or {}).get("required"))
        ):
            return False
        return int(Nodes(self._cluster).matching_any(node_selector(required)).sum()) <= 1


def likeness(pod: Pod) -> Hashable:
    """Return what a running pod shares with those that were made from the same template."""
    if not (pod.spec_hash or (pod.owner and pod.owner.kind in ("ReplicaSet", "Job"))):
        return pod.key
    return pod.namespace, pod.spec_hash or pod.owner, *pod.labels.items(), *pod.requests.items()


def _local_volumes(pod: Pod) -> list[str]:
    return [
        volume.get("name") or ""
        for volume in pod.spec.get("volumes") or ()
        if "hostPath" in volume
        or ("emptyDir" in volume and (volume["emptyDir"] or {}).get("medium") != "Memory")
    ]
