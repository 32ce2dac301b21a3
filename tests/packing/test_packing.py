"""The first packing and the search."""

import math

import numpy as np
import pytest

from moorage.packing.bound import lower_bound
from moorage.packing.greedy import first_packing
from moorage.packing.problem import NOWHERE, Packing, Problem
from moorage.packing.search import search
from tests.packing.problems import GI, audit, cluster, cut_from_nodes, optimum, problem, tiny

pytestmark = pytest.mark.usefixtures("steady_clock")

CLUSTERS = [
    pytest.param(cluster(0, 150, 150, 0, 5), id="distinct pods on new nodes"),
    pytest.param(cluster(1, 600, 12, 30, 4), id="replicas on free and new nodes"),
    pytest.param(cluster(2, 200, 200, 30, 0), id="more pods than the free nodes hold"),
    pytest.param(cluster(3, 120, 70, 3, 40), id="many types"),
]


@pytest.mark.parametrize(
    ("given", "out", "price"),
    [
        pytest.param(problem([], [[4]]), 0, 0, id="no pods need no nodes"),
        pytest.param(problem([[1]], []), 1, 0, id="without types a pod is left out"),
        pytest.param(problem([], []), 0, 0, id="nothing at all"),
        pytest.param(problem([[], []], [[]]), 0, 1, id="without resources one node holds all"),
        pytest.param(problem([[0]] * 99, [[0]]), 0, 1, id="pods that ask nothing need one node"),
        pytest.param(problem([[GI, 1]] * 99, [[math.inf, 33]]), 0, 3, id="room may be infinite"),
        pytest.param(problem([[1, 0]], [[1, -1]]), 0, 1, id="unasked room may be overcommitted"),
        pytest.param(problem([[2**50], [2**50 + 1]], [[2**51]]), 0, 2, id="one byte is too much"),
        pytest.param(problem([[9], [1]], [[4]]), 1, 1, id="a pod too large is left out"),
        pytest.param(problem([[3]] * 3, [[4]], limits=[2]), 1, 2, id="a limit holds"),
        pytest.param(problem([[1]], [[4]], limits=[0]), 1, 0, id="a limit may be zero"),
        pytest.param(problem([[1]], [[4]], allowed=[[False]]), 1, 0, id="a mask holds"),
        pytest.param(
            problem([[2]] * 2, [[9], [4]], [1, 0], [9, 1]), 0, 0, id="free nodes go first"
        ),
        pytest.param(problem([[1]] * 9, [[8], [1]], [4, 1]), 0, 5, id="the last node is small"),
    ],
)
def test_plain_cases(given: Problem, out: int, price: float) -> None:
    for packing in (first_packing(given), search(given, 0.3)):
        audit(given, packing)
        assert given.cost(packing) == (out, price)
    assert lower_bound(given) == (math.inf if out else price)


@pytest.mark.parametrize("seed", range(40))
def test_the_search_finds_the_optimum_of_a_tiny_problem(seed: int) -> None:
    given = tiny(seed)
    out, price = optimum(given)
    found = search(given, 1, bound=price)
    audit(given, first_packing(given))
    audit(given, found)
    assert given.cost(found) == (out, pytest.approx(price))


@pytest.mark.parametrize("given", CLUSTERS)
def test_the_search_improves_on_the_first_packing(given: Problem) -> None:
    first, found = first_packing(given), search(given, 1.5)
    audit(given, first)
    audit(given, found)
    assert given.cost(found) < given.cost(first)


@pytest.mark.parametrize("given", CLUSTERS)
def test_without_time_the_result_is_the_better_of_the_start_and_the_first(given: Problem) -> None:
    good = search(given, 0.1)
    empty = Packing(np.empty(0, np.intp), np.full(len(given.requests), NOWHERE))
    before = good.nodes.copy()
    assert given.cost(search(given, 0, good)) <= given.cost(good)
    assert given.cost(search(given, 0, empty)) <= given.cost(first_packing(given))
    assert (good.nodes == before).all()


@pytest.mark.parametrize("given", CLUSTERS)
def test_the_first_packing_is_always_the_same(given: Problem) -> None:
    one, other = first_packing(given), first_packing(given)
    assert (one.types.tolist(), one.nodes.tolist()) == (other.types.tolist(), other.nodes.tolist())


def test_a_perfect_packing_is_found_and_ends_the_search() -> None:
    requests, capacity = cut_from_nodes(0, 30)
    given = problem(requests, [capacity])
    found = search(given, 10**6, bound=30)
    audit(given, found)
    assert given.cost(found) == (0, 30)


def test_a_new_pod_that_fits_beside_the_start_moves_no_other() -> None:
    given = problem([[2], [3], [1]], [[4], [3]], [0, 0], [1, 1])
    found = search(given, 1, Packing(np.array([1, 0]), np.array([0, 1, NOWHERE])))
    assert found.types[found.nodes[:2]].tolist() == [1, 0]
    assert given.cost(found) == (0, 0)


def test_pods_move_to_make_room_for_a_new_one() -> None:
    given = problem([[2], [2], [3]], [[4], [4]], [0, 0], [1, 1])
    found = search(given, 1, Packing(np.array([0, 1]), np.array([0, 1, NOWHERE])))
    audit(given, found)
    assert given.cost(found) == (0, 0)


def test_a_large_pod_gives_way_to_two_small_ones() -> None:
    given = problem([[4], [2], [2]], [[4]], [0], [1])
    found = search(given, 1, Packing(np.array([0]), np.array([0, NOWHERE, NOWHERE])))
    assert found.nodes.tolist() == [NOWHERE, 0, 0]
