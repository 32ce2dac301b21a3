"""The TaintToleration plugin, which weighs a node's taints against a pod's tolerations."""

import numpy as np

from moorage.sdk import (
    CycleState,
    Detail,
    Ints,
    Mask,
    Nodes,
    Plugin,
    Pod,
    Refusal,
    ReplicaScope,
    normalize,
)
from moorage.sdk.kube import Taint, Toleration, repel


class TaintToleration(Plugin):
    """Refuses nodes with taints that the pod does not tolerate, and avoids PreferNoSchedule."""

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.NODES

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Refusal | None:
        if (tainted := nodes.remembered(_repelling, pod.constraints.tolerations)) is None:
            return None
        return Refusal("node(s) had untolerated taint(s)", nodes.take(tainted), resolvable=False)

    def score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        return nodes.take(nodes.remembered(_objections, pod.constraints.tolerations))

    def normalize_score(self, state: CycleState, pod: Pod, scores: Ints) -> Ints:
        return normalize(scores, reverse=True)

    def refusal_detail(self, state: CycleState, pod: Pod, nodes: Nodes, reason: str) -> Detail:
        """Name the taints that keep the pod away."""
        taints = nodes.taints()

        def text(code: int) -> str:
            names = [
                f"{taint.key}{'=' if taint.value else ''}{taint.value}:{taint.effect}"
                for taint in taints.values[code] or ()
                if repel([taint], pod.constraints.tolerations)
            ]
            noun = "taints" if len(names) > 1 else "taint"
            return f"does not tolerate the {noun} {', '.join(names)}" if names else ""

        return Detail(taints.codes, text)


def _repelling(nodes: Nodes, tolerations: tuple[Toleration, ...]) -> Mask | None:
    tainted = nodes.taints().map(lambda taints: repel(taints or (), tolerations))
    return tainted if tainted.any() else None


def _objections(nodes: Nodes, tolerations: tuple[Toleration, ...]) -> Ints:
    def count(taints: tuple[Taint, ...] | None) -> int:
        soft = (taint for taint in taints or () if taint.effect == "PreferNoSchedule")
        return sum(not taint.tolerated_by(tolerations) for taint in soft)

    return nodes.taints().map(count, np.int64)
