"""The API server's refusals. `tests/e2e/test_validation.py` holds the cases to a real one."""

import random

import pytest

from moorage.kube.validation import needs_limit, omissions, update_refusals
from tests.kube import refusal_cases as cases
from tests.kube.refusal_cases import GPU, amounts, edited, first, refusals, valid


def assert_refused(faults, words):
    if words:
        assert words in "\n".join(fault.message for fault in faults)
    else:
        assert faults == []


@pytest.mark.parametrize("name", cases.IN_ANY_TEMPLATE)
def test_a_template_is_judged_alike_in_every_kind(name):
    edit, words = cases.IN_ANY_TEMPLATE[name]
    for kind, at in cases.TEMPLATE_AT.items():
        faults = refusals(edited(valid(kind), edit, at))
        assert_refused(faults, words)
        assert all(fault.field.startswith(at) for fault in faults)


@pytest.mark.parametrize("name", cases.BY_KIND)
def test_a_kinds_own_rules(name):
    kind, edit, words = cases.BY_KIND[name]
    assert_refused(refusals(edited(valid(kind), edit)), words)


@pytest.mark.parametrize("name", cases.UPDATES)
def test_updates(name):
    kind, before, after, words = cases.UPDATES[name]
    old = edited(valid(kind), before)
    assert_refused(update_refusals(old, edited(old, after)), words)


def test_a_fault_names_the_very_field():
    edit = amounts({"cpu": 1, "memory": "2Gi"}, {"cpu": 1, "memory": "1Gi"})
    (fault,) = refusals(edited(valid("Deployment"), edit, "spec.template."))
    assert fault.field == "spec.template.spec.containers[0].resources.requests.memory"


@pytest.mark.parametrize("kind", [kind for kind in cases.API_VERSIONS if kind != "Pod"])
def test_a_sketch_is_not_refused(kind):
    bare = {"metadata": None, "spec.containers": [{}, {}], "spec.restartPolicy": None}
    sketch = edited(valid(kind), {"spec.selector": None, "spec.schedule": None})
    assert refusals(edited(sketch, bare, cases.TEMPLATE_AT[kind])) == []


def test_only_a_missing_limit_needs_a_limit():
    edit = amounts({GPU: 1, "example.com/nic": 1, "cpu": 2}, {"example.com/nic": 2, "cpu": 1})
    faults = refusals(edited(valid("Pod"), edit))
    assert [(fault.path[-1], needs_limit(fault)) for fault in faults] == [
        (GPU, True), ("example.com/nic", False), ("cpu", False),
    ]  # fmt: skip


def test_a_variables_value_is_never_quoted():
    env = [{"name": "PIN", "value": 4711}, {"name": "B", "value": "4711", "valueFrom": {"a": 1}}]
    faults = refusals(edited(valid("Pod"), first(env=env)))
    assert len(faults) == 2
    assert "4711" not in str(faults)


def test_a_flood_of_faults_is_cut_short():
    assert len(refusals(edited(valid("Pod"), first(env=[{}] * 100_000)))) == 20


def test_a_field_that_no_schema_checked_may_hold_anything():
    in_container = ("env", "volumeMounts", "volumeDevices", "livenessProbe", "securityContext")
    in_pod = ("restartPolicy", "dnsPolicy", "hostname", "activeDeadlineSeconds", "subdomain")
    in_workload = ("strategy", "updateStrategy", "minReadySeconds", "schedule", "completionMode")
    keys = ("name", "type", "rollingUpdate", "maxSurge", "maxUnavailable", "value", "mountPath")
    rng, refused = random.Random(7), 0

    def junk(depth=0):
        if depth > 2 or rng.random() < 0.3:
            return rng.choice([0, -1, 1.5, True, "", "x", "0%", [], {}])
        inner = {key: junk(depth + 1) for key in rng.sample(keys, 3)}
        return rng.choice([inner, [inner, junk(depth + 1)]])

    for _ in range(500):
        kind = rng.choice(list(cases.API_VERSIONS))
        edit = first(**{rng.choice(in_container): junk()}) | {f"spec.{rng.choice(in_pod)}": junk()}
        manifest = edited(valid(kind), edit, cases.TEMPLATE_AT[kind])
        manifest["spec"][rng.choice(in_workload)] = junk()
        refused += bool(refusals(manifest) + update_refusals(valid(kind), manifest))
    assert 0 < refused < 500


@pytest.mark.parametrize(("kind", "edit", "field"), cases.OMISSIONS.values(), ids=cases.OMISSIONS)
def test_an_omission_is_named_and_not_refused(kind, edit, field):
    manifest = edited(valid(kind), edit)
    assert list(map(str, omissions(kind, manifest["spec"]))) == [f"{field}: Required value"]
    assert refusals(manifest) == []


def test_no_manifest_that_the_api_server_takes_has_an_omission():
    taken = [manifest for _, manifest, words in cases.creations() if not words]
    assert len(taken) > 100
    assert [fault for each in taken for fault in omissions(each["kind"], each["spec"])] == []
