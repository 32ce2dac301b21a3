"""Improving a packing a step at a time: ask for a little more, then try to make it fit."""

import time

import numpy as np

from moorage.packing.overload import Overload
from moorage.packing.problem import NOWHERE, Flags, Indexes, Packing
from moorage.packing.shapes import Shapes
from moorage.packing.trades import Trader

_PATIENCE = 100
"""How many steps a first attempt may take. Each failure of the same attempt doubles it."""
_BATCH = 32
"""How many more pods one attempt may place."""


class Descent:
    """Tries in turn to place more pods and to pay less, and learns from what fails."""

    def __init__(self, shapes: Shapes, placeable: Flags, rng: np.random.Generator) -> None:
        self._shapes, self._problem, self._rng = shapes, shapes.problem, rng
        self._placeable = placeable
        self._batch = 1
        self._failed_placings = 0
        self._trader = Trader(shapes.problem, rng)

    def step(self, packing: Packing, deadline: float) -> Packing:
        """Make one attempt, and return a better packing or else the same."""
        out = np.flatnonzero((packing.nodes == NOWHERE) & self._placeable)
        paying = self._problem.prices[packing.types].any()
        # The price gets its turn only once more pods have proved hard to place.
        if len(out) and not (paying and self._failed_placings > 2 and self._rng.random() < 0.7):
            return self._place_more(packing, out, deadline) or packing
        return self._pay_less(packing, deadline) or packing

    def _place_more(self, packing: Packing, out: Indexes, deadline: float) -> Packing | None:
        sizes = self._shapes.sizes[self._shapes.of_pod[out]]
        # The smallest are likeliest to fit, but one of them must not block the others for ever.
        noise = self._rng.lognormal(0, min(self._failed_placings, 3), len(out))
        pods = out[np.argsort(sizes * noise)[: self._batch]]
        spare = np.minimum(self._problem.spare(packing), len(pods))
        steps = _PATIENCE * (len(pods) + 2**self._failed_placings)
        found = self._fit(_with_empty_nodes(packing, spare), pods, steps, deadline)
        if found:
            self._batch, self._failed_placings = min(self._batch + 1, _BATCH), 0
        elif len(pods) > 1:
            self._batch = len(pods) // 2
        else:
            self._failed_placings += 1
        return found

    def _pay_less(self, packing: Packing, deadline: float) -> Packing | None:
        problem = self._problem
        unused = np.minimum(problem.spare(packing), 8) * (problem.prices == 0)
        packing = _with_empty_nodes(packing, unused)
        trade = self._trader.propose(packing)
        if trade is None:
            return None
        traded = trade.applied(packing)
        pods = np.flatnonzero((traded.nodes == NOWHERE) & (packing.nodes != NOWHERE))
        steps = _PATIENCE * 2 ** self._trader.failures[trade.kind] + 2 * len(pods)
        found = self._fit(traded, pods, steps, deadline)
        self._trader.learn(trade, found is not None)
        return found

    def _fit(self, packing: Packing, pods: Indexes, steps: int, deadline: float) -> Packing | None:
        """Force pods that are left out onto the nodes, and return a result that fits, if found."""
        shapes = self._shapes.of_pod[pods]
        overload = Overload(self._problem, packing, self._rng)
        for index in np.argsort(-self._shapes.sizes[shapes]):
            nodes = np.flatnonzero(self._shapes.fitting(shapes[index, None], packing.types))
            if not len(nodes) or time.monotonic() >= deadline:
                return None
            overload.place(pods[index], nodes)
        return overload.packing() if overload.relieve(steps, deadline) else None


def _with_empty_nodes(packing: Packing, counts: Indexes) -> Packing:
    return Packing(
        np.append(packing.types, np.repeat(np.arange(len(counts)), counts)), packing.nodes
    )
