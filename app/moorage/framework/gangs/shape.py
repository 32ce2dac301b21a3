"""What makes two members of a gang interchangeable to kube-scheduler."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from moorage.cluster.state import ClusterView
from moorage.kube.pod import Pod


class Shape(NamedTuple):
    """All that kube-scheduler's filters read of a pod, but for its labels."""

    scheduler_name: str | None
    needs: Hashable

    @classmethod
    def of(cls, pod: Pod) -> "Shape":
        """Return a pod's shape. One with claims has its own, since they may not exist yet."""
        spec = pod.spec
        own = bool(spec.get("resourceClaims")) and pod.key
        rules = pod.constraints, pod.affinity_terms, bool(spec.get("schedulingGates"))
        room = frozenset(pod.requests.items()), pod.host_ports, pod.claims, pod.disks
        return cls(spec.get("schedulerName"), (own, pod.priority, rules, room))


def follows_another(pod: Pod, fellows: Sequence[Pod], cluster: ClusterView) -> bool:
    """Whether a pod requires affinity to one of some others, and so fits nowhere before it."""
    labels = cluster.namespace_labels(pod.namespace)
    return any(
        not term.pods.matches(pod.labels, pod.namespace, labels)
        and any(term.pods.matches(each.labels, each.namespace, labels) for each in fellows)
        for term in pod.affinity_terms
        if not (term.anti or term.weight)
    )
