"""Draining nodes, losing them, and preemption: what becomes of the pods that must leave."""

import pytest

from moorage.kube.names import ZONE
from tests.simulation.scenes import TWO, app, ask, budget, quota, running, thing
from tests.support import Service, node, pod, spread

WEB = running(app(replicas=2), "aa")
HIGH = thing("PriorityClass", "high", value=9)


async def test_a_drain_moves_owned_pods_and_loses_bare_ones():
    objects = [*TWO, *WEB, pod("bare", on="a"), *running(app("DaemonSet", "agent"), "ab")]
    answer = await ask(objects, removeNodes=["a"])
    assert answer.nodes == {"bare": None, "web-0": "b", "web-1": "b"}
    assert (answer.fits, "no controller to make it again" in answer.message) == (False, True)


async def test_a_drained_node_stays_a_spread_domain():
    even = app(replicas=2, each={"topologySpreadConstraints": spread({"app": "web"})})
    answer = await ask([*TWO, *running(even, "ab")], removeNodes=["a"])
    assert (answer.counts, "topology spread" in answer.message) == ({"web": (1, 2)}, True)


@pytest.mark.parametrize(
    ("room", "rule", "moved"),
    [
        ("4", {"minAvailable": 1}, 2),
        ("4", {"minAvailable": 2}, 0),
        ("4", {"minAvailable": "51%"}, 0),
        ("4", {"maxUnavailable": "1%"}, 2),
        ("4", {"maxUnavailable": 0}, 0),
        ("1", {"maxUnavailable": 1}, 1),
    ],
)
async def test_evictions_go_as_far_as_a_budget_allows(room, rule, moved):
    answer = await ask([node("a"), node("b", room), *WEB, budget(**rule)], removeNodes=["a"])
    assert (answer.counts, answer.fits) == ({"web": (moved, 2)}, moved == 2)
    assert ("disruption budget" in answer.message) == (not moved)


async def test_a_pod_under_two_budgets_cannot_be_evicted():
    budgets = [budget(name, minAvailable=0) for name in "xy"]
    answer = await ask([*TWO, *WEB, *budgets], removeNodes=["a"])
    assert (answer.fits, "more than one PodDisruptionBudget" in answer.message) == (False, True)


async def test_scaling_up_in_the_same_request_unblocks_a_drain():
    objects = [*TWO, *WEB, budget(minAvailable=2)]
    assert (await ask(objects, app(replicas=3), removeNodes=["a"])).fits


async def test_a_failure_heeds_no_budget_and_strands_a_stateful_pod():
    others = running(app("StatefulSet", "db"), "a") + running(app("DaemonSet", "agent"), "ab")
    answer = await ask([*TWO, *WEB, *others, budget(minAvailable=2)], failNodes=["a"])
    assert answer.counts == {"db": (0, 1), "web": (2, 2)}
    assert "db-0 is not replaced while it may still be running" in answer.message


async def test_a_pod_that_tolerates_a_dead_node_for_ever_is_not_replaced():
    stubborn = app(each={"tolerations": [{"operator": "Exists"}]})
    assert (await ask([*TWO, *running(stubborn, "a")], failNodes=["a"])).counts == {"web": (0, 1)}


@pytest.mark.parametrize("field", ["removeNodes", "failNodes"])
@pytest.mark.parametrize("text", ["pool=old", "pool in (old, older)", "pool,pool!=new"])
async def test_nodes_are_chosen_by_a_selector(field, text):
    pools = [node(name, labels={"pool": "new" if name == "c" else "old"}) for name in "abc"]
    answer = await ask([*pools, *WEB], **{field: [{"labelSelector": text}]})
    assert set(answer.nodes.values()) == {"c"}


@pytest.mark.parametrize("text", ["pool=typo", "pool in old", "=", ""])
async def test_a_selector_that_is_malformed_or_matches_nothing_is_an_error(text):
    body = {"failNodes": [{"labelSelector": text}]}
    reply = await Service(TWO).http.post("/v1/placements", json=body)
    assert reply.status_code == 422
    assert reply.json()["errors"][0]["path"].startswith("failNodes[0]")


@pytest.mark.parametrize(("counted", "replaced"), [("pods", 2), ("count/pods", 0)])
async def test_a_pod_on_a_dead_node_still_counts_as_an_object(counted, replaced):
    answer = await ask([*TWO, *WEB, quota({counted: "2"})], failNodes=["a"])
    assert answer.counts == {"web": (replaced, 2)}


async def test_a_dead_nodes_pods_are_replaced_before_the_request_is_applied():
    answer = await ask([*TWO, *WEB], quota({"pods": "1"}), failNodes=["a"])
    assert answer.counts == {"web": (2, 2)}


async def test_applied_workloads_settle_before_a_drain_evicts():
    objects = [node("a"), node("b", "2"), *running(app(), "a")]
    answer = await ask(objects, app("StatefulSet", "db", replicas=2), removeNodes=["a"])
    assert answer.counts == {"db": (2, 2), "web": (0, 1)}


@pytest.mark.parametrize(("room", "moved"), [("2", "b"), ("1", None)])
async def test_a_victim_of_preemption_is_placed_again(room, moved):
    objects = [node("a"), node("b", room), HIGH, *running(app(cpu="2"), "a")]
    answer = await ask(objects, pod(cpu="3", priorityClassName="high"))
    assert (answer.nodes, answer.fits) == ({"pod": "a", "web-0": moved}, bool(moved))
    assert "would preempt default/web-0" in answer.warnings


async def test_a_victims_replacement_that_outranks_the_preemptor_takes_the_room_back():
    newer_default = thing("PriorityClass", "usual", value=10, globalDefault=True)
    newer_default["preemptionPolicy"] = "Never"
    objects = [node("a"), HIGH, newer_default, *running(app(cpu="2"), "a")]
    objects[-1]["spec"]["priority"] = 0
    answer = await ask(objects, pod(cpu="3", priorityClassName="high"))
    assert (answer.nodes, answer.fits) == ({"pod": None, "web-0": "a"}, False)


@pytest.mark.parametrize(("policy", "commit"), [("Never", False), ("PreemptLowerPriority", True)])
async def test_nothing_is_evicted_for_a_polite_class_or_a_commit(policy, commit):
    objects = [node("a"), HIGH | {"preemptionPolicy": policy}, *WEB]
    answer = await ask(objects, pod(cpu="3", priorityClassName="high"), commit=commit)
    assert answer.nodes == {"pod": None}


async def test_a_pod_that_was_pending_goes_first_but_is_not_held_against_the_answer():
    waiting = [pod("first", "3"), pod("hopeless", "9")]
    assert (await ask([node("a"), *waiting], pod())).fits
    assert not (await ask([node("a"), *waiting], pod(cpu="2"))).fits


@pytest.mark.parametrize(
    ("dead", "size", "words"),
    [
        (2, 3, ""),
        (3, 6, ""),
        (3, 3, ""),
        (3, 5, 'with 3 of the 5 nodes of the zone "x" down, Kubernetes evicts no pods there'),
        (40, 51, "Kubernetes evicts one node's pods in 100 s there"),
    ],
)
async def test_evictions_that_stall_when_most_of_a_zone_fails_are_warned_of(dead, size, words):
    zone = [node(f"x{n}", labels={ZONE: "x"}) for n in range(size)]
    objects = [*zone, node("y", labels={ZONE: "y"}), *running(app(), ["x0"])]
    answer = await ask(objects, failNodes=[f"x{n}" for n in range(dead)])
    assert (answer.fits, bool(answer.warnings)) == (True, bool(words))
    assert words in answer.warnings
