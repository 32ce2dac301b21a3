"""What `kubectl apply` makes of the spec of a workload or a quota that exists already."""

from typing import Any

import orjson

from moorage.documents.faults import Json
from moorage.kube.compact import LAST_APPLIED, PRIVATE

APPLIED_FIELDS = "moorage.io/applied-fields"
"""An annotation in Moorage's state: which fields were last applied, without their values."""

# The lists whose entries are merged one by one, with the field that tells them apart.
_MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "volumes", "env", "claims"), "name"),
    **dict.fromkeys(("imagePullSecrets", "resourceClaims", "schedulingGates"), "name"),
    "ports": "containerPort",
    "volumeMounts": "mountPath",
    "volumeDevices": "devicePath",
    "topologySpreadConstraints": "topologyKey",
    "hostAliases": "ip",
}
_ONE_OF = ("strategy", "volumes")  # They keep only the fields that are applied.
_DEEPEST = 20


def applied_fields(metadata: Json) -> str | None:
    """Return the value for APPLIED_FIELDS, from the annotation that kubectl leaves."""
    try:
        spec = orjson.loads((metadata.get("annotations") or {})[LAST_APPLIED])["spec"]
    except (KeyError, TypeError, orjson.JSONDecodeError):
        return None
    return orjson.dumps(fields_of(spec)).decode()


def keep_applied_fields(manifest: Json, kept: Json) -> None:
    """Note in what the state keeps of an object which of its fields were last applied."""
    if fields := applied_fields(manifest.get("metadata") or {}):
        metadata = kept["metadata"]
        metadata["annotations"] = (metadata.get("annotations") or {}) | {APPLIED_FIELDS: fields}


def as_applied(manifest: Json) -> Json:
    """Return a manifest with the record of its fields that applying it leaves."""
    record = {APPLIED_FIELDS: orjson.dumps(fields_of(manifest.get("spec"))).decode()}
    metadata = manifest["metadata"]
    annotations = (metadata.get("annotations") or {}) | record
    return manifest | {"metadata": metadata | {"annotations": annotations}}


def last_applied(metadata: Json) -> Json | None:
    """Return the fields that were last applied to an object in the state, if that is known."""
    try:
        fields = orjson.loads((metadata.get("annotations") or {})[APPLIED_FIELDS])
    except (KeyError, orjson.JSONDecodeError):
        return None
    return fields if isinstance(fields, dict) else None


def fields_of(value: object, field: str = "", depth: int = 0) -> Json:
    """Return the names in a value as a tree, in which a merged list's entries go by their key."""
    if (field in PRIVATE and isinstance(value, dict)) or depth > _DEEPEST:
        return {}
    if isinstance(value, dict):
        return {name: fields_of(each, name, depth + 1) for name, each in value.items()}
    entries = _by_key(value, field) or {}
    return {key: fields_of(each, field, depth + 1) for key, each in entries.items()}


def merged(live: Any, applied: Any, before: object, field: str = "") -> Any:
    """Return `live` with what is applied, and less what was applied `before` and is no longer."""
    if isinstance(live, dict) and isinstance(applied, dict) and field not in PRIVATE:
        fields = _merged_entries(live, applied, before, None)
        return {k: v for k, v in fields.items() if field not in _ONE_OF or k in applied}
    old, new = _by_key(live, field), _by_key(applied, field)
    if old is None or new is None:
        return applied
    return list(_merged_entries(old, new, before, field).values())


def _merged_entries(live: Json, applied: Json, before: object, field: str | None) -> Json:
    earlier = before if isinstance(before, dict) else {}
    # An unchanged order must stay, or the template would seem new.
    is_in_order = [name for name in live if name in applied] == list(applied)
    result = {}
    for name in (live | applied) if is_in_order else (applied | live):
        if applied.get(name) is not None:
            result[name] = merged(live.get(name), applied[name], earlier.get(name), field or name)
        elif name not in applied and name not in earlier:
            result[name] = live[name]
    return result


def _by_key(value: object, field: str) -> Json | None:
    """Return a list's entries by their key, or None if it is replaced as a whole."""
    if not (isinstance(value, list) and (key := _MERGE_KEYS.get(field))):
        return None
    entries = {str(each.get(key)): each for each in value if isinstance(each, dict)}
    return entries if len(entries) == len(value) else None
