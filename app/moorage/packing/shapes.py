"""A problem as the algorithms want it: finite, without idle resources, with replicas counted."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from moorage.packing.problem import NOWHERE, Flags, Floats, Indexes, Packing, Problem

_TYPES_AT_ONCE = 64


def simplified(problem: Problem) -> Problem:
    """Return a problem with the same packings, finite capacities and only resources that matter."""
    demand = problem.requests.sum(axis=0)
    # Twice the demand is as good as infinite, even where so large a sum is rounded.
    capacities = np.clip(problem.capacities, 0, 2 * demand)
    scarce = (capacities < demand).any(axis=0)
    return replace(
        problem,
        requests=problem.requests[:, scarce],
        capacities=capacities[:, scarce],
        limits=np.clip(problem.limits, 0, len(problem.requests)),
    )


@dataclass(frozen=True)
class Shapes:
    """The distinct pods of a simplified problem. Pods of one shape are interchangeable."""

    problem: Problem
    requests: Floats
    """By resource and shape: NumPy is quickest when the long axis is the last."""
    groups: Indexes
    counts: Indexes
    pods: Indexes
    """All the pods, in the order of their shapes."""

    @classmethod
    def of(cls, problem: Problem) -> "Shapes":
        """Find the shapes of a problem's pods."""
        rows = np.vstack([problem.requests.T, problem.groups])
        pods = np.lexsort(rows)
        firsts = np.flatnonzero(np.diff(rows[:, pods], prepend=-1).any(axis=0))
        requests = np.ascontiguousarray(problem.requests[pods[firsts]].T)
        counts = np.diff(firsts, append=len(pods))
        return cls(problem, requests, problem.groups[pods[firsts]], counts, pods)

    @cached_property
    def of_pod(self) -> Indexes:
        """For each pod, its shape."""
        shapes = np.empty_like(self.pods)
        shapes[self.pods] = np.repeat(np.arange(len(self.counts)), self.counts)
        return shapes

    @cached_property
    def sizes(self) -> Floats:
        """For each shape, one number for its bulk, in which scarce resources count most."""
        units = self.problem.typical_capacity()
        pressure = self.requests @ self.counts / units
        return np.asarray((pressure / units) @ self.requests)

    def fitting(self, shapes: Indexes, types: Indexes) -> Flags:
        """Return, by shape and type, whether such a pod may go on such a node when it is empty."""
        fits = self.problem.allowed[:, types][self.groups[shapes]]
        for asked, room in zip(self.requests, self.problem.capacities[types].T, strict=True):
            fits &= asked[shapes, None] <= room
        return fits

    def placeable(self, types: Indexes) -> Flags:
        """Return, for each shape, whether it fits on any of these types."""
        found = np.zeros(len(self.counts), bool)
        for first in range(0, len(types), _TYPES_AT_ONCE):
            rest = np.flatnonzero(~found)
            found[rest] = self.fitting(rest, types[first : first + _TYPES_AT_ONCE]).any(axis=1)
        return found

    def packing(self, types: Indexes, shapes: Indexes, nodes: Indexes) -> Packing:
        """Return the packing that fills seats, each given as a shape and a node, with pods.

        Pods without a seat are left out, and seats without a pod stay empty.
        """
        order = np.argsort(shapes, kind="stable")
        shapes, nodes = shapes[order], nodes[order]
        rank = np.arange(len(shapes)) - np.searchsorted(shapes, shapes)
        taken = rank < self.counts[shapes]
        firsts = np.cumsum(self.counts) - self.counts
        of_pod = np.full(len(self.pods), NOWHERE, np.intp)
        of_pod[self.pods[(firsts[shapes] + rank)[taken]]] = nodes[taken]
        return Packing.without_empty_nodes(types, of_pod)
