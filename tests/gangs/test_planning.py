"""Whether a gang fits, whatever the sizes and the order of its members."""

import itertools
import random
from collections import Counter

import pytest

from moorage.kube.names import ZONE
from tests.gangs.scenes import NAME, PROFILE, ask, gang, hosts, marks, nodes
from tests.simulation.scenes import app, running
from tests.support import Service, affinity, node, pod, spread


def fits_somehow(cpus, rooms):
    return any(
        all(
            sum(cpu for cpu, at in zip(cpus, choice, strict=True) if at == index) <= room
            for index, room in enumerate(rooms)
        )
        for choice in itertools.product(range(len(rooms)), repeat=len(cpus))
    )


@pytest.mark.parametrize("seed", range(60))
async def test_a_small_gang_is_placed_exactly_if_brute_force_finds_a_way(seed):
    rng = random.Random(seed)
    rooms, cpus = [rng.randint(6, 12) for _ in range(3)], []
    while len(cpus) < 7 and sum(cpus) < sum(rooms) - 3:
        cpus.append(rng.randint(2, 7))
    minimum = rng.choice([len(cpus), len(cpus) - 1])
    cluster = [node(f"n{i}", str(room)) for i, room in enumerate(rooms)]
    answer = await ask(cluster, *gang("red", cpus, minimum))
    placed, used = len(hosts(answer.nodes, "red")), Counter()
    for index, cpu in enumerate(cpus):
        used[answer.nodes[f"red-{index}"]] += cpu
    assert all(used[f"n{i}"] <= room for i, room in enumerate(rooms))
    assert answer.fits == fits_somehow(cpus, rooms)
    assert placed >= minimum if fits_somehow(sorted(cpus)[:minimum], rooms) else placed == 0


async def test_of_two_gangs_that_want_the_same_room_the_first_gets_all():
    pairs = zip(gang("red", [4] * 4), gang("blue", [4] * 4), strict=True)
    answer = await ask(nodes(6), *itertools.chain(*pairs))
    assert [len(hosts(answer.nodes, name)) for name in ("red", "blue")] == [4, 0]
    assert 'gang "default/blue": there is no room for all of it' in answer.message
    assert "2 of 4 found a node" in answer.message


async def test_a_gang_of_higher_priority_goes_first():
    answer = await ask(nodes(3), *gang("red", [4, 4]), *gang("blue", [4, 4], priority=5))
    assert [len(hosts(answer.nodes, name)) for name in ("red", "blue")] == [0, 2]


async def test_a_gang_that_waits_leaves_its_room_to_others():
    answer = await ask(nodes(2), *gang("red", [4] * 3), pod("x", "4"), pod("y", "4"))
    assert [name for name, host in answer.nodes.items() if host] == ["x", "y"]


async def test_a_member_may_need_affinity_to_a_smaller_one():
    leader = pod("red-leader", "1", marks("red", 3) | {"role": "leader"})
    workers = gang("red", [3, 3], 3, affinity=affinity({"role": "leader"}, ZONE))
    zones = {"a": "x", "b": "y", "c": "y"}
    cluster = [node(n, "6" if n == "a" else "4", labels={ZONE: z}) for n, z in zones.items()]
    answer = await ask(cluster, *workers, leader)
    assert set(hosts(answer.nodes, "red")) == {"b", "c"}


async def test_members_keep_to_their_spread_rule():
    members = gang("red", [1] * 4, topologySpreadConstraints=spread({NAME: "red"}))
    assert not (await ask([node("a"), node("b", "1")], *members)).fits
    answer = await ask([node("a"), node("b", "2")], *members)
    assert hosts(answer.nodes, "red") == ["a", "a", "b", "b"]


def job(parallelism, minimum, kind="Job"):
    manifest = app(
        kind, "red", "4", **{"parallelism" if kind == "Job" else "replicas": parallelism}
    )
    manifest["spec"]["template"]["metadata"]["labels"] |= marks("red", minimum)
    return manifest


@pytest.mark.parametrize(("room", "placed"), [(2, 0), (3, 3), (5, 4)])
async def test_a_jobs_pods_beyond_the_minimum_go_as_room_allows(room, placed):
    assert (await ask(nodes(room), job(4, 3))).counts == {"red": (placed, 4)}


async def test_an_ordered_stateful_set_never_makes_its_second_member():
    answer = await ask(nodes(2), job(2, 2, "StatefulSet"))
    assert answer.counts == {"red": (0, 2)}
    assert "1 of the 2 members exist" in answer.message


async def test_bound_members_count_towards_the_minimum():
    answer = await ask([*nodes(3), *running(job(2, 2), ["n0", "n1"])], removeNodes=["n0"])
    assert answer.counts == {"red": (2, 2)}


async def test_members_that_were_pending_are_placed_with_the_last():
    *pending, last = gang("red", [4] * 3)
    assert (await ask([*nodes(3), *pending], last)).fits
    assert not (await ask([*nodes(2), *pending], last)).fits


async def test_an_explanation_warns_that_it_judges_a_member_alone():
    answer = await Service(nodes(1), PROFILE).explain(gang("red", [4, 4])[0])
    assert any("explained alone" in each for each in answer["warnings"])
