"""Pods and nodes as numbers."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indexes: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]

NOWHERE = -1


@dataclass(frozen=True)
class Problem:
    """Pods to pack on nodes of some types. A node that exists is a type with a limit of one.

    Amounts are whole numbers. A capacity may be infinite.
    """

    requests: Floats
    """By pod and resource."""
    groups: Indexes
    """For each pod, its row in `allowed`."""
    allowed: NDArray[np.bool_]
    """By group and type, whether such a pod may go on such a node."""
    capacities: Floats
    """By type and resource, the room on one node."""
    prices: Floats
    """For each type. A node that exists costs nothing."""
    limits: Indexes
    """For each type, how many nodes there may be."""

    def cost(self, packing: "Packing") -> tuple[int, float]:
        """Return what a search minimises: the number of pods left out, then the total price."""
        return int((packing.nodes == NOWHERE).sum()), math.fsum(self.prices[packing.types])

    def spare(self, packing: "Packing") -> Indexes:
        """Return, for each type, how many more nodes there may be."""
        return self.limits - np.bincount(packing.types, minlength=len(self.limits))

    def loads(self, packing: "Packing") -> Floats:
        """Return, by node and resource, what the pods on the node request."""
        loads = np.zeros((len(packing.types), self.requests.shape[1]))
        for resource, asked in enumerate(self.requests.T):
            # Shifted by one, the pods left out fall in a first bin, which is dropped.
            loads[:, resource] = np.bincount(packing.nodes + 1, asked, len(loads) + 1)[1:]
        return loads

    def relative_prices(self) -> Floats:
        """Return the prices in a unit that makes the highest 1, unless all are 0."""
        return np.asarray(self.prices / (self.prices.max(initial=0) or 1))

    def typical_capacity(self) -> Floats:
        """Return, for each resource, the mean room of the types that have any, and at least 1."""
        having = np.maximum((self.capacities > 0).sum(axis=0), 1)
        return np.asarray(np.maximum(self.capacities.sum(axis=0) / having, 1))


@dataclass(frozen=True)
class Packing:
    """Some nodes, of which none is empty, and the pods on them."""

    types: Indexes
    """For each node, its type."""
    nodes: Indexes
    """For each pod, its node or NOWHERE."""

    @classmethod
    def without_empty_nodes(cls, types: Indexes, nodes: Indexes) -> "Packing":
        """Return the packing that remains when empty nodes are dropped and the rest renumbered."""
        used = np.bincount(nodes + 1, minlength=len(types) + 1)[1:] > 0
        numbers = np.append(np.cumsum(used) - 1, NOWHERE)
        return cls(types[used], numbers[nodes])
