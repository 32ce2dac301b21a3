"""`kube.validation` against the dry run of a real kube-apiserver."""

import os
import random

from moorage.kube.validation import update_refusals
from tests.harness.controlplane import collection
from tests.kube import refusal_cases as cases
from tests.kube import test_device_refusals as devices

MIXTURES = int(os.environ.get("MOORAGE_MIXTURES", "300"))


def apply(plane, manifest, *, dry_run=True):
    """Create an object, or change one that exists. Return it as stored, or else the refusal."""
    version = manifest["apiVersion"]
    root = f"/{'apis' if '/' in version else 'api'}/{version}/namespaces/default"
    url, params = f"{root}/{manifest['kind'].lower()}s", {"dryRun": "All"} if dry_run else {}
    reply = plane.api.post(url, json=manifest, params=params)
    if reply.status_code == 409:
        headers = {"Content-Type": "application/merge-patch+json"}
        url += f"/{manifest['metadata']['name']}"
        reply = plane.api.patch(url, json=manifest, params=params, headers=headers)
    assert reply.status_code in (200, 201, 400, 422), reply.text
    return (reply.json(), None) if reply.is_success else (None, reply.json()["message"])


def differs(words, refusal):
    return words not in (refusal or "") if words else refusal is not None


def test_the_api_server_refuses_each_case_in_the_same_words(control_plane):
    answers = [(name, w, apply(control_plane, each)[1]) for name, each, w in cases.creations()]
    assert [each for each in answers if differs(*each[1:])] == []


def test_the_api_server_requires_each_omission(control_plane):
    for name, (kind, edit, field) in cases.OMISSIONS.items():
        refusal = apply(control_plane, cases.edited(cases.valid(kind), edit))[1]
        assert f"{field}: Required value" in (refusal or ""), name


def test_mixtures_are_refused_exactly_when_the_api_server_refuses_them(control_plane):
    rng, wrong, refused = random.Random(12), [], 0
    for manifest in (cases.mixture(rng) for _ in range(MIXTURES)):
        ours, (stored, refusal) = cases.refusals(manifest), apply(control_plane, manifest)
        refused += bool(refusal)
        # What was stored has the API server's defaults, as the objects in a dump have.
        if bool(ours) != bool(refusal) or (stored and cases.refusals(stored)):
            wrong.append((manifest, list(map(str, ours)), refusal))
    assert wrong == []
    assert MIXTURES / 10 < refused < MIXTURES * 0.9


def test_updates_are_refused_exactly_when_the_api_server_refuses_them(control_plane):
    wrong = []
    for number, (name, (kind, before, after, words)) in enumerate(cases.UPDATES.items()):
        old = cases.edited(cases.valid(kind), before | {"metadata.name": f"old-{number}"})
        stored, new = apply(control_plane, old, dry_run=False)[0], cases.edited(old, after)
        ours = "\n".join(map(str, update_refusals(stored, new))) or None
        if differs(words, ours) or differs(words, refusal := apply(control_plane, new)[1]):
            wrong.append((name, ours or refusal))
    assert wrong == []


def test_device_objects_are_refused_exactly_when_kubectl_would_fail(control_plane):
    params, wrong = {"dryRun": "All", "fieldValidation": "Strict"}, []
    for name, (manifest, edit, words) in devices.CASES.items():
        manifest = cases.edited(manifest, edit)
        reply = control_plane.api.post(collection(manifest), json=manifest, params=params)
        if reply.status_code not in ((400, 422) if words else (201,)):
            wrong.append((name, reply.text))
    assert wrong == []
