"""The SelectorSpread plugin, which PodTopologySpread's default constraints replaced."""

import numpy as np

from moorage.sdk import (
    MAX_SCORE,
    SKIP,
    CycleState,
    Ints,
    Node,
    Nodes,
    Plugin,
    Pod,
    PodSelector,
    Skip,
)
from moorage.sdk.kube import OLD_REGION, OLD_ZONE, REGION, ZONE
from moorage_plugins.owners import OWNER_KINDS, sibling_selector

ZONE_SHARE = 2 / 3


class SelectorSpread(Plugin):
    """Spreads the pods of a Service or controller over zones, and then over nodes."""

    watches = OWNER_KINDS

    def pre_score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | None:
        return SKIP if pod.constraints.spread else None

    def score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        counts = np.zeros(len(nodes), np.int64)
        if pod.constraints.spread:  # The pod's own constraints take over.
            return counts
        if (siblings := sibling_selector(pod, state.cluster)).requirements:
            selector = PodSelector(siblings, frozenset([pod.namespace]))
            counts = nodes.count(selector, terminating=False)
        zones = nodes.codes(_zone, _zone)
        in_zone = zones.totals(counts)
        in_zone[0] = 0
        by_node, by_zone = _emptiness(counts), _emptiness(in_zone).take(zones.codes)
        blended = by_node * (1 - ZONE_SHARE) + ZONE_SHARE * by_zone
        return np.where(zones.codes > 0, blended, by_node).astype(np.int64)


def _emptiness(counts: Ints) -> np.typing.NDArray[np.float64]:
    most = max(int(counts.max()), 1)
    return MAX_SCORE * ((most - counts) / most)


def _zone(node: Node) -> tuple[str, str] | None:
    region = node.labels.get(OLD_REGION, node.labels.get(REGION, ""))
    zone = node.labels.get(OLD_ZONE, node.labels.get(ZONE, ""))
    return (region, zone) if region or zone else None
