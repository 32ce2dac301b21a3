"""Pods and nodes that last only while they are renewed."""

import pytest

from tests.plugins.devices.objects import device_class, resource_claim, resource_slice, sharer
from tests.support import node, pod, until

LEASE = 1000
ANYWHERE = {"tolerations": [{"operator": "Exists"}]}


def why(event):
    return event["type"], event["object"]["metadata"]["name"], event["object"]["status"]["reason"]


async def test_a_pod_lasts_while_it_is_renewed_and_its_owner_learns_why_it_went(state):
    a, b = await state.start()
    await a.put_nodes(node("n"))
    await a.commit(pod("kept", "1"))
    await a.commit(pod("job", "3"), leaseSeconds=LEASE)
    for replica in (a, b) * 2:
        await state.pass_time(LEASE / 2)
        assert await replica.call("POST", "pods/default/job/renew") == {"leaseSeconds": LEASE}
    async with b.watch(fieldSelector="metadata.name=job") as event:
        assert (await event())["type"] == "ADDED"
        await state.age_leases(LEASE)
        assert why(await event()) == ("DELETED", "job", "LeaseExpired")
    gone = await a.call("POST", "pods/default/job/renew", status=404)
    assert gone["detail"] == "there is no pod default/job: its lease was not renewed in time"
    assert "has no lease" in (await b.call("POST", "pods/default/kept/renew", status=409))["detail"]
    assert await a.node_for(pod("next", "3")) == "n"


async def test_a_repeated_commit_sets_the_lease_and_a_new_pod_of_the_name_has_none(state):
    a, b = await state.start()
    await a.put_nodes(node("n"))
    await a.commit(pod(), leaseSeconds=LEASE)
    await b.commit(pod(), leaseSeconds=2 * LEASE)
    await a.commit(pod())
    assert await a.call("POST", "pods/default/pod/renew") == {"leaseSeconds": 2 * LEASE}
    await b.release("pod")
    await a.commit(pod())
    await b.call("POST", "pods/default/pod/renew", status=409)


async def test_a_silent_node_loses_its_pods_and_their_devices_until_it_renews(state):
    a, b = await state.start()
    await a.call("PUT", "objects", [device_class(), resource_slice("n", 1), resource_claim()])
    await a.put_nodes(node("n"), leaseSeconds=LEASE)
    assert (await b.commit(sharer("one"), sharer("two")))["fits"]
    async with b.watch(fieldSelector="spec.nodeName=n") as event:
        await state.age_leases(LEASE)
        events = [await event() for _ in range(4)]
    assert list(map(why, events[2:])) == [("DELETED", name, "NodeLost") for name in ("one", "two")]
    assert (await a.call("GET", "objects/resourceclaims"))["items"][0]["status"] == {}
    [ready, _] = (await a.call("GET", "nodes/n"))["status"]["conditions"]
    assert (ready["type"], ready["status"]) == ("Ready", "Unknown")
    assert await a.node_for(pod(**ANYWHERE)) is None

    a, b = await state.restart()
    assert await a.node_for(pod(**ANYWHERE)) is None
    assert await b.call("POST", "nodes/n/renew") == {"leaseSeconds": LEASE}
    assert await a.node_for(pod()) == "n"


async def test_a_node_keeps_its_lease_when_it_is_put_again_unless_that_says_0(state):
    a, b = await state.start()
    await a.put_nodes(node("n"), leaseSeconds=2 * LEASE)
    await b.put_nodes(node("n", unschedulable=True))
    assert await a.call("POST", "nodes/n/renew") == {"leaseSeconds": 2 * LEASE}
    await a.put_nodes(node("n"), leaseSeconds=0)
    await b.call("POST", "nodes/n/renew", status=409)
    await b.call("POST", "nodes/other/renew", status=404)


async def test_leases_outlast_a_restart_and_the_time_that_it_took(state):
    a, _ = await state.start()
    await a.put_nodes(node("n"), leaseSeconds=LEASE)
    await a.commit(pod("job"), leaseSeconds=LEASE)
    a, b = await state.restart(down_for=2 * LEASE)
    await state.pass_time(LEASE / 2)
    assert await a.call("POST", "nodes/n/renew") == {"leaseSeconds": LEASE}
    assert await b.names() == ["job"]
    await state.pass_time(LEASE / 2)
    assert await b.names() == []


async def test_a_lease_ends_by_the_real_clock(state):
    a, b = await state.start()
    await a.put_nodes(node("n"))
    async with b.watch() as event:
        await a.commit(pod("job"), leaseSeconds=0.1)
        assert (await event())["type"] == "ADDED"
        assert why(await event()) == ("DELETED", "job", "LeaseExpired")


async def test_a_node_that_is_falling_silent_takes_no_pod(state):
    a, _ = await state.start(alone=True)
    await a.put_nodes(node("n"), leaseSeconds=LEASE)
    await a.commit(pod("old"))
    store = a.service.store
    async with a.service.binder.lock(["default/old"]):  # It holds up the node's write.
        await state.age_leases(LEASE)
        await until(lambda: store._closed_nodes)
        assert "fell silent" in (await a.commit(pod("late"), status=503))["detail"]
    await state.pass_time(0)
    assert await a.names() == []


@pytest.mark.parametrize(("status", "taint"), [("False", "not-ready"), ("Unknown", "unreachable")])
async def test_a_node_that_is_not_ready_takes_no_pods(state, status, taint):
    a, b = await state.start()
    await a.put_nodes(sick := node("n"))
    await a.commit(pod("old"))
    sick["status"]["conditions"] = [{"type": "Ready", "status": status}]
    await a.put_nodes(sick)
    assert await b.node_for(pod()) is None
    assert taint in (await b.call("POST", "explain", {"pod": pod()}))["rejected"][0]["detail"]
    assert (await b.commit(pod("old")))["warnings"] == ["default/old is on n, which is not ready"]
    shown = await b.call("GET", "nodes/n")
    shown["status"]["conditions"][0]["status"] = "True"
    await a.put_nodes(shown)
    assert await b.node_for(pod()) == "n"


async def test_a_repeated_commit_is_a_conflict_once_its_node_has_gone(state):
    a, b = await state.start()
    await a.put_nodes(node("n"))
    await a.commit(pod())
    await a.call("DELETE", "nodes/n")
    assert "which has gone" in (await b.commit(pod(), status=409))["detail"]


async def test_a_lease_and_a_wait_need_a_commit(state):
    a, _ = await state.start()
    for more in ({"leaseSeconds": 5}, {"waitSeconds": 5}, {"commit": True, "leaseSeconds": -1}):
        problem = await a.call("POST", "placements", {"pods": [pod()], **more}, status=422)
        assert problem["errors"][0]["path"] == list(more)[-1]
