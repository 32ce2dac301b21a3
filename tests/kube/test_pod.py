"""A pod's replicas, its owner and its readiness."""

import copy
from dataclasses import fields

import pytest

from moorage.kube.pod import Owner, Pod

BY_INDEX = {"topologyKey": "zone", "labelSelector": {}, "matchLabelKeys": ["index"]}
CLAIM = {"spec": {"resources": {"requests": {"storage": "1Gi"}}}}
MANIFEST = {
    "metadata": {"name": "db", "uid": "1", "labels": {"app": "db"}},
    "spec": {
        "containers": [{"name": "main", "resources": {"requests": {"cpu": "1"}}}],
        "affinity": {
            "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [BY_INDEX]}
        },
        "topologySpreadConstraints": [
            {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"} | BY_INDEX
        ],
        "volumes": [
            {"name": "scratch", "ephemeral": {"volumeClaimTemplate": CLAIM}},
            {"name": "data", "gcePersistentDisk": {"pdName": "old"}},
        ],
    },
}


def pod(metadata=None, spec=None, **rest):
    manifest = copy.deepcopy(MANIFEST) | rest
    manifest["metadata"] |= metadata or {}
    manifest["spec"] |= spec or {}
    return Pod.parse(manifest)


def facts(pod):
    public = [each.name for each in fields(Pod) if not each.name.startswith("_")]
    return {name: getattr(pod, name) for name in (*public, "constraints", "annotations")}


@pytest.mark.parametrize("compacted", [False, True])
@pytest.mark.parametrize("labels", [None, {"index": "0"}])
@pytest.mark.parametrize("claims", [None, {"data": "data-db-0"}])
def test_a_replica_is_the_pod_that_its_manifest_parses_to(compacted, labels, claims):
    prototype = pod().compacted() if compacted else pod()
    replica = prototype.replica("db-0", labels, claims)
    assert facts(replica) == facts(Pod.parse(copy.deepcopy(replica.manifest)))
    assert (replica.key, replica.labels) == ("default/db-0", {"app": "db"} | (labels or {}))
    assert [claim.key for claim in replica.claims] == [
        "default/db-0-scratch",
        *["default/data-db-0"] * bool(claims),
    ]
    assert (facts(prototype), prototype.as_json()) == (facts(pod()), pod().as_json())


def test_only_replicas_of_one_prototype_are_alike():
    prototype = pod()
    first = prototype.replica("db-0")
    assert first.is_like(prototype.replica("db-1", {"index": "1"}))
    assert first.is_like(prototype)
    assert not first.is_like(prototype.replica("db-1", None, {"data": "data-db-1"}))
    assert not first.is_like(pod().replica("db-1"))
    assert not first.is_like(first.on("a"))
    assert not pod().is_like(pod())


def test_the_owner_is_the_reference_that_is_a_controller():
    other = {"apiVersion": "v1", "kind": "ConfigMap", "name": "notes", "uid": "2"}
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "db", "controller": True}
    owned = pod({"ownerReferences": [other, owner]}).compacted()
    assert (owned.owner, owned.controller) == (Owner("apps/v1", "ReplicaSet", "db", ""), owner)
    assert pod({"ownerReferences": [other]}).owner is None


@pytest.mark.parametrize(
    ("node", "status", "expected"),
    [
        ("a", None, False),
        ("a", {"phase": "Running"}, False),
        ("a", {"phase": "Pending"}, True),
        ("a", {"conditions": [{"type": "Ready", "status": "True"}]}, False),
        ("a", {"conditions": [{"type": "Ready", "status": "False"}]}, True),
        ("a", {"conditions": [{"type": "Ready", "status": "Unknown"}]}, True),
        ("", {"phase": "Pending"}, False),
    ],
)
def test_readiness_is_kept(node, status, expected):
    kept = pod(spec={"nodeName": node}, status=status).compacted()
    assert kept.is_unready is Pod(kept.manifest).is_unready is expected
