"""Packing as set covering: choose patterns that together hold every pod, at the least price.

A fractional choice among the known patterns says what each pod is worth, which leads to better
patterns. Then the surest are bought, a few at a time, and the rest is solved again.
"""

import time
from dataclasses import replace

import numpy as np

from moorage.packing import relaxation
from moorage.packing.greedy import pack
from moorage.packing.patterns import PatternFinder, Patterns
from moorage.packing.problem import NOWHERE, Floats, Indexes, Packing
from moorage.packing.shapes import Shapes

_FEW_SHAPES = 60
"""Up to so many shapes, the fractional choice is solved exactly."""
_SHAPES_A_NODE = 7
"""With more than this on a node, good patterns are too many to choose among."""
_FIRST_WORK = 8e6
"""The effort of the first search for patterns, if there is at least a second in all."""
_WORK = 8e5
"""The effort of each later one."""
_POOL = 8
"""How many patterns are kept for each shape."""
_NEAR_MISS = 0.03
"""A rough solution also uses patterns whose worth falls this far short of their price."""
_PORTION = 0.08
"""The share of the remaining nodes that is bought at once, when there is no hurry."""


def suits(shapes: Shapes, packing: Packing) -> bool:
    """Return whether covering is likely to help: there are few shapes, in all or on each node."""
    if len(shapes.counts) <= _FEW_SHAPES:
        return True
    return bool(
        np.count_nonzero(Patterns.of(shapes, packing).copies) <= _SHAPES_A_NODE * len(packing.types)
    )


def cover(shapes: Shapes, start: Packing, deadline: float, rng: np.random.Generator) -> Packing:
    """Return a packing made of good patterns. It may be worse than `start`, which seeds them."""
    covering = _Covering(shapes, start, deadline, rng)
    # The first solution shapes all the others, and gets the most time.
    covering.improve(_partway(deadline, 0.4))
    portion = _PORTION
    while (began := time.monotonic()) < deadline and covering.buy(portion):
        covering.improve(_partway(deadline, 0.04))
        now = time.monotonic()
        portion = max(_PORTION, 2 * (now - began) / max(deadline - now, 1e-3))
    return covering.finish()


def _partway(deadline: float, share: float) -> float:
    now = time.monotonic()
    return now + share * (deadline - now)


class _Covering:
    """The nodes bought so far, and the patterns that are known for the pods that still wait."""

    def __init__(
        self, shapes: Shapes, start: Packing, deadline: float, rng: np.random.Generator
    ) -> None:
        self._shapes, self._deadline, self._rng = shapes, deadline, rng
        self._prices = shapes.problem.relative_prices()
        self._waiting, self._spare = shapes.counts.copy(), shapes.problem.limits.copy()
        self._types: list[int] = []
        self._seats: list[Indexes] = []
        # At first pods are worth their bulk, which brings out the tight patterns.
        bulk = shapes.sizes + 1e-9
        values = bulk * max(self._prices[start.types].sum(), 1) / (bulk @ shapes.counts)
        self._relaxed = relaxation.Relaxed(np.empty(0), values, np.zeros(len(self._spare)))
        self._known = Patterns.of(shapes, start)
        work = _FIRST_WORK * min(deadline - time.monotonic(), 1)
        self._learn(self._prices * 0.8, work, _partway(deadline, 0.35))

    def improve(self, until: float) -> None:
        """Solve, and add better patterns until a moment has passed or none is found."""
        self._solve()
        while time.monotonic() < until:
            costs = np.where(self._spare > 0, self._prices + self._relaxed.premiums, np.inf)
            self._forget(costs)
            learned = self._learn(costs - (0 if self._is_small() else _NEAR_MISS), _WORK, until)
            self._solve()
            if not learned:
                return

    def buy(self, portion: float) -> bool:
        """Buy the patterns of which the solution is surest, and return whether to go on."""
        amounts, before = self._relaxed.amounts, len(self._types)
        quota = max(1, portion * amounts.sum())
        for index in np.argsort(-amounts)[: np.count_nonzero(amounts > 1e-6)]:
            if len(self._types) - before >= quota and amounts[index] < 0.95:
                break
            kind = self._known.types[index]
            pods = self._known[index[None]].matrix(len(self._waiting))[0].astype(np.intp)
            if len(self._types) == before:
                pods = np.minimum(pods, self._waiting)
            held = pods.nonzero()[0]
            if len(held):
                possible = min(self._spare[kind], (self._waiting[held] // pods[held]).min())
                count = int(min(max(amounts[index] + 0.01, 1), possible))
                self._types += [kind] * count
                self._seats += [np.repeat(held, pods[held])] * count
                self._waiting -= pods * count
                self._spare[kind] -= count
        known = self._known[np.flatnonzero(self._spare[self._known.types])]
        self._known = replace(known, copies=np.minimum(known.copies, self._waiting[known.shapes]))
        return len(self._types) > before and bool(self._waiting.any() and self._spare.any())

    def finish(self) -> Packing:
        """Return the nodes bought, and a greedy packing of any pods that still wait."""
        shapes = self._shapes
        rest = pack(
            replace(shapes, problem=replace(shapes.problem, limits=self._spare)), self._waiting
        )
        placed = rest.nodes != NOWHERE
        nodes = np.repeat(np.arange(len(self._types)), [len(seats) for seats in self._seats])
        return shapes.packing(
            np.append(np.array(self._types, np.intp), rest.types),
            np.concatenate([*self._seats, shapes.of_pod[placed]]),
            np.append(nodes, rest.nodes[placed] + len(self._types)),
        )

    def _is_small(self) -> bool:
        return bool(np.count_nonzero(self._waiting) <= _FEW_SHAPES)

    def _solve(self) -> None:
        given = (self._known, self._prices, self._waiting, self._spare)
        if self._is_small():
            self._relaxed = relaxation.exactly(*given, deadline=self._deadline)
        else:
            self._relaxed = relaxation.roughly(*given, self._relaxed)

    def _learn(self, costs: Floats, work: float, until: float) -> bool:
        """Add patterns worth more than their type's cost, and return whether any is new."""
        finder = PatternFinder(self._shapes, self._waiting, self._relaxed.values)
        old = len(self._known.types)
        known = Patterns.joined(self._known, finder.best(costs, work, until, self._rng))
        # Equal patterns, and almost surely no others, have equal sums of random whole numbers.
        marks = self._rng.integers(2**32, size=len(self._waiting)).astype(float)
        _, firsts = np.unique(known.worth(marks) + known.types, return_index=True)
        self._known = known[firsts]
        return bool((firsts >= old).any())

    def _forget(self, costs: Floats) -> None:
        """Drop the least promising patterns, which only slow the solving."""
        losses = costs[self._known.types] - self._known.worth(self._relaxed.values)
        losses[self._relaxed.amounts > 0.01] = -np.inf
        self._known = self._known[
            np.argsort(losses)[: _POOL * np.count_nonzero(self._waiting) + 200]
        ]
