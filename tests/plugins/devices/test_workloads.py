"""Devices among several pods: in a batch, a what-if and a commit."""

import random
from collections import Counter

import pytest

from tests.harness.moorage import Moorage, saved
from tests.plugins.devices.objects import (
    DRIVER,
    OWN,
    SHARED,
    device,
    device_class,
    got,
    gpu_nodes,
    owner,
    resource_claim,
    resource_slice,
    sharer,
    template,
    wanting,
)
from tests.simulation.scenes import app, ask, quota, running
from tests.support import Service, node, pod


async def placed(service, *pods, **more):
    answer = await service.post("/v1/placements", {"pods": pods, **more})
    return [got(row) for row in answer["placements"]]


async def release(service, name):
    assert (await service.http.delete(f"/v1/pods/default/{name}")).is_success


async def test_each_copy_gets_its_own_devices_and_a_what_if_keeps_none():
    service = Service(gpu_nodes(a=3, b=2))
    for _ in range(2):
        assert await placed(service, template(wanting(2)), app(replicas=3, each=OWN)) == [
            ["a/gpu-0", "a/gpu-1"],
            ["b/gpu-0", "b/gpu-1"],
            [],
        ]


async def test_the_pods_of_a_shared_claim_follow_its_device():
    service = Service([*gpu_nodes(a=1, b=1), resource_claim()])
    answer = await service.post("/v1/placements", {"pods": [app(replicas=5, each=SHARED)]})
    assert [got(row) for row in answer["placements"]] == [["a/gpu-0"]] * 4 + [[]]
    assert "1 resourceclaim not available on the node" in answer["placements"][-1]["message"]


async def test_a_claim_serves_256_pods_at_most():
    anywhere = [device_class(), resource_slice("net", 1, allNodes=True), *map(node, "abc")]
    answer = await ask([*anywhere, resource_claim()], app(cpu="1m", replicas=257, each=SHARED))
    assert (answer.fits, answer.counts) == (False, {"web": (256, 257)})


async def test_a_device_that_all_nodes_reach_is_given_once():
    cluster = [device_class(), resource_slice("net", 2, allNodes=True), *map(node, "abc")]
    assert await placed(Service([*cluster, template()]), app(replicas=3, each=OWN)) == [
        ["net/gpu-0"],
        ["net/gpu-1"],
        [],
    ]


async def test_admin_access_neither_needs_a_free_device_nor_takes_one():
    watcher = resource_claim(wanting("All", adminAccess=True))
    service = Service([*gpu_nodes(a=2), template(), watcher])
    assert await placed(service, owner("first"), sharer("watcher"), owner("second")) == [
        ["a/gpu-0"],
        ["a/gpu-0", "a/gpu-1"],
        ["a/gpu-1"],
    ]


async def test_shares_of_a_device_are_rounded_up_and_added():
    card = device("gpu-0", "10Gi", {"allowMultipleAllocations": True})
    policy = {"default": "2Gi", "validRange": {"min": "2Gi", "step": "2Gi"}}
    card["capacity"]["memory"]["requestPolicy"] = policy
    share = template(wanting(capacity={"requests": {"memory": "3Gi"}}))
    service = Service([*gpu_nodes(a=[card]), share], version="1.36")
    assert await placed(service, app(replicas=3, each=OWN)) == [["a/gpu-0"], ["a/gpu-0"], []]


async def test_partitions_share_the_counters_of_their_card():
    def part(name, memory):
        use = {"counterSet": "card", "counters": {"memory": {"value": memory}}}
        return device(name, more={"consumesCounters": [use]})

    parts = [part("left", "20Gi"), part("whole", "40Gi"), part("right", "20Gi")]
    card = [{"name": "card", "counters": {"memory": {"value": "40Gi"}}}]
    cluster = [device_class(), node("a"), resource_slice("a", parts, sharedCounters=card)]
    service = Service([*cluster, template()])
    assert await placed(service, app(replicas=3, each=OWN)) == [["a/left"], ["a/right"], []]


@pytest.mark.parametrize(("slots", "expected"), [("2", ["a/spare"]), ("1", [])])
async def test_an_overdrawn_counter_blocks_the_partitions_of_another_card(slots, expected):
    def card(field, name, amount):
        return {field: name, "counters": {"slots": {"value": amount}}}

    parts = [
        device(name, more={"consumesCounters": [card("counterSet", of, "1")]})
        for name, of in {"left": "first", "right": "first", "spare": "second"}.items()
    ]
    cards = [card("name", "first", slots), card("name", "second", "1")]
    results = [
        {"request": "r0", "driver": DRIVER, "pool": "a", "device": name}
        for name in ("left", "right")
    ]
    held = resource_claim(wanting(2)) | {
        "status": {"allocation": {"devices": {"results": results}}}
    }
    cluster = [device_class(), node("a"), resource_slice("a", parts, sharedCounters=cards), held]
    assert await placed(Service([*cluster, template()]), app(replicas=1, each=OWN)) == [expected]


@pytest.mark.parametrize(("slots", "fits"), [("2", True), ("1", False)])
async def test_admin_access_consumes_a_counter_again(slots, fits):
    use = {"counterSet": "card", "counters": {"slots": {"value": "1"}}}
    card = [{"name": "card", "counters": {"slots": {"value": slots}}}]
    part = resource_slice("a", [device("p", more={"consumesCounters": [use]})], sharedCounters=card)
    claims = template(), resource_claim(wanting(adminAccess=True))
    both = pod(
        resourceClaims=[*OWN["resourceClaims"], {"name": "a", "resourceClaimName": "shared"}]
    )
    assert (await ask([device_class(), node("a"), part, *claims], both)).fits == fits


@pytest.mark.parametrize(("asked", "fits"), [("30Gi", True), ("31Gi", False), (None, False)])
async def test_a_device_that_is_no_longer_shared_has_what_its_shares_leave(asked, fits):
    share = {"request": "r0", "driver": DRIVER, "pool": "a", "device": "gpu", "shareID": "1"}
    results = [share | {"consumedCapacity": {"memory": "10Gi"}}]
    held = resource_claim() | {"status": {"allocation": {"devices": {"results": results}}}}
    amount = {"capacity": {"requests": {"memory": asked}}} if asked else {}
    cluster = [*gpu_nodes(a=[device("gpu", "40Gi")]), held, template(wanting(**amount))]
    assert (await ask(cluster, owner())).fits == fits


async def test_a_quota_counts_the_devices_of_each_copy():
    limit = quota({"gpu.deviceclass.resource.k8s.io/devices": "5"})
    answer = await ask([*gpu_nodes(a=8), limit, template(wanting(2))], app(replicas=3, each=OWN))
    assert (answer.fits, answer.counts) == (False, {"web": (2, 3)})
    assert "exceeded quota: team" in answer.message


def with_allocated_replica(workload, **spare):
    """Return a cluster whose one replica has the only device of `a`, as a dump would show it."""
    *owners, replica = running(workload, ["a"])
    replica["status"] = {"resourceClaimStatuses": [{"name": "gpus", "resourceClaimName": "made"}]}
    claim, user = resource_claim(name="made"), {"name": "web-0", "uid": "web-0"}
    claim["metadata"]["ownerReferences"] = [user | {"kind": "Pod", "controller": True}]
    result = {"request": "r0", "driver": "gpu.example.com", "pool": "a", "device": "gpu-0"}
    claim["status"] = {"allocation": {"devices": {"results": [result]}}}
    claim["status"]["reservedFor"] = [user | {"resource": "pods"}]
    return [*gpu_nodes(a=1, **spare), template(), *owners, replica, claim]


@pytest.mark.parametrize(("strategy", "fits"), [("RollingUpdate", False), ("Recreate", True)])
async def test_a_rollout_gets_the_device_only_once_the_old_pod_has_gone(strategy, fits):
    old, new = (app(cpu=cpu, replicas=1, each=OWN, strategy={"type": strategy}) for cpu in "12")
    assert (await ask(with_allocated_replica(old), new)).fits == fits


@pytest.mark.parametrize("how", ["removeNodes", "failNodes"])
@pytest.mark.parametrize("spare", [0, 1])
async def test_a_displaced_pod_needs_a_device_elsewhere(how, spare):
    cluster = with_allocated_replica(app(replicas=1, each=OWN), b=spare)
    answer = await ask(cluster, **{how: ["a"]})
    assert (answer.fits, answer.counts) == (bool(spare), {"web": (spare, 1)})


async def test_an_added_node_can_bring_its_slice():
    cluster = [device_class(), node("a"), template()]
    answer = await ask(cluster, resource_slice("new", 1), owner(), addNodes=[node("new")])
    assert (answer.fits, answer.nodes) == (True, {"pod": "new"})


async def test_a_shared_claim_is_freed_with_its_last_pod():
    service = Service([*gpu_nodes(a=1), template()])
    await placed(service, resource_claim(), sharer("one"), sharer("two"), commit=True)
    for name in ("one", "two"):
        assert await service.feasible(owner()) == []
        await release(service, name)
    assert await service.feasible(owner()) == ["a"]
    assert await service.feasible(sharer()) == ["a"]


async def test_a_commit_that_is_repeated_names_the_same_devices():
    service = Service([*gpu_nodes(a=2), template()])
    assert [await placed(service, owner(), commit=True) for _ in "12"] == [[["a/gpu-0"]]] * 2
    assert await placed(service, owner("next")) == [["a/gpu-1"]]


@pytest.mark.parametrize("seed", range(10))
async def test_no_device_is_lost_or_given_twice_as_pods_come_and_go(seed):
    draw, sizes, held = random.Random(seed), {"a": 4, "b": 3, "c": 3}, {}
    backing = device_class(extendedResourceName="example.com/gpu")
    templates = [template(wanting(count), name=f"x{count}") for count in (1, 2, 3)]
    service = Service([backing, *gpu_nodes(**sizes)[1:], *templates], version="1.36")
    for number in range(40):
        if held and draw.random() < 0.4:
            await release(service, name := draw.choice(sorted(held)))
            del held[name]
            continue
        name, count = f"p{number}", draw.randint(1, 3)
        by_claim = {"resourceClaims": [{"name": "c", "resourceClaimTemplateName": f"x{count}"}]}
        manifest = pod(name, **draw.choice([by_claim, {"limits": {"example.com/gpu": count}}]))
        taken = {each for devices in held.values() for each in devices}
        free = Counter(sizes) - Counter(each[0] for each in taken)
        [devices] = await placed(service, manifest, commit=True)
        assert len(devices) == (count if max(free.values(), default=0) >= count else 0)
        assert taken.isdisjoint(devices)
        held |= {name: devices} if devices else {}


def test_an_allocation_and_its_release_outlive_the_process(tmp_path):
    def commit(service, name):
        body = {"pods": [owner(name)], "commit": True}
        return got(service.post("/v1/placements", body)["placements"][0])

    state = ("--state", tmp_path / "state.db")
    cluster = saved(tmp_path, [*gpu_nodes(a=2), template()])
    with Moorage(tmp_path, *state, "--cluster", cluster) as service:
        assert [commit(service, name) for name in "pq"] == [["a/gpu-0"], ["a/gpu-1"]]
        assert service.http.delete("/v1/pods/default/q").is_success
    with Moorage(tmp_path, *state) as service:
        assert [commit(service, name) for name in "rs"] == [["a/gpu-1"], []]
