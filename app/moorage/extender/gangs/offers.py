"""What kube-scheduler has offered to a gang's members of one shape."""

import math
import time

import numpy as np

from moorage.cluster.columns import Rows
from moorage.cluster.state import Cluster
from moorage.framework.cycle import filter_nodes
from moorage.framework.profile import Profile
from moorage.sdk import Pod

# kube-scheduler's sample is never smaller than this, so a smaller offer has all that it passes.
_LEAST_SAMPLE = 100
_SAMPLES_SECONDS = 5.0


class Offers:
    """The nodes that were offered lately, and those that only kube-scheduler refuses.

    A node that both refuse is neither: it may yet be planned, once it has room.
    """

    def __init__(self) -> None:
        self.at = -math.inf
        """When the last offer came."""
        self.vetoed: frozenset[str] = frozenset()
        self._offered_at, self._since = np.zeros(0), math.inf
        self._numbering: object = None
        self._judged: object = None

    def note(self, rows: Rows, cluster: Cluster, *, is_whole: bool) -> None:
        """Take an offer. One that is not whole was for the pod's nominated node alone."""
        table, self.at = cluster.table, time.monotonic()
        if self._numbering is not table.numbering:
            self._numbering, self._offered_at = table.numbering, np.zeros(0)
        if missing := len(table.nodes) - len(self._offered_at):
            self._offered_at = np.append(self._offered_at, np.full(missing, -math.inf))
        self._offered_at[rows] = self.at
        if is_whole:
            self._since = self.at - (_SAMPLES_SECONDS if len(rows) >= _LEAST_SAMPLE else 0)

    def has(self, name: str, cluster: Cluster) -> bool:
        """Whether a node is among those offered lately."""
        row = cluster.table.row_of.get(name, len(self._offered_at))
        is_known = self._numbering is cluster.table.numbering and row < len(self._offered_at)
        return is_known and bool(self._offered_at[row] >= self._since)

    def find_vetoes(self, profile: Profile, cluster: Cluster, pod: Pod) -> bool:
        """Compare the offer just taken with Moorage's own filters. Return whether that is news."""
        others = np.flatnonzero(self._offered_at < self._since)
        if (judged := (cluster.version, others.tobytes())) == self._judged:
            return False
        self._judged, before, self.vetoed = judged, self.vetoed, frozenset()
        if len(others):
            filtered = filter_nodes(profile, cluster, pod, others)
            self.vetoed = frozenset(filtered.nodes.names_at(filtered.passing.nonzero()[0]))
        return self.vetoed != before
