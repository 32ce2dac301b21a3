"""Fractions of GPUs, scheduled by a real kube-scheduler."""

from collections import Counter

from tests.e2e.conftest import all_bound
from tests.e2e.test_failures import Gate
from tests.harness.programs import wait_for
from tests.plugins.test_device_share import AMOUNT, DEVICES, NAMES, gpu_node, gpu_pod
from tests.support import with_plugins

NODES, PER_NODE = 4, 4
EVERY_DEVICE = [(f"n{i}", str(index)) for i in range(NODES) for index in range(PER_NODE)]


def used(plane):
    amounts = Counter()
    for each in plane.pods():
        if host := each["spec"].get("nodeName"):
            asked = each["spec"]["containers"][0]["resources"]["limits"][AMOUNT]
            amounts[host, each["metadata"]["annotations"][DEVICES]] += int(asked)
    return amounts


def settle(plane, count):
    """Wait until this many are bound, and all the others have been refused."""

    def settled():
        pending = [each for each in plane.pods() if not each["spec"].get("nodeName")]
        return all("Unschedulable" in str(each["status"]) for each in pending)

    all_bound(plane, count, seconds=90)
    wait_for(settled, "refusal of every other pod", every=0.2)


def test_a_burst_overfills_no_device_even_across_a_restart(plane, attach, start_moorage, tmp_path):
    gate = Gate(tmp_path / "gate")
    profile = with_plugins(
        "DeviceShare", "Gate", DeviceShare=NAMES, Gate={"folder": str(gate.folder), "free": 7}
    )
    plane.create_all(gpu_node(f"n{i}", PER_NODE) for i in range(NODES))
    moorage = attach(profile, *gate.flags)
    # A node's total has room for 11 of these, so only DeviceShare keeps it to 8.
    plane.create_all(gpu_pod(f"p{i}", 350) for i in range(40))
    wait_for(lambda: plane.bound() and len(gate.waiting()) >= 5, "binds in flight")
    moorage.kill()
    assert 0 < len(plane.bound()) <= 7

    gate.open()
    start_moorage(profile, *gate.flags, port=moorage.port)
    settle(plane, 32)
    assert used(plane) == dict.fromkeys(EVERY_DEVICE, 700)

    plane.create_all(gpu_pod(f"q{i}", 200) for i in range(20))
    settle(plane, 48)
    assert used(plane) == dict.fromkeys(EVERY_DEVICE, 900)
