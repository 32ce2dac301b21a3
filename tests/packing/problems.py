"""Problems to pack, an audit of packings, and brute force to compare with."""

import math
from functools import cache

import numpy as np

from moorage.packing.problem import NOWHERE, Packing, Problem

GI = 2**30


def problem(requests, capacities, prices=None, limits=None, allowed=None, groups=None) -> Problem:
    """By default each type costs 1, has no limit and takes any pod."""
    pods, types = len(requests), len(capacities)
    resources = len([*requests, *capacities, [0]][0])
    return Problem(
        np.array(requests, float).reshape(pods, resources),
        np.array([0] * pods if groups is None else groups, np.intp),
        np.ones((1, types), bool) if allowed is None else np.array(allowed, bool),
        np.array(capacities, float).reshape(types, resources),
        np.array([1] * types if prices is None else prices, float),
        np.array([10**6] * types if limits is None else limits, np.intp),
    )


def tiny(seed: int) -> Problem:
    """Up to seven pods, with replicas, masks, limits, free nodes, and zero or endless amounts."""
    rng = np.random.default_rng(seed)
    pods, types = rng.integers(2, 8), rng.integers(1, 5)
    requests = rng.integers(0, [7, 7, 2], (6, 3))[rng.integers(6, size=pods)]
    capacities = rng.integers([3, 3, 0], [15, 15, 4], (types, 3)).astype(float)
    capacities[rng.random(capacities.shape) < 0.15] = np.inf
    scale = np.array([100, GI + 1, 1])
    prices = rng.choice([0, 1, 2, 3, 5, 7], types) * rng.choice([1, 0.1, math.pi])
    limits = np.where(prices == 0, 1, rng.choice([0, 1, 2, 9, 9], types))
    allowed = rng.random((2, types)) < 0.85
    return problem(
        requests * scale, capacities * scale, prices, limits, allowed, rng.integers(2, size=pods)
    )


def cluster(seed: int, pods: int, shapes: int, free: int, types: int) -> Problem:
    """Millicores, bytes, pod counts and three anti-affinities, on free nodes and paid types."""
    rng = np.random.default_rng(seed)
    amounts = rng.integers([50, GI // 8, 1], [3000, 8 * GI, 2], (shapes, 3))
    requests = np.hstack([amounts, rng.random((shapes, 3)) < 0.03])
    room = rng.integers([2000, 4 * GI, 5], [16000, 48 * GI, 30], (types + free, 3))
    prices = np.round(room[:, 0] / 30000 + room[:, 1] / GI / 200, 2)
    prices[types:] = 0
    chosen = rng.permutation(pods) % shapes
    return problem(
        requests[chosen],
        np.hstack([room, np.ones((len(room), 3))]),
        prices,
        [*rng.choice([3, pods], types), *[1] * free],
        rng.random((3, len(room))) < 0.8,
        chosen % 3,
    )


def cut_from_nodes(seed: int, nodes: int) -> tuple[np.ndarray, list[int]]:
    """Requests that fill so many nodes exactly, three to each, and the capacity of a node."""
    two = np.random.default_rng(seed).integers(250, 400, (2, nodes, 3))
    return np.vstack([*two, 1000 - two.sum(axis=0)]), [1000] * 3


def audit(given: Problem, packing: Packing) -> None:
    """Check a packing in Python's exact integers."""
    assert len(packing.nodes) == len(given.requests)
    assert set(packing.nodes.tolist()) - {NOWHERE} == set(range(len(packing.types)))
    assert (np.bincount(packing.types, minlength=len(given.limits)) <= given.limits).all()
    for node, kind in enumerate(packing.types):
        pods = np.flatnonzero(packing.nodes == node)
        assert given.allowed[given.groups[pods], kind].all()
        for asked, room in zip(
            given.requests[pods].T, given.capacities[kind].tolist(), strict=True
        ):
            assert sum(map(int, asked)) <= max(room, 0)


def optimum(given: Problem) -> tuple[int, float]:
    """The fewest pods left out and then the lowest price, over every partition of the pods."""
    count = len(given.requests)
    homes = {}
    for subset in range(1, 2**count):
        pods = [pod for pod in range(count) if subset >> pod & 1]
        fits = (given.requests[pods].sum(axis=0) <= given.capacities).all(axis=1)
        homes[subset] = np.flatnonzero(fits & given.allowed[given.groups[pods]].all(axis=0))

    @cache
    def best(waiting: int, spare: tuple[int, ...]) -> tuple[int, float]:
        if not waiting:
            return 0, 0.0
        first = waiting & -waiting
        out, price = best(waiting ^ first, spare)
        options = [(out + 1, price)]
        for subset in homes:
            if subset & first and subset & waiting == subset:
                for kind in homes[subset]:
                    if spare[kind]:
                        fewer = (*spare[:kind], spare[kind] - 1, *spare[kind + 1 :])
                        out, price = best(waiting ^ subset, fewer)
                        options.append((out, price + given.prices[kind]))
        return min(options)

    return best(2**count - 1, tuple(given.limits.tolist()))
