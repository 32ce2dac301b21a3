"""Preemption and volumes through the real kube-scheduler."""

from tests.e2e.conftest import all_bound
from tests.harness.programs import wait_for
from tests.support import LOCAL, claim, node, pod, user, volume, with_plugins


def test_nothing_is_evicted_on_a_node_that_a_plugin_refuses(plane, attach):
    plane.create_all([node("dear", labels={"price": "90"}), node("cheap")])
    # Left to itself, kube-scheduler would pick the victim of lowest priority.
    plane.create(pod("on-dear", "4", on="dear", priority=1, terminationGracePeriodSeconds=0))
    plane.create(pod("on-cheap", "4", on="cheap", priority=5, terminationGracePeriodSeconds=0))
    attach(with_plugins("CheapFirst"))
    plane.create(pod("urgent", "2", priority=100))
    wait_for(lambda: "urgent" in plane.bound(), "a preemption")
    assert plane.bound() == {"on-dear": "dear", "urgent": "cheap"}


def test_a_victim_that_only_a_plugin_needs_is_evicted_too(plane, attach):
    plane.create(node("a"))
    sizes = {"big": ("3", 5), "least": ("10m", 1), "kept": ("10m", 2)}
    for name, (cpu, priority) in sizes.items():
        plane.create(pod(name, cpu, on="a", priority=priority, terminationGracePeriodSeconds=0))
    attach(with_plugins("PodsPerNode", PodsPerNode={"most": 2}))
    plane.create(pod("urgent", "2", priority=100))
    wait_for(lambda: "urgent" in plane.bound(), "a preemption")
    assert set(plane.bound()) == {"kept", "urgent"}


def test_kube_scheduler_binds_the_volume_and_moorage_writes_nothing(plane, attach):
    plane.create_all([node("a"), node("b"), LOCAL | {"apiVersion": "storage.k8s.io/v1"}])
    disk, wanted = volume("disk", "1Gi", "b"), claim("data")
    disk["spec"] |= {"accessModes": ["ReadWriteOnce"], "local": {"path": "/mnt/disk"}}
    wanted["spec"]["accessModes"] = ["ReadWriteOnce"]
    plane.create_all([disk | {"status": {"phase": "Available"}}, wanted])
    attach({})
    plane.create(user("db", "data"))
    wait_for(lambda: plane.get(disk)["spec"].get("claimRef"), "kube-scheduler's choice of volume")
    done = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}  # The controller's part.
    plane.patch(wanted, {"metadata": done, "spec": {"volumeName": "disk"}})
    assert all_bound(plane, 1) == {"db": "b"}
    assert "moorage.io/volumes" not in plane.get(pod("db"))["metadata"].get("annotations", {})
