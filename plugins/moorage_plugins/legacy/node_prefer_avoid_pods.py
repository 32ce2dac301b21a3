"""The NodePreferAvoidPods plugin, which reads a node's `preferAvoidPods` annotation."""

import json

import numpy as np

from moorage.sdk import MAX_SCORE, CycleState, Ints, Node, Nodes, Plugin, Pod, ReplicaScope

ANNOTATION = "scheduler.alpha.kubernetes.io/preferAvoidPods"


class NodePreferAvoidPods(Plugin):
    """Avoids nodes whose annotation names the pod's ReplicaSet or ReplicationController."""

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.NODES

    def score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        owner = pod.controller or {}
        if owner.get("kind") not in ("ReplicationController", "ReplicaSet"):
            return np.full(len(nodes), MAX_SCORE)
        signature = (owner["kind"], owner.get("uid"))
        avoided = nodes.codes(ANNOTATION, _avoided).map(lambda listed: signature in (listed or ()))
        return np.where(avoided, 0, MAX_SCORE)


def _avoided(node: Node) -> frozenset[tuple[str, str]] | None:
    try:
        entries = json.loads(node.annotations[ANNOTATION])["preferAvoidPods"]
        owners = [entry["podSignature"]["podController"] for entry in entries]
        return frozenset((owner["kind"], owner["uid"]) for owner in owners)
    except (KeyError, TypeError, ValueError):  # An annotation that cannot be read avoids nothing.
        return None
