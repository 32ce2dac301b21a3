import random
from collections import Counter

import numpy as np
import pytest

from moorage.documents.faults import InvalidInput
from moorage_plugins import device_share as reasons
from moorage_plugins.device_share.demand import Appetite
from moorage_plugins.device_share.devices import Ask
from moorage_plugins.device_share.mix import Mix
from tests.support import (
    CONFIG,
    ROOT,
    Service,
    configured,
    enabled,
    node,
    parsed,
    pod,
    with_plugins,
)

AMOUNT, COUNT, DEVICES = "example.com/gpu-milli", "example.com/gpu-count", "moorage.io/devices"
NAMES = {"resource": AMOUNT, "countResource": COUNT}


def gpu_node(name, count=2, size=1000, cpu="64"):
    return node(name, cpu, room={COUNT: str(count), AMOUNT: str(count * size)})


def gpu_pod(name="pod", amount=0, on=None, devices=None, count=0, cpu="100m", **spec):
    limits = {key: str(n) for key, n in {AMOUNT: amount, COUNT: count}.items() if n}
    manifest = pod(name, cpu, on=on, limits=limits, **spec)
    if devices is not None:
        manifest["metadata"]["annotations"] = {DEVICES: devices}
    return manifest


def sharing(objects, **args):
    profile = with_plugins("DeviceShare", DeviceShare=NAMES | args)
    profile["plugins"]["score"] = enabled("DeviceShare", disabled=["*"])
    return Service(objects, profile)


async def place(service, *pods, commit=False):
    answer = await service.post("/v1/placements", {"pods": pods, "commit": commit})
    return [(each["node"], each["annotations"].get(DEVICES)) for each in answer["placements"]]


@pytest.mark.parametrize(
    ("residents", "asked", "expected"),
    [
        pytest.param([], {"amount": 300}, "0", id="a fraction takes one device"),
        pytest.param([(700, "2")], {"amount": 300}, "2", id="an exact fit is a fit"),
        pytest.param([(701, "0")], {"amount": 300}, "1", id="one unit short is no fit"),
        pytest.param([(1, "1")], {"amount": 2000}, "0,2", id="a multiple takes idle devices"),
        pytest.param([(1, "0")], {"count": 2}, "1,2", id="so does a count"),
        pytest.param([], {"count": 2, "amount": 500}, "0,1", id="a count covers an amount"),
        pytest.param([], {}, None, id="other pods get no annotation"),
        pytest.param(
            [(900, "2")], {"amount": 500, "devices": "2"}, "0", id="a stale annotation is replaced"
        ),
        pytest.param([(0, "0")], {"amount": 3000}, "0,1,2", id="an annotation alone takes nothing"),
    ],
)
async def test_the_devices_chosen(residents, asked, expected):
    pods = [gpu_pod(f"r{i}", n, "a", at) for i, (n, at) in enumerate(residents)]
    assert await place(sharing([gpu_node("a", 3), *pods]), gpu_pod(**asked)) == [("a", expected)]


@pytest.mark.parametrize(
    ("host", "asked", "reason"),
    [
        (node("a", room={AMOUNT: "2000"}), {"amount": 1}, reasons.NO_DEVICES),
        (gpu_node("a", 4), {"amount": 1500}, reasons.UNEVEN),
        (gpu_node("a", 4), {"amount": 2000, "count": 1}, reasons.MORE_THAN_COUNTED),
        (gpu_node("a", 10**12), {"count": 10**11}, reasons.TOO_FEW),
        (gpu_node("a"), {"amount": 500}, reasons.NO_ROOM),
        (gpu_node("a"), {"count": 1}, reasons.NO_ROOM),
    ],
)
async def test_refusals(host, asked, reason):
    service = sharing([host, gpu_pod("x", 600, "a", "0"), gpu_pod("y", 600, "a", "1")])
    (rejected,) = (await service.explain(gpu_pod(**asked)))["rejected"]
    assert rejected["reasons"] == [reason]


async def test_each_node_has_its_own_device_size():
    sizes = {"small": 500, "odd": 700, "large": 80 * 2**30}
    service = sharing([gpu_node(name, 4, size) for name, size in sizes.items()])
    await place(service, gpu_pod("teacher", 100), commit=True)
    assert await service.feasible(gpu_pod(amount=1000)) == ["large", "small"]


async def test_devices_that_are_only_counted_are_left_to_the_resource_check():
    service = sharing([node("a", room={COUNT: "1"}), node("b")])
    placed = await place(service, gpu_pod("x", count=1), gpu_pod("y", count=1))
    assert placed == [("a", None), (None, None)]


@pytest.mark.parametrize(
    "text", [None, "", "x", "-1", "2", "0,1", "0,", "²", "9" * 5000], ids=lambda t: repr(t)[:9]
)
async def test_a_resident_with_unknown_devices_closes_the_emptiest(text):
    service = sharing([gpu_node("a"), gpu_pod("lost", 100, "a", text)])
    placed = await place(service, *(gpu_pod(f"p{i}", 500) for i in range(3)))
    assert placed == [("a", "1"), ("a", "1"), (None, None)]


async def test_the_annotation_key_is_configurable():
    service = sharing([gpu_node("a")], annotation="example.com/cards")
    pods = [gpu_pod("x", 600), gpu_pod("y", 600)]
    answer = await service.post("/v1/placements", {"pods": pods})
    assert [p["annotations"] for p in answer["placements"]] == [
        {"example.com/cards": index} for index in "01"
    ]


@pytest.mark.parametrize(
    "args",
    [{}, NAMES | {"resource": COUNT}, NAMES | {"resource": "cpu"}, NAMES | {"annotation": "a b"}],
)
def test_wrong_args_stop_start_up(args):
    with pytest.raises(InvalidInput):
        configured(CONFIG | {"profiles": [with_plugins("DeviceShare", DeviceShare=args)]})


@pytest.mark.parametrize(("strategy", "expected"), [("pack", ("b", "1")), ("spread", ("a", "1"))])
async def test_pack_and_spread(strategy, expected):
    residents = [gpu_pod("x", 100, "a", "0"), gpu_pod("y", 600, "b", "1")]
    service = sharing([gpu_node("a"), gpu_node("b"), *residents], strategy=strategy)
    assert await place(service, gpu_pod(amount=200)) == [expected]


def two_gaps():
    """Best fit puts 300 in the gap of 500; where 500s are common, the gap of 800 is better."""
    residents = [gpu_pod("x", 500, "a", "0"), gpu_pod("y", 200, "b", "0")]
    return [gpu_node("a", 1), gpu_node("b", 1), gpu_node("pool", 20), *residents]


def halves(count):
    pool = {"kubernetes.io/hostname": "pool"}
    return [gpu_pod(f"h{i}", 500, nodeSelector=pool) for i in range(count)]


async def test_binds_teach_the_mix_and_questions_do_not():
    service, probe = sharing(two_gaps()), gpu_pod(amount=300)
    await place(service, *halves(20))
    await service.explain(halves(1)[0])
    assert await place(service, probe) == [("a", "0")]
    await place(service, *halves(20), commit=True)
    assert await place(service, probe) == [("b", "0")]


async def test_the_first_bind_relearns_from_resident_pods():
    residents = [gpu_pod(f"r{i}", 500, "pool", str(i // 2)) for i in range(38)]
    service = sharing([*two_gaps(), *residents])
    assert await place(service, gpu_pod("whole", 1000), commit=True) == [("pool", "19")]
    assert await place(service, gpu_pod(amount=300)) == [("b", "0")]


async def test_a_cpu_pod_goes_where_it_starves_no_device():
    service = sharing([gpu_node("a", cpu="16"), gpu_node("b", cpu="32"), gpu_node("first", 1)])
    teacher = gpu_pod("teacher", 1000, cpu="8", nodeSelector={"kubernetes.io/hostname": "first"})
    await place(service, teacher, gpu_pod("rest", cpu="56"), commit=True)
    assert await place(service, gpu_pod(cpu="8")) == [("b", None)]


async def taught(hosts, *asks):
    """Return a service that has bound these requests, on a node which is then cordoned."""
    school = gpu_node("school", 64, cpu="1000")
    service, there = sharing([*hosts, school]), {"kubernetes.io/hostname": "school"}
    pods = [gpu_pod(f"t{i}", n, cpu=cpu, nodeSelector=there) for i, (n, cpu) in enumerate(asks)]
    assert {host for host, _ in await place(service, *pods, commit=True)} == {"school"}
    service.cluster.put_node(parsed(school | {"spec": {"unschedulable": True}}))
    return service


async def test_a_cpu_pod_leaves_the_last_cores_that_light_pods_can_use():
    """Both nodes are short of the mean of 11 cores, but only "a" would cease to feed any pod."""
    hosts = [gpu_node("a", 1, cpu="4"), gpu_node("b", 1, cpu="8")]
    service = await taught(hosts, *[(1000, "2"), (1000, "20")] * 4)
    assert await place(service, gpu_pod(cpu="4")) == [("b", None)]


@pytest.mark.parametrize(
    ("common", "expected"),
    [
        pytest.param(1000, "a", id="among single devices the fuller node wins"),
        pytest.param(2000, "b", id="among pairs the last pair is kept"),
    ],
)
@pytest.mark.parametrize("amount", [500, 1000])
async def test_places_for_pods_of_several_devices(common, expected, amount):
    service = await taught([gpu_node("a", 2), gpu_node("b", 3)], *[(common, "1")] * 8)
    assert await place(service, gpu_pod(amount=amount)) == [(expected, "0")]


@pytest.mark.parametrize("amount", [250, 500])
async def test_even_fractions_leave_idle_devices_to_a_few_whole_pods(amount):
    service = await taught([gpu_node("a", 4)], (1000, "1"), *[(amount, "1")] * 9)
    placed = await place(service, *(gpu_pod(f"p{i}", amount) for i in range(2000 // amount)))
    assert Counter(placed) == dict.fromkeys([("a", "0"), ("a", "1")], 1000 // amount)


@pytest.mark.parametrize(
    ("asked", "free", "spare", "expected"),
    [
        pytest.param([2, 8], 10, 80, 0, id="enough for the hungriest kind starves nothing"),
        pytest.param([2, 8], 10, 40, 2.5, id="a kind starves only its own share"),
        pytest.param([2, 8], 10, 0, 10, id="nothing spare starves everything"),
        pytest.param([0, 8], 10, 0, 5, id="a kind that asks for none is never short"),
        pytest.param([2, 8], 0, 1, 0, id="a full node has nothing to starve"),
        pytest.param([1, 10**9], 10, 1000, 5, id="kinds may be far apart"),
    ],
)
def test_starvation(asked, free, spare, expected):
    appetite = Appetite(np.array(asked, float), amounts=np.ones(2))
    starved = appetite.starved(np.array([free], float), np.array([spare], float))
    assert starved.tolist() == pytest.approx([expected], abs=1e-3)


def test_the_kinds_are_bounded_and_a_new_one_still_gathers_weight():
    mix = Mix()
    mix.learn([(Ask(1000, 0, 2**i, 2**j), 1000) for i in range(20) for j in range(20)] * 2)
    for _ in range(3):
        mix.learn([(Ask(0, 4, 0, 0), 1000)])
    assert len(mix._kinds) == 128
    assert max(mix._kinds.values()).devices == 12


def test_the_mix_is_bounded_and_forgets():
    mix = Mix()
    mix.learn((Ask(amount, 0, 0, 0), 1000) for amount in range(1, 1000))
    assert len(mix._pods) == 64
    mix.learn([(Ask(250, 0, 0, 0), 1000)] * 8000)
    for _ in range(3):
        mix.learn([(Ask(500, 0, 0, 0), 1000)] * 8000)
    assert mix._pods[250] < mix._pods[500] / 6


async def test_bind_refuses_a_device_that_was_taken_since_filter():
    service = sharing([gpu_node("a")])
    pods = [gpu_pod(f"p{i}", 600) for i in range(3)]
    for each in pods:
        await service.verb("filter", each)
    errors = [await service.bind(each, "a", filter_first=False) for each in pods]
    assert errors[:2] == ["", ""] and reasons.NO_ROOM in errors[2]


@pytest.mark.parametrize("strategy", ["leastStranded", "pack", "spread"])
@pytest.mark.parametrize("seed", range(3))
async def test_no_device_is_overfilled_and_no_room_is_missed(strategy, seed):
    rng = random.Random(seed)
    shapes = {f"n{i}": (rng.choice([1, 2, 12]), rng.choice([500, 1000, 4000])) for i in range(4)}
    hosts = [gpu_node(name, *shape) for name, shape in shapes.items()]
    service, living = sharing(hosts, strategy=strategy), {}

    def free(name):
        count, size = shapes[name]
        left = [size] * count
        for amount, host, devices in living.values():
            for index in devices.split(",") if host == name else ():
                left[int(index)] -= min(amount, size)
        return left

    def fits(name, amount):
        size = shapes[name][1]
        if amount <= size:
            return max(free(name)) >= amount
        return amount % size == 0 and free(name).count(size) >= amount // size

    for step in range(150):
        if step % 50 == 49:  # A restart.
            residents = [gpu_pod(name, *where) for name, where in living.items()]
            service = sharing(hosts + residents, strategy=strategy)
        if living and rng.random() < 0.3:
            del living[gone := rng.choice(sorted(living))]
            service.cluster.remove_pod(f"default/{gone}")
        amount = rng.choice([rng.randint(1, 1000), rng.randint(1, 1000), 500 * rng.randint(1, 8)])
        ((host, devices),) = await place(service, gpu_pod(f"p{step}", amount), commit=True)
        assert bool(host) == any(fits(name, amount) for name in shapes)
        if host:
            living[f"p{step}"] = amount, host, devices
            assert len(set(devices.split(","))) == -(-amount // shapes[host][1])
            assert min(free(host)) >= 0


async def test_preemption_frees_one_device_and_not_just_the_amount():
    residents = [gpu_pod("x", 600, "a", "0", priority=1), gpu_pod("y", 600, "a", "1")]
    service = sharing([gpu_node("a"), *residents])
    answer = await service.explain(gpu_pod(amount=700, priority=9))
    assert answer["node"] is None
    assert "default/y" in str(answer) and "default/x" not in str(answer)


def example(name):
    hosts = [gpu_node(name, cpu="8") for name in "abcd"]
    return Service(hosts, config=(ROOT / "examples" / name).read_text())


async def test_the_sharing_example():
    placed = await place(example("gpu-share.yaml"), gpu_pod("x", 400), gpu_pod("y", 600))
    assert placed == [("a", "0"), ("a", "0")]


async def test_the_packing_example_packs_gpus_and_spreads_the_rest():
    service = example("gpu-pack.yaml")
    packed = await place(service, *(gpu_pod(f"g{i}", 500, cpu="1") for i in range(4)))
    assert packed == [("a", "0"), ("a", "0"), ("a", "1"), ("a", "1")]
    others = await place(service, *(gpu_pod(f"c{i}", cpu="1") for i in range(8)))
    assert Counter(host for host, _ in others) == dict.fromkeys("abcd", 2)


def mixed_example():
    with_gpus = [gpu_node(f"gpu-{i}", 3, cpu="16") for i in range(3)]
    for host in with_gpus:
        host["metadata"]["labels"]["example.com/gpu"] = "true"
    hosts = [*with_gpus, *(node(f"cpu-{i}", "4") for i in range(3))]
    return Service(hosts, config=(ROOT / "examples" / "gpu-mixed.yaml").read_text())


async def test_the_mixed_example_packs_gpu_nodes_and_spreads_the_rest_over_the_others():
    service = mixed_example()
    arrivals = [gpu_pod(f"p{i}", 0 if i % 2 else 500, cpu="1") for i in range(18)]
    placed = [(await place(service, each, commit=True))[0] for each in arrivals]
    gpus, others = placed[::2], [host for host, _ in placed[1::2]]
    assert gpus == [("gpu-0", at) for at in "001122"] + [("gpu-1", at) for at in "001"]
    rounds = [sorted(others[start : start + 3]) for start in (0, 3, 6)]
    assert rounds == [["cpu-0", "cpu-1", "cpu-2"]] * 3


async def test_the_mixed_example_gives_gpu_nodes_to_other_pods_only_when_the_rest_are_full():
    placed = await place(mixed_example(), *(gpu_pod(f"p{i}", cpu="4") for i in range(4)))
    assert [host[:3] for host, _ in placed] == ["cpu", "cpu", "cpu", "gpu"]
