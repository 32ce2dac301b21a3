"""A search as a worker process is given it."""

import time

from moorage.packing.problem import Packing, Problem
from moorage.packing.search import search


def search_until(problem: Problem, deadline: float, start: Packing | None, bound: float) -> Packing:
    """Search until a time of day, so that waiting for the process counts too."""
    return search(problem, max(deadline - time.time(), 0), start, bound)
