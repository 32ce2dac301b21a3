"""A lower bound on the price of a packing: the cheapest mix of nodes that obeys some rules."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from moorage.packing.fluid import FEW_TYPES
from moorage.packing.measures import Rule, rules, seats
from moorage.packing.problem import Floats, Indexes, Problem
from moorage.packing.shapes import Shapes, simplified
from moorage.packing.solver import Program

_POOLS = 6
"""Into how many large nodes the free ones are pooled, if there are many types."""
_BRANCHES = 50
_MARGIN = 1e-9
"""The share of each demand that is forgiven, so that rounding cannot cut off a packing."""


def lower_bound(problem: Problem) -> float:
    """Return a price that no packing of all the pods can undercut.

    It is infinite if there is provably no such packing. Work is limited by counts and not by
    time, so the same problem always has the same bound.
    """
    if not len(problem.requests):
        return 0.0
    shapes = Shapes.of(simplified(problem))
    if not shapes.placeable(np.flatnonzero(shapes.problem.limits)).all():
        return math.inf
    if len(problem.limits) <= FEW_TYPES:
        price = _cheapest_mix(shapes.problem, rules(shapes))
    else:
        easier = _with_few_types(shapes)
        # Merging hides the bargains among the types, and the scraps of room on free nodes.
        totals = map(Rule, shapes.problem.capacities.T, shapes.requests @ shapes.counts)
        price = max(
            _cheapest_mix(easier.problem, rules(easier)),
            _cheapest_mix(shapes.problem, [*totals, *seats(shapes)]),
        )
    return _rounded_up(price, problem.prices) if 0 < price < math.inf else price


def _with_few_types(shapes: Shapes) -> Shapes:
    """Return an easier problem, in which a few types stand for all.

    Similar free nodes are pooled into one large node. Paid types, if many, are merged by price
    into types that have the lowest price and the most room of their members.
    """
    problem = shapes.problem
    paid = np.flatnonzero((problem.prices > 0) & (problem.limits > 0))
    kinds = _split(paid[np.argsort(problem.prices[paid], kind="stable")], FEW_TYPES)
    free = np.flatnonzero((problem.prices == 0) & (problem.limits > 0))
    shares = problem.capacities[free] / problem.typical_capacity()
    least = np.where(shares > 0, shares, np.inf).min(axis=1, initial=np.inf)
    pools = _split(free[np.lexsort([least, *(shares > 0).T])], _POOLS)
    easier = Problem(
        problem.requests,
        # Each shape is a group, so that a pool takes only the pods that one of its nodes could.
        shapes.of_pod,
        np.stack([shapes.placeable(types) for types in kinds + pools], axis=1),
        np.array(
            [problem.capacities[kind].max(axis=0) for kind in kinds]
            + [problem.limits[pool] @ _usable_room(shapes, pool) for pool in pools]
        ),
        np.array([problem.prices[types].min() for types in kinds + pools]),
        np.array([problem.limits[kind].sum() for kind in kinds] + [1] * len(pools)),
    )
    return replace(shapes, problem=easier, groups=np.arange(len(shapes.counts)))


def _split(types: Indexes, count: int) -> list[Indexes]:
    return [part for part in np.array_split(types, count) if len(part)]


def _usable_room(shapes: Shapes, types: Indexes) -> Floats:
    """The capacities, less what must be stranded: memory is no use on a node without CPU."""
    capacities = shapes.problem.capacities[types]
    room = capacities.copy()
    for asked, capacity in zip(shapes.requests, capacities.T, strict=True):
        asking = asked > 0
        # A resource is tied to this one only if no pod asks for it without asking for this.
        tied = ~shapes.requests[:, ~asking].any(axis=1)
        ratios = (shapes.requests[tied][:, asking] / asked[asking]).max(axis=1, initial=0)
        reach = np.where(capacity >= asked.min(), capacity, 0)[:, None] * ratios
        room[:, tied] = np.minimum(room[:, tied], np.ceil(reach))
    return room


def _cheapest_mix(problem: Problem, obeyed: Iterable[Rule]) -> float:
    """A bound on the price of whole nodes that obey the rules, or infinity if none can."""
    shares = np.array([rule.supplies / rule.demand for rule in obeyed if rule.demand > 1e-9])
    # One node that meets a whole demand is as good as any larger one.
    shares = np.minimum(shares.reshape(-1, len(problem.prices)), 1)
    if (shares @ problem.limits < 1 - _MARGIN).any():
        return math.inf
    paid = problem.prices > 0
    needs = 1 - _MARGIN - shares @ (problem.limits * ~paid)
    if (needs <= 0).all():
        return 0.0
    shares = shares[needs > 0][:, paid] / needs[needs > 0, None]
    prices, limits = problem.prices[paid], problem.limits[paid]
    if len(prices) == 1:
        return float(prices[0] * np.ceil(1 / shares.min()))
    shares = np.minimum(shares, 1)
    # The solver would take a tiny share for none. Raising it only weakens the rule.
    shares = np.where(shares > 0, np.maximum(shares, 1e-7), 0)
    program = Program(np.ones(len(shares)))
    program.add_columns(prices / prices.min(), shares.T, limits.astype(float))
    return program.whole_bound(_BRANCHES) * float(prices.min())


def _rounded_up(price: float, prices: Floats) -> float:
    """The least multiple of the prices' common divisor that is not below `price`."""
    for digits in range(7):
        scaled = prices * 10**digits
        whole = np.round(scaled)
        if np.allclose(scaled, whole, rtol=1e-14, atol=0):
            grain: int = math.gcd(*map(int, whole))
            grains: int = math.ceil(price * (1 - 1e-6) * 10**digits / grain)
            # Decimal fractions are inexact, so their sum may come out a hair lower.
            return grains * grain / 10.0**digits * (1 - 1e-12 * bool(digits))
    return price * (1 - 1e-6)
