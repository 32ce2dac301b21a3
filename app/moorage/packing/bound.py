"""A lower bound on the price of a packing: the cheapest mix of nodes that obeys some rules."""

import math
from dataclasses import replace

import numpy as np

from moorage.packing.fluid import FEW_TYPES
from moorage.packing.measures import rules
from moorage.packing.problem import Floats, Indexes, Problem
from moorage.packing.shapes import Shapes, simplified
from moorage.packing.solver import Program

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
    merged = _with_few_types(shapes)
    found = [rule for rule in rules(merged) if rule.demand > 1e-9]
    # One node that meets a whole demand is as good as any larger one.
    shares = np.array([np.minimum(rule.supplies / rule.demand, 1) for rule in found])
    prices, limits = merged.problem.prices, merged.problem.limits
    if (shares @ limits < 1 - _MARGIN).any():
        return math.inf
    needs = 1 - _MARGIN - shares @ (limits * (prices == 0))
    paid, unmet = prices > 0, needs > 0
    if not unmet.any():
        return 0.0
    price = _cheapest_mix(shares[unmet][:, paid] / needs[unmet, None], prices[paid], limits[paid])
    return _rounded_up(price, problem.prices)


def _with_few_types(shapes: Shapes) -> Shapes:
    """Return an easier problem, in which a few types stand for all.

    Free nodes are pooled into one large node. Paid types, if many, are merged by price into
    types that have the lowest price and the most room of their members.
    """
    problem = shapes.problem
    usable = np.flatnonzero(problem.limits)
    if len(usable) <= FEW_TYPES:
        kinds = [usable[[index]] for index in range(len(usable))]
    else:
        paid = usable[problem.prices[usable] > 0]
        paid = paid[np.argsort(problem.prices[paid], kind="stable")]
        kinds = [kind for kind in np.array_split(paid, FEW_TYPES) if len(kind)]
    capacities = [problem.capacities[kind].max(axis=0) for kind in kinds]
    limits = [problem.limits[kind].sum() for kind in kinds]
    free = usable[problem.prices[usable] == 0]
    if len(usable) > FEW_TYPES and len(free):
        kinds.append(free)
        capacities.append(problem.limits[free] @ _usable_room(shapes, free))
        limits.append(1)
    allowed = np.stack([problem.allowed[:, kind].any(axis=1) for kind in kinds], axis=1)
    prices = np.array([problem.prices[kind].min() for kind in kinds])
    easier = Problem(
        problem.requests, problem.groups, allowed, np.array(capacities), prices, np.array(limits)
    )
    return replace(shapes, problem=easier)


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


def _cheapest_mix(shares: Floats, prices: Floats, limits: Indexes) -> float:
    """A bound on the price of whole nodes whose shares add up to 1 in every row."""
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
            grain = math.gcd(*map(int, whole))
            grains = math.ceil(price * (1 - 1e-6) * 10**digits / grain)
            # Decimal fractions are inexact, so their sum may come out a hair lower.
            return grains * grain / 10.0**digits * (1 - 1e-12 * bool(digits))
    return price * (1 - 1e-6)
