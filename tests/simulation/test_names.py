"""The names and labels that a workload's pods and claims get."""

import json
import random

import pytest

from moorage.documents.faults import InvalidInput
from moorage.documents.source import Source
from moorage.kube import kinds
from moorage.kube.kinds import BUILT_IN
from moorage.kube.names import is_label_value
from moorage.kube.pod import Pod
from moorage.placement.requests import read_placements
from tests.support import pod, pods_made

CLAIM = {"spec": {"resources": {"requests": {"storage": "1Gi"}}}}


def named(kind, name, field="name", volumes=(), **spec):
    template = pod(labels={"app": "web"}, volumes=list(volumes))
    return {
        "apiVersion": "batch/v1" if kind == "Job" else "apps/v1",
        "kind": kind,
        "metadata": {field: name},
        "spec": {
            "selector": {"matchLabels": {"app": "web"}},
            "template": {"metadata": {"labels": {"app": "web"}}, "spec": template["spec"]},
            **spec,
        },
    }


def scratch(name):
    return {"name": name, "ephemeral": {"volumeClaimTemplate": CLAIM}}


def made(*manifests):
    return pods_made(read_placements(Source(json.dumps(manifests).encode()), BUILT_IN))


def names_of(*manifests):
    return [each.name for each, _ in made(*manifests)]


def test_a_name_is_cut_only_once_it_no_longer_fits():
    *first, last = names_of(named("Deployment", "a" * 251, replicas=11))
    assert first == [f"{'a' * 251}-{ordinal}" for ordinal in range(10)]
    assert (len(last), last[:40], last[-3:]) == (63, "a" * 40, "-10")


def test_cut_names_stay_apart_and_repeat():
    twins = [named("Deployment", "a" * 252 + end, replicas=2) for end in "xy"]
    assert len(set(names_of(*twins))) == 4
    assert names_of(*twins) == names_of(*twins)


def test_whatever_is_accepted_can_be_loaded_again():
    rng, accepted = random.Random(1), 0
    for _ in range(300):
        name = ("ab." * 100)[: rng.choice([3, 46, 51, 57, 62, 200, 245, 250, 252])] + "z"
        field = rng.choice(["name", "generateName"])
        name = name[:-2] + "a-" if field == "generateName" else name
        volumes = [scratch("v" * rng.choice([1, 63, 200]))] * rng.randrange(2)
        kind = rng.choice(["Pod", "Deployment", "ReplicaSet", "StatefulSet", "Job"])
        claims = [CLAIM | {"metadata": {"name": "c" * rng.choice([1, 63, 253])}}]
        stateful = {"volumeClaimTemplates": claims, "ordinals": {"start": 2**31 - 1}}
        manifest = named(kind, name, field, volumes, **stateful if kind == "StatefulSet" else {})
        if kind == "Pod":
            manifest = pod(volumes=volumes) | {"metadata": {field: name}}
        try:
            ((one, its_claims),) = made(manifest)
        except InvalidInput as error:
            assert "characters at most" in str(error)
            continue
        accepted += 1
        assert Pod.parse(json.loads(one.as_json())).name == one.name
        assert ".-" not in one.name
        assert all(map(is_label_value, one.labels.values()))
        keys = {kinds.CLAIM.key(kinds.CLAIM.parse(each)) for each in its_claims}
        assert keys == {each.key for each in one.claims}
    assert accepted > 100


@pytest.mark.parametrize(
    ("manifest", "longest"),
    [
        (named("StatefulSet", "a" * 53), 52),
        (named("Job", "a" * 64), 63),
        (named("Job", "a" * 62, completionMode="Indexed", completions=2), 61),
        (pod("a" * 250, volumes=[scratch("data")]), 248),
    ],
)
def test_a_name_that_a_cluster_cannot_run_is_refused(manifest, longest):
    with pytest.raises(InvalidInput, match=f"metadata.name: may have {longest} characters at most"):
        made(manifest)


def test_a_pods_defaulted_request_can_be_loaded_again():
    manifest = pod(cpu="7E", resources={"limits": {"cpu": "1"}})
    manifest["spec"]["containers"] *= 2
    ((one, _),) = made(manifest)
    assert Pod.parse(json.loads(one.as_json())).requests == one.requests == {"cpu": 2**63 - 1}
