"""Claims and other objects that are sent again with other content, or are missing."""

import pytest

from tests.plugins.devices.objects import (
    OWN,
    gpu_nodes,
    owner,
    resource_claim,
    sharer,
    template,
    wanting,
)
from tests.simulation.scenes import ask, quota
from tests.support import Service, node, pod

CHANGES = [wanting(2), wanting(1, "true"), wanting("All"), [wanting()]]
FORMS = pytest.mark.parametrize(("claim", "user"), [(template, owner), (resource_claim, sharer)])


def commit(service, *manifests):
    return service.http.post("/v1/placements", json={"pods": manifests, "commit": True})


@FORMS
@pytest.mark.parametrize("changed", CHANGES)
async def test_a_what_if_refuses_a_changed_spec(claim, user, changed):
    answer = await ask([*gpu_nodes(a=4), claim()], claim(changed), user())
    assert not answer.fits
    assert "is invalid: spec: Invalid value: field is immutable" in answer.message


@FORMS
async def test_the_same_spec_without_its_defaults_is_no_change(claim, user):
    stored = claim(wanting(allocationMode="ExactCount", tolerations=[{"operator": "Equal"}]))
    sent = claim({"deviceClassName": "gpu", "tolerations": [{}]})
    assert (await ask([*gpu_nodes(a=4), stored], sent, user())).fits


@FORMS
async def test_a_commit_with_a_changed_spec_is_a_conflict(claim, user):
    service = Service(gpu_nodes(a=4))
    for name in ("first", "second"):
        assert (await commit(service, claim(), user(name))).json()["warnings"] == []
    reply = await commit(service, claim(wanting(8)), user("third"))
    assert reply.status_code == 409
    assert "send it under another name" in reply.json()["detail"]
    assert not service.cluster.pod("default/third")


async def test_a_commit_says_that_it_used_the_stored_quota():
    service = Service([node("a"), quota({"pods": "5"})])
    [warning] = (await commit(service, quota({"pods": "9"}), pod())).json()["warnings"]
    assert warning.startswith("ResourceQuota default/team is stored with other content")


@pytest.mark.parametrize(
    ("version", "kind", "before", "after"),
    [
        ("scheduling.k8s.io/v1", "PriorityClass", {"value": 1}, {"value": 2}),
        ("storage.k8s.io/v1", "StorageClass", {"provisioner": "a"}, {"provisioner": "b"}),
        ("v1", "PersistentVolumeClaim", *({"spec": {"storageClassName": each}} for each in "ab")),
    ],
)
async def test_other_kinds_have_immutable_fields_too(version, kind, before, after):
    head = {"apiVersion": version, "kind": kind, "metadata": {"name": "it"}}
    assert (await ask([node("a"), head | before], head | before, pod())).fits
    answer = await ask([node("a"), head | before], head | after, pod())
    assert (answer.fits, "field is immutable" in answer.message) == (False, True)


@pytest.mark.parametrize("field", ["constraints", "config"])
async def test_a_claim_cannot_refer_to_a_request_that_it_lacks(field):
    claim = resource_claim()
    claim["spec"]["devices"][field] = [{"requests": ["r0", "other"]}]
    reply = await commit(Service(gpu_nodes(a=1)), claim, sharer())
    assert reply.status_code == 422
    assert f'spec.devices.{field}[0].requests[1]: Invalid value: "other"' in reply.json()["detail"]


@pytest.mark.parametrize(("spec", "warns"), [(OWN, True), ({}, False)])
async def test_a_dump_without_the_claims_of_its_pods_is_warned_of(spec, warns):
    answer = await ask([*gpu_nodes(a=1), template(), pod("old", on="a", **spec)], owner())
    assert ("such as default/old count as free" in answer.warnings) == warns


@pytest.mark.parametrize(("effect", "warns"), [("NoExecute", True), ("NoSchedule", False)])
async def test_a_rule_that_would_evict_is_warned_of(effect, warns):
    rule = {"apiVersion": "resource.k8s.io/v1", "kind": "DeviceTaintRule"}
    spec = {"deviceSelector": {}, "taint": {"key": "example.com/hot", "effect": effect}}
    answer = await ask(gpu_nodes(a=1), rule | {"metadata": {"name": "hot"}, "spec": spec}, pod())
    assert ("DeviceTaintRule hot causes" in answer.warnings) == warns
