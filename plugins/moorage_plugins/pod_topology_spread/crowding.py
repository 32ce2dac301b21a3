"""How crowded each node's domains are, which is what soft spread constraints score."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from moorage.sdk import Ints, Nodes, Pod
from moorage.sdk.kube import HOSTNAME, SpreadConstraint, round_half_up
from moorage_plugins.pod_topology_spread.domains import Domains, lacking, pod_counts

LEFT_OUT = -1
"""The crowding of a node that lacks a label that it needs."""

_Floats: TypeAlias = np.typing.NDArray[np.floating[Any]]


class _Spanned(NamedTuple):
    """Some nodes' domains for one topology key."""

    codes: np.typing.NDArray[np.intp]
    size: int
    """How many domains the nodes that are not left out have between them."""
    blank: int | None
    """The code of the empty value, which here is one domain with a missing label."""


def crowding_of(
    constraints: list[SpreadConstraint], pod: Pod, nodes: Nodes, keys: tuple[str, ...]
) -> Ints:
    """Return each node's crowding under some constraints. A node needs all of `keys` as labels."""
    total: _Floats | None = None
    selector = None
    for constraint in constraints:
        if constraint.selector is not selector:  # The default constraints share theirs.
            selector, counts = constraint.selector, pod_counts(constraint, pod, nodes)
        if constraint.topology_key == HOSTNAME:
            crowding = _by_host(constraint, counts, nodes, keys)
        else:
            totals = Domains.of(constraint, pod, nodes, keys).totals(counts)
            crowding = _by_domain(constraint, totals, nodes, keys)
        total = crowding if total is None else np.add(total, crowding, out=total)
    if total is None:
        return np.zeros(len(nodes), np.int64)
    scores = round_half_up(total)
    if keys and (left_out := nodes.once(lacking, keys)) is not None:
        scores[left_out] = LEFT_OUT
    return scores


def _weighed(constraint: SpreadConstraint, counts: Ints, domains: int) -> _Floats:
    # Among many domains each holds few pods, so a pod there must weigh more.
    crowding = counts.astype(float)
    crowding *= math.log(domains + 2)
    crowding += constraint.max_skew - 1
    return crowding


def _by_host(
    constraint: SpreadConstraint, counts: Ints, nodes: Nodes, keys: tuple[str, ...]
) -> _Floats:
    """Return each node's crowding by its own pods; 0 if it lacks the label."""
    left_out = nodes.once(lacking, keys) if keys else None
    ranked = len(nodes) - (0 if left_out is None else int(np.count_nonzero(left_out)))
    crowding = _weighed(constraint, nodes.take(counts), ranked)
    if (nameless := nodes.once(lacking, (HOSTNAME,))) is not None:
        crowding[nameless] = 0
    return crowding


def _by_domain(
    constraint: SpreadConstraint, totals: Ints, nodes: Nodes, keys: tuple[str, ...]
) -> _Floats:
    """Return each node's crowding by the pods in its domain; 0 if it lacks the label."""
    spanned = nodes.once(_spanned, constraint.topology_key, keys)
    if spanned.blank:
        totals = totals.copy()
        totals[spanned.blank] += totals[0]
    crowding = _weighed(constraint, totals, spanned.size)
    crowding[0] = 0
    return crowding.take(spanned.codes, mode="clip")


def _spanned(nodes: Nodes, topology_key: str, keys: tuple[str, ...]) -> _Spanned:
    domains, left_out = nodes.label(topology_key), nodes.once(lacking, keys)
    spanned = np.zeros(len(domains.values), bool)
    spanned[domains.codes if left_out is None else domains.codes[~left_out]] = True
    if blank := domains.code_of.get(""):
        spanned[blank], spanned[0] = spanned[blank] | spanned[0], False
    return _Spanned(domains.codes, int(np.count_nonzero(spanned)), blank)
