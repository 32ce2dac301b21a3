"""The PodTopologySpread plugin, which applies `topologySpreadConstraints` and their defaults."""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from moorage.sdk import (
    MAX_SCORE,
    SKIP,
    CycleState,
    Detail,
    Ints,
    Mask,
    Nodes,
    Plugin,
    Pod,
    PodSelector,
    Refusal,
    Selector,
    Skip,
    percent,
)
from moorage.sdk.kube import HOSTNAME, ZONE, SpreadConstraint, round_half_up
from moorage_plugins.details import unmet
from moorage_plugins.owners import OWNER_KINDS, sibling_selector
from moorage_plugins.pod_topology_spread.args import PodTopologySpreadArgs
from moorage_plugins.pod_topology_spread.domains import Domains, labelled

SKEWED = "node(s) didn't match pod topology spread constraints"
UNLABELLED = f"{SKEWED} (missing required label)"
SYSTEM_DEFAULTS = [
    SpreadConstraint(3, HOSTNAME, hard=False, selector=Selector()),
    SpreadConstraint(5, ZONE, hard=False, selector=Selector()),
]
LEFT_OUT = -1

_Floats: TypeAlias = np.typing.NDArray[np.floating[Any]]


class PodTopologySpread(Plugin):
    """Spreads matching pods over zones, hosts or any other label."""

    Args = PodTopologySpreadArgs
    watches = OWNER_KINDS

    def __init__(self, args: PodTopologySpreadArgs) -> None:
        super().__init__(args)
        listed = args.model_dump(by_alias=True)["defaultConstraints"] or ()
        self.system = args.defaulting_type == "System"
        defaults = (
            SYSTEM_DEFAULTS if self.system else [SpreadConstraint.parse(c, {}) for c in listed]
        )
        self.defaults = {hard: [c for c in defaults if c.hard == hard] for hard in (True, False)}

    def pre_filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | None:
        if not (pod.constraints.spread or self.defaults[True]):
            return SKIP
        return None if state.once(self._hard, pod, nodes) else SKIP

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Iterator[Refusal]:
        constraints = state.once(self._hard, pod, nodes)
        keys = tuple(constraint.topology_key for constraint in constraints)
        passing = np.ones(len(nodes), bool)
        for constraint in constraints:
            domains, eligible, is_open = Domains.of(constraint, pod, nodes, keys)
            counts = domains.totals(_counts(constraint, pod, nodes.everywhere) * eligible)
            open_domains = counts[is_open]
            enough = len(open_domains) >= max(constraint.min_domains, 1)
            emptiest = int(open_domains.min()) if enough else 0
            room = emptiest + constraint.max_skew - constraint.selector.matches(pod.labels)

            missing = passing & ~nodes.has_label(constraint.topology_key)
            passing ^= missing
            skewed = passing & (counts > room).take(nodes.take(domains.codes), mode="clip")
            passing ^= skewed
            yield Refusal(UNLABELLED, missing, resolvable=False)
            yield Refusal(SKEWED, skewed)

    def pre_score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | None:
        return None if state.once(self._soft, pod, nodes) else SKIP

    def score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        """Return how crowded each node's domains are; `normalize_score` turns that around."""
        constraints = state.once(self._soft, pod, nodes)
        # The system's defaults must also work where nodes have no zone.
        lenient = self.system and not pod.constraints.spread
        keys = () if lenient else tuple(constraint.topology_key for constraint in constraints)
        ranked = nodes.take(nodes.remembered(labelled, keys))
        crowding = np.zeros(len(nodes))
        for constraint in constraints:
            if constraint.topology_key == HOSTNAME:
                crowding += _host_crowding(constraint, pod, nodes, ranked)
            else:
                crowding += _domain_crowding(constraint, pod, nodes, keys, ranked)
        scores = round_half_up(crowding)
        scores[~ranked] = LEFT_OUT
        return scores

    def normalize_score(self, state: CycleState, pod: Pod, scores: Ints) -> Ints:
        ranked: Mask = scores != LEFT_OUT
        highest = int(scores.max())
        if highest <= 0:
            return np.where(ranked, MAX_SCORE, 0)
        lowest = int(scores[ranked].min())
        return percent((highest + lowest - scores) * ranked, highest)

    def refusal_detail(
        self, state: CycleState, pod: Pod, nodes: Nodes, reason: str
    ) -> Detail | None:
        """Name the topology key that a node lacks, or the constraint that it would break."""
        constraints = state.once(self._hard, pod, nodes)
        keys = tuple(constraint.topology_key for constraint in constraints)
        if reason == UNLABELLED:
            lacking = ((key, ~nodes.has_label(key)) for key in keys)
            return unmet(lacking, nodes, "needs a node with the label {}")
        broken = (_broken(constraint, pod, nodes, keys) for constraint in constraints)
        return unmet(broken, nodes, "would exceed {}") if reason == SKEWED else None

    def _hard(self, pod: Pod, nodes: Nodes) -> list[SpreadConstraint]:
        return self._constraints(pod, nodes, hard=True)

    def _soft(self, pod: Pod, nodes: Nodes) -> list[SpreadConstraint]:
        return self._constraints(pod, nodes, hard=False)

    def _constraints(self, pod: Pod, nodes: Nodes, *, hard: bool) -> list[SpreadConstraint]:
        if own := pod.constraints.spread:
            return [constraint for constraint in own if constraint.hard == hard]
        defaults = self.defaults[hard]
        if defaults and (siblings := sibling_selector(pod, nodes.cluster)).requirements:
            return [constraint._replace(selector=siblings) for constraint in defaults]
        return []


def _counts(constraint: SpreadConstraint, pod: Pod, nodes: Nodes) -> Ints:
    if not constraint.selector.requirements:  # kube-scheduler counts nothing for `{}`.
        return np.zeros(len(nodes), np.int64)
    selector = PodSelector(constraint.selector, frozenset([pod.namespace]))
    return nodes.count(selector, terminating=False)


def _broken(
    constraint: SpreadConstraint, pod: Pod, nodes: Nodes, keys: tuple[str, ...]
) -> tuple[str, Mask]:
    """Return a constraint in words, with the nodes where the pod would break it."""
    domains, eligible, is_open = Domains.of(constraint, pod, nodes, keys)
    counts = domains.totals(_counts(constraint, pod, nodes.everywhere) * eligible)
    text = f"maxSkew {constraint.max_skew} over {constraint.topology_key}"
    if (count := int(is_open.sum())) < max(constraint.min_domains, 1):
        emptiest, note = 0, f"minDomains is {constraint.min_domains}, with {count} eligible"
    else:
        code = is_open.nonzero()[0][counts[is_open].argmin()]
        emptiest = int(counts[code])
        note = f"{domains.values[code]} has only {emptiest}"
    room = emptiest + constraint.max_skew - constraint.selector.matches(pod.labels)
    return f"{text} ({note})", (counts > room).take(nodes.take(domains.codes))


def _crowding(constraint: SpreadConstraint, counts: Ints, domains: int) -> _Floats:
    # Among many domains each holds few pods, so a pod there must weigh more.
    crowding = counts * math.log(domains + 2)
    crowding += constraint.max_skew - 1
    return crowding


def _host_crowding(constraint: SpreadConstraint, pod: Pod, nodes: Nodes, ranked: Mask) -> _Floats:
    """Return each node's crowding by its own pods; 0 if it lacks the label."""
    crowding = _crowding(constraint, _counts(constraint, pod, nodes), int(np.count_nonzero(ranked)))
    crowding[~nodes.has_label(HOSTNAME)] = 0
    return crowding


def _domain_crowding(
    constraint: SpreadConstraint, pod: Pod, nodes: Nodes, keys: tuple[str, ...], ranked: Mask
) -> _Floats:
    """Return each node's crowding by the pods in its domain; 0 if it lacks the label."""
    domains, eligible, _ = Domains.of(constraint, pod, nodes, keys)
    totals = domains.totals(_counts(constraint, pod, nodes.everywhere) * eligible)
    domains = domains._replace(codes=nodes.take(domains.codes))
    spanned = domains.occupied(ranked)
    if blank := domains.code_of.get(""):  # Here a missing label and an empty one are one domain.
        totals[blank] += totals[0]
        spanned[blank], spanned[0] = spanned[blank] | spanned[0], False
    crowding = _crowding(constraint, totals, int(np.count_nonzero(spanned)))
    crowding[0] = 0
    return crowding.take(domains.codes, mode="clip")
