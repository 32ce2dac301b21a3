"""The PodTopologySpread plugin, which applies `topologySpreadConstraints` and their defaults."""

from collections.abc import Iterator
from functools import lru_cache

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
    Refusal,
    ReplicaScope,
    Selector,
    Skip,
    percent,
)
from moorage.sdk.kube import HOSTNAME, ZONE, SpreadConstraint
from moorage_plugins.details import unmet
from moorage_plugins.owners import OWNER_KINDS, sibling_selector
from moorage_plugins.pod_topology_spread.args import PodTopologySpreadArgs
from moorage_plugins.pod_topology_spread.crowding import LEFT_OUT, crowding_of
from moorage_plugins.pod_topology_spread.domains import Domains, lacking, pod_counts

SKEWED = "node(s) didn't match pod topology spread constraints"
UNLABELLED = f"{SKEWED} (missing required label)"
SYSTEM_DEFAULTS = [
    SpreadConstraint(3, HOSTNAME, hard=False, selector=Selector()),
    SpreadConstraint(5, ZONE, hard=False, selector=Selector()),
]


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

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.CLUSTER

    def pre_filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | None:
        if not (pod.constraints.spread or self.defaults[True]):
            return SKIP
        return None if state.once(self._hard, pod, nodes) else SKIP

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Iterator[Refusal]:
        constraints = state.once(self._hard, pod, nodes)
        keys = tuple(constraint.topology_key for constraint in constraints)
        passing = np.ones(len(nodes), bool)
        for constraint in constraints:
            domains = Domains.of(constraint, pod, nodes, keys)
            counts = domains.totals(pod_counts(constraint, pod, nodes))
            open_domains = counts[domains.open]
            enough = len(open_domains) >= max(constraint.min_domains, 1)
            emptiest = int(open_domains.min()) if enough else 0
            room = emptiest + constraint.max_skew - constraint.selector.matches(pod.labels)

            if (unlabelled := nodes.once(lacking, (constraint.topology_key,))) is not None:
                missing = passing & unlabelled
                passing ^= missing
                yield Refusal(UNLABELLED, missing, resolvable=False)
            skewed = passing & (counts > room).take(nodes.take(domains.codes.codes), mode="clip")
            passing ^= skewed
            yield Refusal(SKEWED, skewed)

    def pre_score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | None:
        return None if state.once(self._soft, pod, nodes) else SKIP

    def score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        """Return how crowded each node's domains are; `normalize_score` turns that around."""
        constraints = state.once(self._soft, pod, nodes)
        # The system's defaults must also work where nodes have no zone.
        lenient = self.system and not pod.constraints.spread
        keys = () if lenient else tuple(constraint.topology_key for constraint in constraints)
        return crowding_of(constraints, pod, nodes, keys)

    def normalize_score(self, state: CycleState, pod: Pod, scores: Ints) -> Ints:
        highest, lowest = scores.item(scores.argmax()), scores.item(scores.argmin())
        if highest <= 0:
            return np.where(scores != LEFT_OUT, MAX_SCORE, 0)
        if lowest != LEFT_OUT:
            return percent(highest + lowest - scores, highest)
        ranked: Mask = scores != LEFT_OUT
        return percent((highest + int(scores[ranked].min()) - scores) * ranked, highest)

    def refusal_detail(
        self, state: CycleState, pod: Pod, nodes: Nodes, reason: str
    ) -> Detail | None:
        """Name the topology key that a node lacks, or the constraint that it would break."""
        constraints = state.once(self._hard, pod, nodes)
        keys = tuple(constraint.topology_key for constraint in constraints)
        if reason == UNLABELLED:
            absent = ((key, ~nodes.has_label(key)) for key in keys)
            return unmet(absent, nodes, "needs a node with the label {}")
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
            return [_selecting(constraint, siblings) for constraint in defaults]
        return []


@lru_cache(maxsize=256)
def _selecting(constraint: SpreadConstraint, selector: Selector) -> SpreadConstraint:
    return constraint._replace(selector=selector)


def _broken(
    constraint: SpreadConstraint, pod: Pod, nodes: Nodes, keys: tuple[str, ...]
) -> tuple[str, Mask]:
    """Return a constraint in words, with the nodes where the pod would break it."""
    domains = Domains.of(constraint, pod, nodes, keys)
    counts, is_open = domains.totals(pod_counts(constraint, pod, nodes)), domains.open
    text = f"maxSkew {constraint.max_skew} over {constraint.topology_key}"
    if (count := int(is_open.sum())) < max(constraint.min_domains, 1):
        emptiest, note = 0, f"minDomains is {constraint.min_domains}, with {count} eligible"
    else:
        emptiest = int(counts[is_open].min())
        codes = (is_open & (counts == emptiest)).nonzero()[0].tolist()
        note = f"{min(domains.codes.values[code] for code in codes)} has only {emptiest}"
    room = emptiest + constraint.max_skew - constraint.selector.matches(pod.labels)
    return f"{text} ({note})", (counts > room).take(nodes.take(domains.codes.codes))
