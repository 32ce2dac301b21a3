"""Counts of pods on each node, which are made once and then kept current by events."""

import copy
from collections.abc import Hashable, Iterable
from typing import Self

import numpy as np

from moorage.cluster.columns import Array, frozen
from moorage.cluster.pod_query import PodQuery, pod_tags
from moorage.cluster.selector_index import ClauseTrie
from moorage.kube.pod import Pod
from moorage.kube.selectors import Labels

NO_ROW = -1
"""The row of a pod whose node is not known."""

_MOST_BYTES = 32 * 2**20
_ONE = np.int32(1)


class PodCounts:
    """The most recently used counts, by what they count. Arrays are replaced, never changed."""

    def __init__(self) -> None:
        self._counts: dict[Hashable, Array] = {}
        self._queries: ClauseTrie[PodQuery] = ClauseTrie()
        """Those of the things counted that are queries, to find the ones that a pod affects."""
        self._last_found: tuple[object, list[PodQuery]] = (None, [])
        """What `queries_selecting` was last asked and answered. Replicas come in runs."""

    def fork(self) -> Self:
        """Return an independent copy."""
        twin = copy.copy(self)
        twin._counts, twin._queries = self._counts.copy(), self._queries.fork()
        return twin

    def __bool__(self) -> bool:
        return bool(self._counts)

    def get(self, what: Hashable, size: int) -> Array | None:
        """Return the counts for a table of so many nodes, if they are kept."""
        if (counts := self._counts.pop(what, None)) is not None:
            if len(counts) != size:
                counts = frozen(_resized(counts, size))
            self._counts[what] = counts  # Last in the dict is most recently used.
        return counts

    def keep(self, what: Hashable, rows: Iterable[int], size: int) -> Array:
        """Count the pods at these rows, keep the result, and return it."""
        counts = np.zeros(size + 1, np.int32)  # The last is for NO_ROW.
        np.add.at(counts, np.fromiter(rows, np.intp), _ONE)
        if len(self._counts) * (counts.nbytes + 4096) > _MOST_BYTES:
            del self._counts[oldest := next(iter(self._counts))]
            if isinstance(oldest, PodQuery):
                self._queries.discard(oldest.clauses(), oldest)
        if isinstance(what, PodQuery):
            self._queries.add(what.clauses(), what)
        self._counts[what] = counts = frozen(counts[:size])
        self._last_found = (None, [])
        return counts

    def queries_selecting(self, pod: Pod, namespace_labels: Labels) -> list[PodQuery]:
        """Return the kept queries that count a pod, whose namespace has these labels."""
        asked = (pod.labels, pod.terminating, namespace_labels)
        if asked != self._last_found[0]:
            candidates = self._queries.candidates(pod_tags(pod.labels, namespace_labels))
            self._last_found = asked, [q for q in candidates if q.selects(pod, namespace_labels)]
        return self._last_found[1]

    def change(self, what: Hashable, row: int, by: int) -> None:
        """Add to the count at one row, if these counts are kept."""
        if (counts := self._counts.get(what)) is not None:
            counts = counts.copy() if row < len(counts) else _resized(counts, row + 1)
            counts[row] += by
            self._counts[what] = frozen(counts)


def _resized(counts: Array, size: int) -> Array:
    """Follow the nodes that came and went. No pod is counted at a row that has no node."""
    resized = np.zeros(size, counts.dtype)
    resized[: len(counts)] = counts[:size]
    return resized
