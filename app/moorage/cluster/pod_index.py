"""The pods that are on nodes, by their labels and by what they use, and counts of them per node."""

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from moorage.cluster.columns import Array, frozen
from moorage.cluster.forkable import Postings
from moorage.cluster.selector_index import SelectorIndex
from moorage.kube.affinity import PodAffinityTerm
from moorage.kube.pod import HostPort, Pod
from moorage.kube.selectors import Labels, PodSelector
from moorage.kube.volumes import Claim, Disk, HeldVolume, held_volumes

Use: TypeAlias = HostPort | Claim | Disk | HeldVolume | PodAffinityTerm
"""Something that a pod has. A HostPort whose ip is empty stands for that port on any address."""

NamespaceLabels: TypeAlias = Callable[[str], Labels]
_LabelSet: TypeAlias = tuple[str, bool, frozenset[tuple[str, str]]]

NO_ROW = -1
"""For a pod whose node is not known."""
_COUNT_BYTES = 32 * 2**20
_ONE = np.int32(1)


class PodQuery(NamedTuple):
    """Pods that match every selector."""

    selectors: tuple[PodSelector, ...]
    terminating: bool = True

    def selects(self, pod: Pod, namespace_labels: NamespaceLabels) -> bool:
        labels = namespace_labels(pod.namespace)
        for selector in self.selectors:
            if not selector.matches(pod.labels, pod.namespace, labels):
                return False
        return self.terminating or not pod.terminating


class PodIndex:
    """Replicas share a label set, so a selector is tried once for all of them.

    Each pod is filed with its node's row, so that counting reads no pod.
    """

    def __init__(self) -> None:
        self._replicas: Postings[_LabelSet, Pod, int] = Postings()
        self._label_sets: Postings[tuple[str, str] | None, _LabelSet, None] = Postings()
        self._users: Postings[Use, Pod, int] = Postings()
        self._terms: SelectorIndex[PodAffinityTerm] = SelectorIndex()
        self._counts: dict[Hashable, Array] = {}
        self._counted: SelectorIndex[PodQuery] = SelectorIndex()

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._replicas, twin._label_sets = self._replicas.fork(), self._label_sets.fork()
        twin._users, twin._terms = self._users.fork(), self._terms.fork()
        twin._counts, twin._counted = self._counts.copy(), self._counted.fork()
        return twin

    def add(self, pod: Pod, row: int, namespace_labels: NamespaceLabels) -> None:
        label_set, uses = _label_set(pod), _uses(pod)
        if self._replicas.add(label_set, pod, row):
            for label in (None, *pod.labels.items()):
                self._label_sets.add(label, label_set, None)
        for use in uses:
            if self._users.add(use, pod, row) and isinstance(use, PodAffinityTerm):
                self._terms.add(use.pods.labels, use)
        if self._counts and row != NO_ROW:
            self._recount(pod, uses, row, 1, namespace_labels)

    def remove(self, pod: Pod, row: int, namespace_labels: NamespaceLabels) -> None:
        label_set, uses = _label_set(pod), _uses(pod)
        if self._replicas.discard(label_set, pod):
            for label in (None, *pod.labels.items()):
                self._label_sets.discard(label, label_set)
        for use in uses:
            if self._users.discard(use, pod) and isinstance(use, PodAffinityTerm):
                self._terms.discard(use.pods.labels, use)
        if self._counts and row != NO_ROW:
            self._recount(pod, uses, row, -1, namespace_labels)

    def renumber(self, pods: Iterable[Pod], row: int) -> None:
        """Take note that the node of these pods has come, gone or moved."""
        self.forget_counts()
        for pod in pods:
            self._replicas.add(_label_set(pod), pod, row)
            for use in _uses(pod):
                self._users.add(use, pod, row)

    def using(self, use: Use) -> Iterable[Pod]:
        return self._users.get(use).keys()

    def terms_selecting(self, pod: Pod, namespace_labels: NamespaceLabels) -> list[PodAffinityTerm]:
        if not (terms := self._terms.matching(pod.labels)):
            return terms
        labels = namespace_labels(pod.namespace)
        return [term for term in terms if term.pods.covers(pod.namespace, labels)]

    def select(
        self, query: PodQuery, namespace_labels: NamespaceLabels
    ) -> Iterator[Mapping[Pod, int]]:
        """Yield the matching pods with their rows, in groups."""
        anchors = query.selectors[0].labels.anchors()
        for label in [None] if anchors is None else anchors:
            for label_set in self._label_sets.get(label):
                replicas = self._replicas.get(label_set)
                if query.selects(next(iter(replicas)), namespace_labels):
                    yield replicas

    def count(self, what: PodQuery | Use, size: int, namespace_labels: NamespaceLabels) -> Array:
        """Return the number of such pods on each node. Events keep it current from then on."""
        counts = self._counts.pop(what, None)
        if counts is None:
            rows: Iterable[int]
            if isinstance(what, PodQuery):
                groups = self.select(what, namespace_labels)
                rows = chain.from_iterable([group.values() for group in groups])
                self._counted.add(what.selectors[0].labels, what)
            else:
                rows = self._users.get(what).values()
            counts = np.zeros(size + 1, np.int32)  # The last is for NO_ROW.
            np.add.at(counts, np.fromiter(rows, np.intp), _ONE)
            counts = frozen(counts[:size])
            if len(self._counts) * (counts.nbytes + 4096) > _COUNT_BYTES:
                self._forget(next(iter(self._counts)))
        self._counts[what] = counts  # Last in the dict is most recently used.
        return counts

    def forget_counts(self) -> None:
        if self._counts:
            self._counts, self._counted = {}, SelectorIndex()

    def _forget(self, what: Hashable) -> None:
        del self._counts[what]
        if isinstance(what, PodQuery):
            self._counted.discard(what.selectors[0].labels, what)

    def _recount(
        self, pod: Pod, uses: set[Use], row: int, change: int, namespace_labels: NamespaceLabels
    ) -> None:
        candidates = self._counted.matching(pod.labels)
        queries = [query for query in candidates if query.selects(pod, namespace_labels)]
        for what in (*queries, *uses):
            if (counts := self._counts.get(what)) is not None:
                counts = counts.copy()
                counts[row] += change
                self._counts[what] = frozen(counts)


def _label_set(pod: Pod) -> _LabelSet:
    return pod.namespace, pod.terminating, frozenset(pod.labels.items())


def _uses(pod: Pod) -> set[Use]:
    uses: set[Use] = {*pod.affinity_terms, *pod.disks}
    for port in pod.host_ports:
        uses |= {port, port._replace(ip="")}
    if pod.claims:
        uses.update(pod.claims)
        uses.update(HeldVolume(name) for name in held_volumes(pod.annotations).values() if name)
    return uses
