"""The search for a better packing."""

from moorage.packing.greedy import first_packing
from moorage.packing.problem import Packing, Problem


def search(
    problem: Problem,
    seconds: float,
    start: Packing | None = None,
    bound: float = 0.0,
    seed: int = 0,
) -> Packing:
    """Return the best packing found in `seconds`: fewest pods left out, then lowest price."""
    first = first_packing(problem)
    return first if start is None else min(start, first, key=problem.cost)
