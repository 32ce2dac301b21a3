"""Members of a gang, put one after another on a fork."""

from collections.abc import Mapping, Sequence

import numpy as np

from moorage.cluster.columns import Rows
from moorage.cluster.holds import Hold
from moorage.cluster.state import Cluster
from moorage.framework.cycle import Filtered, choose, filter_nodes, filter_one, hold_for
from moorage.framework.pacing import TimeSlice
from moorage.framework.profile import Profile
from moorage.sdk import Nodes, Pod, Selector

Vetoes = Mapping[str, frozenset[str]]
"""By the key of a pod, the nodes that kube-scheduler refuses it for reasons of its own."""

_VETOED = "node(s) were not offered by kube-scheduler"


class Attempt:
    """One try at placing some pods within a domain. The profile's filters judge every step."""

    def __init__(
        self, profile: Profile, cluster: Cluster, domain: Selector, vetoes: Vetoes
    ) -> None:
        self.profile, self.domain, self._vetoes = profile, domain, vetoes
        self.rows = rows_in(domain, cluster)
        self.cluster = cluster.fork()
        self.holds: list[Hold] = []
        self.victims: list[Pod] = []
        """The pods that were taken away to make room."""
        self.refusal = ""
        """The first pod that found no node, and why."""
        self.time_slice = TimeSlice()
        self._allowed: dict[frozenset[str], Rows] = {}

    @property
    def nodes(self) -> Nodes:
        """The domain's nodes, as they are now."""
        return Nodes(self.cluster, self.rows)

    def filter(self, pod: Pod) -> Filtered:
        """Filter the domain's nodes for a pod."""
        filtered = filter_nodes(self.profile, self.cluster, pod, self.rows)
        if vetoed := self._vetoes.get(pod.key):
            if vetoed not in self._allowed:
                self._allowed[vetoed] = self.nodes.named(*vetoed).nonzero()[0]
            at = self._allowed[vetoed]
            filtered.refuse("kube-scheduler", _VETOED, at[filtered.passing[at]])
        return filtered

    def fits(self, pod: Pod, node_name: str) -> bool:
        """Whether a pod passes on one node."""
        if node_name in self._vetoes.get(pod.key, ()):
            return False
        return bool(filter_one(self.profile, self.cluster, pod, node_name).passing[0])

    def put(self, pod: Pod, node_name: str) -> bool:
        """Hold a pod on one node, and return True, if it passes there."""
        if not self.cluster.node(node_name):
            return False
        filtered = filter_one(self.profile, self.cluster, pod, node_name)
        if filtered.passing[0]:
            self._hold(hold_for(self.profile, self.cluster, filtered.state, pod, filtered.nodes[0]))
        return bool(filtered.passing[0])

    def put_best(self, pod: Pod, filtered: Filtered) -> bool:
        """Hold a pod on the passing node with the best score, and return whether there is one."""
        if node := choose(self.profile, pod, filtered, 1).node:
            self._hold(hold_for(self.profile, self.cluster, filtered.state, pod, node))
        elif not self.refusal:
            self.refusal = f"for {pod.name}, {filtered.message()}"
        return node is not None

    async def put_in_turn(self, pods: Sequence[Pod], enough: int = 0) -> None:
        """Hold each pod that finds a node. Stop once there cannot be `enough` holds."""
        for left, pod in zip(range(len(pods), 0, -1), pods, strict=True):
            await self.time_slice.yield_if_spent()
            if len(self.holds) + left < enough:
                return
            self.put_best(pod, self.filter(pod))

    def undo(self, keep: int) -> None:
        """Release all but the first so many holds."""
        while len(self.holds) > keep:
            self.cluster.release(self.holds.pop())

    def _hold(self, hold: Hold) -> None:
        self.cluster.hold(hold)
        self.holds.append(hold)


def rows_in(domain: Selector, cluster: Cluster) -> Rows | None:
    """Return the rows of a domain's nodes, or None if it is the whole cluster."""
    return np.flatnonzero(Nodes(cluster).matching(domain)) if domain.requirements else None
