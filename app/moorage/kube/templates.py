"""Pod templates: when two are the same, and how one is kept without its secrets."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

import orjson

from moorage.documents.faults import Json
from moorage.kube.compact import PRIVATE, as_json, without
from moorage.kube.quantity import milli

REVISION_LABELS = ("pod-template-hash", "controller-revision-hash", "rollouts-pod-template-hash")

_DIGEST = "moorage.io/digest"
_CONTAINERS = ("containers", "initContainers")
# What the API server fills in, by the field that it lies in and its own name.
_DEFAULTS: dict[tuple[str, str], object] = {
    ("spec", "restartPolicy"): "Always",
    ("spec", "terminationGracePeriodSeconds"): 30,
    ("spec", "dnsPolicy"): "ClusterFirst",
    ("spec", "schedulerName"): "default-scheduler",
    ("spec", "volumeMode"): "Filesystem",
    ("ports", "protocol"): "TCP",
    ("httpGet", "scheme"): "HTTP",
    ("httpGet", "path"): "/",
    ("fieldRef", "apiVersion"): "v1",
    ("resourceFieldRef", "divisor"): "0",
    ("serviceAccountToken", "expirationSeconds"): 3600,
    **{(each, "terminationMessagePath"): "/dev/termination-log" for each in _CONTAINERS},
    **{(each, "terminationMessagePolicy"): "File" for each in _CONTAINERS},
    **{(each, "defaultMode"): 420 for each in ("configMap", "secret", "downwardAPI", "projected")},
    **{
        (f"{probe}Probe", field): value
        for probe in ("liveness", "readiness", "startup")
        for field, value in (
            ("timeoutSeconds", 1),
            ("periodSeconds", 10),
            ("successThreshold", 1),
            ("failureThreshold", 3),
            ("initialDelaySeconds", 0),
        )
    },
}
_QUANTITIES = ("requests", "limits", "overhead")
_STRINGS = ("labels", "annotations", "nodeSelector", "matchLabels")
_EMPTY_MATTERS = ("labelSelector", "namespaceSelector", "selector")
_FALSE_IS_DEFAULT = ("hostNetwork", "hostPID", "hostIPC", "readOnly", "stdin", "tty")
_STEERING = ("nodeSelector", "affinity", "topologySpreadConstraints", "runtimeClassName")


def digest(value: object) -> str:
    """Return a SHA-256 of a value that does not depend on the order of its keys."""
    return hashlib.sha256(as_json(value, orjson.OPT_SORT_KEYS)).hexdigest()


def redacted(template: Json) -> Json:
    """Return a template with digests in place of its environment, commands and probes."""
    return _with_containers(template, _redacted_container)


def without_digests(template: Json) -> Json:
    """Return a template less the fields that `redacted` replaced, so that pods can be made."""
    return _with_containers(template, _without_digests)


def fingerprint(template: Json) -> str:
    """Return what two templates share if a controller would take them for one revision."""
    metadata = template.get("metadata") or {}
    labels = without(metadata.get("labels") or {}, frozenset(REVISION_LABELS))
    marks = {"labels": labels, "annotations": metadata.get("annotations")}
    return digest(canonical({"metadata": marks, "spec": redacted(template)["spec"]}))


def is_made_from(pod: Json, template: Json) -> bool:
    """Whether a stored pod has all that a template says, as far as the state keeps it.

    The pod may have more, since admission adds to it.
    """
    asked = canonical(_with_containers(template, lambda each: without(each, PRIVATE)))
    has, spec, metadata = canonical(pod), asked["spec"], asked.get("metadata") or {}
    owners = [each.get("kind") for each in pod["metadata"].get("ownerReferences") or ()]
    if "DaemonSet" in owners:  # Its pods' node affinity names one node, whatever it was.
        for each in (spec, has["spec"]):
            each["affinity"] = without(each.get("affinity", {}), frozenset(["nodeAffinity"]))
    dropped = [field for field in _STEERING if has["spec"].get(field) and not spec.get(field)]
    if dropped and (dropped != ["nodeSelector"] or "runtimeClassName" not in spec):
        return False
    marks = {field: metadata.get(field, {}) for field in ("labels", "annotations")}
    return _contains(has["metadata"], marks) and _contains(has["spec"], spec)


def canonical(value: Any, field: str = "") -> Any:
    """Return a value without defaults and empty fields, and with its quantities as numbers."""
    if isinstance(value, list):
        return [canonical(each, field) for each in value]
    if not isinstance(value, dict) or field in _STRINGS:
        return value
    if field in _QUANTITIES:
        return {name: _number(quantity) for name, quantity in value.items()}
    return dict(_telling_fields(value, field))


def _telling_fields(fields: Json, parent: str) -> Iterator[tuple[str, Any]]:
    for name, given in fields.items():
        value = canonical(given, name)
        if name == "serviceAccount":  # The API server copies either name to the other.
            name, value = "serviceAccountName", fields.get("serviceAccountName") or value
        is_default = (
            value in (None, "", [])
            or (value == {} and name not in _EMPTY_MATTERS)
            or (value is False and name in _FALSE_IS_DEFAULT)
            or value == _DEFAULTS.get((parent, name))
            or (name == "imagePullPolicy" and value == _pull_policy(str(fields.get("image"))))
        )
        if not is_default:
            yield name, value


def _number(quantity: object) -> object:
    try:
        return str(milli(quantity))  # As text, since JSON's integers have 64 bits.
    except ValueError:
        return quantity


def _pull_policy(image: str) -> str:
    name, _, pinned = image.partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    return "Always" if tag == "latest" or not (tag or pinned) else "IfNotPresent"


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(part, dict):
        whole = whole if isinstance(whole, dict) else {}
        return all(_contains(whole.get(name), value) for name, value in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        if not isinstance(part[0] if part else None, dict):
            return whole == part
        return all(any(_contains(one, each) for one in whole) for each in part)
    return bool(whole == part)


def _with_containers(template: Json, change: Callable[[Json], Json]) -> Json:
    spec = dict(template["spec"])
    for field in _CONTAINERS:
        if containers := spec.get(field):
            spec[field] = list(map(change, containers))
    return template | {"spec": spec}


def _redacted_container(container: Json) -> Json:
    kept = dict(container)
    for field in PRIVATE.intersection(container):
        if field == "env" and isinstance(entries := container[field], list):
            # Each by itself, since `kubectl apply` leaves those that it does not name.
            kept[field] = [
                _digested(each, field) | {"name": each.get("name")}
                for each in entries
                if isinstance(each, dict)
            ]
        elif container[field]:
            kept[field] = _digested(container[field], field)
    return kept


def _digested(value: Any, field: str) -> Json:
    return value if _is_digest(value) else {_DIGEST: digest(canonical(value, field))[:16]}


def _is_digest(value: object) -> bool:
    return isinstance(value, dict) and _DIGEST in value


def _without_digests(container: Json) -> Json:
    kept = {name: value for name, value in container.items() if not _is_digest(value)}
    if isinstance(kept.get("env"), list):
        kept["env"] = [each for each in kept["env"] if not _is_digest(each)]
    return kept
