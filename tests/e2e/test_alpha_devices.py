"""Devices under 1.34's alpha gates: a few seeds, and the faults that the generator avoids."""

import pytest

from tests.differential import gates
from tests.differential.device_runner import DeviceRunner
from tests.differential.extender import Extender
from tests.differential.oracle import Oracle
from tests.differential.world import World
from tests.harness.controlplane import ControlPlane
from tests.harness.programs import wait_for
from tests.plugins.devices.objects import (
    DRIVER,
    device,
    device_class,
    got,
    gpu_nodes,
    resource_claim,
    resource_slice,
    sharer,
    wanting,
)
from tests.support import Service, node

SHAREABLE = {"allowMultipleAllocations": True}
FOUR = {"capacity": {"requests": {"memory": "4Gi"}}}
PROFILE = {"schedulerName": "default-scheduler", "plugins": {}}


@pytest.fixture(scope="module")
def control_plane():
    with ControlPlane(apiserver_flags=gates.APISERVER_FLAGS) as started:
        yield started


@pytest.fixture
def world(plane):
    yield (made := World(plane))
    made.clear()


@pytest.fixture
def fits(plane, world):
    """Return whether the claim `shared` fits on the node `a`: for kube-scheduler, and Moorage."""

    async def ask(*objects):
        ours = await Service(list(map(world.put, objects))).feasible(sharer())
        oracle.start()
        _, real = oracle.ask(sharer())
        return "a" in real["feasible"], "a" in ours

    with Extender() as extender:
        oracle = Oracle(plane, extender, [PROFILE], gates.EVERY_GATE.flags, with_scores=False)
        yield ask
        oracle.stop()


@pytest.mark.parametrize(
    ("seed", "feature"), [(0, "slice: sharedCounters"), (1, "device: allowMultipleAllocations")]
)
def test_moorage_decides_as_kube_scheduler_does(control_plane, seed, feature):
    with Extender() as extender:
        (runner := DeviceRunner(control_plane, extender, 2, 20, alpha=True)).run(seed)
    assert (runner.report.compared, runner.report.differences) == (40, [])
    assert runner.report.split[feature]


async def test_one_request_gets_several_shares_of_a_device(plane, world):
    cards = [device(f"gpu-{n}", "10Gi", SHAREABLE) for n in range(3)]
    claim = resource_claim(wanting(3, **FOUR))
    ours = await Service(list(map(world.put, [*gpu_nodes(a=cards), claim]))).explain(sharer())
    plane.start_scheduler({}, *gates.EVERY_GATE.flags)
    plane.create(sharer())
    wait_for(lambda: "pod" in plane.bound(), "Binding")  # Earlier tests leave bound marker pods.
    results = plane.get(claim)["status"]["allocation"]["devices"]["results"]
    assert [f"a/{each['device']}" for each in results] == got(ours)
    assert got(ours) == ["a/gpu-0", "a/gpu-0", "a/gpu-1"]


async def test_kube_scheduler_takes_equal_attributes_for_distinct(fits):
    cards = [device(f"gpu-{n}", numa=0) for n in range(2)]
    distinct = [{"distinctAttribute": f"{DRIVER}/numa"}]
    claim = resource_claim(wanting(), wanting(), constraints=distinct)
    assert await fits(*gpu_nodes(a=cards), claim) == (True, False)


async def test_kube_scheduler_checks_the_capacity_of_another_device(fits):
    cards = [device("small", "1Gi", SHAREABLE), device("large", "10Gi", SHAREABLE)]
    assert await fits(*gpu_nodes(a=cards), resource_claim(wanting(**FOUR))) == (False, True)


async def test_kube_scheduler_crashes_on_more_shares_than_a_slice_has_devices(plane, world):
    cards = [device("gpu-0", "10Gi", SHAREABLE)]
    claim = resource_claim(wanting(2, **FOUR))
    ours = await Service(list(map(world.put, [*gpu_nodes(a=cards), claim]))).explain(sharer())
    assert got(ours) == ["a/gpu-0", "a/gpu-0"]
    # The oracle cannot tell: while it dies, kube-scheduler may still log that no node fits.
    scheduler = plane.start_scheduler({}, *gates.EVERY_GATE.flags)
    plane.create(sharer())
    assert scheduler.popen.wait(timeout=60) == 2  # How a Go program ends when it panics.
    assert "CmpRequestOverCapacity" in scheduler.log.read_text()


async def test_kube_scheduler_keeps_the_counters_of_a_device_that_it_turns_down(fits):
    counters = {"memory": {"value": "40Gi"}}
    use = {"consumesCounters": [{"counterSet": "card", "counters": counters}]}
    taint = {"taints": [{"key": "example.com/faulty", "effect": "NoSchedule"}]}
    parts = [device("tainted", more=use | taint), device("sound", more=use)]
    card = resource_slice("a", parts, sharedCounters=[{"name": "card", "counters": counters}])
    assert await fits(device_class(), node("a"), card, resource_claim()) == (False, True)
