"""Which nodes are bought."""

import pytest

from moorage.kube.names import ZONE
from tests.gangs.scenes import PROFILE, RACK, REQUIRED, gang
from tests.plans.scenes import SPOT, AtMostThree, bought, offer, plan
from tests.plugins.devices.objects import OWN, device_class, resource_slice, template, wanting
from tests.simulation.scenes import app, quota, running
from tests.support import Service, affinity, node, pod, spread

SMALL, LARGE = offer("small", 4, 1), offer("large", 16, 3)


def buy(objects, *pods, types=(SMALL, LARGE), **request):
    return plan("scale-up", objects, *pods, nodeTypes=types, **request)


@pytest.mark.parametrize(
    ("replicas", "mix", "price"),
    [(4, {}, 0), (8, {"small": 1}, 1), (20, {"large": 1}, 3), (40, {"small": 1, "large": 2}, 7)],
)
async def test_the_cheapest_mix_is_bought(replicas, mix, price):
    answer = await buy([node("old")], app(replicas=replicas))
    assert (answer["fits"], bought(answer)) == (True, mix)
    assert answer["price"] == answer["lowerBound"] == price


async def test_new_nodes_carry_their_daemon_sets():
    cluster = [node("old", "1"), *running(app("DaemonSet", "agent"), ["old"])]
    answer = await buy(cluster, app(replicas=12), types=[SMALL])
    assert (bought(answer), answer["lowerBound"]) == ({"small": 4}, 4)
    assert answer["usage"][1] == {
        "node": "small-1",
        "allocatable": {"cpu": 4000, "memory": 8 * 2**30, "pods": 110},
        "before": None,
        "after": {"cpu": 4000, "pods": 4},
    }


async def test_a_type_too_small_for_its_daemon_sets_is_not_bought():
    cluster = [node("old", "5"), *running(app("DaemonSet", "agent", "5"), ["old"])]
    assert bought(await buy(cluster, app(replicas=1))) == {"large": 1}
    answer = await buy(cluster, app(replicas=1), types=[SMALL])
    assert (
        "the pod of DaemonSet/default/agent would not run on it (wants 5 CPUs, 4 free)"
        in answer["workloads"][0]["message"]
    )


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
async def test_pods_that_repel_each_other_get_small_nodes(kind):
    apart = app(kind, replicas=30, each={"affinity": affinity({"app": "web"}, anti=True)})
    assert bought(await buy([], apart)) == {"small": 30}


async def test_pods_that_must_be_together_get_one_large_node():
    together = app(replicas=6, each={"affinity": affinity({"app": "web"})})
    assert bought(await buy([], together)) == {"large": 1}


async def test_pending_pods_that_take_the_new_room_are_warned_of():
    answer = await buy([pod("earlier", "3")], pod("asked", "3"), types=[SMALL])
    assert bought(answer) == {"small": 2}
    assert answer["warnings"] == ["1 pod(s) that were pending take room on the new nodes"]


async def test_a_spread_rule_gets_nodes_in_each_zone():
    types = [offer(zone, 4, price, labels={ZONE: zone}) for price, zone in enumerate("abc", 1)]
    full = [node(f"old-{zone}", "0", labels={ZONE: zone}) for zone in "abc"]
    rule = {"topologySpreadConstraints": spread({"app": "web"}, ZONE)}
    answer = await buy(full, app(replicas=24, each=rule), types=types)
    assert (answer["fits"], bought(answer)) == (True, {"a": 2, "b": 2, "c": 2})


async def test_a_tainted_type_is_only_for_the_pods_that_tolerate_it():
    batch = app(name="batch", replicas=8, each={"tolerations": [SPOT]})
    types = [SMALL, offer("spot", 4, 0.25, taints=[SPOT])]
    answer = await buy([], app(replicas=4), batch, types=types)
    assert answer["fits"] and answer["lowerBound"] == 1.5
    assert bought(answer)["spot"] >= 1


async def test_a_users_filter_counts():
    answer = await buy([], app(replicas=12), plugins=[AtMostThree])
    assert bought(answer) == {"small": 4}


async def test_each_new_node_gets_the_devices_of_its_type():
    objects = [device_class(), template(wanting(2)), resource_slice("gpu", 4)]
    request = {"pods": [*objects, app(replicas=5, each=OWN)]}
    answer = await buy([], *request["pods"], types=[SMALL, offer("gpu", 16, 9)])
    assert (answer["fits"], bought(answer)) == (True, {"gpu": 3})
    again = {"pods": request["pods"] + answer["addObjects"], "addNodes": answer["addNodes"]}
    assert (await Service().post("/v1/placements", again))["fits"]


async def test_an_extended_resource_that_a_class_backs_is_no_bar_to_a_type():
    backed = device_class(extendedResourceName="example.com/gpu"), resource_slice("gpu", 4)
    pods = [pod(f"p{i}", limits={"example.com/gpu": "2"}) for i in range(3)]
    answer = await buy(backed, *pods, types=[SMALL, offer("gpu", 16, 9)])
    assert (answer["fits"], bought(answer)) == (True, {"gpu": 2})


async def test_a_gang_gets_its_nodes_in_one_rack():
    cluster = [node(f"old-{rack}", labels={RACK: rack}) for rack in "ab"]
    request = {"pods": gang("red", [4] * 4, annotations={REQUIRED: RACK})}
    request["nodeTypes"] = [offer("new", 4, 1, labels={RACK: "b"})]
    answer = await Service(cluster, PROFILE).post("/v1/plans/scale-up", request)
    assert (answer["fits"], bought(answer)) == (True, {"new": 3})


async def test_without_pods_it_buys_for_those_that_are_pending():
    cluster = [node("old"), *running(app(replicas=9), ["old"] * 4 + ["-"] * 5), pod("bare", "3")]
    answer = await buy([*cluster, pod("foreign", "3", schedulerName="another")])
    assert (answer["fits"], answer["price"], answer["placed"]) == (True, 2, 6)


async def test_the_bound_allows_for_preemption_but_not_for_nodes_that_no_victim_can_use():
    cluster = [node("old"), node("spot", "16", taints=[SPOT])]
    cluster += running(app(name="low", replicas=4, each={"priority": -1}), ["old"] * 4)
    assert (await buy(cluster, app(replicas=8)))["lowerBound"] == 2


async def test_the_bound_does_not_count_scraps_of_room():
    answer = await buy([node(f"n{i}", "5") for i in range(60)], app(cpu="3", replicas=70))
    assert answer["lowerBound"] == answer["price"] == 6


async def test_a_type_that_costs_nothing_is_bought_sparingly():
    answer = await buy([], app(replicas=8), types=[offer("spare", 4, 0), LARGE])
    assert (bought(answer), answer["price"]) == ({"spare": 2}, 0)


async def test_it_buys_what_a_drain_and_a_rollout_need():
    cluster = [node("old"), *running(app(replicas=4), ["old"] * 4)]
    assert bought(await buy(cluster, removeNodes=["old"])) == {"small": 1}
    careful = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    answer = await buy(cluster, app(cpu="2", replicas=4, strategy=careful))
    assert answer["fits"] and answer["lowerBound"] == 1 <= answer["price"] <= 2


async def test_it_buys_a_node_so_that_no_bare_pod_is_preempted():
    cluster = [node("old"), pod("bare", "4", on="old")]
    answer = await buy(cluster, pod("urgent", "4", priority=9))
    assert (answer["fits"], bought(answer)) == (True, {"small": 1})


async def test_the_pods_that_nothing_helps_are_named_and_the_others_get_nodes():
    answer = await buy([], app(replicas=4), pod("huge", "20"))
    assert (answer["fits"], bought(answer)) == (False, {"small": 1})
    assert answer["workloads"][1]["message"].endswith(
        "no node type helps (small: Insufficient cpu, wants 20 CPUs, 4 free; "
        "large: Insufficient cpu, wants 20 CPUs, 16 free)"
    )


async def test_a_max_and_a_quota_are_named():
    answer = await buy([], app(replicas=12), types=[offer("small", 4, 1, most=2)])
    assert bought(answer) == {"small": 2}
    assert "small: its max of 2 is reached" in answer["workloads"][0]["message"]
    answer = await buy([quota({"pods": "4"})], app(replicas=12))
    assert bought(answer) == {"small": 1}
    assert "exceeded quota" in answer["workloads"][0]["message"]


async def test_a_long_types_name_is_cut_to_one_that_kubernetes_takes():
    answer = await buy([], pod(), types=[offer("n" * 56 + ".example.com", 4, 1)])
    assert [each["metadata"]["name"] for each in answer["addNodes"]] == ["n" * 56 + "-1"]


async def test_a_node_of_the_cluster_can_stand_for_its_type():
    old = node("small", unschedulable=True, taints=[SPOT | {"key": "node.kubernetes.io/not-ready"}])
    answer = await buy([old, node("small-1", "0")], pod(), types=[{"node": old, "price": 1}])
    [new] = answer["addNodes"]
    assert (new["metadata"]["labels"], new["spec"]) == ({"kubernetes.io/hostname": "small-2"}, {})


@pytest.mark.parametrize(
    ("types", "fault"),
    [
        (None, "nodeTypes: "),
        ([], "nodeTypes: "),
        ([SMALL | {"price": -1}], "nodeTypes[0].price: "),
        ([SMALL | {"price": "1"}], "nodeTypes[0].price: "),
        ([SMALL | {"maximum": 1}], "nodeTypes[0].maximum: "),
        ([{"node": {}, "price": 1}], "nodeTypes[0].node"),
        ([{"node": pod(), "price": 1}], 'nodeTypes[0].node.kind: must be "Node"'),
        ([offer("Big One", 1, 1)], 'nodeTypes[0].node.metadata.name: "Big One" is not a'),
        ([SMALL, SMALL], 'nodeTypes[1].node.metadata.name: "small" is the name of an earlier'),
    ],
)
async def test_a_bad_type_is_named(types, fault):
    reply = await Service().http.post("/v1/plans/scale-up", json={"nodeTypes": types})
    assert (reply.status_code, reply.json()["detail"][: len(fault)]) == (422, fault)
