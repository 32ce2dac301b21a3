"""The lower bound on the price."""

import math
from dataclasses import replace

import numpy as np
import pytest

from moorage.packing.bound import lower_bound
from moorage.packing.greedy import first_packing
from moorage.packing.problem import Problem
from tests.packing.problems import cluster, optimum, problem, tiny


@pytest.mark.parametrize("seed", range(100))
def test_the_bound_never_passes_the_optimum(seed: int) -> None:
    given = tiny(seed)
    out, price = optimum(given)
    assert lower_bound(given) <= (math.inf if out else price)


@pytest.mark.parametrize("seed", range(30))
def test_the_bound_holds_when_types_are_too_many_to_keep_apart(seed: int) -> None:
    given = tiny(seed)
    out, price = optimum(given)
    # Types that no pod may use leave the optimum as it was.
    padded = replace(
        given,
        allowed=np.pad(given.allowed, ((0, 0), (0, 50))),
        capacities=np.pad(given.capacities, ((0, 50), (0, 0)), constant_values=1),
        prices=np.append(given.prices, np.arange(50) % 5),
        limits=np.append(given.limits, [1] * 50),
    )
    assert lower_bound(padded) <= (math.inf if out else price)


@pytest.mark.parametrize(
    ("given", "bound"),
    [
        pytest.param(problem([[1]] * 11, [[5]], [3]), 9, id="nodes are bought whole"),
        pytest.param(problem([[1]] * 11, [[10], [4]], [10, 5]), 15, id="so is a mix of them"),
        pytest.param(problem([[4]] * 10, [[11]]), 5, id="room too small for a pod is no room"),
        pytest.param(problem([[6, 3], [3, 8], [5, 5]], [[10, 10]]), 3, id="pods that clash"),
        pytest.param(problem([[1]] * 4, [[2], [2]], [1, 9], [1, 9]), 10, id="cheap nodes run out"),
        pytest.param(problem([[1]] * 4, [[2], [2]], [0, 9], [1, 9]), 9, id="free room counts"),
        pytest.param(
            problem([[1], [1]], [[9], [1]], [1, 5], allowed=[[1, 0], [0, 1]], groups=[0, 1]),
            6,
            id="a pod pays for the type that it is confined to",
        ),
        pytest.param(
            problem([[1, 1]] * 100, [[90, 10], [10, 90]]),
            10,
            id="a pod takes all its resources from one node",
        ),
        pytest.param(problem([[3]] * 3, [[5]], limits=[2]), math.inf, id="too few nodes"),
    ],
)
def test_what_the_bound_sees(given: Problem, bound: float) -> None:
    assert lower_bound(given) == bound


@pytest.mark.parametrize("seed", range(3))
def test_the_bound_is_steady_and_near_a_packing_of_a_cluster(seed: int) -> None:
    given = cluster(seed, 1000, 100, 30, 8)
    out, price = given.cost(first_packing(given))
    assert not out
    assert 0.7 * price < lower_bound(given) == lower_bound(given) <= price


def test_the_solver_prints_nothing(capfd: pytest.CaptureFixture[str]) -> None:
    lower_bound(cluster(0, 100, 100, 0, 5))
    assert capfd.readouterr() == ("", "")
