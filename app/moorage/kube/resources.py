"""How much of each resource a pod takes."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from moorage.documents.faults import Json
from moorage.kube.features import OLDEST, Features
from moorage.kube.names import is_counted_resource
from moorage.kube.quantity import amount, milli_of_scalar

Amounts: TypeAlias = Mapping[str, int]
"""By resource name: millicores for cpu, bytes or whole units for the rest."""

Thousandths: TypeAlias = dict[str, int]
_Adjustment: TypeAlias = Callable[[Thousandths], Thousandths]

# In thousandths: what scoring assumes of a container that names no request, so that
# best-effort pods do not all pile onto one node.
ASSUMED = {"cpu": 100, "memory": 200 * 2**20 * 1000}


def thousandths(resource_list: Json | None) -> Thousandths:
    """Return a valid resource list's quantities in thousandths, as a new dict."""
    amounts = {}
    if resource_list:
        for name, quantity in resource_list.items():
            amounts[name] = milli_of_scalar(quantity)
    return amounts


def is_sidecar(init_container: Json) -> bool:
    """Whether an init container keeps running beside the others."""
    return init_container.get("restartPolicy") == "Always"


def is_pod_level(resource: str) -> bool:
    """Whether a resource can be requested for a whole pod, in `spec.resources`."""
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def declared(container: Json) -> Thousandths:
    """Return the requests of a container, or of a whole pod's spec, in thousandths."""
    resources = container.get("resources")
    return thousandths(resources.get("requests")) if resources else {}


def declared_limits(container: Json) -> Thousandths:
    """Return the limits of a container, or of a whole pod's spec, in thousandths."""
    resources = container.get("resources")
    return thousandths(resources.get("limits")) if resources else {}


def of_whole_pod(spec: Json, stated: Callable[[Json], Thousandths]) -> Thousandths:
    """Return a pod's requests or limits without overhead: its own, or else its containers'."""
    return peak(spec, stated) | {name: n for name, n in stated(spec).items() if is_pod_level(name)}


def peak(spec: Json, requests_of: Callable[[Json], Thousandths] = declared) -> Thousandths:
    """Return, in thousandths, the most that the containers need at any one moment."""
    running: Thousandths = {}
    most: Thousandths = {}
    for container in spec.get("initContainers") or ():
        alongside = _plus(requests_of(container), running)
        most = _larger(most, alongside)
        if is_sidecar(container):
            running = alongside
    for container in spec["containers"]:
        running = _plus(requests_of(container), running) if running else requests_of(container)
    return _larger(running, most) if most else running


def pod_requests(
    spec: Json, status: Json, features: Features = OLDEST
) -> tuple[Amounts, Amounts, Amounts]:
    """Return the true requests, then cpu and memory as scored: on arrival, and once resident."""
    lacking = []

    def noting_gaps(requests: Thousandths) -> Thousandths:
        if "cpu" not in requests or "memory" not in requests:
            lacking.append(requests)
        return requests

    of_containers = _by_totals if features.resize_by_totals else _by_container
    requests = of_containers(spec, status, noting_gaps)
    whole_pod = _pod_level(spec, status, features) if spec.get("resources") else {}
    actual = _total(requests | whole_pod, spec)
    if not (lacking or whole_pod):
        return actual, actual, actual
    # kube-scheduler 1.34 scores an arriving pod by its containers alone. Once resident, its
    # pod-level requests count, and it is assumed to take only what nothing in it names.
    arriving = _total(of_containers(spec, status, ASSUMED.__or__), spec)
    return actual, arriving, (arriving | actual if whole_pod else arriving)


def is_resizing(spec: Json, status: Json) -> bool:
    """Whether a pod's status may hold other requests than its spec, which versions count apart."""
    if _is_infeasible(status):
        return True
    reports = _reports(status)
    for container in (*spec["containers"], *(spec.get("initContainers") or ())) if reports else ():
        stated = (container.get("resources") or {}).get("requests")
        for reported in _reported(reports.get(container.get("name")) or {}):
            if reported is not None and reported != stated:
                return True
    if status.get("resources") is None:
        return False
    total = peak(spec)
    return bool(spec.get("resources")) or _larger(_granted(status), total) != total


def _total(requests: Thousandths, spec: Json) -> dict[str, int]:
    if overhead := spec.get("overhead"):
        requests = _plus(requests, thousandths(overhead))
    return {name: amount(name, n) for name, n in requests.items() if is_counted_resource(name)}


def _by_container(spec: Json, status: Json, adjusted: _Adjustment) -> Thousandths:
    """While a resize is under way, a container takes the larger of its old and new requests."""
    reports = {n: each for n, each in _reports(status).items() if each.get("resources") is not None}
    if not reports:
        return peak(spec, lambda container: adjusted(declared(container)))
    for container in spec.get("initContainers") or ():
        if not is_sidecar(container):
            reports.pop(container.get("name"), None)
    infeasible = _is_infeasible(status)

    def requests_of(container: Json) -> Thousandths:
        if (report := reports.get(container.get("name"))) is None:
            return adjusted(declared(container))
        granted = _granted(report)
        return adjusted(granted if infeasible else _larger(granted, declared(container)))

    return peak(spec, requests_of)


def _by_totals(spec: Json, status: Json, adjusted: _Adjustment) -> Thousandths:
    """A resizing pod takes the largest of what it asks for, was allocated and has, each in all."""
    reports, infeasible = _reports(status), _is_infeasible(status)

    def allocated(container: Json) -> Thousandths:
        _, amounts = _reported(reports.get(container.get("name")) or {})
        return declared(container) if amounts is None and not infeasible else thousandths(amounts)

    def actual(container: Json) -> Thousandths:
        amounts, _ = _reported(reports.get(container.get("name")) or {})
        return allocated(container) if amounts is None else thousandths(amounts)

    def total(requests_of: Callable[[Json], Thousandths]) -> Thousandths:
        return peak(spec, lambda container: adjusted(requests_of(container)))

    if None in _reported(status):
        granted = _larger(total(allocated), total(actual))
    else:
        granted = _granted(status)
    return granted if infeasible else _larger(granted, total(declared))


def _pod_level(spec: Json, status: Json, features: Features) -> Thousandths:
    requests = {name: n for name, n in declared(spec).items() if is_pod_level(name)}
    if not (requests and features.pod_level_resize and status.get("resources") is not None):
        return requests
    taken = _granted(status) if _is_infeasible(status) else _larger(_granted(status), requests)
    if features.resize_by_totals:  # Then the status also speaks for what the spec does not name.
        return {name: n for name, n in taken.items() if is_pod_level(name)}
    return {name: taken.get(name, 0) for name in requests}


def _reports(status: Json) -> dict[str | None, Json]:
    reports = (status.get("containerStatuses") or []) + (status.get("initContainerStatuses") or [])
    return {each.get("name"): each for each in reports} if reports else {}


def _reported(report: Json) -> tuple[Json | None, Json | None]:
    """Return the requests that a container or a pod has, and those that it was allocated."""
    return (report.get("resources") or {}).get("requests"), report.get("allocatedResources")


def _granted(report: Json) -> Thousandths:
    return _larger(declared(report), thousandths(report.get("allocatedResources")))


def _is_infeasible(status: Json) -> bool:
    for each in status.get("conditions") or ():
        if each.get("type") == "PodResizePending" and each.get("reason") == "Infeasible":
            return True
    return False


def _plus(into: Thousandths, more: Amounts) -> Thousandths:
    for name, n in more.items():
        into[name] = into.get(name, 0) + n
    return into


def _larger(into: Thousandths, other: Amounts) -> Thousandths:
    for name, n in other.items():
        if n >= into.get(name, 0):
            into[name] = n
    return into
