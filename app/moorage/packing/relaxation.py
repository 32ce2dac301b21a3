"""The cheapest way to hold some pods, if a fraction of a pattern could be bought."""

from dataclasses import dataclass

import numpy as np

from moorage.packing.patterns import Patterns
from moorage.packing.problem import Floats, Indexes
from moorage.packing.solver import Program

_SOFTNESS = 0.008
"""How much more worth makes a pattern's amount `e` times as large, in a rough solution."""
_ROUNDS = 60
_MOMENTUM = 0.85
_LEFT_OUT = 10.0
"""What leaving a pod out costs, where the dearest node costs 1."""


@dataclass(frozen=True)
class Relaxed:
    """A fractional choice of patterns, and the duals that explain it."""

    amounts: Floats
    """For each pattern, how many nodes."""
    values: Floats
    """For each shape, what holding one more pod would cost."""
    premiums: Floats
    """For each type, what one more node within its limit would save."""


def exactly(
    patterns: Patterns,
    prices: Floats,
    waiting: Indexes,
    spare: Indexes,
    *,
    steps: int = 10**9,
    deadline: float = np.inf,
) -> Relaxed:
    """Solve the linear program. This is quick for up to about a hundred shapes."""
    shapes = np.flatnonzero(waiting)
    count = len(shapes)
    program = Program(np.append(waiting[shapes], -spare).astype(float))
    program.add_columns(np.full(count, _LEFT_OUT), np.eye(count, count + len(spare)))
    held = np.minimum(patterns.matrix(len(waiting))[:, shapes], waiting[shapes])
    program.add_columns(
        prices[patterns.types], np.hstack([held, -np.eye(len(spare))[patterns.types]])
    )
    solution = program.solve(steps=steps, deadline=deadline)
    values = np.zeros(len(waiting))
    values[shapes] = solution.duals[:count]
    return Relaxed(solution.values[count:], values, solution.duals[count:])


def roughly(
    patterns: Patterns, prices: Floats, waiting: Indexes, spare: Indexes, last: Relaxed
) -> Relaxed:
    """Approach the solution from the last one, far quicker than simplex does for many shapes.

    A pattern's amount grows exponentially with its worth above its price. Each round raises the
    value of the shapes that are held too seldom, and lowers that of the others.
    """
    values, premiums = last.values * (waiting > 0), last.premiums
    sizes = patterns.copies.sum(axis=0)
    wanted, ceiling = np.log(np.maximum(waiting, 1e-9)), _LEFT_OUT * (waiting > 0)
    drift = np.zeros(len(values))
    for turn in range(_ROUNDS):
        ahead = values + _MOMENTUM * drift
        gains = patterns.worth(ahead) - (prices + premiums).take(patterns.types)
        amounts = np.exp(np.clip(gains / _SOFTNESS, -50, 50))
        held = patterns.pods(amounts, len(values))
        if turn % 8 == 0:
            # The values of a pattern's pods move together, so each takes only its share of a step.
            pace = (
                _SOFTNESS * (held + 1e-30) / (patterns.pods(amounts * sizes, len(values)) + 1e-30)
            )
        moved = np.clip(ahead + pace * np.clip(wanted - np.log(held + 1e-9), -5, 5), 0, ceiling)
        values, drift = moved, moved - values
        used = np.bincount(patterns.types, amounts, len(spare))
        premiums = np.maximum(premiums + _SOFTNESS / 2 * np.log((used + 1e-9) / (spare + 1e-9)), 0)
    return Relaxed(amounts, values, premiums)
