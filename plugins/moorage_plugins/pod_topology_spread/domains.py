"""The domains that a spread constraint compares, which change only when a node does."""

from typing import NamedTuple

import numpy as np

from moorage.sdk import Codes, Ints, Mask, Nodes, Pod, PodSelector, Selector
from moorage.sdk.kube import NodeSelector, SpreadConstraint, Toleration, repel
from moorage_plugins.node_affinity import meeting

_ANY_NODE = (Selector(), None)


class Domains(NamedTuple):
    """A topology key's values over all the nodes of the cluster."""

    codes: Codes[str]
    eligible: Mask | None
    """The nodes whose pods count; None if all do."""
    open: Mask
    """By code, whether the domain has an eligible node."""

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

    def pods(self, constraint: SpreadConstraint, pod: Pod, nodes: Nodes) -> Ints:
        """Return, by code, how many of the pods that a constraint selects are in each domain."""
        counts = pod_counts(constraint, pod, nodes.everywhere)
        return self.codes.totals(counts if self.eligible is None else counts * self.eligible)


def pod_counts(constraint: SpreadConstraint, pod: Pod, nodes: Nodes) -> Ints:
    """Return how many of the pods that a constraint selects are on each node."""
    if not constraint.selector.requirements:  # kube-scheduler counts nothing for `{}`.
        return np.zeros(len(nodes), np.int64)
    selector = PodSelector(constraint.selector, frozenset([pod.namespace]))
    return nodes.count(selector, terminating=False)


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
    codes = nodes.label(topology_key)
    return Domains(codes, None if eligible.all() else eligible, codes.occupied(eligible))
