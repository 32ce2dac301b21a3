"""Which devices one pod gets, and what is said when it gets none."""

import random
from itertools import combinations, product

import pytest

from tests.plugins.devices.objects import (
    DRIVER,
    device,
    device_class,
    got,
    gpu_nodes,
    owner,
    resource_slice,
    template,
    wanting,
)
from tests.support import Service, node, pod

SAME_NUMA = {"matchAttribute": f"{DRIVER}/numa"}
OTHER_NUMA = {"distinctAttribute": f"{DRIVER}/numa"}


def is_model(model):
    return f'device.attributes["{DRIVER}"].model == "{model}"'


async def explained(cluster, claim, version="1.34"):
    return await Service([*cluster, claim], version=version).explain(owner())


def brute_force(devices, requests, constraint):
    """Return the first sets of devices, in written order, that meet (count, model) requests."""
    choices = [
        combinations([each for each in devices if model in (None, each[1])], count)
        for count, model in requests
    ]
    for sets in product(*choices):
        taken = [each for chosen in sets for each in chosen]
        zones = len({numa for _, _, numa in taken})
        holds = not constraint or zones == (1 if constraint == SAME_NUMA else len(taken))
        if holds and len(set(taken)) == len(taken):
            return [name for name, _, _ in taken]
    return None


@pytest.mark.parametrize("seed", range(40))
async def test_the_search_finds_what_brute_force_does(seed):
    draw = random.Random(seed)
    nodes = {
        f"n{n}": [
            (f"gpu-{d}", draw.choice("xy"), draw.randrange(3)) for d in range(draw.randrange(8))
        ]
        for n in range(12)
    }
    requests = [
        (draw.randint(1, 2), draw.choice(["x", "y", None])) for _ in range(draw.randint(1, 3))
    ]
    constraint = draw.choice([None, SAME_NUMA, OTHER_NUMA])
    cluster = gpu_nodes(**{
        name: [device(each, model=model, numa=numa) for each, model, numa in devices]
        for name, devices in nodes.items()
    })  # fmt: skip
    asked = [wanting(count, *[is_model(model)] * bool(model)) for count, model in requests]
    answer = await explained(cluster, template(*asked, constraints=filter(None, [constraint])))
    expected = {name: brute_force(devices, requests, constraint) for name, devices in nodes.items()}
    assert {row["node"] for row in answer["feasible"]} == set(filter(expected.get, expected))
    assert [each["device"] for each in answer["devices"]] == expected.get(answer["node"], [])


@pytest.mark.parametrize(
    ("asked", "detail"),
    [
        ([wanting(12)], "request r0 wants 12 of the class gpu, and finds 11 free"),
        ([wanting(6), wanting(6)], "request r1 wants 6 of the class gpu, and finds 11 free, but"),
    ],
)
async def test_too_few_devices_are_counted_and_not_searched_for(asked, detail, monkeypatch):
    monkeypatch.setattr("moorage_plugins.dynamic_resources.attempt.MOST_STEPS", 0)
    [refusal] = (await explained(gpu_nodes(a=11), template(*asked)))["rejected"]
    assert (refusal["reasons"], refusal["resolvable"]) == (["cannot allocate all claims"], False)
    assert detail in refusal["detail"]


@pytest.mark.parametrize(("version", "is_error"), [("1.34", False), ("1.36", True)])
async def test_a_hopeless_search_ends_as_a_time_out(version, is_error):
    def slab(n):
        counters = {"memory": {"value": str(100 + n)}}
        return device(
            f"gpu-{n}", more={"consumesCounters": [{"counterSet": "c", "counters": counters}]}
        )

    shared = [{"name": "c", "counters": {"memory": {"value": "1500"}}}]
    slabs = resource_slice("a", list(map(slab, range(40))), sharedCounters=shared)
    cluster = [*gpu_nodes(b=15), node("a"), slabs]
    answer = await explained(cluster, template(wanting(15)), version)
    assert answer["rejected"][0]["reasons"][0].endswith("timed out trying to allocate devices")
    assert answer["node"] == (None if is_error else "b")


async def test_the_constraint_that_cannot_be_met_is_named():
    cluster = gpu_nodes(a=[device("gpu-0", numa=0), device("gpu-1", numa=1)])
    [refusal] = (await explained(cluster, template(wanting(2), constraints=[SAME_NUMA])))[
        "rejected"
    ]
    assert refusal["detail"].endswith(f"finds 2 free, but too few with the same {DRIVER}/numa")


async def test_each_alternative_says_what_it_lacks():
    claim = template([wanting(1, "false"), wanting(2)])
    [refusal] = (await explained(gpu_nodes(a=1), claim))["rejected"]
    assert refusal["detail"].endswith("; request r0/a1 wants 2 of the class gpu, and finds 1 free")


async def test_a_constraint_that_all_breaks_only_after_a_step_back_fails_the_attempt():
    """With gpu-0 taken, All stops at once. With gpu-2, which is alike, it gets as far as gpu-1."""
    zones = [device(f"gpu-{n}", numa=numa) for n, numa in enumerate((0, 1, 0))]
    in_zero = wanting(1, f'device.attributes["{DRIVER}"].numa == 0')
    claim = template(in_zero, wanting("All"), constraints=[SAME_NUMA])
    [refusal] = (await explained(gpu_nodes(a=zones), claim))["rejected"]
    assert refusal["reasons"][0].endswith("a claim constraint would not be satisfied")


@pytest.mark.parametrize(("version", "best"), [("1.34", "a"), ("1.35", "b")])
async def test_from_1_35_a_node_with_the_first_choice_is_preferred(version, best):
    cluster = gpu_nodes(a=[device("gpu-0", model="y")], b=[device("gpu-0", model="x")])
    claim = template([wanting(1, is_model("x")), wanting(1, is_model("y"))])
    answer = await explained(cluster, claim, version)
    assert (answer["node"], len(answer["feasible"])) == (best, 2)
    assert answer["devices"][0]["request"] == {"a": "r0/a1", "b": "r0/a0"}[best]


@pytest.mark.parametrize(("version", "best"), [("1.34", "a"), ("1.35", None)])
async def test_from_1_35_an_incomplete_pool_is_passed_over(version, best):
    cluster = [device_class(), node("a"), resource_slice("a", 1, slices=2)]
    assert (await explained(cluster, template(), version))["node"] == best


@pytest.mark.parametrize("is_tolerated", [False, True])
@pytest.mark.parametrize("by_rule", [False, True])
async def test_a_tainted_device_needs_a_toleration(by_rule, is_tolerated):
    taint = {"key": "example.com/faulty", "effect": "NoSchedule"}
    rule = {"apiVersion": "resource.k8s.io/v1", "kind": "DeviceTaintRule"}
    rule |= {"metadata": {"name": "faulty"}}
    rule |= {"spec": {"deviceSelector": {"device": "gpu-0"}, "taint": taint}}
    first = device("gpu-0", more={} if by_rule else {"taints": [taint]})
    cluster = [*gpu_nodes(a=[first, device("gpu-1")]), *[rule] * by_rule]
    tolerations = [{"key": taint["key"], "operator": "Exists"}] * is_tolerated
    answer = await explained(cluster, template(wanting(tolerations=tolerations)), "1.37")
    assert got(answer) == ["a/gpu-0" if is_tolerated else "a/gpu-1"]


async def test_nothing_is_preempted_for_a_device():
    service = Service([*gpu_nodes(a=1), template()])
    await service.post("/v1/placements", {"pods": [owner("low")], "commit": True})
    answer = await service.explain(owner("high", priority=1000))
    assert (answer["node"], answer["preemption"]) == (None, None)


@pytest.mark.parametrize(
    ("cluster", "reason"),
    [
        (gpu_nodes(a=1), 'there is no ResourceClaimTemplate "default/gpus"'),
        ([*gpu_nodes(a=1)[1:], template()], "request r0: device class gpu does not exist"),
        ([*gpu_nodes(a=40), template(wanting(33))], "devices 33 exceeds the claim limit of 32"),
    ],
)
async def test_a_claim_that_no_node_could_meet_says_why(cluster, reason):
    answer = await Service(cluster).explain(owner())
    assert (answer["node"], reason in answer["message"]) == (None, True)


async def test_a_state_without_devices_says_how_to_get_them():
    [warning] = (await Service([node("a")]).explain(owner()))["warnings"]
    assert "kubectl get deviceclasses,resourceslices" in warning


@pytest.mark.parametrize("resource", ["example.com/gpu", "deviceclass.resource.kubernetes.io/gpu"])
async def test_a_class_backs_an_extended_resource_where_a_node_has_none(resource):
    backing = device_class(extendedResourceName="example.com/gpu")
    cluster = [backing, *gpu_nodes(a=2, few=1)[1:], node("plugin", room={resource: "2"})]
    answer = await Service(cluster, version="1.36").explain(pod(limits={resource: "2"}))
    assert [row["node"] for row in answer["rejected"]] == ["few"]
    assert (answer["node"], got(answer)) == ("a", ["a/gpu-0", "a/gpu-1"])


GPU = "example.com/gpu"
BACKING = device_class(extendedResourceName=GPU)


@pytest.mark.parametrize(("version", "reasons"), [("1.34", [f"Insufficient {GPU}"]), ("1.35", [])])
async def test_from_1_35_a_class_also_backs_a_resource_that_a_node_lists_as_zero(version, reasons):
    cluster = [BACKING, node("a", room={GPU: "0"}), resource_slice("a", 1)]
    answer = await Service(cluster, version=version).explain(pod(limits={GPU: "1"}))
    assert [why for row in answer["rejected"] for why in row["reasons"]] == reasons
    assert got(answer) == ([] if reasons else ["a/gpu-0"])


@pytest.mark.parametrize(("version", "count"), [("1.34", 3), ("1.35", 2)])
async def test_from_1_35_an_init_container_s_devices_are_used_again(version, count):
    first = pod(limits={GPU: "1"})["spec"]["containers"][0] | {"name": "first"}
    service = Service([BACKING, *gpu_nodes(a=4)[1:]], version=version)
    assert len(got(await service.explain(pod(limits={GPU: "2"}, initContainers=[first])))) == count


@pytest.mark.parametrize(("version", "count"), [("1.34", 2), ("1.35", 1)])
async def test_in_1_34_a_pod_with_a_claim_also_claims_what_a_device_plugin_has(version, count):
    cluster = [BACKING, node("a", room={GPU: "8"}), resource_slice("a", 4), template()]
    service = Service(cluster, version=version)
    assert got(await service.explain(pod(limits={GPU: "1"}))) == []
    assert len(got(await service.explain(owner(limits={GPU: "1"})))) == count


@pytest.mark.parametrize(("version", "second"), [("1.34", "a/gpu-0"), ("1.36", "a/gpu-1")])
async def test_until_1_36_one_request_gets_several_shares_of_a_device(version, second):
    cards = [device(f"gpu-{n}", "10Gi", {"allowMultipleAllocations": True}) for n in range(2)]
    claim = template(wanting(2, capacity={"requests": {"memory": "4Gi"}}))
    assert got(await explained(gpu_nodes(a=cards), claim, version)) == ["a/gpu-0", second]


async def test_an_error_names_an_alternative_without_its_request():
    cluster = [device_class(), node("a"), resource_slice("a", 1, slices=2)]
    answer = await explained(cluster, template([wanting("All")]))
    assert ", request a0: asks for all devices, but resource pool" in answer["message"]
