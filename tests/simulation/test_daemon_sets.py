"""DaemonSets, and the nodes that a request adds."""

import pytest

from tests.simulation.scenes import TWO, app, ask, running
from tests.support import affinity, node, pod

AGENT = app("DaemonSet", "agent", cpu="2")


async def test_it_wants_the_nodes_that_it_selects_and_tolerates():
    tainted = node("tainted", taints=[{"key": "gpu", "effect": "NoSchedule"}])
    answer = await ask([node("cordoned", unschedulable=True), node("small", "1"), tainted], AGENT)
    assert answer.nodes == {"agent-cordoned": "cordoned", "agent-small": None}
    picky = app("DaemonSet", each={"nodeSelector": {"kubernetes.io/hostname": "b"}})
    assert (await ask(TWO, picky)).counts == {"web": (1, 1)}


@pytest.mark.parametrize(
    ("strategy", "updated"),
    [
        ({}, 2),
        ({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}, 0),
        ({"type": "OnDelete"}, 0),
    ],
)
async def test_an_update_that_surges_needs_room_for_two(strategy, updated):
    larger = app("DaemonSet", "agent", cpu="3", updateStrategy=strategy)
    assert (await ask([*TWO, *running(AGENT, "ab")], larger)).counts == {"agent": (updated, 2)}


@pytest.mark.parametrize("kinds", [("Pod",), ("Pod", "DaemonSet")])
async def test_an_added_node_gets_its_daemons_before_the_requests_pods(kinds):
    objects = TWO + [each for each in running(AGENT, "ab") if each["kind"] in kinds]
    answer = await ask(objects, pod(cpu="3"), addNodes=[node("c")])
    assert (answer.counts, answer.nodes) == ({"pod": (0, 1), "agent": (3, 3)}, {"pod": None})


@pytest.mark.parametrize(("priority", "daemons"), [(0, 2), (1, 3)])
async def test_a_pod_that_was_pending_beats_a_daemon_of_its_priority(priority, daemons):
    agent = app("DaemonSet", "agent", cpu="2", each={"priority": priority})
    answer = await ask([*TWO, *running(agent, "ab"), pod(cpu="3")], addNodes=[node("c")])
    assert (answer.fits, answer.counts["agent"]) == (daemons == 3, (daemons, 3))


async def test_a_stored_workload_that_cannot_be_read_is_named_with_its_fault():
    broken = app("DaemonSet", "agent", cpu="much")
    answer = await ask([*TWO, broken], addNodes=[node("c")])
    assert "agent was passed over: spec.template.spec.containers[0].resources" in answer.warnings


async def test_a_node_too_small_for_its_daemons_does_not_fit():
    answer = await ask([*TWO, *running(AGENT, "ab")], addNodes=[node("c", "1")])
    assert (answer.fits, answer.nodes) == (False, {"agent-c": None})


async def test_an_added_node_gets_a_kubelets_labels():
    unlabelled = node("new") | {"metadata": {"name": "new"}}
    wishes = {"affinity": affinity({"app": "web"}, anti=True)}
    wishes["nodeSelector"] = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "arm64"}
    objects = [node("a", "0", labels={"kubernetes.io/arch": "arm64"})]
    answer = await ask(objects, app(replicas=2, each=wishes), addNodes=[unlabelled])
    assert list(answer.nodes.values()) == ["new", None]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("Big Node 1", "RFC 1123"), ("Big", "RFC 1123"), ("n" * 64, "no more than 63 characters")],
)
async def test_an_added_node_with_a_bad_name_is_still_one_host(name, cause):
    apart = app(replicas=2, each={"affinity": affinity({"app": "web"}, anti=True)})
    answer = await ask([node("a", "0")], apart, addNodes=[node("b") | {"metadata": {"name": name}}])
    assert (answer.fits, list(answer.nodes.values())) == (False, [name, None])
    assert answer.warnings.startswith("no kubelet could register the added node")
    assert cause in answer.warnings


async def test_a_very_long_name_is_shown_cut():
    answer = await ask(TWO, pod(), addNodes=[node("b") | {"metadata": {"name": "n" * 200}}])
    assert f'the added node "{"n" * 70}..."' in answer.warnings


async def test_a_long_name_will_do_with_a_hostname_of_its_own():
    long = node("b")
    long["metadata"]["name"] = "n" * 64
    answer = await ask([node("a", "0")], pod(), addNodes=[long])
    assert (answer.fits, answer.warnings) == (True, "")


async def test_a_dead_nodes_pod_uses_up_max_unavailable():
    objects = [*TWO, *running(AGENT, "ab")]
    answer = await ask(objects, app("DaemonSet", "agent", cpu="1"), failNodes=["a"])
    assert (answer.counts, "count as unavailable" in answer.message) == ({"agent": (0, 1)}, True)


async def test_a_pod_that_was_pending_takes_an_added_node_first():
    objects = [node("a"), *running(app(cpu="3", replicas=2), "a-")]
    answer = await ask(objects, pod(cpu="3"), addNodes=[node("b")])
    assert answer.counts == {"pod": (0, 1), "web": (2, 2)}


async def test_a_commit_leaves_it_out_and_does_not_say_yes():
    answer = await ask(TWO, AGENT, pod(), commit=True)
    assert (answer.fits, answer.nodes) == (False, {"pod": "a"})
    assert "a commit runs no controller" in answer.warnings


async def test_one_that_suits_no_node_is_no_plain_yes():
    answer = await ask(TWO, app("DaemonSet", each={"nodeSelector": {"gpu": "true"}}))
    assert (answer.fits, answer.counts) == (True, {"web": (0, 0)})
    assert answer.warnings.startswith("no node suits the node selector and tolerations of Daemon")
