"""`decide` and `shadow`."""

import pytest

from moorage.sdk import Plugin
from tests.support import (
    CONFIG,
    Service,
    affinity,
    metric,
    node,
    parsed,
    pod,
    profiles_of,
    until,
    with_plugins,
)

NODES = [node("a", "8"), node("b"), node("off", unschedulable=True)]


class Brittle(Plugin):
    def filter_node(self, state, pod, node):
        assert pod.name != "breaks"


def in_mode(mode, objects=NODES, **options):
    return Service(objects, with_plugins("Brittle", Moorage={"mode": mode}), [Brittle], **options)


async def test_decide_passes_only_the_best_node_and_soft_affinity_counts():
    service = in_mode("decide", [*NODES, pod("friend", labels={"app": "x"}, on="b")])
    assert (await service.verb("filter", pod("loner")))["NodeNames"] == ["a"]
    sociable = pod(affinity=affinity({"app": "x"}, weight=50))
    assert (await service.verb("filter", sociable))["NodeNames"] == ["b"]


async def test_decide_holds_once_per_pod_until_bind():
    service = in_mode("decide")
    for _ in range(3):
        assert (await service.verb("filter", pod("x", "6")))["NodeNames"] == ["a"]
    assert (await service.verb("filter", pod("y", "6")))["NodeNames"] == []
    assert await service.bind(pod("x", "6"), "a", False) == ""
    assert (service.pods_on("a"), service.cluster.holds) == (["x"], {})


async def test_a_hold_that_no_bind_follows_lapses(monkeypatch):
    service = in_mode("decide")
    monkeypatch.setattr("moorage.extender.modes.ASSUME_SECONDS", 0.05)
    await service.verb("filter", pod())
    assert service.pods_on("a") == ["pod"]
    await until(lambda: not service.pods_on("a"))


async def test_a_bind_may_name_another_node_than_the_one_held():
    service = in_mode("decide")
    assert await service.bind(pod(), "b") == ""
    assert (service.pods_on("a"), service.pods_on("b")) == ([], ["pod"])


async def test_decide_holds_nothing_on_a_node_that_is_not_in_the_cache():
    service = in_mode("decide")
    answer = await service.post(
        "/filter", {"Pod": pod(), "Nodes": {"items": [node("y"), node("z", "9")]}}
    )
    assert (answer["Nodes"]["items"], service.cluster.holds) == ([node("z", "9")], {})


@pytest.mark.parametrize("manifest", [pod(cpu="99"), pod("breaks"), pod(cpu="unreadable")])
@pytest.mark.parametrize("ready", [True, False])
async def test_shadow_never_changes_anything(manifest, ready):
    service, names = in_mode("shadow", attached=True), ["a", "off", "unknown"]
    service.store.unready = None if ready else "listing"
    answer = await service.verb("filter", manifest, names)
    assert (answer["NodeNames"], answer["Error"]) == (names, "")
    whole = await service.post("/filter", {"Pod": manifest, "Nodes": {"items": NODES}})
    assert whole["Nodes"]["items"] == NODES
    assert await service.verb("prioritize", manifest, names) == [
        {"Host": n, "Score": 0} for n in names
    ]
    victims = {"NodeNameToMetaVictims": {"off": {"Pods": [{"UID": "1"}], "NumPDBViolations": 1}}}
    assert await service.post("/preempt", {"Pod": manifest} | victims) == victims
    assert await service.bind(manifest, "off", False) == ""
    assert (service.store.sent, len(service.core.waker)) == (["off"], 0)


async def test_shadow_records_where_it_would_have_differed():
    service = in_mode("shadow")
    for name, landed in (("p1", "b"), ("p2", "a"), ("p3", "off"), ("breaks", "a")):
        assert await service.bind(pod(name), landed) == ""
    decisions = (await service.http.get("/v1/decisions")).json()["decisions"][::-1]
    assert [each["shadow"]["differs"] for each in decisions] == [True, False, True, True]
    text = (await service.http.get("/metrics")).text
    outcomes = ("same", "other_node", "refused", "error", "preemption")
    assert [metric(text, "shadow_outcomes_total", outcome=each) for each in outcomes] == [
        1,
        1,
        1,
        1,
        0,
    ]
    assert service.pods_on("off") == ["p3"]


async def test_after_a_restart_another_profiles_pod_is_not_bound_in_shadow():
    profiles = [
        with_plugins(Moorage={"mode": "shadow"}) | {"schedulerName": "default-scheduler"},
        {"schedulerName": "strict"},
    ]
    service = Service(NODES, config=CONFIG | {"profiles": profiles}, attached=True)
    service.store.truth = parsed(pod(cpu="99", schedulerName="strict"))
    assert "Insufficient cpu" in await service.bind(pod(), "a", False)


async def test_a_bind_in_shadow_leaves_an_earlier_hold_standing():
    service = in_mode("advise", attached=True)
    assert await service.bind(pod(), "a") == ""
    shadowing = with_plugins(Moorage={"mode": "shadow"})
    await service.core.adopt(profiles_of(CONFIG | {"profiles": [shadowing]}))
    assert (await service.bind(pod(), "a", False), service.pods_on("a")) == ("", ["pod"])
