"""What `searchSeconds` adds. Its process is slow to start, so each test asks several things."""

import random

import pytest

from moorage.packing.search import search
from moorage.placement.plans import scale_up
from moorage.placement.plans.trials import Trials
from tests.plans.scenes import AtMostThree, bought, offer, plan, rows
from tests.simulation.scenes import app, budget, quota, running
from tests.support import Service, node, pod

TWO = [node("a", "10"), node("b", "10")]
AWKWARD = [pod(f"p{i}", cpu) for i, cpu in enumerate("233444")]
"""They fill two nodes as 2+4+4 and 3+3+4, which spreading misses."""
SEARCH = {"searchSeconds": 2}


async def at_once(problem, seconds, bound):
    return search(problem, 0.1, None, bound)


def is_warned(answer):
    return any("holds only if the pods go where" in each for each in answer["warnings"])


async def test_a_what_if_and_a_commit_fit_more():
    service = Service(TWO)
    assert (await service.post("/v1/placements", {"pods": AWKWARD}))["placed"] == 5
    answer = await service.post("/v1/placements", {"pods": AWKWARD, **SEARCH})
    assert (answer["fits"], is_warned(answer)) == (True, True)
    assert not is_warned(await service.post("/v1/placements", {"pods": AWKWARD[:4], **SEARCH}))

    sets = [
        app("StatefulSet", f"s{cpu}", cpu, replicas=n)
        for cpu, n in zip("234", (1, 2, 3), strict=True)
    ]
    assert (await service.post("/v1/placements", {"pods": sets, **SEARCH}))["fits"]

    # Two small pods would fit in place of the large one, but it matters more.
    ranked = [pod("large", "10", priority=9), *(pod(f"small-{i}", "5") for i in range(4))]
    answer = await service.post("/v1/placements", {"pods": ranked, **SEARCH})
    assert (rows(answer)["large"], answer["placed"]) == ("a", 3)

    request = {"pods": AWKWARD, "commit": True, "allOrNothing": True}
    assert not (await service.post("/v1/placements", request))["committed"]
    answer = await service.post("/v1/placements", request | SEARCH)
    assert {
        name: service.cluster.pod(f"default/{name}").node_name for name in rows(answer)
    } == rows(answer)
    assert [each.requested["cpu"] for each in service.cluster.table.nodes] == [10_000] * 2


async def test_plans_are_cheaper():
    request = {"pods": AWKWARD, "nodeTypes": [offer("new", 10, 1)]}
    plain = await Service().post("/v1/plans/scale-up", request)
    answer = await Service().post("/v1/plans/scale-up", request | SEARCH)
    assert (bought(plain), bought(answer), is_warned(answer)) == ({"new": 3}, {"new": 2}, True)
    assert set(rows(answer).values()) == {"new-1", "new-2"}

    cluster = [*(node(name, "10") for name in "ab"), node("old", "20", labels={"type": "old"})]
    cluster += [pod(f"pin-{name}", None, on=name) for name in "ab"]
    for index, cpu in enumerate("233444"):
        cluster += running(app(name=f"w{index}", cpu=cpu, replicas=1), ["old"])
    service = Service(cluster)
    assert (await service.post("/v1/plans/scale-down", {}))["removeNodes"] == []
    answer = await service.post("/v1/plans/scale-down", SEARCH)
    assert (answer["removeNodes"], answer["fits"], is_warned(answer)) == (["old"], True, True)


@pytest.mark.parametrize("plugins", [[], [AtMostThree]])
async def test_an_unaided_plan_is_given_up_only_once_it_has_lost(monkeypatch, plugins):
    async def counted(*arguments, **options):
        trials.append(trial := await settle(*arguments, **options))
        return trial

    trials, settle, draw = [], Trials.settle, random.Random(3)
    monkeypatch.setattr(scale_up, "best_packing", at_once)
    monkeypatch.setattr(Trials, "settle", counted)
    pods = [pod(f"p{i}", str(draw.randint(1, 3 if plugins else 8))) for i in range(40)]
    request = {"plugins": plugins, "nodeTypes": [offer("new", 10, 1)]}
    plain = await plan("scale-up", [], *pods, **request)
    trials.clear()
    answer = await plan("scale-up", [], *pods, **request, **SEARCH)
    unaided = [each for each in trials[2:] if not each.is_steered]  # After the start and samples.
    assert answer["fits"]
    if plugins:  # The search does not know of the plugin, so its plan is no better.
        assert (answer["price"], is_warned(answer)) == (plain["price"], False)
    else:
        assert answer["price"] < plain["price"]
        assert [each.outcome.fits for each in unaided] == [False]


@pytest.mark.parametrize(
    ("objects", "asked"),
    [
        ([budget(minAvailable=1), *running(app(), "a")], {"removeNodes": ["a"]}),
        (running(app("StatefulSet"), "a"), {"failNodes": ["a"]}),
        ([quota({"pods": "0"})], {"pods": [app()]}),
    ],
)
async def test_a_search_with_no_pod_to_place_changes_nothing(monkeypatch, objects, asked):
    monkeypatch.setattr(scale_up, "best_packing", at_once)
    service, request = Service([*TWO, *objects]), asked | {"nodeTypes": [offer("new", 4, 1)]}
    plain = await service.post("/v1/plans/scale-up", request)
    assert not plain["fits"]
    assert await service.post("/v1/plans/scale-up", request | SEARCH) == plain


async def test_the_time_has_a_limit():
    reply = await Service(TWO).http.post("/v1/placements", json={"pods": [], "searchSeconds": 61})
    assert (reply.status_code, reply.json()["detail"][:14]) == (422, "searchSeconds:")
