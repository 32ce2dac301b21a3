"""Trades, which change the mix of nodes: give up a few, and perhaps take a few that cost less."""

from collections import Counter
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from moorage.packing.problem import NOWHERE, Floats, Indexes, Packing, Problem

TradeKind: TypeAlias = tuple[tuple[int, ...], tuple[int, ...]]
"""The types that a trade gives up, and those that it takes."""

_DRAWS = 256
_NOTHING = -1
"""An unused place in a draw. Tables by node or type get a last row for it."""


@dataclass(frozen=True)
class Trade:
    """A change of nodes that lowers the price, if the pods still fit afterwards."""

    dropped: Indexes
    """The nodes to give up."""
    kind: TradeKind
    saving: float

    def applied(self, packing: Packing) -> Packing:
        """Return the packing with the new nodes empty, and the pods of the dropped ones out."""
        kept = np.ones(len(packing.types), bool)
        kept[self.dropped] = False
        numbers = np.append(np.where(kept, np.cumsum(kept) - 1, NOWHERE), NOWHERE)
        types = np.append(packing.types[kept], np.array(self.kind[1], np.intp))
        return Packing(types, numbers[packing.nodes])


class Trader:
    """Proposes trades. Failures make it try other kinds, and smaller savings."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self._problem, self._rng = problem, rng
        self._ambition = np.inf
        self.failures: Counter[TradeKind] = Counter()

    def learn(self, trade: Trade, succeeded: bool) -> None:
        """Take note of whether the pods fitted after a trade."""
        if succeeded:
            self._ambition = 2 * max(self._ambition, trade.saving)
        else:
            self._ambition = trade.saving / 2
            self.failures[trade.kind] += 1

    def propose(self, packing: Packing) -> Trade | None:
        """Draw trades, and return the most promising, if any is possible."""
        problem, rng = self._problem, self._rng
        paid = loosest_first(problem, packing, rng)
        paid = paid[problem.prices[packing.types[paid]] > 0]
        if not len(paid):
            return None
        spare = problem.spare(packing)
        for_sale = np.flatnonzero((spare > 0) & (problem.prices > 0))
        dropped = paid[(rng.random((_DRAWS, 3)) ** 3 * len(paid)).astype(np.intp)]
        added = rng.choice(np.append(for_sale, _NOTHING), (_DRAWS, 3))
        added[rng.random(added.shape) < 0.5] = _NOTHING
        # With nothing in return, nodes are given up one at a time.
        alone = (added == _NOTHING).all(axis=1, keepdims=True)
        dropped[:, 1:][alone | (rng.random((_DRAWS, 2)) < 0.5)] = _NOTHING
        gone = np.append(packing.types, _NOTHING)[dropped]
        savings, promises = _promises(problem, packing, gone, added)
        promises /= np.maximum(savings / self._ambition, 1) ** 2
        best, record = None, 0.0
        for draw in np.argsort(-promises, kind="stable"):
            if promises[draw] <= record:
                break
            nodes, taken = (row[row != _NOTHING] for row in (dropped[draw], added[draw]))
            kind = (tuple(sorted(packing.types[nodes].tolist())), tuple(sorted(taken.tolist())))
            promise = promises[draw] * 0.25 ** self.failures[kind]
            within_limits = (np.bincount(taken, minlength=len(spare)) <= spare).all()
            if promise > record and within_limits and len(set(nodes)) == len(nodes):
                best, record = Trade(nodes, kind, float(savings[draw])), promise
        return best


def _promises(
    problem: Problem, packing: Packing, gone: Indexes, added: Indexes
) -> tuple[Floats, Floats]:
    """For each draw of types, its saving, and that over the strain it adds (0 if of no use)."""
    prices = np.append(problem.prices, 0)
    capacities = np.pad(problem.capacities, ((0, 1), (0, 0)))
    saved = prices[gone].sum(axis=1) - prices[added].sum(axis=1)
    demand = (packing.nodes != NOWHERE) @ problem.requests
    slack = capacities[packing.types].sum(axis=0) - demand
    left = slack - capacities[gone].sum(axis=1) + capacities[added].sum(axis=1)
    taken_back = (gone[:, :, None] == added[:, None, :]).any(axis=1) & (added != _NOTHING)
    useful = (saved > 1e-9 * prices.max()) & ~taken_back.any(axis=1)
    useful &= (left >= -1e-12 * demand).all(axis=1)
    strain = _strain(np.maximum(left, 0), demand) - _strain(slack, demand)
    # Without a floor, the tiniest saving that adds no strain would always win.
    floor = 0.2 * (np.abs(strain) @ useful) / max(useful.sum(), 1) + 1e-9
    return saved, np.where(useful, saved / (np.maximum(strain, 0) + floor), 0)


def _strain(slack: Floats, demand: Floats) -> Floats:
    """How hard it is to fit with so little slack. It soars as any resource runs out."""
    return np.asarray((demand / (slack + 0.01 * demand + 1)).sum(axis=-1))


def loosest_first(problem: Problem, packing: Packing, rng: np.random.Generator) -> Indexes:
    """Return the nodes, roughly from the emptiest to the fullest."""
    loads, capacities = problem.loads(packing), problem.capacities[packing.types]
    pressure = loads.sum(axis=0) / np.maximum(capacities.sum(axis=0), 1)
    fullness = loads / np.maximum(capacities, 1) @ pressure**2
    return np.argsort(fullness * rng.lognormal(0, 0.05, len(loads)))
