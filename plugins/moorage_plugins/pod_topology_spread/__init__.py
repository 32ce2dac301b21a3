import math
from collections.abc import Iterator

import numpy as np

from moorage.sdk import (
    MAX_SCORE,
    SKIP,
    CycleState,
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
from moorage.sdk.kube import HOSTNAME, ZONE, SpreadConstraint, repel, round_half_up
from moorage_plugins.node_affinity import is_choosy, wanted_by
from moorage_plugins.owners import OWNER_KINDS, sibling_selector
from moorage_plugins.pod_topology_spread.args import PodTopologySpreadArgs

SKEWED = "node(s) didn't match pod topology spread constraints"
UNLABELLED = f"{SKEWED} (missing required label)"
SYSTEM_DEFAULTS = [
    SpreadConstraint(3, HOSTNAME, hard=False, selector=Selector()),
    SpreadConstraint(5, ZONE, hard=False, selector=Selector()),
]
LEFT_OUT = -1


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
        everywhere = nodes.everywhere
        labelled = _labelled(constraints, everywhere)
        passing = np.ones(len(nodes), bool)
        for constraint in constraints:
            domains = everywhere.label(constraint.topology_key)
            eligible = _eligible(constraint, pod, everywhere, labelled)
            counts = domains.totals(_counts(constraint, pod, everywhere) * eligible)
            open_domains = counts[domains.occupied(eligible)]
            enough = len(open_domains) >= max(constraint.min_domains, 1)
            emptiest = int(open_domains.min()) if enough else 0
            room = emptiest + constraint.max_skew - constraint.selector.matches(pod.labels)

            missing = passing & ~nodes.has_label(constraint.topology_key)
            passing ^= missing
            skewed = passing & (counts > room).take(nodes.take(domains.codes))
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
        labelled = _labelled([] if lenient else constraints, nodes.everywhere)
        ranked = nodes.take(labelled)
        crowding = np.zeros(len(nodes))
        for constraint in constraints:
            if constraint.topology_key == HOSTNAME:
                counts, domains = _counts(constraint, pod, nodes), int(np.count_nonzero(ranked))
            else:
                counts, domains = _domain_counts(constraint, pod, nodes, labelled)
            # Among many domains each holds few pods, so a pod there must weigh more.
            term = counts * math.log(domains + 2)
            term += constraint.max_skew - 1
            np.add(crowding, term, out=crowding, where=nodes.has_label(constraint.topology_key))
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


def _labelled(constraints: list[SpreadConstraint], nodes: Nodes) -> Mask:
    labelled = np.ones(len(nodes), bool)
    for constraint in constraints:
        labelled &= nodes.has_label(constraint.topology_key)
    return labelled


def _eligible(constraint: SpreadConstraint, pod: Pod, nodes: Nodes, labelled: Mask) -> Mask:
    """Return the nodes whose pods count toward a constraint."""
    eligible = labelled
    if constraint.honor_affinity and is_choosy(pod):
        eligible = eligible & wanted_by(pod, nodes)
    if constraint.honor_taints:
        tolerations = pod.constraints.tolerations
        eligible = eligible & nodes.taints().map(lambda t: not repel(t or (), tolerations))
    return eligible


def _counts(constraint: SpreadConstraint, pod: Pod, nodes: Nodes) -> Ints:
    if not constraint.selector.requirements:  # kube-scheduler counts nothing for `{}`.
        return np.zeros(len(nodes), np.int64)
    selector = PodSelector(constraint.selector, frozenset([pod.namespace]))
    return nodes.count(selector, terminating=False)


def _domain_counts(
    constraint: SpreadConstraint, pod: Pod, nodes: Nodes, labelled: Mask
) -> tuple[Ints, int]:
    """Return the matching pods in each node's domain, and how many domains the nodes span."""
    everywhere = nodes.everywhere
    domains = everywhere.label(constraint.topology_key)
    if blank := domains.code_of.get(""):  # Here a missing label and an empty one are one domain.
        domains = domains._replace(codes=np.where(domains.codes == 0, blank, domains.codes))
    eligible = _eligible(constraint, pod, everywhere, labelled)
    totals = domains.totals(_counts(constraint, pod, everywhere) * eligible)
    domains = domains._replace(codes=nodes.take(domains.codes))
    spanned = np.count_nonzero(domains.occupied(nodes.take(labelled)))
    return totals.take(domains.codes), int(spanned)
