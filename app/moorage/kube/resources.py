"""How much of each resource a pod takes."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from moorage.documents.faults import Json
from moorage.kube.names import is_counted_resource
from moorage.kube.quantity import amount, milli_of_scalar

Amounts: TypeAlias = Mapping[str, int]
"""By resource name: millicores for cpu, bytes or whole units for the rest."""

Thousandths: TypeAlias = dict[str, int]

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


def pod_requests(spec: Json, status: Json) -> tuple[Amounts, Amounts, Amounts]:
    """Return the true requests, then cpu and memory as scored: on arrival, and once resident."""
    requests_of, lacking = _resizing(spec, status), []

    def noting_gaps(container: Json) -> Thousandths:
        requests = requests_of(container)
        if "cpu" not in requests or "memory" not in requests:
            lacking.append(container)
        return requests

    requests, whole_pod = peak(spec, noting_gaps), {}
    if spec.get("resources"):
        whole_pod = {name: n for name, n in declared(spec).items() if is_pod_level(name)}
    actual = _total(requests | whole_pod, spec)
    if not (lacking or whole_pod):
        return actual, actual, actual
    # kube-scheduler 1.34 scores an arriving pod by its containers alone. Once resident, its
    # pod-level requests count, and it is assumed to take only what nothing in it names.
    arriving = _total(peak(spec, lambda container: ASSUMED | requests_of(container)), spec)
    return actual, arriving, (arriving | actual if whole_pod else arriving)


def _total(requests: Thousandths, spec: Json) -> dict[str, int]:
    if overhead := spec.get("overhead"):
        requests = _plus(requests, thousandths(overhead))
    return {name: amount(name, n) for name, n in requests.items() if is_counted_resource(name)}


def _resizing(spec: Json, status: Json) -> Callable[[Json], Thousandths]:
    """While a resize is under way, a container takes the larger of its old and new requests."""
    reports = (status.get("containerStatuses") or []) + (status.get("initContainerStatuses") or [])
    if not reports:
        return declared
    by_name = {each.get("name"): each for each in reports if each.get("resources") is not None}
    if not by_name:
        return declared
    for container in spec.get("initContainers") or ():
        if not is_sidecar(container):
            by_name.pop(container.get("name"), None)
    infeasible = any(
        each.get("type") == "PodResizePending" and each.get("reason") == "Infeasible"
        for each in status.get("conditions") or ()
    )

    def requests_of(container: Json) -> Thousandths:
        if (report := by_name.get(container.get("name"))) is None:
            return declared(container)
        granted = _larger(declared(report), thousandths(report.get("allocatedResources")))
        return granted if infeasible else _larger(granted, declared(container))

    return requests_of


def _plus(into: Thousandths, more: Amounts) -> Thousandths:
    for name, n in more.items():
        into[name] = into.get(name, 0) + n
    return into


def _larger(into: Thousandths, other: Amounts) -> Thousandths:
    for name, n in other.items():
        if n >= into.get(name, 0):
            into[name] = n
    return into
