"""Commits that wait for room."""

from moorage.placement.waiting import waiting
from moorage.placement.waiting.line import KEPT, QUOTA_KEPT
from tests.gangs.scenes import PROFILE, RACK, REQUIRED, gang, racks
from tests.simulation.scenes import quota
from tests.support import node, pod, until


async def nodes_of(task):
    return [each["node"] for each in (await task)["placements"]]


async def test_room_goes_by_priority_and_then_by_arrival(state):
    a, b = await state.start()
    await a.put_nodes(node("n"))
    await a.commit(pod("old", "4"))
    tasks = {}
    for replica, name, priority in (
        (a, "first", 0),
        (b, "second", 0),
        (a, "third", 0),
        (b, "urgent", 5),
    ):
        await replica.names()
        tasks[name] = await replica.waiting(pod(name, "4", priority=priority))
    holder = "old"
    for name in ("urgent", "first", "second", "third"):
        await a.release(holder)
        assert await b.node_for(pod("latecomer", "4")) is None
        assert await nodes_of(tasks[name]) == ["n"]
        assert await a.names() == [name]
        holder = name


async def test_small_pods_cannot_starve_a_large_one_but_may_go_elsewhere(state):
    a, b = await state.start()
    await a.put_nodes(node("big"))
    await a.commit(*(pod(f"small-{i}", "1") for i in range(4)))
    await a.put_nodes(node("little", "1"))
    large = await a.waiting(pod("large", "4"))
    await b.release("small-0")
    assert await b.node_for(pod("elsewhere", "1")) == "little"
    assert KEPT in (await b.commit(pod("next", "1")))["placements"][0]["message"]
    assert (
        "commits are waiting"
        in (await b.call("POST", "placements", {"pods": [pod()]}))["warnings"][0]
    )
    assert await b.node_for(pod("small-0", "1", priority=1)) == "big"
    for index in range(4):
        await b.release(f"small-{index}")
    assert await nodes_of(large) == ["big"]


async def test_more_is_reserved_if_the_nearest_node_never_empties(state, monkeypatch):
    monkeypatch.setattr(waiting, "WIDEN_SECONDS", 0.05)
    monkeypatch.setattr(waiting, "_TICK", 0.05)
    a, b = await state.start()
    for name, cpu in (("stuck", "1"), ("busy", "4")):
        await a.put_nodes(node(name))
        await a.commit(pod(f"on-{name}", cpu))
    large = await a.waiting(pod("large", "4"))
    line = a.service.cluster
    await until(
        lambda: [each["spec"]["nodes"] for each in line.all(waiting.WAITER)] == [["busy", "stuck"]]
    )
    await b.release("on-busy")
    assert await nodes_of(large) == ["busy"]


async def test_a_gang_gathers_its_rack(state):
    a, b = await state.start(PROFILE)
    await a.put_nodes(*racks(a=1, b=2))
    await a.commit(*(pod(f"old-{i}", "4") for i in range(3)))
    members = await a.waiting(*gang("red", [4, 4], annotations={REQUIRED: RACK}))
    await b.release("old-1")
    assert await b.node_for(pod("small")) is None
    await b.release("old-2")
    assert await nodes_of(members) == ["b0", "b1"]


async def test_a_commit_waits_for_its_quota_and_other_teams_do_not(state):
    a, b = await state.start()
    await a.put_nodes(node("n", "16"))
    await a.call("PUT", "objects", quota({"requests.cpu": "4"}))
    await a.commit(pod("old", "1"))
    large = await a.waiting(pod("large", "4"))
    assert QUOTA_KEPT in (await b.commit(pod("small")))["placements"][0]["message"]
    assert await b.node_for(pod() | {"metadata": {"name": "other", "namespace": "lab"}}) == "n"
    await b.release("old")
    assert await nodes_of(large) == ["n"]


async def test_one_that_can_never_fit_holds_up_nobody_and_a_new_node_wakes_it(state):
    a, b = await state.start()
    await a.put_nodes(node("n"))
    huge = await a.waiting(pod("huge", "64"))
    assert await b.node_for(pod("small")) == "n"
    await b.put_nodes(node("vast", "64"))
    assert await nodes_of(huge) == ["vast"]


async def test_when_the_time_is_up_it_answers_as_usual(state):
    a, b = await state.start()
    await a.put_nodes(node("n"))
    both = await a.commit(pod("one", "3"), pod("two", "3"), waitSeconds=0.1)
    assert [each["node"] for each in both["placements"]] == ["n", None]
    assert await b.names() == ["one"]


async def test_until_then_it_takes_no_part_of_its_room(state):
    a, b = await state.start()
    await a.put_nodes(node("m"))
    both = await a.waiting(pod("one", "3"), pod("two", "3"))
    assert await b.names() == []
    await b.put_nodes(node("n"))
    assert sorted(await nodes_of(both)) == ["m", "n"]


async def test_a_client_that_leaves_holds_nothing(state):
    a, b = await state.start()
    await a.put_nodes(node("n"))
    await a.commit(pod("old", "4"))
    (await a.waiting(pod("left", "4"))).cancel()
    await until(lambda: not len(a.service.writer.line))
    await b.release("old")
    assert await b.node_for(pod("next", "4")) == "n"


async def test_a_service_that_stops_tells_those_that_wait(state):
    a, _ = await state.start()
    task = await a.waiting(pod(), status=503)
    a.service.end_long_requests()
    assert "is stopping" in (await task)["detail"]
