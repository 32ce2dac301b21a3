"""Mixes of nodes that cost less than a given one, and are not plainly too small."""

from collections.abc import Iterator
from itertools import islice, permutations
from math import ceil

import numpy as np

from moorage.packing.problem import Problem
from moorage.placement.plans.catalogue import Catalogue, Mix

_MOST_LISTED, _MOST_TYPES_LISTED = 3000, 12


class Mixes:
    """Judges mixes by a relaxed problem, whose last types are the catalogue's."""

    def __init__(self, catalogue: Catalogue, problem: Problem, bound: float) -> None:
        self._price, self._bound, first = catalogue.price, bound, -len(catalogue.types)
        self._prices, self._limits = problem.prices[first:], problem.limits[first:]
        asked = problem.requests.sum(axis=0)
        short = asked - problem.capacities[:first].sum(axis=0)
        self._shares = (problem.capacities[first:, short > 0] / short[short > 0]).clip(max=1)
        """By type and resource, the share that one node has of what the cluster lacks."""
        allowed = problem.allowed[np.unique(problem.groups)]
        self._needs = allowed[~allowed[:, :first].any(axis=1), first:]

    def could_do(self, mix: Mix) -> bool:
        """Whether nothing but a what-if can tell that a mix is too small."""
        has_each_kind = (self._needs @ np.array(mix)).all()
        is_enough = self._price(mix) >= self._bound and self._slack(mix) > 1 - 1e-9
        return bool(has_each_kind and is_enough and (self._limits >= mix).all())

    def all_below(self, price: float) -> list[Mix] | None:
        """Return every mix that could do for less, cheapest first, unless they are too many."""
        if len(self._prices) > _MOST_TYPES_LISTED:
            return None
        mixes = list(islice(self._completions((), price), _MOST_LISTED))
        if len(mixes) == _MOST_LISTED:
            return None
        return sorted(filter(self.could_do, mixes), key=lambda mix: (self._price(mix), sum(mix)))

    def exchanges(self, mix: Mix) -> list[Mix]:
        """Return the mixes with one type's nodes traded for another's, the roomiest first."""
        found = []
        for old, new in permutations(range(len(mix)), 2):
            for number in sorted({1, 2, mix[old] // 2, mix[old]} - {0}) if mix[old] else ():
                if number <= mix[old] and self._prices[new]:
                    traded = list(mix)
                    traded[old] -= number
                    traded[new] += ceil(number * self._prices[old] / self._prices[new] - 1e-9) - 1
                    traded[new] = min(traded[new], int(self._limits[new]))
                    found += [tuple(traded)] * (traded[new] > mix[new])
        return sorted(filter(self.could_do, dict.fromkeys(found)), key=lambda m: -self._slack(m))

    def _slack(self, mix: Mix) -> float:
        return float((np.array(mix) @ self._shares).min(initial=np.inf))

    def _completions(self, begun: Mix, below: float) -> Iterator[Mix]:
        if (at := len(begun)) == len(self._prices):
            yield begun
            return
        for number in range(self._limits[at] + 1):
            if (left := below - number * self._prices[at]) <= 1e-9:
                return
            yield from self._completions((*begun, number), left)
