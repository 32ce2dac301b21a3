"""Objects that change while the service runs."""

import asyncio

from tests.plugins.devices.objects import (
    device_class,
    resource_claim,
    resource_slice,
    sharer,
    wanting,
)
from tests.simulation.scenes import quota
from tests.support import node, pod

URGENT = {"kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 7}


async def test_a_quota_bounds_commits_through_every_replica_until_it_changes(state):
    a, b = await state.start()
    await a.put_nodes(node("n"))
    reply = await a.call("PUT", "objects", quota({"pods": "3"}))
    assert reply["objects"] == [
        {"resource": "resourcequotas", "key": "default/team", "created": True}
    ]
    nodes = await asyncio.gather(*((a, b)[i % 2].node_for(pod(f"p{i}")) for i in range(12)))
    assert nodes.count("n") == 3
    await b.call("PUT", "objects", quota({"pods": "4"}))
    assert [await a.node_for(pod(name)) for name in ("fourth", "fifth")] == ["n", None]
    await a.call("DELETE", "objects/resourcequotas/default/team")
    assert await b.node_for(pod("fifth")) == "n"


async def test_a_priority_class_lasts_until_it_is_deleted(state):
    a, _ = await state.start()
    await a.put_nodes(node("n"))
    await a.call("PUT", "objects", {"kind": "List", "items": [URGENT]})
    a, b = await state.restart()
    await a.commit(pod(priorityClassName="urgent"))
    assert (await b.call("GET", "pods/default/pod"))["spec"]["priority"] == 7
    await b.call("DELETE", "objects/priorityclasses.scheduling.k8s.io/urgent")
    await a.call("DELETE", "objects/priorityclasses/urgent", status=404)
    problem = await a.call("GET", "objects/priorityclass", status=404)
    assert problem["detail"].endswith("did you mean priorityclasses?")


async def test_a_claim_that_has_devices_keeps_them(state):
    a, b = await state.start()
    await a.put_nodes(node("n"))
    await a.call("PUT", "objects", [device_class(), resource_slice("n", 1), resource_claim()])
    await a.commit(sharer())
    await b.call("PUT", "objects", resource_claim())
    assert "allocation" in (await a.call("GET", "objects/resourceclaims"))["items"][0]["status"]
    await b.call("PUT", "objects", resource_claim(wanting(2)), status=409)
    await b.call("DELETE", "objects/resourceclaims/shared", status=409)
    await a.release("pod")
    await b.call("DELETE", "objects/resourceclaims/shared")


async def test_one_bad_object_stores_none(state):
    a, b = await state.start()
    for other, cause in (
        (pod(), "commit it to /v1/placements"),
        (URGENT, "is there twice"),
        ({"apiVersion": "example.com/v1", "kind": "Rack", "metadata": {"name": "a"}}, "no enabled"),
        (URGENT | {"metadata": {"name": "b"}, "value": "high"}, "value"),
    ):
        assert cause in (await a.call("PUT", "objects", [URGENT, other], status=422))["detail"]
    assert await b.names("objects/priorityclasses") == []
