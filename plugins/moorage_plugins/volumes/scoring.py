"""VolumeBinding's score: how full a pod's unbound claims would make their storage."""

from collections import defaultdict
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from moorage.sdk import Ints, Json, Mask, Nodes, Selector, units
from moorage.sdk.kube import NodeSelectorTerm, round_half_up, storage_class_name
from moorage_plugins.volumes.matching import NONE, Match, Volume, first_within_reach, match, size_of
from moorage_plugins.volumes.provisioning import capacities_for

Bytes: TypeAlias = NDArray[Any]
"""Python's own integers, one per node: two volumes of 8Ei overflow an int64."""


class _ClassUsage:
    """On each node, what a pod asks of one StorageClass, and the storage that would serve it."""

    def __init__(self, count: int) -> None:
        self.counts: Mask = np.zeros(count, bool)
        self.requested: Bytes = np.zeros(count, object)
        self.capacity: Bytes = np.zeros(count, object)

    def add(self, claim: Json, found: Match, where: Mask, *, shared: bool) -> None:
        """Count a claim on some nodes. Storage that is `shared` by claims is counted once."""
        sizes = np.array([each.size for each in found.volumes], object)[found.chosen[where]]
        self.counts |= where
        self.requested[where] += size_of(claim)
        self.capacity[where] = sizes if shared else self.capacity[where] + sizes

    def fullness(self) -> Ints:
        """Return the percentage that would be used, which is 100 without any capacity."""
        capacity = np.maximum(self.capacity, 1)
        used = np.where(self.capacity == 0, capacity, np.minimum(self.requested, capacity))
        percentages: Ints = (used * 100 // capacity).astype(np.int64)
        return percentages


def storage_scores(pinned: list[Json], open_claims: list[Json], curve: Ints, nodes: Nodes) -> Ints:
    """Return each node's mean, over the StorageClasses, of `curve` at the class's fullness.

    Volumes that are yet to be made count only on the nodes where no claim takes an existing one.
    """
    count = len(nodes)
    classes: defaultdict[str, _ClassUsage] = defaultdict(lambda: _ClassUsage(count))
    all_new, to_make = np.ones(count, bool), list(pinned)
    for claim, found in match(open_claims, nodes):
        matched = found.chosen != NONE
        classes[storage_class_name(claim)].add(claim, found, matched, shared=False)
        all_new &= ~matched
        to_make.append(claim)
    for claim in to_make if all_new.any() else ():
        found = _reported_room(claim, nodes)
        where = all_new & (found.chosen != NONE)
        classes[storage_class_name(claim)].add(claim, found, where, shared=True)
    total, counted = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for usage in classes.values():
        total += curve[usage.fullness()] * usage.counts
        counted += usage.counts
    return round_half_up(total / np.maximum(counted, 1))


def _reported_room(claim: Json, nodes: Nodes) -> Match:
    """Of several reports for one node kube-scheduler takes any, and Moorage the largest."""
    reports = [
        Volume(
            units(each.get("capacity") or 0),
            each["metadata"]["name"],
            (NodeSelectorTerm(Selector.parse(each.get("nodeTopology"))),),
            each,
        )
        for each in capacities_for(claim, nodes.cluster) or ()
    ]
    return first_within_reach(sorted(reports, key=lambda each: -each.size), nodes)
