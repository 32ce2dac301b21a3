"""The fields that the API server requires, and that Moorage can answer without."""

from moorage.documents.faults import Fault, FieldPath, Json
from moorage.kube.validation.field_errors import Faults, entries, first_few, part, required

_IN_ENTRIES = {"ports": "containerPort", "volumeMounts": "mountPath"}
_IN_VOLUMES = {"configMap": "name", "secret": "secretName", "hostPath": "path"}
_SELECTING = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")


def omissions(kind: str, spec: Json) -> list[Fault]:
    """Return what a valid Pod's or built-in workload's spec leaves out, with paths from its top.

    One with no image at all is a sketch of a pod's size, and is not held to any of this.
    """
    path: FieldPath = ("spec",)
    if kind == "CronJob":
        spec, path = spec["jobTemplate"]["spec"], (*path, "jobTemplate", "spec")
    pod, at = (
        (spec, path) if kind == "Pod" else (spec["template"]["spec"], (*path, "template", "spec"))
    )
    if not any(each.get("image") for each in pod["containers"]):
        return []
    return first_few([*_of_workload(kind, spec, path), *_of_pod(pod, at)])


def claim_omissions(claim: Json, path: FieldPath = ()) -> Faults:
    """Yield what a PersistentVolumeClaim, or a template of one, leaves out."""
    spec, at = part(claim, "spec"), (*path, "spec")
    yield from _absent(spec, at, "accessModes")
    yield from _absent(
        part(part(spec, "resources"), "requests"), (*at, "resources", "requests"), "storage"
    )


def _of_workload(kind: str, spec: Json, path: FieldPath) -> Faults:
    if kind in _SELECTING:
        yield from _absent(spec, path, "selector")
    elif kind in ("Job", "CronJob"):
        yield from _absent(spec["template"]["spec"], (*path, "template", "spec"), "restartPolicy")
    for at, claim in entries(spec, "volumeClaimTemplates", path):
        yield from claim_omissions(claim, at)


def _of_pod(spec: Json, path: FieldPath) -> Faults:
    for at, container in (
        *entries(spec, "containers", path),
        *entries(spec, "initContainers", path),
    ):
        yield from _absent(container, at, "name", "image")
        for field, needed in _IN_ENTRIES.items():
            for within, entry in entries(container, field, at):
                yield from _absent(entry, within, needed)
        for within, variable in entries(container, "env", at):
            for source in ("secretKeyRef", "configMapKeyRef"):
                if reference := part(part(variable, "valueFrom"), source):
                    yield from _absent(reference, (*within, "valueFrom", source), "key")
    for at, volume in entries(spec, "volumes", path):
        for source, needed in _IN_VOLUMES.items():
            if isinstance(volume.get(source), dict):
                yield from _absent(volume[source], (*at, source), needed)
        if template := part(part(volume, "ephemeral"), "volumeClaimTemplate"):
            yield from claim_omissions(template, (*at, "ephemeral", "volumeClaimTemplate"))


def _absent(holder: Json, path: FieldPath, *fields: str) -> Faults:
    return (required((*path, field)) for field in fields if not holder.get(field))
