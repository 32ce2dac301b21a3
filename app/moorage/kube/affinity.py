"""A pod's wishes about nodes and about other pods."""

from collections import Counter
from typing import NamedTuple

from moorage.documents.faults import Json
from moorage.kube.selectors import (
    NOTHING,
    Labels,
    NodeSelector,
    NodeSelectorTerm,
    PodSelector,
    Requirement,
    Selector,
    node_selector,
)

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class NodeAffinityTerms(NamedTuple):
    """A pod's node affinity: its required terms, and its preferred ones with their weights."""

    required: NodeSelector | None = None
    preferred: tuple[tuple[int, NodeSelectorTerm], ...] = ()

    @classmethod
    def parse(cls, affinity: Json | None) -> "NodeAffinityTerms":
        """Read `spec.affinity.nodeAffinity`, leaving out preferences that weigh nothing."""
        if not affinity:
            return _NO_NODE_AFFINITY
        required = affinity.get(REQUIRED)
        return cls(
            None if required is None else node_selector(required),
            tuple(
                (each["weight"], NodeSelectorTerm.parse(each.get("preference") or {}))
                for each in affinity.get(PREFERRED) or ()
                if each.get("weight")
            ),
        )


_NO_NODE_AFFINITY = NodeAffinityTerms()


class PodAffinityTerm(NamedTuple):
    """One term of pod affinity or anti-affinity: which pods, and within which topology."""

    pods: PodSelector
    topology_key: str
    anti: bool
    weight: int | None
    """None for a required term."""
    repeat: int = 0
    """Tells apart equal terms of one pod, each of which counts."""


def pod_affinity_terms(affinity: Json, metadata: Json) -> tuple[PodAffinityTerm, ...]:
    """Return all the pod affinity and anti-affinity terms in a pod's `spec.affinity`."""
    terms = []
    seen: Counter[object] = Counter()
    for anti, section in enumerate((affinity.get("podAffinity"), affinity.get("podAntiAffinity"))):
        if not section:
            continue
        weighted = [(term, None) for term in section.get(REQUIRED) or ()]
        weighted += [(w["podAffinityTerm"], w["weight"]) for w in section.get(PREFERRED) or ()]
        for term, weight in weighted:
            fields = (_selected_pods(term, metadata), term["topologyKey"], bool(anti), weight)
            terms.append(PodAffinityTerm(*fields, repeat=seen[fields]))
            seen[fields] += 1
    return tuple(terms)


def _selected_pods(term: Json, metadata: Json) -> PodSelector:
    selector = Selector.parse(term.get("labelSelector"))
    # The API server merges these keys once, on creation; later label changes do not count.
    if not metadata.get("resourceVersion"):
        labels = metadata.get("labels") or {}
        selector = _with_keys(selector, "In", term.get("matchLabelKeys"), labels)
        selector = _with_keys(selector, "NotIn", term.get("mismatchLabelKeys"), labels)
    named, selected = term.get("namespaces"), term.get("namespaceSelector")
    if not named and selected is None:
        return PodSelector(selector, frozenset([metadata["namespace"]]))
    return PodSelector(selector, frozenset(named or ()), Selector.parse(selected))


def _with_keys(
    selector: Selector, operator: str, keys: list[str] | None, labels: Labels
) -> Selector:
    if not keys or selector == NOTHING:
        return selector
    return selector.also(Requirement(k, operator, (labels[k],)) for k in keys if k in labels)


class SpreadConstraint(NamedTuple):
    """A topology spread constraint. `hard` stands for DoNotSchedule."""

    max_skew: int
    topology_key: str
    hard: bool
    selector: Selector
    min_domains: int = 1
    honor_affinity: bool = True
    honor_taints: bool = False

    @classmethod
    def parse(cls, constraint: Json, labels: Labels) -> "SpreadConstraint":
        """Read a constraint, taking the values of its matchLabelKeys from the pod's labels."""
        selector = Selector.parse(constraint.get("labelSelector"))
        return cls(
            constraint["maxSkew"],
            constraint["topologyKey"],
            constraint["whenUnsatisfiable"] == "DoNotSchedule",
            _with_keys(selector, "In", constraint.get("matchLabelKeys"), labels),
            constraint.get("minDomains") or 1,
            constraint.get("nodeAffinityPolicy") in (None, "Honor"),
            constraint.get("nodeTaintsPolicy") == "Honor",
        )
