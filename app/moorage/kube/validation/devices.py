"""The rules for device classes, slices, claims and claim templates that a person wrote.

A claim nests deeply, and a field at the wrong depth would ask for less than was meant.
"""

from collections.abc import Collection

from moorage.documents.faults import Fault, FieldPath, Json
from moorage.kube.validation.field_errors import (
    Faults,
    duplicate,
    entries,
    first_few,
    integer,
    invalid_value,
    part,
    required,
    text,
)
from moorage.kube.validation.formats import DNS_SUBDOMAIN

_EXACT = ("deviceClassName", "selectors", "allocationMode", "count", "tolerations", "capacity")
_CONSTRAINT = ("matchAttribute", "distinctAttribute")
_HOMES = {
    "devices": "a claim's spec, which in a template is spec.spec",
    **dict.fromkeys(("requests", "constraints"), "devices"),
    **dict.fromkeys(("exactly", "firstAvailable"), "an entry of devices.requests"),
    **dict.fromkeys(_EXACT, "exactly, or directly in an entry of firstAvailable"),
    "adminAccess": "exactly",
    **dict.fromkeys(_CONSTRAINT, "an entry of devices.constraints"),
    "cel": "an entry of selectors",
    "expression": "cel",
}
_CLASS_HOMES = _HOMES | dict.fromkeys(("selectors", "extendedResourceName"), "spec")
_REACHES = ("nodeName", "nodeSelector", "allNodes", "perDeviceNodeSelection")
# These have the fields of `exactly` beside a request's name.
_FLAT_VERSIONS = ("", "resource.k8s.io/v1alpha3", "resource.k8s.io/v1beta1")


def device_refusals(kind: str, manifest: Json) -> list[Fault]:
    """Return why `kubectl apply` would fail for an object. It need not have passed its schema."""
    if not isinstance(manifest.get("spec") or {}, dict):
        return []
    match kind:
        case "DeviceClass":
            return first_few(_class(manifest))
        case "ResourceSlice":
            return first_few(_slice(manifest))
        case "ResourceClaim" | "ResourceClaimTemplate":
            return first_few(_claim(manifest, is_template=kind != "ResourceClaim"))
    return []


def _class(manifest: Json) -> Faults:
    spec, path = part(manifest, "spec"), ("spec",)
    yield from _misplaced(manifest, (), homes=_CLASS_HOMES)
    yield from _misplaced(spec, path, ("selectors",))
    yield from _selectors(spec, path)


def _slice(manifest: Json) -> Faults:
    if (spec := part(manifest, "spec")) and sum(bool(spec.get(each)) for each in _REACHES) != 1:
        yield Fault(("spec",), f"needs exactly one of {', '.join(_REACHES)}")
    yield from DNS_SUBDOMAIN.check(spec, "nodeName", ("spec",))
    names = set[str]()
    for at, device in entries(spec, "devices", ("spec",)):
        yield from _new_name(device, at, names)


def _claim(manifest: Json, *, is_template: bool) -> Faults:
    path: FieldPath = ("spec",)
    spec = part(manifest, "spec")
    yield from _misplaced(manifest, ())
    if is_template:
        yield from _misplaced(spec, path)
        spec, path = part(spec, "spec"), (*path, "spec")
    elif "spec" in spec:
        yield Fault((*path, "spec"), "does nothing here; only a ResourceClaimTemplate has two")
    if "resourceClassName" in spec:
        why = "was removed in Kubernetes 1.31; name a deviceClassName in devices.requests"
        yield Fault((*path, "resourceClassName"), why)
    yield from _misplaced(spec, path, ("devices",))
    may_be_flat = text(manifest, "apiVersion") in _FLAT_VERSIONS
    yield from _devices(part(spec, "devices"), (*path, "devices"), may_be_flat=may_be_flat)


def _devices(devices: Json, path: FieldPath, *, may_be_flat: bool) -> Faults:
    yield from _misplaced(devices, path, ("requests", "constraints"))
    names = set[str]()
    for at, request in entries(devices, "requests", path):
        yield from _new_name(request, at, names)
        yield from _request(request, at, may_be_flat=may_be_flat)
        for place, alternative in entries(request, "firstAvailable", at):
            yield from _new_name(alternative, place, names, f"{text(request, 'name')}/")
            yield from _exact(alternative, place)
    for at, constraint in entries(devices, "constraints", path):
        yield from _misplaced(constraint, at, ("requests", *_CONSTRAINT))
        yield from _references(constraint, at, names)
    for at, config in entries(devices, "config", path):
        yield from _references(config, at, names)


def _references(holder: Json, path: FieldPath, names: set[str]) -> Faults:
    listed = holder.get("requests")
    for index, name in enumerate(listed if isinstance(listed, list) else ()):
        if isinstance(name, str) and name not in names:
            why = "must be the name of a request in the claim, or request/alternative"
            yield invalid_value((*path, "requests", index), name, why)


def _request(request: Json, path: FieldPath, *, may_be_flat: bool) -> Faults:
    forms = [each for each in ("exactly", "firstAvailable") if request.get(each)]
    if may_be_flat and not forms:
        yield from _exact(request, path, "adminAccess")
    elif misplaced := list(_misplaced(request, path, ("exactly", "firstAvailable"))):
        yield from misplaced
    elif len(forms) > 1:
        yield Fault(path, "may have exactly or firstAvailable, but not both")
    elif exactly := part(request, "exactly"):
        yield from _exact(exactly, (*path, "exactly"), "adminAccess")


def _exact(asked: Json, path: FieldPath, *also: str) -> Faults:
    yield from _misplaced(asked, path, (*_EXACT, *also))
    yield from _selectors(asked, path)
    if asked.get("allocationMode") == "All" and (count := integer(asked, "count")):
        why = "must not be specified when allocationMode is 'All'"
        yield invalid_value((*path, "count"), count, why)
    capacity = part(asked, "capacity")
    if capacity and "requests" not in capacity:
        yield required((*path, "capacity", "requests"), "the amounts belong in it")


def _selectors(holder: Json, path: FieldPath) -> Faults:
    for at, selector in entries(holder, "selectors", path):
        yield from _misplaced(selector, at, ("cel",))


def _new_name(entry: Json, path: FieldPath, names: set[str], prefix: str = "") -> Faults:
    if name := text(entry, "name"):
        if prefix + name in names:
            yield duplicate((*path, "name"), name)
        names.add(prefix + name)


def _misplaced(
    holder: Json, path: FieldPath, own: Collection[str] = (), homes: dict[str, str] = _HOMES
) -> Faults:
    """Any other unknown field passes, since a newer Kubernetes may have added it."""
    for field, home in homes.items():
        if holder.get(field) and field not in own:
            yield Fault((*path, field), f"does nothing here; it belongs in {home}")
