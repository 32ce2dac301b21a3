"""How many more fit, and what survives."""

import pytest

from moorage.kube.names import ZONE
from moorage.placement.plans import headroom
from tests.gangs.scenes import PROFILE, RACK, REQUIRED, gang, marks, racks
from tests.plans.scenes import plan
from tests.simulation.scenes import TWO, app, quota, running
from tests.support import Service, claim, node, pod, spread, user

ZONES = [node(name, labels={ZONE: name[0]}) for name in ("a1", "a2", "b1")]


@pytest.mark.parametrize("asked", [pod(cpu="1"), app(replicas=50), app("StatefulSet"), app("Job")])
async def test_copies_are_counted_beyond_those_that_run(asked):
    answer = await plan("headroom", [*TWO, *running(app(name="old", replicas=3), "aab")], asked)
    assert answer["replicas"] == 5
    assert answer["message"].startswith("0/2 nodes are available: 2 Insufficient cpu (wants 1 CPU")
    assert [(each["before"]["cpu"], each["after"]["cpu"]) for each in answer["usage"]] == [
        *((2000, 4000), (1000, 4000))
    ]


async def test_more_replicas_are_of_the_revision_that_runs():
    [rule] = spread({"app": "web"}, ZONE)
    web = app(
        each={"topologySpreadConstraints": [rule | {"matchLabelKeys": ["pod-template-hash"]}]}
    )
    web["spec"]["replicas"] = 4
    assert (await plan("headroom", [*ZONES, *running(web, ["a1"] * 4)], web))["replicas"] == 5


async def test_a_quota_ends_the_count_and_nothing_is_preempted():
    answer = await plan("headroom", [*TWO, quota({"pods": "3"})], pod())
    assert (answer["replicas"], "exceeded quota: team" in answer["message"]) == (3, True)
    full = [node("a"), pod("old", "4", on="a")]
    assert (await plan("headroom", full, pod(priority=9)))["replicas"] == 0


async def test_it_starts_from_a_drain_and_from_none_that_fails():
    cluster = [*TWO, *running(app(name="old", replicas=2), "ab")]
    assert (await plan("headroom", cluster, app(), removeNodes=["a"]))["replicas"] == 2
    answer = await plan("headroom", [*cluster, pod("bare", on="a")], app(), removeNodes=["a"])
    assert answer["replicas"] == 0
    assert answer["message"].startswith(
        "the starting point does not fit: Pod/default/bare: evicted"
    )


async def test_counting_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(headroom, "MAX_PODS", 7)
    answer = await plan("headroom", TWO, pod())
    assert (answer["replicas"], answer["message"]) == (7, "more may fit, but counting stops at 7")


@pytest.mark.parametrize(("minimum", "count"), [(2, 5), (5, 5), (6, 0), (9, 0)])
async def test_a_gangs_copies_stay_in_one_rack(minimum, count):
    request = {"pods": gang("red", [4], minimum, {REQUIRED: RACK})}
    answer = await Service(racks(a=3, b=5), PROFILE).post("/v1/plans/headroom", request)
    assert answer["replicas"] == count


@pytest.mark.parametrize(
    ("policy", "minimum", "count"),
    [("Parallel", 2, 8), ("OrderedReady", 1, 8), ("OrderedReady", 2, 0), (None, 2, 0)],
)
async def test_an_ordered_gang_has_the_room_that_a_what_if_finds(policy, minimum, count):
    service, asked = Service(TWO, PROFILE), app("StatefulSet", podManagementPolicy=policy)
    asked["spec"]["template"]["metadata"]["labels"] = {"app": "web"} | marks("red", minimum)
    answer = await service.post("/v1/plans/headroom", {"pods": [asked]})
    assert answer["replicas"] == count
    assert ("Insufficient cpu" if count else "1 of the 2 members exist") in answer["message"]
    asked["spec"]["replicas"] = 9
    [row] = (await service.post("/v1/placements", {"pods": [asked]}))["workloads"]
    assert row["running"] == count


@pytest.mark.parametrize(
    ("pods", "cause"),
    [([], "not 0"), ([pod("a"), pod("b")], "not 2"), ([app("DaemonSet")], "one pod for each node")],
)
async def test_headroom_needs_one_pod(pods, cause):
    reply = await Service(TWO).http.post("/v1/plans/headroom", json={"pods": pods})
    assert (reply.status_code, cause in reply.json()["detail"]) == (422, True)


async def test_an_outage_names_the_zone_that_is_not_survived():
    cluster = [*ZONES, node("other", "0"), *running(app(replicas=6), ["a1", "a2", "b1"] * 2)]
    answer = await plan("outage", cluster)
    assert [(each["domain"], each["nodes"], each["fits"]) for each in answer["domains"]] == [
        *(("a", 2, False), ("b", 1, True))
    ]
    assert (answer["fits"], answer["domains"][0]["workloads"][0]["running"]) == (False, 4)
    assert answer["warnings"] == [f"1 node(s) lack the label {ZONE}, and were never failed"]
    assert (await plan("outage", cluster, topologyKey="kubernetes.io/hostname"))["fits"]


@pytest.mark.parametrize(("zone", "fits"), [("a", False), ("b", True)])
async def test_an_added_node_is_lost_with_its_zone(zone, fits):
    cluster = [*ZONES, *running(app(replicas=6), ["a1", "a2", "b1"] * 2)]
    assert (await plan("outage", cluster, addNodes=[node("new", labels={ZONE: zone})]))[
        "fits"
    ] == fits


async def test_a_label_that_no_node_has_is_an_error():
    request = {"topologyKey": "topology.kubernetes.io/zones"}
    reply = await Service(ZONES).http.post("/v1/plans/outage", json=request)
    assert (reply.status_code, f'did you mean "{ZONE}"?' in reply.json()["detail"]) == (422, True)


async def test_a_lost_zone_of_added_nodes_is_still_a_spread_domain():
    zones = [node(name, labels={ZONE: name}) for name in "abc"]
    web = app(replicas=6, each={"topologySpreadConstraints": spread({"app": "web"}, ZONE)})
    agent = app("DaemonSet", "agent", "100m", {"tolerations": [{"operator": "Exists"}]})
    added = await plan("outage", zones[:1], web, agent, addNodes=zones[1:])
    assert [each["fits"] for each in added["domains"]] == [False] * 3
    assert added["domains"] == (await plan("outage", zones, web, agent))["domains"]


@pytest.mark.parametrize(
    ("asked", "fate"),
    [
        (pod(), "does not come back"),
        (app("StatefulSet"), "does not come back"),
        (app("Job"), "may fail the job"),
        (
            app(each=user("web", "data")["spec"]),
            "comes back only where its new volume can be reached",
        ),
        (app(), None),
    ],
)
async def test_new_pods_that_an_outage_could_lose_for_good_are_warned_of(asked, fate):
    warnings = (await plan("outage", [*ZONES, claim("data")], asked))["warnings"]
    assert [each.partition("a lost pod of it ")[2] for each in warnings] == [fate] * bool(fate)
