"""Slips in device objects. `tests/e2e` holds every row to a real kube-apiserver."""

# ruff: noqa: E501 - a row to a line reads best.

import pytest

from moorage.documents.faults import InvalidInput
from moorage.kube import kinds
from moorage.kube.manifests import parse_object
from tests.kube.refusal_cases import edited
from tests.plugins.devices.objects import (
    device_class,
    resource_claim,
    resource_slice,
    selectors,
    template,
    wanting,
)

CLAIM, CHOICE = resource_claim(), resource_claim([wanting(), wanting()])
SLICE, NUMA = resource_slice("a", 2), {"matchAttribute": "example.com/numa"}
DEVICES = "spec.devices"
REQUEST = f"{DEVICES}.requests.0"
EXACTLY, FIRST = f"{REQUEST}.exactly", f"{REQUEST}.firstAvailable.0"
CONFIG = [{"requests": ["r0"], "opaque": {"driver": "example.com", "parameters": {"count": 2}}}]

# Each has an object, an edit, and the end of the path with the start of the message, if refused.
CASES = {
    "a claim": (CLAIM, {}, None),
    "a template": (template(), {}, None),
    "a class": (device_class("true"), {}, None),
    "a slice": (SLICE, {}, None),
    "a driver's configuration": (CLAIM, {f"{DEVICES}.config": CONFIG}, None),
    "a constraint on an alternative": (CHOICE, {f"{DEVICES}.constraints": [NUMA | {"requests": ["r0/a1"]}]}, None),
    "a count beside exactly": (CLAIM, {f"{REQUEST}.count": 3}, "[0].count: does nothing here; it belongs in exactly"),
    "selectors beside exactly": (CLAIM, {f"{REQUEST}.selectors": selectors("false")}, "[0].selectors: does nothing"),
    "v1beta1's form in v1": (CLAIM, {EXACTLY: None, f"{REQUEST}.deviceClassName": "gpu"}, "deviceClassName: does nothing"),
    "constraints in a request": (CLAIM, {f"{REQUEST}.constraints": [NUMA]}, "constraints: does nothing here; it belongs in devices"),
    "constraints beside devices": (CLAIM, {"spec.constraints": [NUMA]}, "spec.constraints: does nothing"),
    "requests beside devices": (CLAIM, {"spec.requests": [{"name": "a"}]}, "spec.requests: does nothing here; it belongs in devices"),
    "a claim with two specs": (CLAIM, {"spec": template()["spec"]}, "spec.spec: does nothing"),
    "a template with one spec": (template(), {"spec": CLAIM["spec"]}, "spec.devices: does nothing"),
    "a class of 1.30": (CLAIM, {"spec": {"resourceClassName": "gpu"}}, "resourceClassName: was removed"),
    "both forms": (CHOICE, {EXACTLY: wanting()}, "requests[0]: may have exactly or firstAvailable"),
    "exactly in an alternative": (CHOICE, {f"{FIRST}.exactly": wanting()}, "[0].exactly: does nothing"),
    "admin access in an alternative": (CHOICE, {f"{FIRST}.adminAccess": True}, "adminAccess: does nothing"),
    "a count of all": (CLAIM, {f"{EXACTLY}.allocationMode": "All"}, "count: Invalid value: 1"),
    "a bare expression": (CLAIM, {f"{EXACTLY}.selectors": [{"expression": "true"}]}, "expression: does nothing here; it belongs in cel"),
    "bare amounts": (CLAIM, {f"{EXACTLY}.capacity": {"memory": "1Gi"}}, "capacity.requests: Required value"),
    "two requests of one name": (resource_claim(wanting(), wanting()), {f"{REQUEST}.name": "r1"}, '[1].name: Duplicate value: "r1"'),
    "two alternatives of one name": (CHOICE, {f"{FIRST}.name": "a1"}, '[1].name: Duplicate value: "a1"'),
    "a constraint on no request": (CLAIM, {f"{DEVICES}.constraints": [NUMA | {"requests": ["gpus"]}]}, 'requests[0]: Invalid value: "gpus"'),
    "a class's selectors beside its spec": (device_class(), {"selectors": selectors("false")}, "selectors: does nothing here; it belongs in spec"),
    "a slice for no node": (SLICE, {"spec.nodeName": None}, "spec: needs exactly one of nodeName"),
    "a slice for one node and all": (SLICE, {"spec.allNodes": True}, "spec: needs exactly one of"),
    "a slice for what is no node's name": (SLICE, {"spec.nodeName": "Node 1"}, 'nodeName: Invalid value: "Node 1"'),
    "two devices of one name": (SLICE, {"spec.devices.1.name": "gpu-0"}, '[1].name: Duplicate value: "gpu-0"'),
}  # fmt: skip


def refusal(manifest):
    try:
        parse_object(manifest, kinds.BUILT_IN)
    except InvalidInput as error:
        return str(error)
    return None


@pytest.mark.parametrize(("manifest", "edit", "words"), CASES.values(), ids=CASES)
def test_a_slip_is_refused_with_its_place_and_cause(manifest, edit, words):
    found = refusal(edited(manifest, edit))
    assert words in (found or "") if words else found is None


def test_v1beta1_has_no_exactly():
    flat = {"apiVersion": "resource.k8s.io/v1beta1", EXACTLY: None, f"{REQUEST}.count": 2}
    assert refusal(edited(CLAIM, flat | {f"{REQUEST}.deviceClassName": "gpu"})) is None


@pytest.mark.parametrize("field", ["spec", DEVICES, f"{DEVICES}.requests", EXACTLY])
def test_a_wrong_type_is_left_to_the_schema(field):
    assert "must be a" in refusal(edited(CLAIM, {field: "gpu"}))


def test_a_kind_in_full_width_letters_is_not_passed_over():
    wide = "".join(chr(ord(each) + 0xFEE0) for each in "DeviceClass")
    assert 'did you mean "DeviceClass"' in refusal(device_class() | {"kind": wide})
