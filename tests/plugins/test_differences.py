"""Quirks of kube-scheduler that the differential test brought to light."""

import pytest

from moorage.kube.affinity import REQUIRED
from moorage.kube.names import HOSTNAME, ZONE
from tests.differential.generate.dice import manifest
from tests.support import Service, node, pod

EBS, GCE = "ebs.csi.aws.com", "pd.csi.storage.gke.io"
ONE_GI = {"storage": "1Gi"}


def shuns_web_pods_outside_ml():
    outside = {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["ml"]}]}
    term = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "web"}}}
    return {"podAntiAffinity": {REQUIRED: [term | {"namespaceSelector": outside}]}}


def claim(**spec):
    bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    spec |= {"resources": {"requests": ONE_GI}, "storageClassName": "local"}
    metadata = bound if "volumeName" in spec else None
    return manifest("PersistentVolumeClaim", "data", "default", metadata, spec=spec)


def volume(name, labels=None, **spec):
    spec |= {"capacity": ONE_GI, "storageClassName": "local"}
    return manifest("PersistentVolume", name, metadata={"labels": labels or {}}, spec=spec)


def mounting(*sources, **more):
    return pod(volumes=[{"name": f"v{n}", **each} for n, each in enumerate(sources)], **more)


DATA = {"persistentVolumeClaim": {"claimName": "data"}}
ML = manifest("Namespace", "default", metadata={"labels": {"team": "ml"}})


async def test_an_arriving_pods_excluding_namespace_selector_covers_every_namespace():
    service = Service([ML, node("a"), pod("web", labels={"app": "web"}, on="a")])
    assert await service.feasible(pod(affinity=shuns_web_pods_outside_ml())) == []


async def test_a_resident_pods_namespace_selector_means_what_it_says():
    service = Service([ML, node("a"), pod("shy", on="a", affinity=shuns_web_pods_outside_ml())])
    assert await service.feasible(pod(labels={"app": "web"})) == ["a"]


@pytest.mark.parametrize(
    ("volumes", "expected"),
    [
        pytest.param([volume("one")], [], id="one free volume is too few"),
        pytest.param([volume("one"), volume("two")], ["a"], id="two are enough"),
        pytest.param(
            [volume("one", claimRef={"namespace": "default", "name": "data"}), volume("two")],
            ["a"],
            id="so are a promised one and a free one",
        ),
    ],
)
async def test_a_claim_named_twice_seeks_two_volumes(volumes, expected):
    local = manifest(
        "StorageClass",
        "local",
        provisioner="kubernetes.io/no-provisioner",
        volumeBindingMode="WaitForFirstConsumer",
    )
    service = Service([node("a"), local, claim(), *volumes])
    assert await service.feasible(mounting(DATA, DATA)) == expected


@pytest.mark.parametrize(
    ("driver", "inline", "expected"),
    [
        pytest.param(
            EBS,
            {"awsElasticBlockStore": {"volumeID": "aws://us-east-1a/vol-1"}},
            ["a"],
            id="an EBS URL names the same volume as its ID",
        ),
        pytest.param(
            GCE,
            {"gcePersistentDisk": {"pdName": "vol-1"}},
            [],
            id="a GCE disk's bare name is not its handle",
        ),
    ],
)
async def test_in_tree_disks_are_counted_by_their_csi_handles(driver, inline, expected):
    limit = {"drivers": [{"name": driver, "nodeID": "a", "allocatable": {"count": 1}}]}
    service = Service([
        node("a"), manifest("CSINode", "a", spec=limit), claim(volumeName="one"),
        volume("one", csi={"driver": driver, "volumeHandle": "vol-1"}),
        mounting(DATA, name="resident", on="a"),
    ])  # fmt: skip
    assert await service.feasible(mounting(inline)) == expected


async def test_a_migrated_node_needs_the_drivers_zone_label():
    migrated = {
        "annotations": {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
    }
    service = Service([
        node("in-tree", labels={ZONE: "z1"}), node("unlabelled", labels={ZONE: "z1"}),
        node("labelled", labels={ZONE: "z1", "topology.ebs.csi.aws.com/zone": "z1"}),
        manifest("CSINode", "unlabelled", metadata=migrated, spec={"drivers": []}),
        manifest("CSINode", "labelled", metadata=migrated, spec={"drivers": []}),
        claim(volumeName="one"),
        volume("one", {ZONE: "z1"}, awsElasticBlockStore={"volumeID": "vol-1"}),
    ])  # fmt: skip
    assert await service.feasible(mounting(DATA)) == ["in-tree", "labelled"]
