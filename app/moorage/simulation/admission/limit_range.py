"""LimitRanges: the defaults that they give containers, and the bounds that they set."""

from collections.abc import Iterable, Iterator, Sequence

from moorage.cluster.state import Cluster
from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.compact import as_json
from moorage.kube.quantity import written
from moorage.kube.resources import Thousandths, declared, declared_limits, of_whole_pod, thousandths
from moorage.simulation.admission.refused import Refused

_MOST_REASONS = 10


def items_in(namespace: str, cluster: Cluster) -> Sequence[Json]:
    """Return the entries of a namespace's LimitRanges, as the API server completes them."""
    return cluster.derived(kinds.LIMIT_RANGE, _by_namespace).get(namespace, ())


def with_defaults(spec: Json, items: Sequence[Json]) -> Json:
    """Return a pod's spec with the requests and limits that its containers leave out."""
    defaults: Json = {"requests": {}, "limits": {}}
    for item in reversed(items):
        if item["type"] == "Container":
            defaults["requests"] |= item["defaultRequest"]
            defaults["limits"] |= item["default"]
    if not defaults["requests"]:
        return spec

    def completed(container: Json) -> Json:
        own = container.get("resources") or {}
        parts = {part: given | (own.get(part) or {}) for part, given in defaults.items()}
        return container | {"resources": own | parts}

    fields = filter(spec.get, ("containers", "initContainers"))
    return spec | {field: list(map(completed, spec[field])) for field in fields}


def check_pod(spec: Json, items: Sequence[Json]) -> None:
    """Raise Refused if a pod or one of its containers is out of bounds."""
    if not items:
        return
    containers = (*spec["containers"], *(spec.get("initContainers") or ()))
    distinct = {as_json(each.get("resources")): each for each in containers}
    stated = {
        "Container": [(declared(each), declared_limits(each)) for each in distinct.values()],
        "Pod": [(of_whole_pod(spec, declared), of_whole_pod(spec, declared_limits))],
    }
    reasons: list[str] = []
    for item in items:
        for requests, limits in stated.get(item["type"], ()):
            reasons += _out_of_bounds(item, requests, limits)
    _refuse(reasons)


def check_claim(spec: Json, items: Sequence[Json]) -> None:
    """Raise Refused if a claim asks for too much or too little."""
    reasons: list[str] = []
    for item in items:
        if item["type"] == "PersistentVolumeClaim":
            reasons += _out_of_bounds(item, declared(spec), None)
    _refuse(reasons)


def _refuse(reasons: list[str]) -> None:
    if distinct := list(dict.fromkeys(reasons))[:_MOST_REASONS]:
        raise Refused(distinct[0] if len(distinct) == 1 else f"[{', '.join(distinct)}]")


def _out_of_bounds(item: Json, requests: Thousandths, limits: Thousandths | None) -> Iterator[str]:
    """`limits` is None for a claim, which is judged by its requests alone."""
    stated = (("request", requests), ("limit", limits or {}))
    for bound, sign, needed in (("min", -1, requests), ("max", 1, limits)):
        for name, edge in thousandths(item.get(bound)).items():
            rule = f"{bound}imum {name} usage per {item['type']} is {written(name, edge)}"
            if name not in (requests if needed is None else needed):
                yield f"{rule}.  No {'limit' if needed is limits else 'request'} is specified"
                continue
            for word, amounts in stated[::-sign]:
                if (amounts.get(name, edge) - edge) * sign > 0:
                    yield f"{rule}, but {word} is {written(name, amounts[name])}"
                    break
    if limits is None:
        return
    for name, ratio in thousandths(item.get("maxLimitRequestRatio")).items():
        rule = f"{name} max limit to request ratio per {item['type']} is {written('', ratio)}"
        if word := next((word for word, amounts in stated if not amounts.get(name)), ""):
            yield f"{rule}, but no {word} is specified or {word} is 0"
        elif limits[name] * 1000 > ratio * requests[name]:
            yield f"{rule}, but provided ratio is {limits[name] / requests[name]:f}"


def _by_namespace(ranges: Iterable[Json]) -> dict[str, list[Json]]:
    """Where two give a default, the API server takes either; here the first by name counts."""
    found: dict[str, list[Json]] = {}
    for each in sorted(ranges, key=kinds.LIMIT_RANGE.key):
        for item in (each.get("spec") or {}).get("limits") or ():
            limits = (item.get("max") or {}) | (item.get("default") or {})
            requests = (item.get("min") or {}) | limits | (item.get("defaultRequest") or {})
            completed = item | {"default": limits, "defaultRequest": requests}
            found.setdefault(each["metadata"]["namespace"], []).append(completed)
    return found
