"""A part of a packing that is small enough to be packed anew."""

import numpy as np

from moorage.packing.problem import NOWHERE, Flags, Indexes, Packing, Problem
from moorage.packing.shapes import Shapes, simplified
from moorage.packing.trades import loosest_first

_SHAPES = 600
"""How many shapes the nodes of a part may hold."""
_LEFT_OUT = 100
"""How many of the pods that were left out join them."""
_TYPES = 32
"""How many types those nodes may have, and how many others are on offer."""


class Part:
    """Some nodes with their pods, and some pods that were left out, as a problem of their own."""

    def __init__(
        self, shapes: Shapes, whole: Packing, placeable: Flags, rng: np.random.Generator
    ) -> None:
        problem, nodes = shapes.problem, _some_nodes(shapes, whole, rng)
        out = rng.permutation(np.flatnonzero((whole.nodes == NOWHERE) & placeable))[:_LEFT_OUT]
        self._pods = pods = np.append(np.flatnonzero(np.isin(whole.nodes, nodes)), out)
        others = whole.nodes.copy()
        others[pods] = NOWHERE
        self._rest = Packing.without_empty_nodes(whole.types, others)
        on_offer = rng.permutation(np.flatnonzero(problem.spare(whole)))[:_TYPES]
        self._types = types = np.union1d(whole.types[nodes], on_offer)
        self.problem = simplified(
            Problem(
                problem.requests[pods],
                problem.groups[pods],
                problem.allowed[:, types],
                problem.capacities[types],
                problem.prices[types],
                problem.spare(self._rest)[types],
            )
        )
        own = Packing.without_empty_nodes(whole.types, whole.nodes[pods])
        self.packing = Packing(np.searchsorted(types, own.types), own.nodes)

    def whole_with(self, packing: Packing) -> Packing:
        """Return the whole packing, with this one in place of the part."""
        nodes = self._rest.nodes.copy()
        placed = packing.nodes != NOWHERE
        nodes[self._pods[placed]] = packing.nodes[placed] + len(self._rest.types)
        return Packing(np.append(self._rest.types, self._types[packing.types]), nodes)


def _some_nodes(shapes: Shapes, packing: Packing, rng: np.random.Generator) -> Indexes:
    """As many nodes as have few enough shapes and types between them, loose and paid ones first."""
    loosest = loosest_first(shapes.problem, packing, rng)
    turns = np.arange(1, len(loosest) + 1) * rng.random(len(loosest)) ** 2
    turns[shapes.problem.prices[packing.types[loosest]] == 0] *= 10
    nodes = loosest[np.argsort(turns)]
    # For each shape and each type, how many nodes come before the first that has it.
    before_shape = np.full(len(shapes.counts), len(nodes))
    np.minimum.at(
        before_shape, shapes.of_pod, np.append(np.argsort(nodes), len(nodes))[packing.nodes]
    )
    _, before_type = np.unique(packing.types[nodes], return_index=True)
    too_many = np.append(np.sort(before_shape)[_SHAPES:], np.sort(before_type)[_TYPES:])
    return nodes[: max(too_many.min(initial=len(nodes)), 1)]
