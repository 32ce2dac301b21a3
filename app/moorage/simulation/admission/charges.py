"""What an object counts for in a ResourceQuota, and which scopes it falls under."""

from collections import Counter
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple

from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.affinity import PREFERRED, REQUIRED
from moorage.kube.kinds import Kind
from moorage.kube.resources import Thousandths, declared, declared_limits, of_whole_pod, thousandths
from moorage.kube.services import exposing_fields
from moorage.kube.volumes import storage_class_name

ONE = 1000
OF_DEVICE_CLASS = ".deviceclass.resource.k8s.io/devices"
_ALL_DEVICES = 32

_COMPUTE = ("cpu", "memory")
_STANDARD = (*_COMPUTE, "ephemeral-storage")
_COUNTED_BY_PLAIN_NAME = (kinds.CLAIM, kinds.SERVICE, kinds.REPLICATION_CONTROLLER)
_NONE: Mapping[str, str] = MappingProxyType({})


class Charge(NamedTuple):
    """One object, as a quota sees it."""

    amounts: Thousandths
    """By the names that a quota's `hard` may have."""
    scopes: Mapping[str, str] = _NONE
    """The scopes that can apply to its kind, each with its value; an empty one does not hold."""
    unspecified: Mapping[str, str] = _NONE
    """By name, the containers that leave out what they must state if a quota bounds it."""

    def is_within(self, quota_spec: Json) -> bool:
        """Whether a quota's scopes all hold for the object."""
        tests = [
            {"scopeName": name, "operator": "Exists"} for name in quota_spec.get("scopes") or ()
        ]
        tests += (quota_spec.get("scopeSelector") or {}).get("matchExpressions") or ()
        return all(map(self._passes, tests))

    def _passes(self, test: Json) -> bool:
        if (value := self.scopes.get(test["scopeName"])) is None:
            return False
        holds = value in (test.get("values") or ()) if "In" in test["operator"] else bool(value)
        return holds == (test["operator"] in ("In", "Exists"))


def pod_charge(spec: Json) -> Charge:
    """Return the charge of a pod that has been admitted."""
    requests, limits = of_whole_pod(spec, declared), of_whole_pod(spec, declared_limits)
    is_best_effort = not any(amounts.get(r) for amounts in (requests, limits) for r in _COMPUTE)
    for name, extra in thousandths(spec.get("overhead")).items():
        requests[name] = requests.get(name, 0) + extra
        if limits.get(name):
            limits[name] += extra
    amounts = {"pods": ONE, "count/pods": ONE}
    for name, amount in requests.items():
        amounts[f"requests.{name}"] = amount
        if name in _STANDARD or name.startswith("hugepages-"):
            amounts[name] = amount
    amounts |= {f"limits.{name}": limits[name] for name in _STANDARD if name in limits}
    has_deadline = spec.get("activeDeadlineSeconds") is not None
    holding = {
        "BestEffort": is_best_effort,
        "NotBestEffort": not is_best_effort,
        "Terminating": has_deadline,
        "NotTerminating": not has_deadline,
        "CrossNamespacePodAffinity": any(map(_crosses_namespaces, _affinity_terms(spec))),
    }
    scopes = {name: "yes" * holds for name, holds in holding.items()}
    scopes["PriorityClass"] = spec.get("priorityClassName") or ""
    return Charge(amounts, scopes, _unspecified(spec))


def object_charge(kind: Kind, manifest: Json) -> Charge:
    """Return the charge of any other object."""
    amounts = {f"count/{kind.resource}": ONE}
    if any(kind.resource == each.resource for each in _COUNTED_BY_PLAIN_NAME):
        amounts[kind.resource] = ONE
    if kind.resource == kinds.RESOURCE_CLAIM.resource:
        return Charge(amounts | _devices(manifest["spec"]))
    if kind.resource == kinds.SERVICE.resource:
        return Charge(amounts | _exposure(exposing_fields(manifest)))
    if kind.resource != kinds.CLAIM.resource:
        return Charge(amounts)
    spec = manifest["spec"]
    storage = {kind.resource: ONE, "requests.storage": declared(spec).get("storage", 0)}
    if of_class := storage_class_name(manifest):
        amounts |= {f"{of_class}.storageclass.storage.k8s.io/{k}": n for k, n in storage.items()}
    scopes = {"VolumeAttributesClass": spec.get("volumeAttributesClassName") or ""}
    return Charge(amounts | storage, scopes)


def _exposure(spec: Json) -> Thousandths:
    """A load balancer gets a node port for each port too, unless it asks for only some."""
    ports, is_balanced = spec.get("ports", ()), spec.get("type") == "LoadBalancer"
    if is_balanced and not spec["allocateLoadBalancerNodePorts"]:
        ports = [each for each in ports if each]
    return {"services.loadbalancers": ONE * is_balanced, "services.nodeports": ONE * len(ports)}


def _devices(spec: Json) -> Thousandths:
    """A request counts the most that it could get of each class."""
    total = Counter[str]()
    for request in (spec.get("devices") or {}).get("requests") or ():
        most = Counter[str]()
        for each in request.get("firstAvailable") or [request.get("exactly") or request]:
            count = _ALL_DEVICES if each.get("allocationMode") == "All" else each.get("count") or 1
            most |= Counter({f"{each.get('deviceClassName')}{OF_DEVICE_CLASS}": count * ONE})
        total += most
    return dict(total)


def _unspecified(spec: Json) -> dict[str, str]:
    if declared(spec) or declared_limits(spec):  # The pod as a whole states them.
        return {}
    containers = (*spec["containers"], *(spec.get("initContainers") or ()))
    found = {}
    for prefix, stated in (("", declared), ("requests.", declared), ("limits.", declared_limits)):
        for resource in _COMPUTE:
            if names := [
                each.get("name") or "?" for each in containers if resource not in stated(each)
            ]:
                found[prefix + resource] = ",".join(sorted(names))
    return found


def _affinity_terms(spec: Json) -> Iterator[Json]:
    for field in ("podAffinity", "podAntiAffinity"):
        section = (spec.get("affinity") or {}).get(field) or {}
        yield from section.get(REQUIRED) or ()
        yield from (each["podAffinityTerm"] for each in section.get(PREFERRED) or ())


def _crosses_namespaces(term: Json) -> bool:
    return bool(term.get("namespaces")) or term.get("namespaceSelector") is not None
