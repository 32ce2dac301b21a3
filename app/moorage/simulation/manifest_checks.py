"""The faults that make a pod or a workload bad input, beyond those of its schema."""

from itertools import filterfalse

from moorage.documents.faults import FieldPath, InvalidInput, Json, invalid, suggestion, within
from moorage.kube import limits
from moorage.kube.names import LONGEST_LABEL, is_counted_resource
from moorage.simulation.template import HASH_LENGTH

_LONGEST_STATEFUL_SET = LONGEST_LABEL - 1 - HASH_LENGTH  # Its pods' labels hold `name-revision`.


def check_workload_spec(spec: Json) -> None:
    """Refuse a valid workload's spec if it is past a limit, or has a name that cannot work."""
    with within("spec"):
        check_template(spec["template"], "template")
    claims = spec.get("volumeClaimTemplates") or []
    count = len(claims) + len(spec["template"]["spec"].get("volumes") or ())
    if count > limits.MAX_VOLUMES:
        raise limits.too_many(count, "volumes and claim templates", limits.MAX_VOLUMES, "spec")
    limits.check_selectors({"selector": spec.get("selector"), "claims": claims}, "spec")
    for index, claim in enumerate(claims):
        name = (claim.get("metadata") or {}).get("name")
        _check_volume_name(name, "spec", "volumeClaimTemplates", index, "metadata")


def check_template(template: Json, *path: str | int) -> None:
    """Refuse a valid pod or pod template that is past a limit, or has a name that cannot work."""
    with within(*path):
        limits.check_pod(template)
        _check_names(template["spec"], "spec")


def check_name_length(kind: str, name: str, spec: Json) -> None:
    """Refuse a workload's name that is too long for its pods' labels."""
    if kind == "StatefulSet" and len(name) > _LONGEST_STATEFUL_SET:
        raise too_long(_LONGEST_STATEFUL_SET, "its pods carry it and a hash in a label")
    if kind == "Job":
        longest = LONGEST_LABEL
        if spec.get("completionMode") == "Indexed":
            longest -= len(f"-{(spec.get('completions') or 1) - 1}")
        elif spec.get("manualSelector"):
            return
        if len(name) > longest:
            raise too_long(longest, "its pods carry it in a label or their hostname")


def too_long(longest: int, why: str) -> InvalidInput:
    """Return the error for an object's name that is too long."""
    return invalid(f"may have {longest} characters at most, since {why}", "metadata", "name")


def _check_volume_name(name: str | None, *path: str | int) -> None:
    """A claim is named after its volume, whose name the API server holds to a DNS label."""
    if len(name or "") > LONGEST_LABEL:
        raise invalid(f"may have {LONGEST_LABEL} characters at most", *path, "name")


def _check_names(spec: Json, *path: str) -> None:
    """Refuse the names in a pod's spec that the API server would, and that matter here."""
    for index, volume in enumerate(spec.get("volumes") or ()):
        if volume.get("ephemeral"):
            _check_volume_name(volume.get("name"), *path, "volumes", index)
    _check_resource_names(spec, path)
    for field in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(field) or ()):
            _check_resource_names(container, (*path, field, index))


def _check_resource_names(holder: Json, path: FieldPath) -> None:
    """Passing over `CPU: 4` would let any pod fit."""
    if not (resources := holder.get("resources")):
        return
    for part in ("requests", "limits"):
        for name in filterfalse(is_counted_resource, resources.get(part) or ()):
            if "/" not in name:
                remedy = suggestion(name, ("cpu", "memory", "ephemeral-storage"))
                message = f"is neither built in nor like example.com/gpu; {remedy}"
                raise invalid(message, *path, "resources", part, name)
