"""A cluster that can be changed and scheduled on without touching the real state."""

from moorage.cluster.holds import Hold
from moorage.cluster.state import Cluster
from moorage.framework.cycle import Decision, choose, filter_one, hold_for
from moorage.framework.replicas import ReplicaScheduler
from moorage.simulation.placement import Placement


class Sandbox:
    """Reads the cluster that it was given, and forks it at the first change.

    So a question about one plain pod costs no fork.
    """

    def __init__(self, cluster: Cluster) -> None:
        self.start = cluster
        """The state before any change."""
        self.objects = cluster
        """The state for reading nodes and other objects. It may lack the last pod placed."""
        self._last_placed: Hold | None = None
        """It is put in the cluster only when something comes after it."""
        self._replicas = ReplicaScheduler()
        self._last_refusal: tuple[Decision, Placement] | None = None

    @property
    def cluster(self) -> Cluster:
        """The state as it has been left so far. It is for reading."""
        return self.writable() if self._last_placed else self.objects

    def writable(self) -> Cluster:
        """Return the state for changing. From here on, the real one's changes are not seen."""
        if self.objects is self.start:
            self.start = self.start.fork()
            self.objects = self.start.fork()
        if hold := self._last_placed:
            self._last_placed = None
            self.objects.hold(hold)
            self.objects.settle(hold)
        return self.objects

    def place(self, placement: Placement, to_come: int = 0) -> Decision:
        """Decide for a pod, and let it take its room. `to_come` counts its replicas that wait."""
        cluster = self.cluster
        if placement.is_recorded:  # A record has every plugin's scores.
            decision = placement.decide(cluster)
        else:
            decision = self._replicas.decide(placement.profile, cluster, placement.pod, to_come)
            last = self._last_refusal
            placement.take(decision, last[1] if last and last[0] is decision else None)
            self._last_refusal = None if decision.node else (decision, placement)
        self._hold(placement, decision, cluster)
        return decision

    def place_on(self, placement: Placement, node_name: str) -> None:
        """Like `place`, with one node to choose from."""
        cluster, profile, pod = self.cluster, placement.profile, placement.pod
        placement.take(
            decision := choose(profile, pod, filter_one(profile, cluster, pod, node_name), 1)
        )
        self._hold(placement, decision, cluster)

    def _hold(self, placement: Placement, decision: Decision, cluster: Cluster) -> None:
        if node := decision.node:
            state, pod = decision.filtered.state, placement.pod
            placement.hold = hold_for(placement.profile, cluster, state, pod, node)
            self._last_placed = placement.hold
