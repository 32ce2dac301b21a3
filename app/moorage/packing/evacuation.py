"""Emptying nodes that exist, by moving only their own pods."""

from typing import NamedTuple

import numpy as np

from moorage.packing.problem import Indexes, Problem


class Evacuation(NamedTuple):
    """Which nodes can be emptied together, and where their pods go."""

    emptied: list[int]
    stuck: dict[int, int]
    """For each of the other candidates, a pod that found no room."""
    nodes: Indexes
    """For each pod, the type of its node afterwards."""


def evacuate(problem: Problem, homes: Indexes, candidates: list[int]) -> Evacuation:
    """Try to empty each candidate in turn. Each type is one node, whose capacity is what is free.

    `homes` has each pod's node. A pod goes to the node that would be tried last, so few move twice.
    """
    others = sorted(set(range(len(problem.prices))) - set(candidates))
    order = np.array([*candidates, *others], np.intp)[::-1]
    place_of = np.argsort(order)
    room, allowed = problem.capacities[order].T.copy(), problem.allowed[:, order]
    bulk = (problem.requests / problem.requests.max(axis=0, initial=1)).sum(axis=1)
    pods_on: list[list[int]] = [[] for _ in order]
    for pod, home in enumerate(place_of[homes].tolist()):
        pods_on[home].append(pod)
    is_open, result = np.ones(len(order), bool), Evacuation([], {}, homes.copy())
    for candidate in candidates:
        is_open[source := place_of[candidate]] = False
        moves = []
        for pod in sorted(pods_on[source], key=lambda each: -bulk[each]):
            request = problem.requests[pod]
            fits = (room >= request[:, None]).all(axis=0) & is_open & allowed[problem.groups[pod]]
            if not fits[target := int(fits.argmax())]:
                result.stuck[candidate], is_open[source] = pod, True
                break
            room[:, target] -= request
            moves.append((pod, target))
        for pod, target in moves:
            if is_open[source]:
                room[:, target] += problem.requests[pod]
            else:
                pods_on[target].append(pod)
                result.nodes[pod] = order[target]
        if not is_open[source]:
            result.emptied.append(candidate)
    return result
