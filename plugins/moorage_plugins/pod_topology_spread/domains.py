"""The domains that a spread constraint compares, which change only when a node does."""

import numpy as np

from moorage.sdk import Codes, Ints, Mask, Nodes, Pod, PodSelector, Selector
from moorage.sdk.kube import NodeSelector, SpreadConstraint, Toleration, repel
from moorage_plugins.node_affinity import meeting

_ANY_NODE = (Selector(), None)


class Domains:
    """A topology key's values over all the nodes of the cluster."""

    __slots__ = ("_counted", "_last", "codes", "open")

    def __init__(self, codes: Codes[str], eligible: Mask) -> None:
        """Only the pods on `eligible` nodes count."""
        self.codes = codes
        self.open = codes.occupied(eligible)
        """By code, whether the domain has an eligible node."""
        self._counted = None if eligible.all() else eligible
        self._last: tuple[Ints, Ints] | None = None
        """The counts that `totals` was last given, and its answer."""

    @classmethod
    def of(
        cls, constraint: SpreadConstraint, pod: Pod, nodes: Nodes, keys: tuple[str, ...]
    ) -> "Domains":
        """Return a constraint's domains for a pod. Nodes that lack one of `keys` do not count."""
        wishes = pod.constraints
        wanted = (wishes.node_selector, wishes.node_affinity.required)
        return nodes.remembered(
            _domains,
            constraint.topology_key,
            keys,
            wanted if constraint.honor_affinity else _ANY_NODE,
            wishes.tolerations if constraint.honor_taints else None,
        )

    def totals(self, counts: Ints) -> Ints:
        """Add up `pod_counts` by code. The result is shared, so do not change it."""
        counted = counts if self._counted is None else counts * self._counted
        # From one replica to the next a single count changes, which is quicker found than summed.
        if self._last and len(changed := (counted != self._last[0]).nonzero()[0]) == 1:
            (before, totals), row = self._last, changed.item()
            totals = totals.copy()
            totals[self.codes.codes.item(row)] += counted.item(row) - before.item(row)
        else:
            totals = self.codes.totals(counted)
        self._last = counted, totals
        return totals


def pod_counts(constraint: SpreadConstraint, pod: Pod, nodes: Nodes) -> Ints:
    """Return how many of the pods that a constraint selects are on each node of the cluster."""
    everywhere = nodes.everywhere
    if not constraint.selector.requirements:  # kube-scheduler counts nothing for `{}`.
        return np.zeros(len(everywhere), np.int64)
    selector = PodSelector(constraint.selector, frozenset([pod.namespace]))
    return everywhere.count(selector, terminating=False)


def labelled(nodes: Nodes, keys: tuple[str, ...]) -> Mask:
    """Return the nodes that have all of these labels."""
    mask = np.ones(len(nodes), bool)
    for key in keys:
        mask &= nodes.has_label(key)
    return mask


def lacking(nodes: Nodes, keys: tuple[str, ...]) -> Mask | None:
    """Return the nodes that lack one of these labels, or None if no node of the cluster does."""
    having = nodes.remembered(labelled, keys)
    return None if np.count_nonzero(having) == len(having) else ~nodes.take(having)


def _domains(
    nodes: Nodes,
    topology_key: str,
    keys: tuple[str, ...],
    wanted: tuple[Selector, NodeSelector | None],
    tolerations: tuple[Toleration, ...] | None,
) -> Domains:
    eligible = nodes.remembered(labelled, keys) & nodes.remembered(meeting, *wanted)
    if tolerations is not None:
        eligible &= nodes.taints().map(lambda taints: not repel(taints or (), tolerations))
    return Domains(nodes.label(topology_key), eligible)
