"""The nodes that an extender call offers, and finding them in the state."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from moorage.cluster.columns import Rows
from moorage.cluster.state import Cluster
from moorage.sdk import Node, Nodes
from moorage.stores.interfaces import Health

_MOST_MISSING = 100_000


class CandidateRows(NamedTuple):
    """Offered nodes as rows of a state. They hold only until the next `await`."""

    cluster: Cluster
    rows: Rows
    unknown: list[str]
    """The names that the state does not have."""


class WholeNodes(NamedTuple):
    """Offered nodes as kube-scheduler sends them with `nodeCacheCapable: false`."""

    nodes: list[Node]


Candidates: TypeAlias = list[str] | WholeNodes | CandidateRows
"""The nodes of one call: names, whole nodes, or rows that were found while reading its body."""


class CandidateFinder:
    """Finds offered nodes in the state, and lets the watch catch up with one that is new."""

    def __init__(self, cluster: Cluster, health: Callable[[], Health], patience: float) -> None:
        """`patience` is how many seconds a call may wait for a node."""
        self._cluster, self._health, self._patience = cluster, health, patience
        self._missing: set[str] = set()

    async def find(self, candidates: Candidates) -> CandidateRows:
        """Return the rows of the offered nodes, or raise NotReady."""
        self._health().require_ready()
        found = rows_of(candidates, self._cluster)
        if self._patience and not self._missing.issuperset(found.unknown):
            await self._wait_for(set(found.unknown) - self._missing)
            found = rows_of(candidates, self._cluster)
        return found

    async def _wait_for(self, names: set[str]) -> None:
        until = time.monotonic() + self._patience
        while names and time.monotonic() < until:
            await asyncio.sleep(0.01)
            names = {name for name in names if not self._cluster.node(name)}
        # Every pod queues behind this call, so wait only once for a node that never comes.
        self._missing = names | (self._missing if len(self._missing) < _MOST_MISSING else set())


def lasting(candidates: Candidates) -> Candidates:
    """Return the offered nodes in a form that outlasts an `await`, as rows may be renumbered."""
    if not isinstance(candidates, CandidateRows):
        return candidates
    return Nodes(candidates.cluster).names_at(candidates.rows) + candidates.unknown


def rows_of(candidates: Candidates, cluster: Cluster) -> CandidateRows:
    """Return the rows of the offered nodes as the state is now."""
    if isinstance(candidates, CandidateRows):
        return candidates
    if isinstance(candidates, WholeNodes):
        cluster = _as_sent(candidates.nodes, cluster)
        candidates = [node.name for node in candidates.nodes]
    row_of = cluster.table.row_of
    rows = [row_of[name] for name in candidates if name in row_of]
    unknown = [n for n in candidates if n not in row_of] if len(rows) < len(candidates) else []
    return CandidateRows(cluster, np.array(rows, np.intp), unknown)


def _as_sent(nodes: list[Node], cluster: Cluster) -> Cluster:
    """Judge nodes as sent, on a fork, where each carries the pods of its name."""
    changed = [n for n in nodes if not ((known := cluster.node(n.name)) and known.json == n.json)]
    if changed:
        cluster = cluster.fork()
        for node in nodes:  # All of them, so that of two with one name the last counts.
            cluster.put_node(node)
    return cluster
