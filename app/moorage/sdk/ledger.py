"""A plugin for anything that nodes have only so much of."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator

from moorage.cluster.columns import Ints
from moorage.cluster.nodes import Nodes
from moorage.cluster.state import ClusterView
from moorage.kube.node import Node
from moorage.kube.pod import Pod
from moorage.kube.quantity import MAX_AMOUNT
from moorage.sdk.plugin import CycleState, Plugin, Refusal

log = logging.getLogger("moorage.plugins")


class Ledger(Plugin, ABC):
    """A filter for anything that nodes have only so much of.

    Say what a node has and what a pod takes. What is left is worked out from the pods on each
    node, so holds, releases, restarts, what-ifs and preemption need nothing more.
    """

    reason = "node(s) have too little left"

    @abstractmethod
    def capacity(self, cluster: ClusterView, node: Node) -> int:
        """Return how much a node has.

        It is asked again when the node changes, or an object that it read from `cluster`.
        """

    @abstractmethod
    def takes(self, pod: Pod) -> int:
        """Return how much a pod takes. It must depend on the pod alone."""

    def free(self, nodes: Nodes) -> Ints:
        """Return what each node has left, for a subclass that also scores."""
        return nodes.column((self, "free"), lambda node: self._left(nodes.cluster, node), pods=True)

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Iterator[Refusal]:
        """Refuse the nodes that have less left than the pod takes."""
        if (wanted := self.takes(pod)) > 0:
            whole = nodes.column((self, "whole"), lambda node: self._whole(nodes.cluster, node))
            yield Refusal(self.reason, whole < wanted, resolvable=False)
            yield Refusal(self.reason, self.free(nodes) < wanted)

    def _whole(self, cluster: ClusterView, node: Node) -> int:
        try:
            return max(min(self.capacity(cluster, node), MAX_AMOUNT), 0)
        except Exception as error:
            return self._unreadable(node, error)

    def _left(self, cluster: ClusterView, node: Node) -> int:
        try:
            taken = sum(max(self.takes(pod), 0) for pod in node.pods)
        except Exception as error:
            return self._unreadable(node, error)
        return max(self._whole(cluster, node) - taken, 0)

    def _unreadable(self, node: Node, error: Exception) -> int:
        """One odd object closes its own node, not the whole cluster."""
        name = type(self).__name__
        log.warning('plugin "%s" counts node %s as full: %r', name, node.name, error)
        return 0
