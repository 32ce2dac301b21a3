"""The InterPodAffinity plugin, which applies `podAffinity` and `podAntiAffinity`."""

from collections.abc import Iterator
from functools import reduce
from typing import TypeAlias

import numpy as np
from pydantic import Field

from moorage.sdk import (
    MAX_SCORE,
    SKIP,
    CycleState,
    Detail,
    Ints,
    Mask,
    Nodes,
    Plugin,
    PluginArgs,
    Pod,
    Refusal,
    ReplicaScope,
    Selector,
    Skip,
)
from moorage.sdk.kube import PodAffinityTerm, Toleration, kinds, repel
from moorage_plugins.details import selector_text, unmet

AFFINITY = "node(s) didn't match pod affinity rules"
ANTI_AFFINITY = "node(s) didn't match pod anti-affinity rules"
THEIR_ANTI_AFFINITY = "node(s) didn't satisfy existing pods anti-affinity rules"

_TermCounts: TypeAlias = dict[tuple[str, bool, int | None], Ints]
"""How many terms on each node select a pod, by their `(topology_key, anti, weight)`."""


class InterPodAffinity(Plugin):
    """Keeps a pod near some pods and away from others, by its own terms and by theirs."""

    class Args(PluginArgs):
        hard_pod_affinity_weight: int = Field(1, ge=0, le=100)
        ignore_preferred_terms_of_existing_pods: bool = False

    args: Args
    watches = (kinds.NAMESPACE,)

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.CLUSTER

    def pre_filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | None:
        theirs = state.once(_their_terms, pod, nodes)
        if not (theirs or pod.affinity_terms):
            return SKIP
        own = any(term.weight is None for term in pod.affinity_terms)
        return None if own or _repelling(theirs) else SKIP

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Iterator[Refusal]:
        own = _own_terms(pod)
        passing = _near_company(_required(own, anti=False), pod, nodes)
        yield Refusal(AFFINITY, ~passing, resolvable=False)
        for term in _required(own, anti=True):
            counts = nodes.everywhere.count(term.pods)
            clash = passing & _any_in_domain(counts, term.topology_key, nodes)
            passing ^= clash
            yield Refusal(ANTI_AFFINITY, clash)
        for key, counts in _repelling(state.once(_their_terms, pod, nodes)):
            yield Refusal(THEIR_ANTI_AFFINITY, passing & _any_in_domain(counts, key, nodes))

    def pre_score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | None:
        theirs = state.once(_their_terms, pod, nodes)
        if not (theirs or pod.affinity_terms):
            return SKIP
        return None if state.once(self._pulls, state, pod, nodes) else SKIP

    def score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        pulls = state.once(self._pulls, state, pod, nodes).items()
        by_key = [pull.take(nodes.label(key).codes, mode="clip") for key, pull in pulls]
        return reduce(np.add, by_key) if by_key else np.zeros(len(nodes), np.int64)

    def normalize_score(self, state: CycleState, pod: Pod, scores: Ints) -> Ints:
        above_lowest: Ints = scores - scores.min()
        if not (span := int(above_lowest.max())):
            return above_lowest
        # Dividing first loses a point now and then (29 of 100 gives 28), as kube-scheduler does.
        shares = above_lowest / span
        shares *= MAX_SCORE
        return shares.astype(np.int64)

    def refusal_detail(
        self, state: CycleState, pod: Pod, nodes: Nodes, reason: str
    ) -> Detail | str | None:
        """Name the pods that it must join or avoid, and the topology key."""

        def company(term: PodAffinityTerm) -> str:
            return f"a pod with {selector_text(term.pods.labels)} in the same {term.topology_key}"

        if reason == AFFINITY:
            return "needs " + " and ".join(map(company, _required(_own_terms(pod), anti=False)))
        if reason == ANTI_AFFINITY:
            count = nodes.everywhere.count
            clashes = (
                (company(term), _any_in_domain(count(term.pods), term.topology_key, nodes))
                for term in _required(_own_terms(pod), anti=True)
            )
            return unmet(clashes, nodes, "must avoid {}")
        if reason == THEIR_ANTI_AFFINITY:
            theirs = _repelling(state.once(_their_terms, pod, nodes))
            clashes = ((key, _any_in_domain(counts, key, nodes)) for key, counts in theirs)
            return unmet(clashes, nodes, "a pod in the same {} has anti-affinity to it")
        return None

    def warning(self, state: CycleState, pod: Pod) -> str | None:
        """Tell of nodes that escape a required anti-affinity, since a yes would not show that."""
        for term in pod.affinity_terms:
            if term.anti and term.weight is None:
                key, tolerations = term.topology_key, pod.constraints.tolerations
                if outside := Nodes(state.cluster).remembered(_count_lacking, key, tolerations):
                    return (
                        f"{outside} node(s) lack the label {key}, so anti-affinity by that "
                        "topologyKey keeps no pods apart on them"
                    )
        return None

    def _pulls(self, state: CycleState, pod: Pod, nodes: Nodes) -> dict[str, Ints]:
        """Return, by topology key, how strongly each domain attracts the pod."""
        everywhere = nodes.everywhere
        own = [term for term in _own_terms(pod) if term.weight is not None]
        if not own and self.args.ignore_preferred_terms_of_existing_pods:
            return {}
        counted = [((t.topology_key, t.anti, t.weight), everywhere.count(t.pods)) for t in own]
        counted += state.once(_their_terms, pod, nodes).items()
        pulls: dict[str, Ints] = {}
        for (key, anti, weight), counts in counted:
            if pull := self._pull(anti, weight):
                totals = _per_domain(counts, key, everywhere)
                if np.count_nonzero(totals):
                    totals *= pull
                    pulls[key] = pulls[key] + totals if key in pulls else totals
        return pulls

    def _pull(self, anti: bool, weight: int | None) -> int:
        if weight is None:
            return 0 if anti else self.args.hard_pod_affinity_weight
        return -weight if anti else weight


def _their_terms(pod: Pod, nodes: Nodes) -> _TermCounts:
    return nodes.everywhere.count_terms_selecting(pod)


def _repelling(terms: _TermCounts) -> list[tuple[str, Ints]]:
    """Return the topology keys and counts of the required anti-affinity terms."""
    return [
        (key, counts) for (key, anti, weight), counts in terms.items() if anti and weight is None
    ]


def _own_terms(pod: Pod) -> list[PodAffinityTerm]:
    """Return an arriving pod's terms as kube-scheduler 1.34 reads them.

    It also tries their namespace selectors on no labels at all, so one that only excludes, such
    as `team NotIn (ml)`, covers every namespace. A resident pod's terms mean what they say.
    """
    return [
        term._replace(pods=term.pods._replace(namespace_selector=Selector()))
        if term.pods.namespace_selector.matches({})
        else term
        for term in pod.affinity_terms
    ]


def _required(terms: list[PodAffinityTerm], *, anti: bool) -> list[PodAffinityTerm]:
    return [term for term in terms if term.weight is None and term.anti == anti]


def _per_domain(counts: Ints, topology_key: str, everywhere: Nodes) -> Ints:
    totals = everywhere.label(topology_key).totals(counts)
    totals[0] = 0  # Nodes without the label are in no domain.
    return totals


def _any_in_domain(counts: Ints, topology_key: str, nodes: Nodes) -> Mask:
    if nodes.remembered(_is_unique, topology_key):
        return nodes.take(counts > 0)
    return nodes.take(nodes.everywhere.label(topology_key).beside(counts > 0))


def _is_unique(nodes: Nodes, topology_key: str) -> bool:
    """Return whether every node is a domain of its own, as it usually is by hostname."""
    sizes = np.bincount(nodes.label(topology_key).codes, minlength=1)
    return bool(sizes[0] == 0 and sizes.max() <= 1)


def _count_lacking(nodes: Nodes, topology_key: str, tolerations: tuple[Toleration, ...]) -> int:
    tainted = nodes.taints().map(lambda taints: repel(taints or (), tolerations))
    return int(np.count_nonzero(~(tainted | nodes.has_label(topology_key))))


def _near_company(terms: list[PodAffinityTerm], pod: Pod, nodes: Nodes) -> Mask:
    """Return the nodes that meet the pod's required affinity. One pod must match all terms."""
    near = np.ones(len(nodes), bool)
    if not terms:
        return near
    everywhere = nodes.everywhere
    company = everywhere.count(*(term.pods for term in terms))
    namespace_labels = nodes.cluster.namespace_labels(pod.namespace)
    # The first of a group that wants to be together has nobody to join.
    first = all(
        term.pods.matches(pod.labels, pod.namespace, namespace_labels)
        and not _per_domain(company, term.topology_key, everywhere).any()
        for term in terms
    )
    for term in terms:
        key = term.topology_key
        near &= nodes.has_label(key) if first else _any_in_domain(company, key, nodes)
    return near
