"""How large an object from a caller may be.

A decision runs on the event loop, and its cost grows with each of these counts. They are not
for objects that exist already: a pod left out of the state would free room that is taken.
"""

from moorage.documents.faults import InvalidInput, Json, invalid
from moorage.kube.affinity import PREFERRED, REQUIRED
from moorage.kube.compact import as_json

MAX_OBJECT_BYTES = 3 * 2**20  # As in the API server. It bounds whatever is not counted below.
MAX_LABELS = 2_000
MAX_CONTAINERS = 500
MAX_RESOURCES = 50
MAX_HOST_PORTS = 1_000
MAX_VOLUMES = 500
MAX_TOLERATIONS = 200
MAX_SPREAD_CONSTRAINTS = 32
MAX_AFFINITY_TERMS = 50
MAX_GATES = MAX_RESOURCE_CLAIMS = 200
MAX_MONITORS = 500
MAX_TERMS = MAX_REQUIREMENTS = 500
MAX_LABEL_KEYS = 64
MAX_SELECTOR_VALUES = 10_000
MAX_TAINTS = 50
MAX_NODE_RESOURCES = 1_000

# A spread constraint has three fields at least.
_FEWEST_VALUES = min(MAX_RESOURCES, MAX_AFFINITY_TERMS, MAX_LABEL_KEYS, 3 * MAX_SPREAD_CONSTRAINTS)
_POD_LISTS = (
    ("volumes", MAX_VOLUMES),
    ("tolerations", MAX_TOLERATIONS),
    ("topologySpreadConstraints", MAX_SPREAD_CONSTRAINTS),
    ("schedulingGates", MAX_GATES),
    ("resourceClaims", MAX_RESOURCE_CLAIMS),
)
_SELECTING = ("nodeSelector", "affinity", "topologySpreadConstraints")
_BY_KEY = frozenset(("nodeSelector", "matchLabels", "matchLabelKeys", "mismatchLabelKeys"))
_EXPRESSIONS = frozenset(("matchExpressions", "matchFields", "matchLabelExpressions"))
_TERMS = frozenset(("nodeSelectorTerms", PREFERRED))
# Their keys are the user's own words, not field names.
_NOT_SELECTING = frozenset(("metadata", "resources", "capacity", "status"))


def check_size(manifest: object) -> None:
    """Refuse an object that is too long as JSON. Call it first, to bound the validation too."""
    if (size := len(as_json(manifest))) > MAX_OBJECT_BYTES:
        raise invalid(f"has {size:,} bytes as JSON; the limit is {MAX_OBJECT_BYTES // 2**20} MiB")


def check_pod(pod: Json) -> None:
    """Refuse a valid pod, or pod template, that has too many of something."""
    _check_labels(pod)
    spec = pod["spec"]
    if _is_small(spec):
        return
    for field, most in _POD_LISTS:
        if field in spec and (count := len(spec[field] or ())) > most:
            raise too_many(count, "entries", most, "spec", field)
    _check_containers(spec)
    if affinity := spec.get("affinity"):
        _check_affinity_terms(affinity)
    if volumes := spec.get("volumes"):
        _check_volumes(volumes)
    if not spec.keys().isdisjoint(_SELECTING):
        check_selectors({field: spec.get(field) for field in _SELECTING}, "spec")


def check_node(node: Json) -> None:
    """Refuse a valid node that has too many of something."""
    _check_labels(node)
    if (count := len((node.get("spec") or {}).get("taints") or ())) > MAX_TAINTS:
        raise too_many(count, "entries", MAX_TAINTS, "spec", "taints")
    for field in ("allocatable", "capacity"):
        if (count := len((node.get("status") or {}).get(field) or ())) > MAX_NODE_RESOURCES:
            raise too_many(count, "resources", MAX_NODE_RESOURCES, "status", field)


def check_selectors(fields: Json, *path: str) -> None:
    """Refuse validated fields whose selectors, at any depth, together ask too much."""
    if _is_small(fields):
        return
    keys: list[str] = []
    terms = values = 0
    waiting = [fields]
    for part in waiting:
        for name, item in part.items():
            if not item:
                continue
            if name in _BY_KEY:
                keys += item
            elif name in _EXPRESSIONS:
                for expression in item:
                    keys.append(expression["key"])
                    values += len(expression.get("values") or ())
            elif name == "topologyKey":
                keys.append(item)
            elif name == "namespaces":
                values += len(item)
            elif type(item) is dict and name not in _NOT_SELECTING:
                waiting.append(item)
            elif type(item) is list and type(item[0]) is dict:
                waiting += item
                terms += len(item) * (name in _TERMS)
    if terms > MAX_TERMS:
        raise too_many(terms, "selector terms", MAX_TERMS, *path)
    if len(keys) > MAX_REQUIREMENTS:
        raise too_many(len(keys), "selector requirements", MAX_REQUIREMENTS, *path)
    if (count := len(set(keys))) > MAX_LABEL_KEYS:  # Each is looked up on every node.
        raise too_many(count, "different label keys in selectors", MAX_LABEL_KEYS, *path)
    if values > MAX_SELECTOR_VALUES:
        raise too_many(values, "selector values", MAX_SELECTOR_VALUES, *path)


def too_many(count: int, what: str, most: int, *path: str) -> InvalidInput:
    """Return the error for a count that is past its limit."""
    return invalid(f"has {count:,} {what}; the limit is {most:,}", *path)


def _is_small(fields: Json) -> bool:
    """Whether there are too few values to reach any limit, which spares most pods the counting."""
    return as_json(fields).count(b",") < _FEWEST_VALUES - 1


def _check_labels(manifest: Json) -> None:
    if (count := len((manifest.get("metadata") or {}).get("labels") or ())) > MAX_LABELS:
        raise too_many(count, "entries", MAX_LABELS, "metadata", "labels")


def _check_containers(spec: Json) -> None:
    containers = [*spec["containers"], *(spec.get("initContainers") or ())]
    if len(containers) > MAX_CONTAINERS:
        raise too_many(len(containers), "containers", MAX_CONTAINERS, "spec")
    names, host_ports = set(spec.get("overhead") or ()), 0
    for holder in (spec, *containers):
        if resources := holder.get("resources"):
            names.update(resources.get("requests") or (), resources.get("limits") or ())
    for container in containers:
        for port in container.get("ports") or ():
            host_ports += bool(port.get("hostPort") or spec.get("hostNetwork"))
    if len(names) > MAX_RESOURCES:
        raise too_many(len(names), "different resources", MAX_RESOURCES, "spec")
    if host_ports > MAX_HOST_PORTS:
        raise too_many(host_ports, "host ports", MAX_HOST_PORTS, "spec")


def _check_volumes(volumes: list[Json]) -> None:
    monitors, claims = 0, []
    for volume in volumes:
        if rbd := volume.get("rbd"):  # Each monitor makes it a disk of its own.
            monitors += len(rbd.get("monitors") or ())
        if ephemeral := volume.get("ephemeral"):
            claims.append(ephemeral)
    if monitors > MAX_MONITORS:
        raise too_many(monitors, "rbd monitors", MAX_MONITORS, "spec", "volumes")
    if claims:
        check_selectors({"claims": claims}, "spec", "volumes")


def _check_affinity_terms(affinity: Json) -> None:
    sections = [affinity.get("podAffinity") or {}, affinity.get("podAntiAffinity") or {}]
    count = sum(len(each.get(part) or ()) for each in sections for part in (REQUIRED, PREFERRED))
    if count > MAX_AFFINITY_TERMS:
        raise too_many(count, "pod affinity terms", MAX_AFFINITY_TERMS, "spec", "affinity")
