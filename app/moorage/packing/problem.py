"""Pods and nodes as numbers."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indexes: TypeAlias = NDArray[np.intp]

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


@dataclass(frozen=True)
class Packing:
    """Some nodes, of which none is empty, and the pods on them."""

    types: Indexes
    """For each node, its type."""
    nodes: Indexes
    """For each pod, its node or NOWHERE."""
