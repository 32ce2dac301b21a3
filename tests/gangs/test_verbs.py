"""A gang through the verbs, with the offers and the faults that kube-scheduler rarely shows."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from moorage.errors import BindRefused
from moorage.extender.gangs import gang as gang_module
from moorage.kube import kinds
from moorage.sdk import Plugin
from tests.gangs.scenes import PROFILE, RACK, REQUIRED, gang, nodes, racks
from tests.support import CONFIG, Service, parsed, pod, profiles_of, until, with_plugins, with_uid


def pending(*arguments, **options):
    return [with_uid(each, each["metadata"]["name"]) for each in gang(*arguments, **options)]


@asynccontextmanager
async def serving(objects, profile=PROFILE):
    async with Service(objects, profile, attached=True) as service:
        await until(lambda: not service.core.health().unready)
        yield service


async def passed(service, member, names=None):
    return (await service.verb("filter", member, names))["NodeNames"]


async def only_gang(service):
    [row] = (await service.http.get("/v1/gangs")).json()["gangs"]
    return row


async def test_nothing_is_held_until_the_last_member_exists():
    *others, last = pending("red", [4] * 3)
    async with serving([*nodes(3), *others]) as service:
        reply = await service.verb("filter", others[0])
        reason = 'gang "default/red": too few of its members can be scheduled yet'
        assert reply["FailedAndUnresolvableNodes"] == dict.fromkeys(["n0", "n1", "n2"], reason)
        assert (await only_gang(service))["detail"] == "2 of the 3 members exist"
        assert not service.cluster.holds
        service.cluster.put(parsed(last))
        assert len(await passed(service, last)) == 1
        assert len(service.cluster.holds) == 3
        assert await passed(service, pod("plain")) == []


async def test_a_member_is_bound_only_to_the_node_that_it_was_given():
    members = pending("red", [4, 4])
    async with serving([*nodes(3), *members]) as service:
        [given] = await passed(service, members[0])
        assert "not held for the pod" in await service.bind(members[0], "n2", filter_first=False)
        assert not await service.bind(members[0], given, filter_first=False)
        assert service.store.sent == [given]


@pytest.mark.parametrize("offered", ["n2", "n3"], ids=["a fellow's", "a spare one"])
async def test_a_member_whose_node_is_not_offered_gets_another(offered):
    members = pending("red", [4] * 3)
    async with serving([*nodes(4), *members]) as service:
        assert await passed(service, members[0]) == ["n0"]
        assert await passed(service, members[1], [offered]) == [offered]
        held = {service.cluster.pod(key).node_name for key in service.cluster.holds}
        assert len(held) == 3


async def test_a_member_whose_binding_is_refused_keeps_room_and_moves_on():
    members = pending("red", [4, 4])
    async with serving([*nodes(3), *members]) as service:
        service.store.failures.append(BindRefused("a webhook says no"))
        assert "a webhook says no" in await service.bind(members[0], "n0")
        assert len(service.cluster.holds) == 2
        assert await passed(service, members[0]) == ["n2"]


async def test_a_member_that_is_deleted_during_its_bind_leaves_no_hold():
    class Slow(Plugin):
        async def pre_bind(self, state, pod, node):
            service.cluster.remove(kinds.POD, pod.key)
            await until(lambda: not service.core.gangs.gangs)
            return "it has gone"

    [member], profile = pending("red", [4]), with_plugins("Gang", "Slow")
    async with Service([*nodes(1), member], profile, [Slow], attached=True) as service:
        await until(lambda: not service.core.health().unready)
        assert "it has gone" in await service.bind(member, "n0")
        assert not service.cluster.pods


async def test_members_that_come_just_after_the_minimum_count_in_choosing_the_rack(monkeypatch):
    monkeypatch.setattr(gang_module, "QUIET_SECONDS", 60)
    *first, late = pending("red", [4] * 3, 2, {REQUIRED: RACK})
    async with serving([*racks(a=2, b=3), *first]) as service:
        assert await passed(service, first[0]) == []
        service.cluster.put(parsed(late))
        monkeypatch.setattr(gang_module, "QUIET_SECONDS", 0)
        await until(lambda: len(service.cluster.holds) == 3)
        assert await passed(service, first[0]) == ["b0"]


async def test_members_that_come_while_the_minimum_is_planned_count_too(monkeypatch):
    monkeypatch.setattr(gang_module, "QUIET_SECONDS", 0)
    *first, late = pending("red", [4] * 3, 2, {REQUIRED: RACK})

    class Meanwhile(Plugin):
        async def lookup(self, pod):
            if pod.name == "red-1" and not service.cluster.pod("default/red-2"):
                service.cluster.put(parsed(late))

        def filter(self, state, pod, nodes): ...

    objects, profile = [*racks(a=2, b=3), *first], with_plugins("Gang", "Meanwhile")
    async with Service(objects, profile, [Meanwhile], attached=True) as service:
        await until(lambda: not service.core.health().unready)
        names = await first_passed(service, first[0])
        assert service.cluster.pod("default/red-2")
        assert names == ["b0"]


async def test_members_of_a_shape_that_reaches_filter_later_count_too(monkeypatch):
    monkeypatch.setattr(gang_module, "QUIET_SECONDS", 60)
    first, _, other = members = pending("red", [4, 4, 3], 2, {REQUIRED: RACK})
    async with serving([*racks(a=2, b=3), *members]) as service:
        assert await passed(service, first) == await passed(service, other) == []
        monkeypatch.setattr(gang_module, "QUIET_SECONDS", 0)
        assert (await first_passed(service, first))[0].startswith("b")


async def test_a_gang_that_never_stops_growing_starts_all_the_same(monkeypatch):
    monkeypatch.setattr(gang_module, "QUIET_SECONDS", 60)
    monkeypatch.setattr(gang_module, "GATHERING_SECONDS", 0.1)
    first, second, *later = pending("red", [4] * 1000, 2, {REQUIRED: RACK})

    class Growing(Plugin):
        async def lookup(self, pod):
            if pod.name == "red-1":  # Once for each plan.
                service.cluster.put(parsed(later.pop()))

        def filter(self, state, pod, nodes): ...

    objects, profile = [*racks(a=2), first, second], with_plugins("Gang", "Growing")
    async with Service(objects, profile, [Growing], attached=True) as service:
        await until(lambda: not service.core.health().unready)
        assert await first_passed(service, first) == ["a0"]


async def first_passed(service, member):
    """Bring a member to filter until it gets a node."""
    async with asyncio.timeout(30):
        while not (names := await passed(service, member)):
            await asyncio.sleep(0.02)
    return names


async def test_room_is_given_up_when_a_member_goes_before_any_has_started():
    large, small = pending("red", [4, 1])
    objects = [*nodes(2), pod("old", "4", on="n0"), large, small]
    async with serving(objects) as service:
        for each in (large, small):
            assert await passed(service, each, ["n1"]) == []
        service.cluster.remove(kinds.POD, "default/old")
        await until(lambda: service.cluster.holds)
        service.cluster.remove(kinds.POD, "default/red-1")
        assert await passed(service, large) == []
        assert not service.cluster.holds


async def test_room_is_given_up_when_kube_scheduler_never_comes_back(monkeypatch):
    monkeypatch.setattr(gang_module, "START_SECONDS", 0.2)
    members = pending("red", [4, 4])
    objects = [*nodes(2), pod("old", "4", on="n0"), *members]
    async with serving(objects) as service:
        assert await passed(service, members[0], ["n1"]) == []
        service.cluster.remove(kinds.POD, "default/old")
        await until(lambda: service.cluster.holds)
        await until(lambda: not service.cluster.holds)
        assert service.store.woken


async def test_room_stays_held_while_a_victim_ends_and_another_has_yet_to_be_evicted(monkeypatch):
    monkeypatch.setattr(gang_module, "START_SECONDS", 0.1)
    members = pending("red", [4, 4], priority=9)
    old = [with_uid(pod(f"old-{i}", "4", on=f"n{i}"), f"old-{i}") for i in range(2)]
    old[0]["metadata"]["deletionTimestamp"] = "2025-01-01T00:00:00Z"
    async with serving([*nodes(2), *old, *members]) as service:
        await service.post("/preempt", {"Pod": members[0], "NodeNameToMetaVictims": {}})
        await asyncio.sleep(0.4)
        assert (await only_gang(service))["victims"] == ["default/old-0", "default/old-1"]
        service.cluster.remove(kinds.POD, "default/old-0")
        await until(lambda: not service.cluster.holds)


async def test_a_standby_gives_a_begun_gang_its_room_before_the_first_pod_it_is_asked_about():
    async with serving(nodes(2)) as service:
        for each in pending("red", [4, 4], on=["n0"]):
            service.cluster.put(parsed(each))
        assert (await only_gang(service))["phase"] == "Partial"
        assert not service.cluster.holds
        assert await passed(service, pod("plain", "4")) == []
        assert list(service.cluster.holds) == ["default/red-1"]


async def test_a_reload_without_the_plugin_releases_what_was_held():
    members = pending("red", [4, 4])
    async with serving([*nodes(2), *members]) as service:
        assert await passed(service, members[0])
        await service.core.adopt(profiles_of(CONFIG | {"profiles": [{}]}))
        await until(lambda: not service.cluster.holds)


async def test_a_shadow_holds_nothing():
    members, profile = pending("red", [4] * 3), with_plugins("Gang", Moorage={"mode": "shadow"})
    async with serving([*nodes(2), *members], profile) as service:
        assert await passed(service, members[0]) == ["n0", "n1"]
        assert not service.cluster.holds


@pytest.mark.parametrize("mode", ["advise", "decide"])
@pytest.mark.parametrize("verb", ["filter", "prioritize"])
async def test_a_pod_outside_any_gang_is_answered_as_without_the_plugin(mode, verb):
    objects, replies = [*nodes(4), pod("old", "3", on="n1"), *pending("red", [4], 2)], []
    for names in ([], ["Gang"]):
        profile = with_plugins(*names, Moorage={"mode": mode})
        async with serving(objects, profile) as service:
            replies.append(await service.verb(verb, pod("plain", "2")))
    assert replies[0] == replies[1]
