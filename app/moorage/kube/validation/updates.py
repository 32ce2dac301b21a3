"""The fields of a workload, or of another object, that cannot change once it exists.

The stored object has the API server's defaults, and may be trimmed; the applied one has neither.
So within a field only what both of them state is compared.
"""

from functools import reduce

from moorage.documents.faults import Fault, Json
from moorage.kube.quantity import milli
from moorage.kube.selectors import Selector
from moorage.kube.validation.field_errors import entries, forbidden, invalid_value, part

_DEFAULTS = {"podManagementPolicy": "OrderedReady", "completionMode": "NonIndexed"}
_QUANTITIES = frozenset(("requests", "limits", "overhead", "sizeLimit", "divisor"))
_NO_DEFAULT = ("serviceName", "volumeClaimTemplates")
_FIXED_IN_STATEFUL_SET = (*_NO_DEFAULT, "podManagementPolicy")
_FIXED_IN_OBJECT: dict[str, tuple[tuple[str, ...], ...]] = {
    "PriorityClass": (("value",), ("preemptionPolicy",)),
    "StorageClass": (("provisioner",), ("volumeBindingMode",)),
    "PersistentVolumeClaim": tuple(
        ("spec", field) for field in ("accessModes", "storageClassName", "volumeMode", "volumeName")
    ),
}
_REQUEST_DEFAULTS = (("allocationMode", "ExactCount"), ("count", 1), ("operator", "Equal"))
_STATEFUL_SET_RULE = (
    "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', "
    "'updateStrategy', 'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and "
    "'minReadySeconds' are forbidden"
)


def update_refusals(old: Json, new: Json) -> list[Fault]:
    """Return why the API server would not let a stored workload become `new`."""
    before, after = _DEFAULTS | part(old, "spec"), part(new, "spec")
    match new["kind"]:
        case "Deployment" | "ReplicaSet" | "DaemonSet":
            changed = ["selector"] if _selects_otherwise(before, after) else []
        case "StatefulSet":
            changed = [f for f in _FIXED_IN_STATEFUL_SET if _differs(before.get(f), after.get(f))]
            changed += [f for f in _NO_DEFAULT if bool(before.get(f)) != bool(after.get(f))]
            changed += ["selector"] if _selects_otherwise(before, after) else []
            return [forbidden(("spec", field), _STATEFUL_SET_RULE) for field in changed]
        case "Job":
            changed = _changed_in_job(before, after)
        case _:
            changed = []
    return [invalid_value(("spec", field), None, "field is immutable") for field in changed]


def object_update_refusals(old: Json, new: Json) -> list[Fault]:
    """Like `update_refusals`, for an object that makes no pods."""
    changed = [
        path
        for path in _FIXED_IN_OBJECT.get(new["kind"], ())
        if _differs(*(reduce(part, path[:-1], each).get(path[-1]) for each in (old, new)))
    ]
    is_claim = new["kind"] in ("ResourceClaim", "ResourceClaimTemplate")
    if is_claim and _asked_by(old) != _asked_by(new):
        changed.append(("spec",))
    return [invalid_value(path, None, "field is immutable") for path in changed]


def is_changed_by(old: Json, new: Json) -> bool:
    """Whether an object that is sent again states something other than the stored one does."""
    return _differs(old, new | {"metadata": None, "apiVersion": None})


def _asked_by(claim: Json) -> object:
    """Here a field that only one side states matters, so both are stripped of their defaults."""
    spec = part(claim, "spec")
    devices = part(part(spec, "spec") or spec, "devices")
    requests = [
        each | part(each, "exactly") | {"exactly": None}
        for _, each in entries(devices, "requests", ())
    ]
    return _plain({"requests": requests, "constraints": devices.get("constraints")})


def _plain(value: object) -> object:
    if isinstance(value, list):
        return list(map(_plain, value))
    if not isinstance(value, dict):
        return value
    if amounts := part(part(value, "capacity"), "requests"):
        value = value | {"capacity": {name: milli(each) for name, each in amounts.items()}}
    stated = (pair for pair in value.items() if pair[1] and pair not in _REQUEST_DEFAULTS)
    return {field: _plain(each) for field, each in stated}


def _selects_otherwise(before: Json, after: Json) -> bool:
    old, new = before.get("selector"), after.get("selector")
    return bool(old and new) and Selector.parse(old) != Selector.parse(new)


def _changed_in_job(before: Json, after: Json) -> list[str]:
    fixed = ["completionMode"]
    if before.get("completionMode") != "Indexed":  # An indexed Job can be resized.
        fixed.append("completions")
    if not before.get("suspend"):  # A suspended Job's pods can be steered, and later resized.
        fixed.append("template")
    return [field for field in fixed if _differs(before.get(field), after.get(field))]


def _differs(old: object, new: object, *, is_quantity: bool = False) -> bool:
    """Whether two values disagree in something that both state."""
    if old in (None, "") or new in (None, ""):
        return False
    if isinstance(old, dict) and isinstance(new, dict):
        return any(
            _differs(old.get(key), value, is_quantity=is_quantity or key in _QUANTITIES)
            for key, value in new.items()
            if key != "status"
        )
    if isinstance(old, list) and isinstance(new, list):
        return len(old) != len(new) or any(map(_differs, old, new))
    if is_quantity:
        try:
            return milli(old) != milli(new)
        except ValueError:
            return False
    return old != new and new != 0  # The API server replaces some zeros with its defaults.
