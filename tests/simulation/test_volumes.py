"""Volumes and devices that kube-scheduler would not object to, and that a pod still lacks."""

import pytest

from tests.plans.scenes import plan
from tests.simulation.scenes import TWO, app, ask, running, thing
from tests.support import LOCAL, claim, node, pod, user, volume

DRIVER, OWN = "disk.example.com", "topology.example.com/node"
DISKS = thing("StorageClass", "disk", provisioner=DRIVER, volumeBindingMode="WaitForFirstConsumer")
WITH_DATA = {"volumes": user("pod", "data")["spec"]["volumes"]}
SIZE = {"resources": {"requests": {"storage": "1Gi"}}}


def bound(mode="ReadWriteOnce", **spec):
    spec = {"accessModes": [mode], "csi": {"driver": DRIVER, "volumeHandle": "1"}} | spec
    data = thing("PersistentVolumeClaim", "data", spec={"volumeName": "pv"})
    data["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    return [data, thing("PersistentVolume", "pv", spec=spec)]


@pytest.mark.parametrize(
    ("storage", "warns"),
    [
        (bound(), True),
        (bound(csi=None, gcePersistentDisk={"pdName": "1"}), True),
        (bound("ReadWriteMany"), False),
        (bound(csi=None), False),
        ([*bound(), thing("CSIDriver", DRIVER, spec={"attachRequired": False})], False),
    ],
)
async def test_a_surge_pod_on_another_node_cannot_attach_the_same_disk(storage, warns):
    objects = [*TWO, *storage, *running(app(each=WITH_DATA), "a")]
    answer = await ask(objects, app(cpu="2", each=WITH_DATA))
    assert list(answer.nodes.values()) == ["b"]
    assert ("claim default/data is used on both a and b" in answer.warnings) == warns


async def test_a_disk_may_follow_its_only_pod():
    objects = [*TWO, *bound(), *running(app(each=WITH_DATA), "a")]
    recreated = app(cpu="2", each=WITH_DATA, strategy={"type": "Recreate"})
    answers = [await ask(objects, recreated)]
    answers += [await ask(objects, **{how: ["a"]}) for how in ("removeNodes", "failNodes")]
    assert [(each.fits, each.warnings) for each in answers] == [(True, "")] * 3


@pytest.mark.parametrize(
    ("provisioner", "warns"),
    [(DRIVER, True), ("kubernetes.io/gce-pd", True), ("cluster.local/nfs", False)],
)
async def test_only_a_csi_drivers_new_volume_is_attached(provisioner, warns):
    spec = SIZE | {"storageClassName": "disk", "accessModes": ["ReadWriteOnce"]}
    storage = [DISKS | {"provisioner": provisioner, "volumeBindingMode": "Immediate"}]
    storage += [thing("PersistentVolumeClaim", "data", spec=spec)]
    answer = await ask(TWO, *storage, pod("one", **WITH_DATA), pod("two", **WITH_DATA))
    assert (sorted(answer.nodes.values()), "Multi-Attach" in answer.warnings) == (["a", "b"], warns)


async def test_headroom_warns_of_a_disk_that_its_copies_share():
    [warning] = (await plan("headroom", [*TWO, *bound()], app(each=WITH_DATA)))["warnings"]
    assert "Multi-Attach" in warning


def attaching(name, count):
    return thing(
        "CSINode", name, spec={"drivers": [{"name": DRIVER, "allocatable": {"count": count}}]}
    )


@pytest.mark.parametrize(("replicas", "warns"), [(2, False), (3, True)])
async def test_a_new_node_with_no_attach_limit_is_warned_of_once_that_matters(replicas, warns):
    spec = SIZE | {"storageClassName": "disk", "accessModes": ["ReadWriteOnce"]}
    claims = [{"metadata": {"name": "data"}, "spec": spec}]
    objects = [node("a", "0"), DISKS, attaching("a", 2)]
    db = app("StatefulSet", replicas=replicas, volumeClaimTemplates=claims)
    answer = await ask(objects, db, addNodes=[node("new")])
    assert (answer.fits, "a new node has no CSINode" in answer.warnings) == (True, warns)
    answer = await ask(objects, db, attaching("new", 2), addNodes=[node("new")])
    assert (answer.fits, answer.warnings) == (not warns, "")


async def test_a_node_name_leaves_a_claim_that_waits_for_the_scheduler_pending():
    objects = [*TWO, LOCAL, volume("pv", "1Gi", "a"), claim("data")]
    answer = await ask(objects, pod(on="a", **WITH_DATA))
    assert (answer.fits, "PersistentVolumeClaim default/data stays" in answer.message) == (
        False,
        True,
    )
    assert (await plan("headroom", objects, pod(on="a", **WITH_DATA)))["replicas"] == 0
    assert (await ask(objects, pod(on="a", **WITH_DATA), user("other", "data"))).fits
    assert (await ask([*TWO, *bound()], pod(on="a", **WITH_DATA))).fits


async def test_a_node_name_leaves_a_resource_claim_without_devices():
    gpu = thing("ResourceClaim", "gpu", apiVersion="resource.k8s.io/v1", spec={})
    claims = [{"name": "card", "resourceClaimName": "gpu"}]
    assert (await ask([*TWO, gpu], pod(resourceClaims=claims))).fits
    answer = await ask([*TWO, gpu], pod(on="a", resourceClaims=claims))
    assert (answer.fits, 'resource claim "card" stays pending' in answer.message) == (False, True)


async def test_a_copy_of_a_node_does_not_reach_its_local_volumes():
    term = {"matchExpressions": [{"key": OWN, "operator": "In", "values": ["a"]}]}
    storage = bound(nodeAffinity={"required": {"nodeSelectorTerms": [term]}})
    old = node("a", labels={OWN: "a", "pool": "a"})
    objects = [old, *storage, *running(app(each=WITH_DATA), "a")]
    answer = await ask(objects, removeNodes=["a"], addNodes=[node("b", labels={OWN: "a"})])
    assert (answer.fits, answer.warnings) == (
        False,
        f'the added node "b" had the {OWN} label of "a", and gets its own name',
    )

    types = [{"node": old, "price": 1}]
    answer = await plan("scale-up", objects, pod(), removeNodes=["a"], nodeTypes=types)
    [labels] = (each["metadata"]["labels"] for each in answer["addNodes"])
    assert (answer["fits"], labels[OWN], labels["pool"]) == (False, "a-1", "a")


async def test_a_label_of_the_users_own_is_copied_as_it_is():
    old, wish = node("gpu", "0", labels={"node": "gpu"}), pod(nodeSelector={"node": "gpu"})
    answer = await ask([old], wish, addNodes=[node("b", labels={"node": "gpu"})])
    assert (answer.fits, answer.warnings) == (True, "")
    types = [{"node": node("gpu", labels={"node": "gpu"}), "price": 1}]
    assert (await plan("scale-up", [old], wish, nodeTypes=types))["fits"]
