"""A lower bound on the price of a packing."""

import math

import numpy as np

from moorage.packing.problem import Problem


def lower_bound(problem: Problem) -> float:
    """Return a price that no packing of all the pods can undercut, or infinity if none exists."""
    bound = 0.0
    for demand, room in zip(problem.requests.sum(axis=0), problem.capacities.T, strict=True):
        if demand > 0:
            if not (room > 0).any():
                return math.inf
            rate = np.min(problem.prices[room > 0] / room[room > 0])
            bound = max(bound, float(demand * rate) * (1 - 1e-9))
    return bound
