"""Measures: ways to give pods a size such that each type of node holds a known amount at most.

Each yields a rule that every packing obeys: its nodes must together supply the pods' demand.
A solver may suggest the sizes, but supplies are computed here, so its errors cannot spoil a rule.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from moorage.packing import relaxation
from moorage.packing.fluid import cheapest_flow
from moorage.packing.patterns import PatternFinder, Patterns
from moorage.packing.problem import Floats
from moorage.packing.shapes import Shapes

_LARGE_SHAPES = 512
_SEATED_SHAPES = 24
_PATTERNS = 20_000
"""How many patterns of large pods may be listed."""


@dataclass(frozen=True)
class Rule:
    """`supplies @ nodes >= demand`, where `nodes` counts the nodes of each type."""

    supplies: Floats
    demand: float


def rules(shapes: Shapes) -> Iterator[Rule]:
    """Yield rules that every packing of all the pods obeys. Each must fit one of a few types."""
    measures = _Measures(shapes)
    yield from measures.totals()
    yield from measures.slots()
    yield from measures.fluid()
    yield from measures.large_pods()


def seats(shapes: Shapes) -> Iterator[Rule]:
    """Yield, for the bulkiest shapes, how many pods at least so large each type holds.

    These are quick for any number of types.
    """
    problem = shapes.problem
    for shape in np.argsort(-shapes.sizes * shapes.counts, kind="stable")[:_SEATED_SHAPES]:
        request = shapes.requests[:, shape]
        as_large = (shapes.requests >= request[:, None]).all(axis=0)
        is_allowed = problem.allowed[np.unique(shapes.groups[as_large])].any(axis=0)
        held = problem.capacities[:, request > 0] // request[request > 0]
        count = float(shapes.counts[as_large].sum())
        yield Rule(held.min(axis=1, initial=count) * is_allowed, count)


class _Measures:
    """Each public method yields the rules of one kind of measure."""

    def __init__(self, shapes: Shapes) -> None:
        self._shapes, self._problem = shapes, shapes.problem
        self._prices = self._problem.relative_prices()
        self._everything = np.arange(len(shapes.counts))
        self._types = np.arange(len(self._prices))
        self._fits = shapes.fitting(self._everything, self._types)

    def totals(self) -> Iterator[Rule]:
        """Each resource, for all pods and for those that are confined to some of the types."""
        shapes = self._shapes
        asked = np.vstack([shapes.requests, np.ones(len(shapes.counts))]) * shapes.counts
        room = np.vstack([self._problem.capacities.T, np.full(len(self._types), np.inf)])
        packed = np.ascontiguousarray(np.packbits(self._fits, axis=1))
        _, firsts, kinds = np.unique(
            packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True
        )
        commonest = firsts[np.argsort(-np.bincount(kinds, shapes.counts), kind="stable")[:24]]
        for types in [self._fits.any(axis=0), *self._fits[commonest]]:
            confined = ~(packed & ~np.packbits(types)).any(axis=1)
            for supplies, demand in zip(room, asked @ confined, strict=True):
                yield Rule(np.where(types, supplies, 0), demand)

    def slots(self) -> Iterator[Rule]:
        """Each resource in whole slots of some size: a node with room for 2.9 holds only 2."""
        shapes = self._shapes
        for asked, room in zip(shapes.requests, self._problem.capacities.T, strict=True):
            sizes, kinds = np.unique(asked, return_inverse=True)
            counts = np.bincount(kinds, shapes.counts)
            bulk = np.cumsum(sizes * counts)
            for slot in np.unique(sizes[bulk.searchsorted(bulk[-1] * np.linspace(0.01, 1, 12))]):
                if slot > 1:
                    yield Rule(room // slot, sizes // slot @ counts)

    def fluid(self) -> Iterator[Rule]:
        """What pods are worth as fluids.

        Unlike the totals, this sees that a pod takes all its resources from the same node.
        """
        if len(self._types) == 1:
            return
        shapes, limits = self._shapes, self._problem.limits
        rates = cheapest_flow(shapes, self._everything, shapes.counts, self._types, limits).rates
        worth = np.where(self._fits, (rates @ self._shapes.requests).T, np.inf).min(axis=1)
        yield Rule((rates * self._problem.capacities).sum(axis=1), worth @ self._shapes.counts)

    def large_pods(self) -> Iterator[Rule]:
        """The largest pods, as many as allow a list of every way to fill a node with them."""
        shapes, problem = self._shapes, self._problem
        largest = np.argsort(-shapes.sizes, kind="stable")[:_LARGE_SHAPES]
        while len(largest):
            counts = np.zeros_like(shapes.counts)
            counts[largest] = shapes.counts[largest]
            patterns = PatternFinder(shapes, counts, shapes.sizes).every(self._types, _PATTERNS)
            if patterns is not None:
                break
            largest = largest[: len(largest) * 2 // 3]
        else:
            return
        # Fewer shapes keep the program's matrix small.
        numbers = np.zeros_like(counts)
        numbers[largest] = np.arange(len(largest))
        patterns = Patterns(patterns.types, numbers[patterns.shapes], patterns.copies)
        values = relaxation.exactly(
            patterns, self._prices, counts[largest], problem.limits, steps=1000
        ).values
        supplies = np.zeros(len(self._types))
        np.maximum.at(supplies, patterns.types, patterns.worth(values))
        yield Rule(supplies, float(values @ counts[largest]))
