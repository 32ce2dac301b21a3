"""Which nodes can go, and why the others stay."""

import pytest

from moorage.kube.names import ZONE
from tests.plans.scenes import kept, plan
from tests.simulation.scenes import app, budget, running
from tests.support import LOCAL, Service, affinity, claim, node, pod, user, volume

TYPE, AUTOSCALER = "node.kubernetes.io/instance-type", "cluster-autoscaler.kubernetes.io"
SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
FOUR = [node(name) for name in "abcd"]


def sell(objects, *pods, **request):
    return plan("scale-down", objects, *pods, **request)


def annotated(manifest, annotations):
    manifest["metadata"]["annotations"] = annotations
    return manifest


async def test_the_emptiest_nodes_go_and_their_daemon_sets_with_them():
    agent = running(app("DaemonSet", "agent"), "abcd")
    answer = await sell([*FOUR, *agent, *running(app(replicas=6), "aabbcd")])
    assert (answer["fits"], answer["removeNodes"], answer["price"]) == (True, ["c", "d"], 2)
    assert kept(answer)["a"].startswith("without it, default/web-0 would not run: 0/4 nodes are")
    assert [each["after"] and each["after"]["cpu"] for each in answer["usage"]] == [
        *(4000, 4000, None, None)
    ]


async def test_a_node_counts_as_large_by_the_resource_that_is_scarce():
    nodes = [*(node(name, "4", "32Gi") for name in "abc"), node("large", "16", "1Gi")]
    answer = await sell([*nodes, *running(app(replicas=12), "abc" * 4)])
    assert answer["removeNodes"] == ["a", "b", "c"]


async def test_the_dearest_node_goes_and_an_unpriced_one_is_warned_of():
    nodes = [node(name, labels={TYPE: name}) for name in "abc"]
    answer = await sell([*nodes, *running(app(replicas=6), "abbbcc")], prices={"a": 1, "b": 2.5})
    assert (answer["removeNodes"], answer["price"]) == (["b"], 2.5)
    assert answer["warnings"] == [f"1 node(s) have no {TYPE} that is in prices, and count as 1"]


@pytest.mark.parametrize(
    ("spec", "annotations", "cause"),
    [
        ({}, {f"{AUTOSCALER}/safe-to-evict": "false"}, "safe-to-evict=false"),
        ({}, {"karpenter.sh/do-not-disrupt": "true"}, "do-not-disrupt=true"),
        ({}, {"karpenter.sh/do-not-disrupt": "false"}, None),
        (SCRATCH, {}, 'has data on the node, in the volume "scratch"'),
        ({"volumes": [{"name": "logs", "hostPath": {"path": "/"}}]}, {}, 'in the volume "logs"'),
        ({"volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}]}, {}, None),
        (SCRATCH, {f"{AUTOSCALER}/safe-to-evict": "true"}, None),
        (SCRATCH, {f"{AUTOSCALER}/safe-to-evict-local-volumes": "cache, scratch"}, None),
    ],
)
async def test_a_pod_can_keep_its_node(spec, annotations, cause):
    *owners, replica = running(app(replicas=1, each=spec), "a")
    cluster = [*FOUR[:2], *owners, annotated(replica, annotations), pod("bare", on="b")]
    answer = await sell(cluster)
    assert kept(answer)["b"] == "the pod default/bare has no controller to make it again"
    assert answer["removeNodes"] == ([] if cause else ["a"])
    assert kept(answer).get("a", "").endswith(cause or "")


async def test_a_marked_node_and_the_control_plane_stay():
    marked = annotated(node("a"), {f"{AUTOSCALER}/scale-down-disabled": "true"})
    master = node("b", labels={"node-role.kubernetes.io/control-plane": ""})
    assert kept(await sell([marked, master, node("c")])) == {
        "a": f"it has the annotation {AUTOSCALER}/scale-down-disabled=true",
        "b": "it is part of the control plane",
    }


async def test_a_budget_keeps_the_nodes_of_its_pods():
    others = running(app(name="api", replicas=2), "cd")
    answer = await sell([*FOUR, *running(app(replicas=2), "ab"), budget(minAvailable=2), *others])
    assert sorted(answer["removeNodes"]) == ["c", "d"]
    assert "default/web: it needs 2 healthy pods, and has 2" in kept(answer)["a"]


async def test_a_local_volume_keeps_its_node():
    bound = claim("data")
    bound["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    bound["spec"]["volumeName"] = "disk"
    database = app(replicas=1, each={"volumes": user("", "data")["spec"]["volumes"]})
    storage = LOCAL, volume("disk", "1Gi", "a"), bound
    answer = await sell([*FOUR[:2], *storage, *running(database, "a")])
    assert answer["removeNodes"] == ["b"]
    assert kept(answer)["a"].endswith("default/data, whose volume no other node can reach")


async def test_pods_that_repel_each_other_keep_a_node_each():
    apart = app(replicas=3, cpu="100m", each={"affinity": affinity({"app": "web"}, anti=True)})
    assert (await sell([*FOUR, *running(apart, "abc")]))["removeNodes"] == ["d"]


async def test_a_pending_pod_keeps_the_room_that_it_is_about_to_get():
    cluster = [node("a"), node("b", labels={ZONE: "z"}), pod("late", nodeSelector={ZONE: "z"})]
    answer = await sell(cluster)
    assert kept(answer) == {"b": "the pending pod default/late needs its room"}


async def test_the_request_is_the_starting_point():
    cluster = [*FOUR, *running(app(replicas=12), "aaabbbcccddd")]
    assert (await sell(cluster, app(replicas=4), removeNodes=["a"]))["price"] == 2
    answer = await sell(cluster, app(replicas=17))
    assert (answer["fits"], answer["removeNodes"]) == (False, [])
    assert kept(answer)["a"] == "the starting point does not fit"


async def test_committed_pods_can_move():
    service = Service(FOUR)
    await service.post("/v1/placements", {"pods": [app(replicas=4)], "commit": True})
    answer = await service.post("/v1/plans/scale-down", {})
    assert answer["price"] == 3
    assert "unless their caller commits them anew" in answer["warnings"][0]


async def test_of_no_nodes_none_can_go():
    answer = await sell([])
    assert (answer["fits"], answer["removeNodes"], answer["kept"]) == (True, [], [])
