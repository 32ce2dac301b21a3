import json

import pytest

from moorage.sdk import Nomination, Plugin
from tests.extender.test_verbs import send, wire, workers
from tests.support import Service, enabled, node, pod

URGENT = pod("urgent", "2", priority=10)


def resident(name, cpu, priority=0, on="a", **labels):
    manifest = pod(name, cpu, labels, on, priority=priority)
    manifest["metadata"]["uid"] = name
    return manifest


def budget(allowed, **labels):
    return {
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "budget"},
        "spec": {"selector": {"matchLabels": labels}},
        "status": {"disruptionsAllowed": allowed},
    }


@pytest.mark.parametrize(
    ("objects", "sent", "expected"),
    [
        pytest.param(
            [resident("x", "2"), resident("y", "2")], ["y"], (["y"], 0), id="enough is left alone"
        ),
        pytest.param(
            [resident("x", "1"), resident("low", "1", 1), resident("high", "2", 5)],
            ["x"],
            (["x", "low"], 0),
            id="the least important pod is added",
        ),
        pytest.param(
            [resident("big", "2"), resident("s1", "1"), resident("s2", "1")],
            [],
            (["big"], 0),
            id="one large victim beats two small ones",
        ),
        pytest.param(
            [resident("x", "1"), resident("peer", "3", 10)], ["x"], None, id="never an equal"
        ),
        pytest.param([resident("peer", "3", 10)], ["peer"], None, id="not even if it was proposed"),
        pytest.param(
            [
                resident("big", "2", app="db"),
                resident("s1", "1"),
                resident("s2", "1"),
                budget(0, app="db"),
            ],
            [],
            (["s1", "s2"], 0),
            id="a budget outweighs the count",
        ),
        pytest.param(
            [
                *(resident(n, "1", app="db") for n in "xy"),
                resident("z", "2", 99),
                budget(1, app="db"),
            ],
            ["x"],
            (["x", "y"], 1),
            id="a broken budget is reported",
        ),
        pytest.param([], ["gone"], (["gone"], 0), id="a victim that is not in the cache stays"),
        pytest.param([], [], None, id="a node without victims is never returned"),
    ],
)
async def test_preempt(objects, sent, expected):
    victims = {"Pods": [{"UID": uid} for uid in sent], "NumPDBViolations": 0}
    service = Service([node("a"), *objects])
    before = service.pods_on("a")
    body = {"Pod": URGENT, "NodeNameToMetaVictims": {"a": victims, "unknown": victims}}
    kept = (await service.post("/preempt", body))["NodeNameToMetaVictims"]
    found = {n: ([p["UID"] for p in v["Pods"]], v["NumPDBViolations"]) for n, v in kept.items()}
    assert found == ({"a": expected} if expected else {})
    assert service.pods_on("a") == before


async def test_a_count_of_violations_that_moorage_cannot_see_is_echoed():
    proposed = {"a": {"Pods": [{"UID": "x"}], "NumPDBViolations": 1}}
    service = Service([node("a"), resident("x", "4")])
    answer = await service.post("/preempt", {"Pod": URGENT, "NodeNameToMetaVictims": proposed})
    assert answer == {"NodeNameToMetaVictims": proposed}


async def test_both_recorded_forms():
    whole = json.loads(wire("preempt-full-victims"))["NodeNameToVictims"]
    pods = [each | {"kind": "Pod"} for victims in whole.values() for each in victims["Pods"]]
    kept = await send(Service(workers() + pods), "preempt", "preempt-full-victims")
    assert {name: v["Pods"] for name, v in kept["NodeNameToMetaVictims"].items()} == {
        name: [{"UID": p["metadata"]["uid"]} for p in v["Pods"]] for name, v in whole.items()
    }
    kept = await send(Service(workers()), "preempt", "preempt-victim-uids")
    assert (
        kept["NodeNameToMetaVictims"]
        == json.loads(wire("preempt-victim-uids"))["NodeNameToMetaVictims"]
    )


async def test_explain_says_what_would_make_room():
    service = Service([
        *map(node, "abc"), budget(0, app="db"),
        resident("guarded", "4", 0, "a", app="db"), resident("high", "4", 5, "b"),
        resident("low", "2", 1, "c"), resident("spared", "2", 2, "c"),
    ])  # fmt: skip
    answer = await service.explain(URGENT)
    victims = [{"pod": "default/low", "priority": 1}]
    assert answer["preemption"] == {"node": "c", "victims": victims, "budgetViolations": 0}
    assert answer["message"] == (
        "0/3 nodes are available: 3 Insufficient cpu. "
        "preemption: evicting 1 pod(s) from c would make room."
    )
    for meek in (pod(cpu="2"), pod(cpu="2", priority=10, preemptionPolicy="Never")):
        assert (await service.explain(meek))["preemption"] is None


async def test_a_users_post_filter():
    class Everyone(Plugin):
        def post_filter(self, state, pod, trial):
            return Nomination(trial.nodes[0].name, trial.nodes[0].pods)

    profile = {"plugins": {"postFilter": enabled("Everyone")}}
    service = Service([node("a"), resident("boss", "4", 99)], profile, [Everyone])
    assert (await service.explain(URGENT))["preemption"]["victims"][0]["pod"] == "default/boss"


async def test_room_promised_to_a_nominated_pod_is_taken_unless_it_ranks_lower():
    nominee = pod("nominee", "3", priority=10) | {"status": {"nominatedNodeName": "a"}}
    service = Service([node("a"), node("b"), nominee])
    assert await service.feasible(URGENT) == ["b"]
    assert await service.feasible(pod(cpu="2", priority=11)) == ["a", "b"]
    assert await service.feasible(nominee) == ["a", "b"]
    assert "Insufficient cpu" in await service.bind(URGENT, "a")
