"""What each node has of some resources, and has left, as one array that events keep current."""

from typing import Any, TypeAlias

import numpy as np

from moorage.sdk import Mask, Node, Nodes
from moorage.sdk.kube import EXACT_IN_FLOAT

Amounts: TypeAlias = np.typing.NDArray[Any]
"""A row for each resource and a column for each node."""


class Room:
    """The capacity and free amounts of some resources, on all nodes.

    NumPy costs more by the call than by the node, so the resources are worked on together.
    """

    __slots__ = ("capacity", "dtype", "names", "present")

    def __init__(self, everywhere: Nodes, names: tuple[str, ...]) -> None:
        self.names = names
        capacity = np.array([everywhere.allocatable(name) for name in names])
        self.dtype = float if capacity.max() <= EXACT_IN_FLOAT else np.int64
        """Floats are quicker, where they are exact."""
        self.capacity: Amounts = np.maximum(capacity, 1).astype(self.dtype)
        """At least 1, so that it can be divided by."""
        self.present: Mask | None = None if capacity.all() else capacity > 0
        """Where a node has any of a resource; None if all have all."""

    def free(self, everywhere: Nodes, *, assuming: bool) -> Amounts:
        """Return what is free of each resource on each node, never below 0.

        With `assuming`, containers that name no cpu or memory count as taking a little.
        """
        rows, count = self._rows(everywhere), len(self.names)
        return rows[1 + count :] if assuming else rows[1 : 1 + count]

    def places_and_free(self, everywhere: Nodes) -> Amounts:
        """Return a row of the places left for pods, above the rows of `free`."""
        return self._rows(everywhere)[: 1 + len(self.names)]

    def _rows(self, everywhere: Nodes) -> Amounts:
        """Return all amounts from one column, so that a node that changes is read only once."""
        key = (Room, self.names, self.dtype)
        return everywhere.column(key, self._left, self.dtype, pods=True).T

    def _left(self, node: Node) -> list[int]:
        has = node.allocatable
        left = [has.get("pods", 0) - len(node.pods)]
        for requested in (node.requested, node.scoring_requested):
            for name in self.names:
                free = has.get(name, 0) - requested.get(name, 0)
                left.append(free if free > 0 else 0)  # Much quicker than `max`.
        return left
