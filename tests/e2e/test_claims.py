"""Pods with ResourceClaims, and with extended resources that a DeviceClass backs.

kube-scheduler allocates their devices, and Moorage binds them. Moorage has only its own
ClusterRole here. In the chart's pod, kube-scheduler's would hide gaps.
"""

import re
from collections import Counter
from contextlib import ExitStack

import pytest

from moorage.extender import unread_classes
from moorage.kube import kinds
from moorage.kube.resource_claims import allocated_devices
from tests.e2e.conftest import all_bound, attachment
from tests.e2e.test_chart import rendered
from tests.e2e.test_extender import STAMP, why_pending
from tests.e2e.test_failures import Gate
from tests.e2e.test_what_ifs import ask, attached, grant, verdict
from tests.harness.controlplane import ControlPlane, collection
from tests.harness.moorage import saved
from tests.harness.programs import wait_for
from tests.support import CONFIG, ROOT, node, pod, with_plugins, workload

GATES = "--feature-gates=DRAExtendedResource=true"
GROUP, DRIVER, GPU = "resource.k8s.io", "gpu.example.com", "example.com/gpu"

PICKY = """
from moorage.sdk import Plugin, Refusal

class Picky(Plugin):
    refusing = None

    async def pre_bind(self, state, pod, node):
        self.refusing = self.refusing or node.name
        return Refusal("not on this node") if node.name == self.refusing else None
"""


def resource(kind, name, spec):
    return {"apiVersion": f"{GROUP}/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def gpus(count):
    selector = {"cel": {"expression": f'device.attributes["{DRIVER}"].model == "large"'}}
    exactly = {"deviceClassName": "gpu", "count": count, "selectors": [selector]}
    return {"devices": {"requests": [{"name": "gpus", "exactly": exactly}]}}


def claim(name, count=1):
    return resource("ResourceClaim", name, gpus(count))


def gpu_node(name, count, **fields):
    """Return a node, and the slice with its devices."""
    model = {"model": {"string": "large"}}
    spec = {"driver": DRIVER, "nodeName": name, "pool": {"name": name, "resourceSliceCount": 1}}
    spec["devices"] = [{"name": f"gpu-{i}", "attributes": model} for i in range(count)]
    return [node(name, **fields), resource("ResourceSlice", name, spec)]


CLASS = resource("DeviceClass", "gpu", {"extendedResourceName": GPU})
TEMPLATE = resource("ResourceClaimTemplate", "one", {"spec": gpus(1)})


def claiming(name, shared=None):
    """Return a pod with the claim of that name, or else with its own from the template."""
    source = {"resourceClaimName": shared} if shared else {"resourceClaimTemplateName": "one"}
    return pod(name, resourceClaims=[{"name": "gpus"} | source])


def backed(name):
    return pod(name, limits={GPU: "1"})


def replicas(manifest, count):
    deployment = workload(replicas=count)
    deployment["spec"]["template"]["spec"] = manifest["spec"]
    return {"pods": [deployment]}


def claims(plane):
    return plane.api.get(collection(claim(""))).json()["items"]


def taken(plane):
    return [(d["pool"], d["device"]) for each in claims(plane) for d in allocated_devices(each)]


def in_use(plane):
    """Return by node how many devices are allocated, none of them twice."""
    devices = taken(plane)
    assert len(devices) == len(set(devices))
    return Counter(pool for pool, _ in devices)


def bound_by_moorage(plane, count):
    bound = all_bound(plane, count)
    notes = {
        each["metadata"]["name"]: each["metadata"].get("annotations", {}) for each in plane.pods()
    }
    assert {notes[name].get("example.com/bound-by") for name in bound} == {"moorage"}
    return bound


def refusal_of(plane, manifest):
    return wait_for(lambda: why_pending(plane, manifest), "refusal", every=0.1)


def decisions(moorage):
    return moorage.http.get("/v1/decisions", params={"limit": 500}).json()["decisions"]


def room_for(moorage, manifest):
    """Return how many copies of a pod a what-if finds room for."""
    return verdict(ask(moorage, replicas(manifest, 20)))[1]


@pytest.fixture(scope="module")
def control_plane():
    with ControlPlane(apiserver_flags=[GATES]) as started:
        started.create_all([CLASS, TEMPLATE])
        yield started


@pytest.fixture
def plane(control_plane):
    """The control plane with the controllers that make and free claims."""
    control_plane.start_controllers(["resourceclaim", "garbage-collector"], GATES)
    yield control_plane
    control_plane.clear()
    for each in claims(control_plane):
        control_plane.patch(claim(each["metadata"]["name"]), {"metadata": {"finalizers": []}})
    control_plane.api.delete(collection(claim(""))).raise_for_status()
    control_plane.api.delete(kinds.RESOURCE_SLICE.url).raise_for_status()


@pytest.fixture(scope="module")
def rules():
    return rendered()["ClusterRole"]["rules"]


@pytest.fixture
def attach(plane, rules, tmp_path, request):
    """Start Moorage under its own account, and kube-scheduler in front of it."""
    account = re.sub("[^a-z0-9]", "", request.node.name)
    with ExitStack() as running:

        def start(*plugins, flags=(), rules=rules, **args):
            config = CONFIG | {"profiles": [with_plugins("Stamp", *plugins, **args)]}
            moorage = running.enter_context(attached(
                plane, tmp_path, account, rules, "--config", saved(tmp_path, config),
                "--plugins", saved(tmp_path, STAMP, ".py"),
                "--plugins", ROOT / "examples" / "plugins", *flags,
            ))  # fmt: skip
            plane.start_scheduler(attachment(moorage.url) | {"podMaxBackoffSeconds": 1}, GATES)
            moorage.account = account
            return moorage

        yield start


@pytest.mark.parametrize("mode", ["advise", "decide"])
def test_a_burst_that_just_fills_the_devices_is_bound(plane, attach, mode):
    plane.create_all(each for i in range(6) for each in gpu_node(f"n{i}", 4))
    plane.create_all(claim(f"{kind}{i}") for kind in ("own", "shared") for i in range(4))
    moorage = attach(Moorage={"mode": mode})
    burst = [claiming(f"made{i}") for i in range(16)]
    burst += [claiming(f"own{i}", f"own{i}") for i in range(4)]
    burst += [claiming(f"sharer{i}", f"shared{i % 4}") for i in range(12)]
    plane.create_all(burst)

    bound = bound_by_moorage(plane, len(burst))
    assert in_use(plane) == {f"n{i}": 4 for i in range(6)}
    users = {
        user["name"]: allocated_devices(each)[0]["pool"]
        for each in claims(plane)
        for user in each["status"]["reservedFor"]
    }
    assert users == bound
    assert not any(each["bind"]["error"] for each in decisions(moorage) if each["bind"])

    late = plane.create(claiming("late"))
    assert "6 cannot allocate all claims" in refusal_of(plane, late)
    plane.delete(pod("made0"))
    assert bound_by_moorage(plane, len(burst))["late"] == bound["made0"]
    assert not re.findall("(?i).*(?:forbidden|permission).*", moorage.log.read_text())


def test_a_backed_resource_comes_from_devices_or_from_a_device_plugin(plane, attach):
    plane.create_all([*gpu_node("devices", 3), *gpu_node("both", 3, room={GPU: "1"})])
    plane.create_all([node("plugin", room={GPU: "2"}), node("none")])
    moorage = attach()
    # Where a node has the resource in its allocatable, its devices do not add to that.
    assert room_for(moorage, backed("copy")) == 6
    plane.create_all(backed(f"p{i}") for i in range(6))

    assert Counter(bound_by_moorage(plane, 6).values()) == {"devices": 3, "plugin": 2, "both": 1}
    assert in_use(plane) == {"devices": 3}
    refusal = refusal_of(plane, plane.create(backed("late")))
    assert f"2 Insufficient {GPU}, 2 cannot allocate all claims" in refusal
    wait_for(lambda: room_for(moorage, backed("copy")) == 0, "a full cluster in the state")


def test_a_pod_whose_node_has_filled_up_by_its_bind_gets_devices_on_another(plane, attach):
    # A backlog is filtered well ahead of its binds, and this taint has it all choose one node.
    taint = {"key": "second-choice", "effect": "PreferNoSchedule"}
    plane.create_all(
        each for i in range(6) for each in gpu_node(f"n{i}", 12, taints=[taint] * bool(i))
    )
    plane.create_all((claiming if i % 2 else backed)(f"p{i}") for i in range(12))
    moorage = attach("PodsPerNode", PodsPerNode={"most": 2})

    bound = bound_by_moorage(plane, 12)
    assert Counter(bound.values()) == {f"n{i}": 2 for i in range(6)}
    wait_for(lambda: in_use(plane) == Counter(bound.values()), "no device without a pod")
    assert "no longer fits the node" in str(decisions(moorage))


@pytest.mark.parametrize("make", [claiming, backed])
def test_a_pod_is_not_tied_to_a_node_where_a_plugin_refuses_its_bind(plane, attach, tmp_path, make):
    plane.create_all([*gpu_node("a", 1), *gpu_node("b", 1)])
    moorage = attach("Picky", flags=["--plugins", saved(tmp_path, PICKY, ".py")])
    plane.create(make("p"))

    (host,) = bound_by_moorage(plane, 1).values()
    wait_for(lambda: in_use(plane) == {host: 1}, "no device without a pod")
    assert "not on this node" in str(decisions(moorage))


def test_a_what_if_counts_each_of_kube_schedulers_allocations_once(plane, attach, tmp_path):
    def await_room(count):
        def has_room():
            return room_for(moorage, claiming("copy")) == room_for(moorage, backed("copy")) == count

        wait_for(has_room, f"room for {count} pods", every=0.1)

    gate = Gate(tmp_path / "gate", free=0)
    plane.create_all([*gpu_node("a", 4), *gpu_node("b", 4), claim("shared", 2)])
    moorage = attach("Gate", flags=gate.flags, Gate={"folder": str(gate.folder), "free": 0})
    await_room(8)

    pods = [claiming("made"), backed("backed"), claiming("s1", "shared"), claiming("s2", "shared")]
    plane.create_all(pods)
    wait_for(lambda: len(gate.waiting()) == len(pods), "binds in flight")
    await_room(4)
    assert not plane.bound()

    gate.open()
    bound = bound_by_moorage(plane, len(pods))
    await_room(4)
    answer = ask(moorage, replicas(claiming("copy"), 4))
    offered = {(d["pool"], d["device"]) for row in answer["placements"] for d in row["devices"]}
    assert (len(offered.union(taken(plane))), answer["warnings"]) == (8, [])
    sharer = moorage.post("/v1/explain", {"pod": claiming("s3", "shared")})
    assert [row["node"] for row in sharer["feasible"]] == [bound["s1"]]

    plane.delete(pod("made"))
    plane.delete(pod("backed"))
    await_room(6)


def test_without_the_rule_for_devices_claims_are_bound_and_backed_resources_wait_for_it(
    plane, attach, rules
):
    plane.create_all([*gpu_node("a", 3), node("plugin", room={GPU: "1"})])
    released = [rule for rule in rules if rule["apiGroups"] != [GROUP]]
    moorage = attach(rules=released, flags=["--max-state-age=10", "--kubernetes-version=1.36"])
    plane.create_all([claiming("made"), backed("first")])
    assert bound_by_moorage(plane, 2) == {"made": "a", "first": "plugin"}
    assert ask(moorage, {"pods": [pod()]})["warnings"] == []
    warnings = " ".join(ask(moorage, {"pods": [claiming("copy")]})["warnings"])
    assert f'{{apiGroups: ["{GROUP}"], resources: [resourceslices]' in warnings

    refusal = refusal_of(plane, plane.create(backed("second")))
    assert f"Insufficient {GPU}, {unread_classes.REASON}" in refusal
    assert re.search("extended resources .* go without .*deviceclasses", moorage.log.read_text())
    grant(plane, moorage.account, rules)
    assert bound_by_moorage(plane, 3)["second"] == "a"


def test_with_kube_schedulers_role_an_older_chart_binds_backed_resources(plane, attach, rules):
    """The chart has always bound that role too, and it can read DeviceClasses."""
    plane.create_all(gpu_node("a", 2))
    released = [rule for rule in rules if rule["apiGroups"] != [GROUP]]
    moorage = attach(rules=released, flags=["--max-state-age=10", "--kubernetes-version=1.36"])
    plane.create({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding",
        "metadata": {"name": "older-chart"},
        "roleRef": {"kind": "ClusterRole", "name": "system:kube-scheduler"},
        "subjects": [{"kind": "ServiceAccount", "name": moorage.account, "namespace": "default"}],
    })  # fmt: skip
    plane.create_all([claiming("made"), backed("backed")])
    assert bound_by_moorage(plane, 2) == {"made": "a", "backed": "a"}

    def lacking():
        return list(moorage.http.get("/v1/status").json()["lacking"])

    wait_for(lambda: lacking() == [kinds.CLAIM_TEMPLATE.resource], "all but templates", every=0.1)


def test_without_the_api_for_devices_it_is_ready_and_binds(rules, tmp_path):
    off = "--feature-gates=DynamicResourceAllocation=false"
    config = saved(tmp_path, CONFIG | {"profiles": [with_plugins("Stamp")]})
    flags = "--config", config, "--plugins", saved(tmp_path, STAMP, ".py")
    with (
        ControlPlane(apiserver_flags=[off, f"--runtime-config={GROUP}/v1=false"]) as plane,
        attached(plane, tmp_path, "moorage", rules, *flags) as moorage,
    ):
        assert plane.api.get(kinds.DEVICE_CLASS.url).status_code == 404
        plane.start_scheduler(attachment(moorage.url), off)
        plane.create_all([node("a"), node("plugin", room={GPU: "1"})])
        plane.create_all([pod("plain"), backed("gpu")])
        assert bound_by_moorage(plane, 2)["gpu"] == "plugin"
        assert ask(moorage, {"pods": [pod()]})["warnings"] == []
        assert ask(moorage, {"pods": [backed("copy")]})["warnings"] == []
        answer = ask(moorage, {"pods": [claiming("copy")]})
        assert not answer["fits"]
        assert f"does not serve /apis/{GROUP}/v1" in " ".join(answer["warnings"])
