"""The NodeAffinity plugin, which applies `nodeSelector` and `nodeAffinity`."""

from collections.abc import Iterator

import numpy as np

from moorage.sdk import (
    SKIP,
    CycleState,
    Detail,
    Ints,
    Mask,
    Nodes,
    Only,
    Plugin,
    Pod,
    Refusal,
    ReplicaScope,
    Selector,
    Skip,
    normalize,
)
from moorage.sdk.kube import NodeAffinityTerms, NodeSelector, NodeSelectorTerm
from moorage_plugins.details import requirement_text, terms_text, unmet
from moorage_plugins.node_affinity.args import NodeAffinityArgs

NOT_THE_PODS = "node(s) didn't match Pod's node affinity/selector"
NOT_THE_PROFILES = "node(s) didn't match scheduler-enforced node affinity"


class NodeAffinity(Plugin):
    """Applies the pod's nodeSelector and node affinity, and the profile's `addedAffinity`."""

    Args = NodeAffinityArgs

    def __init__(self, args: NodeAffinityArgs) -> None:
        super().__init__(args)
        self.added = NodeAffinityTerms.parse(args.model_dump(by_alias=True)["addedAffinity"])

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.NODES

    def pre_filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | Only | Refusal | None:
        if not _is_choosy(pod) and self.added.required is None:
            return SKIP
        names = _names_allowed(pod.constraints.node_affinity.required or ())
        if names is None:
            return None
        return Only(names) if names else Refusal("pod affinity terms conflict", resolvable=False)

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Iterator[Refusal]:
        unwanted = ~_wanted_by(pod, nodes)
        if self.added.required is not None:
            allowed = nodes.take(nodes.remembered(Nodes.matching_any, self.added.required))
            yield Refusal(NOT_THE_PROFILES, ~allowed, resolvable=False)
            unwanted &= allowed
        yield Refusal(NOT_THE_PODS, unwanted, resolvable=False)

    def pre_score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | None:
        return None if self.added.preferred or pod.constraints.node_affinity.preferred else SKIP

    def score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        terms = self.added.preferred + pod.constraints.node_affinity.preferred
        return nodes.take(nodes.remembered(_preference, terms))

    def normalize_score(self, state: CycleState, pod: Pod, scores: Ints) -> Ints:
        return normalize(scores)

    def refusal_detail(self, state: CycleState, pod: Pod, nodes: Nodes, reason: str) -> Detail:
        """Name the labels that the nodes lack."""
        if reason == NOT_THE_PROFILES:
            missed = _missed(Selector(), self.added.required, nodes)
            return unmet(missed, nodes, "its profile needs a node with {}")
        wishes = pod.constraints
        missed = _missed(wishes.node_selector, wishes.node_affinity.required, nodes)
        return unmet(missed, nodes, "needs a node with {}")


def _is_choosy(pod: Pod) -> bool:
    wishes = pod.constraints
    return bool(wishes.node_selector.requirements) or wishes.node_affinity.required is not None


def _wanted_by(pod: Pod, nodes: Nodes) -> Mask:
    """Return the nodes that meet the pod's nodeSelector and required node affinity."""
    wishes = pod.constraints
    wanted = nodes.remembered(meeting, wishes.node_selector, wishes.node_affinity.required)
    return nodes.take(wanted)


def meeting(nodes: Nodes, selector: Selector, required: NodeSelector | None) -> Mask:
    """Return the nodes that meet a nodeSelector and, if there is one, a required affinity."""
    met = nodes.matching(selector)
    return met if required is None else met & nodes.matching_any(required)


def _preference(nodes: Nodes, terms: tuple[tuple[int, NodeSelectorTerm], ...]) -> Ints:
    scores = np.zeros(len(nodes), np.int64)
    for weight, term in terms:
        scores += nodes.matching_any((term,)) * weight
    return scores


def _names_allowed(terms: NodeSelector) -> frozenset[str] | None:
    """Return the nodes that the terms name, if every term names some, as a DaemonSet's do."""
    names: set[str] = set()
    for term in terms:
        listed = [
            set(values)
            for key, operator, values in term.fields.requirements
            if (key, operator) == ("metadata.name", "In")
        ]
        if not listed:
            return None
        names |= set.intersection(*listed)
    return frozenset(names) if terms else None


def _missed(
    selector: Selector, required: NodeSelector | None, nodes: Nodes
) -> Iterator[tuple[str, Mask]]:
    """Yield each condition of a nodeSelector and a required affinity, with the nodes that fail."""
    if required and len(required) == 1 and not required[0].fields.requirements:
        selector, required = selector.also(required[0].labels.requirements), None
    for requirement in selector.requirements:
        yield requirement_text(requirement), ~nodes.matching(Selector((requirement,)))
    if required is not None:
        yield terms_text(required), ~nodes.matching_any(required)
