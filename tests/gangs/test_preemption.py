"""Who is evicted for a gang, and when a gang is spared."""

import random

import pytest

from tests.gangs.scenes import RACK, REQUIRED, ask, gang, hosts, nodes, racks
from tests.simulation.scenes import budget
from tests.support import node, pod


def evicted(answer):
    return {name for name, (running, _) in answer.counts.items() if not running} - {
        name for name in answer.nodes if name.startswith("red-")
    }


def low(name, on, cpu="4", priority=1, **more):
    return pod(name, cpu, on=on, priority=priority, **more)


async def test_only_as_many_are_evicted_as_the_minimum_needs():
    residents = [low(f"low{i}", f"n{i}") for i in range(4)]
    answer = await ask([*nodes(5), *residents], *gang("red", [4] * 5, 3, priority=9))
    assert len(hosts(answer.nodes, "red")) == 3
    assert len(evicted(answer)) == 2


@pytest.mark.parametrize(
    "members",
    [
        gang("red", [4] * 3, priority=9),
        gang("red", [4] * 2, priority=1),
        gang("red", [4] * 2, priority=9, preemptionPolicy="Never"),
    ],
    ids=["too big", "no higher", "never"],
)
async def test_nothing_is_evicted_unless_the_whole_gang_then_runs(members):
    answer = await ask([*nodes(2), low("x", "n0"), low("y", "n1")], *members)
    assert not (hosts(answer.nodes, "red") or evicted(answer))


async def test_the_rack_that_costs_least_is_taken():
    residents = [low("x", "a0"), low("y", "a1"), low("z", "b0")]
    members = gang("red", [4, 4], None, {REQUIRED: RACK}, priority=9)
    assert evicted(await ask([*racks(a=2, b=2), *residents], *members)) == {"z"}


@pytest.mark.parametrize("preemptor", [gang("red", [4], priority=9), [low("red-0", None, "4", 9)]])
async def test_a_running_gang_is_spared_though_its_priority_is_the_lowest(preemptor):
    running = gang("blue", [4, 4], on=["n0", "n1"], priority=1)
    answer = await ask([*nodes(3), *running, low("x", "n2", priority=5)], *preemptor)
    assert evicted(answer) == {"x"}


async def test_one_gang_is_broken_rather_than_two():
    blue = gang("blue", [4, 4], on=["n0", "n2"], priority=1)
    green = gang("green", [4, 4], on=["n1", "n3"], priority=1)
    answer = await ask([*nodes(4), *blue, *green], *gang("red", [4, 4], priority=9))
    assert evicted(answer) in ({"blue-0", "blue-1"}, {"green-0", "green-1"})


async def test_a_budget_weighs_more_than_a_priority():
    guarded = low("x", "n0", labels={"app": "web"})
    objects = [*nodes(2), guarded, budget(minAvailable=1), low("y", "n1", priority=5)]
    assert evicted(await ask(objects, *gang("red", [4], priority=9))) == {"y"}


@pytest.mark.parametrize("seed", range(30))
async def test_no_victim_could_have_stayed(seed):
    rng = random.Random(seed)
    residents = {
        f"low{i}{j}": (f"n{i}", rng.randint(1, 3), rng.choice([1, 2, 20]))
        for i in range(4)
        for j in range(3)
    }
    cpus = [rng.randint(2, 7) for _ in range(rng.randint(2, 4))]
    objects = [node(f"n{i}", "9") for i in range(4)]
    objects += (low(name, on, str(cpu), rank) for name, (on, cpu, rank) in residents.items())
    answer = await ask(objects, *gang("red", cpus, priority=9))
    victims, free = evicted(answer), {f"n{i}": 9 for i in range(4)}
    if not hosts(answer.nodes, "red"):
        assert not victims
        return
    for name, (on, cpu, _) in residents.items():
        free[on] -= cpu * (name not in victims)
    for index, cpu in enumerate(cpus):
        free[answer.nodes[f"red-{index}"]] -= cpu
    assert min(free.values()) >= 0
    assert all(rank < 9 and cpu > free[on] for on, cpu, rank in map(residents.get, victims))
