"""A first packing, made in one pass."""

import numpy as np

from moorage.packing.problem import NOWHERE, Packing, Problem


def first_packing(problem: Problem) -> Packing:
    """Return a quick, deterministic packing: first fit, with the largest pods first."""
    requests, capacities = problem.requests, np.maximum(problem.capacities, 0)
    sizes = (requests / np.maximum(requests.sum(axis=0), 1)).sum(axis=1)
    left = problem.limits.copy()
    room = np.empty_like(requests)
    types = np.empty(len(requests), np.intp)
    nodes = np.full(len(requests), NOWHERE, np.intp)
    used = 0
    for pod in np.argsort(-sizes, kind="stable"):
        allowed = problem.allowed[problem.groups[pod]]
        fits = allowed[types[:used]] & (room[:used] >= requests[pod]).all(axis=1)
        if fits.any():
            nodes[pod] = fits.argmax()
        else:
            fits = allowed & (left > 0) & (capacities >= requests[pod]).all(axis=1)
            if not fits.any():
                continue
            kind = np.where(fits, problem.prices, np.inf).argmin()
            left[kind] -= 1
            types[used], room[used], nodes[pod] = kind, capacities[kind], used
            used += 1
        room[nodes[pod]] -= requests[pod]
    return Packing(types[:used], nodes)
