"""What holds for every plan, on seeded clusters."""

import random
from collections import Counter
from itertools import product

import pytest

from tests.plans.scenes import AtMostThree, World, offer, plan, rows
from tests.simulation.scenes import app, running
from tests.support import node, pod

SEEDS = pytest.mark.parametrize("seed", range(30))


async def what_if(service, **request):
    return await service.post("/v1/placements", {"pods": [], **request})


@SEEDS
async def test_a_scale_up_plan_is_the_what_if_that_has_its_nodes(seed):
    service = (world := World(seed)).service()
    answer = await service.post("/v1/plans/scale-up", {"pods": world.new, "nodeTypes": world.types})
    again = await what_if(service, pods=world.new, addNodes=answer["addNodes"])
    assert (again["fits"], rows(again)) == (answer["fits"], rows(answer))
    assert answer["lowerBound"] <= answer["price"]
    if not answer["fits"]:
        assert "no node type helps" in " ".join(each["message"] for each in answer["workloads"])


@SEEDS
async def test_a_scale_down_plan_fits_and_no_other_node_could_go_with_it(seed):
    service = (world := World(seed)).service()
    answer = await service.post("/v1/plans/scale-down", {})
    assert (await what_if(service, removeNodes=answer["removeNodes"]))["fits"]
    assert len(answer["removeNodes"]) + len(answer["kept"]) == len(world.nodes)
    for each in answer["kept"]:
        more = [*answer["removeNodes"], each["node"]]
        assert each["message"] and not (await what_if(service, removeNodes=more))["fits"]


@SEEDS
async def test_so_many_replicas_fit_and_no_more(seed):
    service = (world := World(seed)).service()
    workload = world.new[0]
    count = (await service.post("/v1/plans/headroom", {"pods": [workload]}))["replicas"]
    for replicas in (count, count + 1):
        workload["spec"]["replicas"] = replicas
        assert (await what_if(service, pods=[workload]))["fits"] == (replicas == count)


@SEEDS
async def test_each_domain_of_an_outage_is_a_what_if(seed):
    service = World(seed).service()
    answer = await service.post("/v1/plans/outage", {})
    for each in answer["domains"]:
        selector = {"labelSelector": f"topology.kubernetes.io/zone={each['domain']}"}
        again = await what_if(service, failNodes=[selector])
        assert (again["fits"], again["workloads"]) == (each["fits"], each["workloads"])
    assert answer["fits"] == all(each["fits"] for each in answer["domains"])


def cheapest(sizes, free, types):
    """Return the least price at which the pods fit, by trying each way to group them."""
    prices = []
    for homes in product(*(range(at + 2) for at in range(len(sizes)))):
        loads = Counter()
        for size, home in zip(sizes, homes, strict=True):
            loads[home] += size
        if loads.pop(0, 0) <= free:
            each = ([price for cpu, price in types if cpu >= load] for load in loads.values())
            prices.append(sum(min(fitting, default=float("inf")) for fitting in each))
    return min(prices)


@SEEDS
async def test_the_bound_never_passes_what_brute_force_finds(seed):
    draw = random.Random(seed)
    sizes, daemon = [draw.randint(1, 5) for _ in range(draw.randint(2, 6))], draw.randint(0, 1)
    types = [(draw.randint(6, 12), draw.randint(2, 20) / 4) for _ in range(draw.randint(1, 3))]
    cluster = [node("old", "4"), *running(app("DaemonSet", "agent", str(daemon)), ["old"])]
    pods = [pod(f"p{i}", str(size)) for i, size in enumerate(sizes)]
    offers = [offer(f"t{i}", *each) for i, each in enumerate(types)]
    answer = await plan("scale-up", cluster, *pods, nodeTypes=offers)
    best = cheapest(sizes, 4 - daemon, [(cpu - daemon, price) for cpu, price in types])
    assert answer["fits"] and answer["lowerBound"] <= best <= answer["price"]


async def test_no_search_breaks_a_users_filter_or_does_worse():
    """One test, since each event loop starts a process of its own for searches."""
    for seed in range(0, 24, 3):
        service = (world := World(seed)).service()
        assert world.plugins == [AtMostThree]
        buying = {"pods": world.new, "nodeTypes": world.types}
        for path, request, merit in (
            ("plans/scale-up", buying, lambda a: (a["fits"], -a["price"] if a["fits"] else 0)),
            ("plans/scale-down", {}, lambda a: a["price"]),
            ("placements", {"pods": world.new}, lambda a: a["placed"]),
        ):
            plain = await service.post(f"/v1/{path}", request)
            searched = await service.post(f"/v1/{path}", request | {"searchSeconds": 0.05})
            assert merit(searched) >= merit(plain)
            going = set(searched.get("removeNodes", ()))
            for name, count in Counter(filter(None, rows(searched).values())).items():
                old = service.cluster.node(name)
                assert name not in going and count + len(old.pods if old else ()) <= 3
