"""The pods that are on nodes, by their labels and by what they use, and counts of them per node."""

import copy
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from typing import NamedTuple, Self, TypeAlias

from moorage.cluster.columns import Array, frozen
from moorage.cluster.forkable import ForkMap, Postings
from moorage.cluster.pod_counts import NO_ROW, PodCounts
from moorage.cluster.pod_query import (
    NAMESPACE_NAME,
    PodQuery,
    namespace_tag,
    pod_tags,
    signed_parts,
)
from moorage.cluster.selector_index import Clause, ClauseTrie, Tag
from moorage.kube.affinity import PodAffinityTerm
from moorage.kube.pod import HostPort, Pod
from moorage.kube.selectors import Labels
from moorage.kube.volumes import Claim, Disk, HeldVolume, held_volumes

Use: TypeAlias = HostPort | Claim | Disk | HeldVolume | PodAffinityTerm
"""Something that a pod has. A HostPort whose ip is empty stands for that port on any address."""

TermEffect: TypeAlias = tuple[str, bool, int | None]
"""What an affinity term does to the pods that it selects: its `topology_key`, `anti`, `weight`."""

_LabelSet: TypeAlias = tuple[str, bool, frozenset[tuple[str, str]]]


class _TermPart(NamedTuple):
    """One of the `signed_parts` of an affinity term. Many terms may have it in common."""

    sign: int
    pods: PodQuery
    effect: TermEffect


class PodIndex:
    """Finds the pods that a selector matches, and the affinity terms that match a pod.

    Replicas share a label set, so a selector is tried once for all of them. Each pod is filed
    with its node's row, so that counting reads no pod.
    """

    def __init__(self) -> None:
        self._namespaces: ForkMap[str, Labels] = ForkMap()
        self._replicas: Postings[_LabelSet, Pod, int] = Postings()
        self._label_sets: Postings[Tag, _LabelSet, None] = Postings()
        self._users: Postings[Use, Pod, int] = Postings()
        self._terms: Postings[_TermPart, PodAffinityTerm, None] = Postings()
        self._term_parts: ClauseTrie[_TermPart] = ClauseTrie()
        self._counts = PodCounts()
        self._shares_counts = False

    def fork(self) -> Self:
        """Return an independent copy, at a cost that does not depend on the number of pods."""
        # Until a side's pods change, what either counts suits both, and so outlives a what-if.
        self._shares_counts = True
        twin = copy.copy(self)
        twin._namespaces, twin._users = self._namespaces.fork(), self._users.fork()
        twin._replicas, twin._label_sets = self._replicas.fork(), self._label_sets.fork()
        twin._terms, twin._term_parts = self._terms.fork(), self._term_parts.fork()
        return twin

    def add(self, pod: Pod, row: int) -> None:
        """File a pod that is on the node at this row."""
        label_set, uses = _label_set(pod), _uses(pod)
        if self._replicas.add(label_set, pod, row):
            for tag in self._tags(pod):
                self._label_sets.add(tag, label_set, None)
        for use in uses:
            if self._users.add(use, pod, row) and isinstance(use, PodAffinityTerm):
                for part in _parts(use):
                    if self._terms.add(part, use, None):
                        self._term_parts.add(part.pods.clauses(), part)
        self._recount(pod, uses, row, 1)

    def remove(self, pod: Pod, row: int) -> None:
        """Take out a pod that is filed at this row."""
        label_set, uses = _label_set(pod), _uses(pod)
        if self._replicas.discard(label_set, pod):
            for tag in self._tags(pod):
                self._label_sets.discard(tag, label_set)
        for use in uses:
            if self._users.discard(use, pod) and isinstance(use, PodAffinityTerm):
                for part in _parts(use):
                    if self._terms.discard(part, use):
                        self._term_parts.discard(part.pods.clauses(), part)
        self._recount(pod, uses, row, -1)

    def renumber(self, pods: Iterable[Pod], row: int) -> None:
        """Move these pods to another row, because their node has come, gone or moved."""
        for pod in pods:
            label_set, uses = _label_set(pod), _uses(pod)
            self._recount(pod, uses, self._replicas.get(label_set)[pod], -1)
            self._replicas.add(label_set, pod, row)
            for use in uses:
                self._users.add(use, pod, row)
            self._recount(pod, uses, row, 1)

    def label_namespace(self, name: str, labels: Labels) -> None:
        """File a namespace's pods under its new labels, which include the one with its name."""
        before = self._namespace_labels(name)
        if labels == before:
            return
        if labels.keys() == {NAMESPACE_NAME}:
            del self._namespaces[name]
        else:
            self._namespaces[name] = labels
        old, new = set(pod_tags({}, before)), set(pod_tags({}, labels))
        label_sets = list(self._label_sets.get(namespace_tag(name)))
        for label_set in label_sets:
            for tag in old - new:
                self._label_sets.discard(tag, label_set)
            for tag in new - old:
                self._label_sets.add(tag, label_set, None)
        if label_sets:
            self._counts, self._shares_counts = PodCounts(), False

    def using(self, use: Use) -> Iterable[Pod]:
        """Return the pods that have this port, claim, disk or affinity term."""
        return self._users.get(use).keys()

    def select(self, query: PodQuery) -> Iterator[Mapping[Pod, int]]:
        """Yield the matching pods with their rows, in groups."""
        for label_set in self._candidates(query.clauses()):
            replicas = self._replicas.get(label_set)
            pod = next(iter(replicas))
            if query.selects(pod, self._namespace_labels(pod.namespace)):
                yield replicas

    def count(self, what: PodQuery | Use, size: int) -> Array:
        """Return the number of such pods on each of `size` nodes."""
        if not isinstance(what, PodQuery):
            return self._counted(what, size)
        if (counts := self._counts.get(what, size)) is not None:  # It was its own only part.
            return counts
        (_, broadest), *others = signed_parts(what)
        counts = self._counted(broadest, size)
        for sign, part in others:
            counts = frozen(counts + sign * self._counted(part, size))
        return counts

    def terms_selecting(self, pod: Pod) -> list[PodAffinityTerm]:
        """Return the distinct affinity terms that select a pod."""
        terms = {term for part in self._parts_selecting(pod) for term in self._terms.get(part)}
        labels = self._namespace_labels(pod.namespace)
        return [term for term in terms if term.pods.matches(pod.labels, pod.namespace, labels)]

    def count_terms_selecting(self, pod: Pod, size: int) -> dict[TermEffect, Array]:
        """Return, by effect, how many terms of the pods on each of `size` nodes select a pod."""
        totals: dict[TermEffect, Array] = {}
        for part in self._parts_selecting(pod):
            counts = self._counted(part, size)
            if part.sign < 0:
                counts = -counts
            totals[part.effect] = totals[part.effect] + counts if part.effect in totals else counts
        return totals

    def _namespace_labels(self, name: str) -> Labels:
        return self._namespaces.get(name) or {NAMESPACE_NAME: name}

    def _tags(self, pod: Pod) -> list[Tag]:
        return pod_tags(pod.labels, self._namespace_labels(pod.namespace))

    def _candidates(self, clauses: list[Clause]) -> Iterable[_LabelSet]:
        """Return the label sets that meet the rarest clause, and every clause of a single tag."""
        if not clauses:
            return self._replicas
        postings = [[self._label_sets.get(tag) for tag in clause] for clause in clauses]
        rarest, *others = sorted(postings, key=lambda each: sum(map(len, each)))
        found: Collection[_LabelSet] = set().union(*rarest)
        for each in others:
            if len(each) == 1:
                found = [label_set for label_set in found if label_set in each[0]]
        return found

    def _parts_selecting(self, pod: Pod) -> list[_TermPart]:
        if not self._term_parts:
            return []
        labels = self._namespace_labels(pod.namespace)
        candidates = self._term_parts.candidates(pod_tags(pod.labels, labels))
        return [part for part in candidates if part.pods.selects(pod, labels)]

    def _counted(self, what: PodQuery | _TermPart | Use, size: int) -> Array:
        if (counts := self._counts.get(what, size)) is not None:
            return counts
        groups: Iterable[Mapping[Pod, int]]
        if isinstance(what, PodQuery):
            groups = self.select(what)
        elif isinstance(what, _TermPart):
            groups = map(self._users.get, self._terms.get(what))
        else:
            groups = [self._users.get(what)]
        return self._counts.keep(what, chain.from_iterable(each.values() for each in groups), size)

    def _recount(self, pod: Pod, uses: set[Use], row: int, by: int) -> None:
        if row == NO_ROW:
            return
        if self._shares_counts:
            self._counts, self._shares_counts = self._counts.fork(), False
        if not self._counts:
            return
        affected: list[Hashable] = [*uses]
        for term in pod.affinity_terms:
            affected += _parts(term)
        affected += self._counts.queries_selecting(pod, self._namespace_labels(pod.namespace))
        for what in affected:
            self._counts.change(what, row, by)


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


@lru_cache(maxsize=1024)
def _parts(term: PodAffinityTerm) -> tuple[_TermPart, ...]:
    effect = term.topology_key, term.anti, term.weight
    return tuple(_TermPart(*part, effect) for part in signed_parts(PodQuery((term.pods,))))
