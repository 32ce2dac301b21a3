"""A standalone commit stores a gang whole."""

import asyncio

import pytest

from moorage.sdk import Plugin, Refusal
from tests.gangs.scenes import PROFILE, RACK, REQUIRED, gang, nodes, racks, racks_of
from tests.gangs.test_marks import coscheduling, marked
from tests.support import Service, metric, pod, with_plugins


async def commit(service, *pods, **more):
    return await service.post("/v1/placements", {"pods": pods, "commit": True, **more})


def bound(service):
    return {pod.name: pod.node_name for pod in service.cluster.pods.values()}


@pytest.mark.parametrize(("room", "stored"), [(4, 4), (3, 1)])
async def test_a_gang_is_whole_even_where_the_request_need_not_be(room, stored):
    service = Service(nodes(room), PROFILE)
    await commit(service, pod("x", "4"), *gang("red", [4] * 3), allOrNothing=False)
    assert len(bound(service)) == stored


async def test_a_commit_keeps_the_plan_that_one_by_one_would_miss():
    service = Service(nodes(2, "10"), PROFILE)
    assert (await commit(service, *gang("red", [3, 3, 4, 5, 5])))["fits"]
    assert len(bound(service)) == 5


async def test_of_gangs_committed_at_once_each_is_whole_or_absent():
    service = Service(racks(a=5, b=5), PROFILE)
    gangs = [gang(f"g{i}", [4] * 3, None, {REQUIRED: RACK}) for i in range(6)]
    replies = await asyncio.gather(*(commit(service, *g, allOrNothing=False) for g in gangs))
    used = [racks_of(row["node"] for row in reply["placements"]) for reply in replies]
    assert sorted(tuple(each.items()) for each in used if each) == [(("a", 3),), (("b", 3),)]
    assert len(bound(service)) == 6


async def test_a_member_that_a_plugin_refuses_to_bind_takes_the_others_with_it():
    class Picky(Plugin):
        async def permit(self, state, pod, node):
            return Refusal("not this one") if pod.name == "red-1" else None

    service = Service(nodes(3), with_plugins("Gang", "Picky"), [Picky])
    reply = await commit(service, *gang("red", [4, 4]), pod("x"), allOrNothing=False)
    assert list(bound(service)) == ["x"]
    assert "another member could not be bound" in reply["placements"][0]["message"]


async def test_a_repeated_commit_changes_nothing_and_a_later_member_joins():
    service, (members, group) = Service(nodes(3), PROFILE), marked(coscheduling, 3, 2)
    await commit(service, *group, *members[:2])
    before = bound(service)
    assert (await commit(service, *group, *members[:2]))["fits"]
    assert bound(service) == before
    assert (await commit(service, members[2]))["fits"]


async def test_a_committed_gang_is_listed_and_is_partial_once_a_member_is_released():
    service = Service(racks(a=2), PROFILE)
    await commit(service, *gang("red", [4, 4], None, {REQUIRED: RACK}))
    [row] = (await service.http.get("/v1/gangs")).json()["gangs"]
    assert (row["gang"], row["phase"], row["domain"]) == ("default/red", "Running", f"{RACK}=a")
    (await service.http.delete("/v1/pods/default/red-0")).raise_for_status()
    [row] = (await service.http.get("/v1/gangs")).json()["gangs"]
    assert (row["phase"], row["detail"]) == ("Partial", "1 of the 2 members exist")
    assert metric((await service.http.get("/metrics")).text, "gangs", phase="Partial") == 1


async def test_a_commit_does_not_go_by_a_stored_minimum_that_it_changes():
    service, (members, [group]) = Service(nodes(2), PROFILE), marked(coscheduling, 4, 1)
    await commit(service, group, members[0])
    request = {"pods": [group | {"spec": {"minMember": 4}}, *members[1:]], "commit": True}
    assert (await service.http.post("/v1/placements", json=request)).status_code == 409
    assert len(service.cluster.pods) == 1
