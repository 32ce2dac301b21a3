"""The search for a better packing, within a time limit."""

import math
import time

import numpy as np

from moorage.packing.cover import cover, suits
from moorage.packing.descent import Descent
from moorage.packing.greedy import pack
from moorage.packing.part import Part
from moorage.packing.problem import NOWHERE, Packing, Problem
from moorage.packing.room import top_up
from moorage.packing.shapes import Shapes, simplified

_FEW_PODS = 32
_SHORTEST_COVERING = 0.2
_LONGEST_COVERING = 5.0
"""In seconds, so that a long search repacks many parts."""


def search(
    problem: Problem,
    seconds: float,
    start: Packing | None = None,
    bound: float = 0.0,
    seed: int = 0,
) -> Packing:
    """Return the best packing found in `seconds`: fewest pods left out, then lowest price.

    It is never worse than `start`, which must be feasible, or than `first_packing`, for which
    there is always time. It returns early once no more pods can be placed and the price is down
    to `bound`. An infinite bound says nothing about the pods that do fit, and is ignored.
    """
    deadline = time.monotonic() + seconds
    shapes = Shapes.of(simplified(problem))
    return _Search(shapes, deadline, bound if math.isfinite(bound) else 0.0, seed).run(start)


class _Search:
    """The best packing so far, and the order in which the methods try to beat it."""

    def __init__(self, shapes: Shapes, deadline: float, bound: float, seed: int) -> None:
        self._shapes, self._problem = shapes, shapes.problem
        self._deadline, self._bound = deadline, bound
        self._rng = np.random.default_rng(seed)
        self._placeable = shapes.placeable(np.flatnonzero(self._problem.limits))[shapes.of_pod]
        self._supply = self._problem.limits @ self._problem.capacities * (1 + 1e-12)
        self._most = self._most_pods()
        self._descent = Descent(shapes, self._placeable, self._rng)
        self._best = Packing(np.empty(0, np.intp), np.full(len(shapes.pods), NOWHERE, np.intp))

    def run(self, start: Packing | None) -> Packing:
        if start is not None:
            self._offer(top_up(self._shapes, start, self._deadline))
            # A few new pods are usually fitted in sooner than all can be packed afresh.
            if 0 < self._most - np.count_nonzero(self._best.nodes != NOWHERE) <= _FEW_PODS:
                self._descend(min(self._left() * 0.2, 0.1))
        if not self._is_optimal():
            self._begin()
        # Descent has a short turn first, which is all that an easy problem needs.
        turn = min(self._left() * 0.1, 0.2)
        while self._left() > 0 and not self._is_optimal():
            self._descend(turn)
            began = time.monotonic()
            gained = self._repack()
            # Whichever method is making progress gets most of the time.
            spent = time.monotonic() - began
            turn = spent / 4 if gained else max(spent, turn * 2)
        return self._best

    def _left(self) -> float:
        return self._deadline - time.monotonic()

    def _offer(self, packing: Packing) -> bool:
        """Keep a packing unless it is worse, and return whether it is better."""
        old, new = self._problem.cost(self._best), self._problem.cost(packing)
        if new <= old:
            self._best = packing
        return new < old

    def _most_pods(self) -> int:
        """How many pods there could be room for, judging each resource by its total."""
        totals = np.sort(self._problem.requests[self._placeable], axis=0).cumsum(axis=0)
        return int((totals <= self._supply).all(axis=1).sum())

    def _is_optimal(self) -> bool:
        out, price = self._problem.cost(self._best)
        placed = len(self._placeable) - out
        bound = self._bound if placed == self._placeable.sum() else 0
        return placed >= self._most and price <= bound * (1 + 1e-9)

    def _begin(self) -> None:
        """Pack greedily. Where room is short, try again with only the smallest pods."""
        shapes, began = self._shapes, time.monotonic()
        self._offer(pack(shapes))
        effort = time.monotonic() - began
        pods = np.flatnonzero(self._placeable)
        pods = pods[np.argsort(shapes.sizes[shapes.of_pod[pods]], kind="stable")]
        totals = self._problem.requests[pods].cumsum(axis=0)
        for fill in (1, 0.95, 0.9, 0.8):
            chosen = pods[(totals <= self._supply * fill).all(axis=1)]
            if self._left() < 4 * effort or len(chosen) <= (self._best.nodes != NOWHERE).sum():
                return
            wanted = np.bincount(shapes.of_pod[chosen], minlength=len(shapes.counts))
            self._offer(top_up(shapes, pack(shapes, wanted), self._deadline))

    def _descend(self, seconds: float) -> None:
        until = min(time.monotonic() + seconds, self._deadline)
        while time.monotonic() < until and not self._is_optimal():
            self._best = self._descent.step(self._best, until)

    def _repack(self) -> bool:
        """Pack a part anew by set covering, where that suits, and return whether it was better."""
        seconds = min(self._left() * 0.9, _LONGEST_COVERING)
        if seconds < _SHORTEST_COVERING or self._is_optimal():
            return False
        until = time.monotonic() + seconds
        part = Part(self._shapes, self._best, self._placeable, self._rng)
        shapes = Shapes.of(part.problem)
        if not suits(shapes, part.packing):
            return False
        return self._offer(part.whole_with(cover(shapes, part.packing, until, self._rng)))
