"""The rules for the requests and limits of containers and of whole pods."""

from moorage.documents.faults import Fault, FieldPath, Json
from moorage.kube.names import is_extended_resource
from moorage.kube.quantity import milli, milli_of_scalar
from moorage.kube.resources import Thousandths, declared, is_pod_level, peak, thousandths
from moorage.kube.validation.field_errors import (
    Faults,
    forbidden,
    invalid_value,
    required,
    unsupported,
)
from moorage.kube.validation.formats import key_faults

_HUGE_PAGES = "hugepages-"
_OVERCOMMITTED = frozenset(("cpu", "memory", "ephemeral-storage"))
_NO_LIMIT = "Limit must be set for non overcommitable resources"


def needs_limit(fault: Fault) -> bool:
    """Whether a fault is only that an extended resource or hugepages were asked with no limit."""
    return fault.message == required((), _NO_LIMIT).message


def resource_faults(resources: Json, path: FieldPath) -> Faults:
    """Check the `resources` of a container or a pod."""
    requests, limits = resources.get("requests") or {}, resources.get("limits") or {}
    for name, asked in requests.items():
        if (limit := limits.get(name)) is None:
            if name not in _OVERCOMMITTED and _is_exact(name):
                yield required((*path, "limits", name), _NO_LIMIT)
            continue
        excess = milli_of_scalar(asked) - milli_of_scalar(limit)
        if excess > 0 or (excess and _is_exact(name)):
            relation = "equal to" if _is_exact(name) else "less than or equal to"
            why = f"must be {relation} {name} limit of {limit}"
            yield invalid_value((*path, "requests", name), str(asked), why)
    if _OVERCOMMITTED.issuperset(requests) and _OVERCOMMITTED.issuperset(limits):
        return
    named = requests | limits
    for name, quantity in named.items():
        at = (*path, "limits" if name in limits else "requests", name)
        yield from _amount_faults(name, quantity, at)
    if any(name.startswith(_HUGE_PAGES) for name in named) and not {"cpu", "memory"} & named.keys():
        yield forbidden(path, "HugePages require cpu or memory")


def pod_level_faults(spec: Json, path: FieldPath, *, is_pod: bool) -> Faults:
    """Check `spec.resources` against the containers'. Only a pod's are filled in beforehand."""
    resources, at = spec["resources"], (*path, "resources")
    requests, limits = resources.get("requests") or {}, resources.get("limits") or {}
    for field, amounts in (("requests", requests), ("limits", limits)):
        for name in amounts:
            if not is_pod_level(name):
                yield unsupported((*at, field, name), name, "cpu", _HUGE_PAGES, "memory")
    needed = peak(spec, _requested if is_pod else declared)
    if is_pod:
        requests = {r: _written(needed[r]) for r in ("cpu", "memory") if r in needed} | requests
    for fault in resource_faults({"requests": requests, "limits": limits}, at):
        # A pod's limit on hugepages is taken from its containers' if it has none.
        if not (is_pod and needs_limit(fault) and fault.path[-1] in needed):
            yield fault
    for name, asked in requests.items():
        if milli_of_scalar(asked) < needed.get(name, 0):
            why = "must be greater than or equal to aggregate container requests of "
            yield invalid_value((*at, "requests", name), str(asked), why + _written(needed[name]))
    most = thousandths(limits)
    for index, container in enumerate(spec["containers"]):
        for name, limit in ((container.get("resources") or {}).get("limits") or {}).items():
            if name in most and milli_of_scalar(limit) > most[name]:
                yield invalid_value(
                    (*path, "containers", index, "resources", "limits", name),
                    str(limit),
                    f"must be less than or equal to pod limits of {limits[name]}",
                )


def _is_exact(name: str) -> bool:
    """Whether a request for this resource must equal its limit."""
    return name.startswith(_HUGE_PAGES) or ("/" in name and "kubernetes.io/" not in name)


def _amount_faults(name: str, quantity: str | float, path: FieldPath) -> Faults:
    if faults := key_faults(name, path):
        yield from faults
    elif name.startswith(_HUGE_PAGES):
        if not _is_whole_pages(name, quantity):
            why = f"{quantity} is not positive integer multiple of {name}"
            yield invalid_value(path, str(quantity), why)
    elif "/" not in name:
        if name not in _OVERCOMMITTED:
            yield invalid_value(path, name, "must be a standard resource for containers")
    elif is_extended_resource(name):
        if milli_of_scalar(quantity) % 1000:
            yield invalid_value(path, str(quantity), "must be an integer")
    elif _is_exact(name):
        yield invalid_value(path, name, "doesn't follow extended resource name standard")


def _is_whole_pages(name: str, quantity: str | float) -> bool:
    try:
        page = milli(name.removeprefix(_HUGE_PAGES))
    except ValueError:
        return False
    whole_bytes = -(-milli_of_scalar(quantity) // 1000) * 1000
    return page > 0 and not page % 1000 and not whole_bytes % page


def _requested(container: Json) -> Thousandths:
    return thousandths((container.get("resources") or {}).get("limits")) | declared(container)


def _written(amount: int) -> str:
    """Write thousandths as a quantity, in the largest binary unit that keeps it whole."""
    if amount % 1000:
        return f"{amount}m"
    number, unit = min(amount // 1000, 2**63), ""
    for larger in ("Ki", "Mi", "Gi", "Ti"):
        if not number or number % 1024:
            break
        number, unit = number // 1024, larger
    return f"{number}{unit}"
