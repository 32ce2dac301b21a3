"""What the state keeps of a Deployment, a Job and the like, for what-ifs to read."""

from collections.abc import Callable
from typing import NamedTuple

import orjson

from moorage.documents.faults import InvalidInput, Json
from moorage.documents.validation import check
from moorage.kube import object_schema
from moorage.kube.apply import keep_applied_fields, last_applied
from moorage.kube.compact import packed
from moorage.kube.templates import fingerprint, redacted

_PACKED = "packed"  # Its value is bytes, which no manifest can hold.
_STATUS = ("succeeded", "failed", "updateRevision")


class StoredWorkload(NamedTuple):
    """A workload that exists, with a valid spec."""

    metadata: Json
    spec: Json
    """Its template has digests in place of what may be secret."""
    status: Json
    applied: Json | None
    """The fields that were last applied, if kubectl left a record of them."""

    @classmethod
    def of(cls, kept: Json | None, warn: Callable[[str], None]) -> "StoredWorkload | None":
        """Read an object of the state. None means that it does not say what its pods are."""
        if kept is None:
            return None
        summary = _read(kept)
        try:
            status = check(object_schema.StoredWorkload, summary)["status"]
        except InvalidInput as error:
            if "spec" in summary:
                name = kept["metadata"]["name"]
                warn(f"the state's workload {name} was passed over: {error.faults[0]}")
            return None
        return cls(kept["metadata"], summary["spec"], status, last_applied(kept["metadata"]))


def keep_workload(manifest: Json, kept: Json, *, whole: bool) -> None:
    """Add to what is kept of a workload. It is validated only when a what-if reads it."""
    keep_applied_fields(manifest, kept)
    if not whole:
        kept[_PACKED] = _summary(manifest)


def retired_revision(kept: Json) -> str | None:
    """Return the template's fingerprint, for a ReplicaSet that is only a Deployment's history."""
    return _read(kept).get("revision")


def _read(kept: Json) -> Json:
    text = kept.get(_PACKED)
    summary: Json = orjson.loads(text if isinstance(text, bytes) else _summary(kept))
    return summary


def _summary(manifest: Json) -> bytes:
    try:
        spec, status = manifest["spec"], manifest.get("status") or {}
        is_owned = bool((manifest.get("metadata") or {}).get("ownerReferences"))
        if is_owned and spec.get("replicas") == 0 and manifest.get("kind") == "ReplicaSet":
            # A Deployment keeps ten of these, so their templates would take much memory.
            return packed({"revision": fingerprint(spec["template"])})
        told = {field: status[field] for field in _STATUS if field in status}
        true = [c["type"] for c in status.get("conditions") or () if c["status"] == "True"]
        if ended := next((each for each in true if each in ("Complete", "Failed")), None):
            told["ended"] = ended
        return packed({"spec": spec | {"template": redacted(spec["template"])}, "status": told})
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        return b"{}"  # It was written for its selector.
