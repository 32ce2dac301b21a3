"""The domain that a gang gets."""

import random

import pytest

from tests.gangs.scenes import (
    PREFERRED,
    RACK,
    REQUIRED,
    annotated,
    ask,
    gang,
    hosts,
    nodes,
    racks,
    racks_of,
)
from tests.simulation.scenes import thing
from tests.support import node, pod, with_plugins

MUST, SHOULD = {REQUIRED: RACK}, {PREFERRED: RACK}


async def used(objects, *pods, **options):
    return racks_of(hosts((await ask(objects, *pods, **options)).nodes, "red"))


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("rule", [MUST, SHOULD])
async def test_the_tightest_rack_that_fits_is_taken(seed, rule):
    rng = random.Random(seed)
    sizes = dict(zip("abcd", rng.sample(range(1, 9), 4), strict=True))
    count = rng.randint(1, max(sizes.values()))
    tightest = min((size, rack) for rack, size in sizes.items() if size >= count)[1]
    assert await used(racks(**sizes), *gang("red", [4] * count, None, rule)) == {tightest: count}


async def test_a_required_rack_is_never_left():
    answer = await ask([*racks(a=2, b=1), *nodes(3)], *gang("red", [4] * 3, None, MUST))
    assert not hosts(answer.nodes, "red")
    assert f"2 of 3 found a node in {RACK}=a" in answer.message


async def test_a_label_that_no_node_has_is_no_domain():
    answer = await ask(nodes(2), *gang("red", [1, 1], None, MUST))
    assert "in no domain that it may use" in answer.message


async def test_a_preferred_rack_gives_way_to_the_fewest_racks():
    assert set(await used(racks(a=1, b=3, c=1, d=2), *gang("red", [4] * 5, None, SHOULD))) == {
        "b",
        "d",
    }


async def test_a_rack_that_only_seems_to_fit_is_passed_over():
    cluster = racks(a=2, b=4)
    cluster[0]["spec"]["taints"] = [{"key": "broken", "effect": "NoSchedule"}]
    assert await used(cluster, *gang("red", [4, 4], None, MUST)) == {"b": 2}


async def test_members_beyond_the_minimum_stay_in_the_rack():
    assert await used(racks(a=3, b=1), *gang("red", [4] * 4, 2, MUST)) == {"a": 3}


async def test_a_late_member_joins_the_rack_of_the_bound_ones():
    *bound, late = gang("red", [4] * 3, 2, MUST, on=["b0", "b1"])
    assert await used([*racks(a=1, b=5), *bound], late) == {"b": 1}
    answer = await ask([*racks(a=1, b=2), *bound], late)
    assert "it has its minimum, and there is no room for this member" in answer.message


async def test_a_rack_is_preferred_within_a_required_block():
    cluster = racks(a=2, b=2, c=3)
    for each in cluster:
        each["metadata"]["labels"]["block"] = "far" if each["metadata"]["name"] > "c" else "near"
    rule = {REQUIRED: "block", PREFERRED: RACK}
    assert await used(cluster, *gang("red", [4] * 3, None, rule)) == {"c": 3}
    assert await used(cluster, *gang("red", [4] * 4, None, rule)) == {"a": 2, "b": 2}


async def test_kubernetes_pod_group_names_its_topology():
    spec = {"schedulingPolicy": {"gang": {"minCount": 2}}}
    spec["schedulingConstraints"] = {"topology": [{"key": RACK}]}
    group = thing("PodGroup", "red", apiVersion="scheduling.k8s.io/v1beta1", spec=spec)
    members = [pod(f"red-{i}", "4", schedulingGroup={"podGroupName": "red"}) for i in range(2)]
    assert await used(racks(a=1, b=2), group, *members, version="1.37") == {"b": 2}


@pytest.mark.parametrize(("tiers", "expected"), [([RACK], {"b": 2}), ([], {})])
async def test_volcanos_tier_needs_a_label(tiers, expected):
    spec = {"minMember": 2, "networkTopology": {"mode": "hard", "highestTierAllowed": 1}}
    group = thing("PodGroup", "red", apiVersion="scheduling.volcano.sh/v1beta1", spec=spec)
    mark = {"scheduling.k8s.io/group-name": "red"}
    members = [annotated(pod(f"red-{i}", "4"), mark) for i in range(2)]
    profile = with_plugins("Gang", Gang={"tiers": tiers})
    cluster = [*racks(a=1, b=2), node("loose")]
    assert await used(cluster, group, *members, profile=profile) == expected
