"""The rules for a pod, which are also those for a workload's template."""

from collections.abc import Iterable

from moorage.documents.faults import Fault, FieldPath, Json
from moorage.kube.validation.containers import container_faults, id_faults
from moorage.kube.validation.field_errors import (
    Faults,
    duplicate,
    entries,
    first_few,
    forbidden,
    integer,
    invalid_value,
    one_of,
    part,
    required,
    unsupported,
)
from moorage.kube.validation.formats import (
    DNS_LABEL,
    DNS_SUBDOMAIN,
    identity_faults,
    metadata_faults,
)
from moorage.kube.validation.resources import pod_level_faults
from moorage.kube.validation.scheduling import merged_selector_faults, scheduling_faults

_NAMES = {
    **dict.fromkeys(("hostname", "subdomain"), DNS_LABEL),
    **dict.fromkeys(
        ("nodeName", "priorityClassName", "runtimeClassName", "serviceAccountName"), DNS_SUBDOMAIN
    ),
}
_SETTINGS = frozenset((*_NAMES, "restartPolicy", "dnsPolicy", "activeDeadlineSeconds"))
_ACCESS_MODES = ("ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod")
# The usual ones. Any other field of a volume may be one that the API server drops.
_VOLUME_SOURCES = (
    "emptyDir", "hostPath", "secret", "nfs", "persistentVolumeClaim", "downwardAPI", "configMap",
    "projected", "csi", "ephemeral",
)  # fmt: skip


def pod_refusals(metadata: Json, spec: Json) -> list[Fault]:
    """Return why the API server would not create a pod, with paths from the pod's top.

    It validates after admission, so pass the spec with a LimitRange's defaults in it.
    """
    return first_few(_pod(metadata, spec))


def claim_refusals(spec: Json) -> list[Fault]:
    """Return why the API server would not create a PersistentVolumeClaim of this spec."""
    at, modes = ("spec", "accessModes"), spec.get("accessModes") or ()
    unknown = (unsupported(at, each, *_ACCESS_MODES) for each in modes if each not in _ACCESS_MODES)
    return first_few([*unknown, *one_of(spec, "volumeMode", ("spec",), "Block", "Filesystem")])


def _pod(metadata: Json, spec: Json) -> Faults:
    yield from identity_faults(metadata)
    yield from metadata_faults(metadata, ("metadata",))
    yield from spec_faults(spec, ("spec",), is_pod=True)
    if "affinity" in spec or "topologySpreadConstraints" in spec:
        yield from merged_selector_faults(spec, metadata.get("labels") or {})
    if spec.get("nodeName") and spec.get("schedulingGates"):
        why = "cannot be set until all schedulingGates have been cleared"
        yield forbidden(("spec", "nodeName"), why)


def spec_faults(
    spec: Json, path: FieldPath, *, is_pod: bool, claim_templates: Iterable[str] = ()
) -> Faults:
    """Check a pod's or a template's spec. A StatefulSet's claim templates count as volumes."""
    volumes = set[str]()
    if spec.get("volumes"):
        yield from _volumes(spec, path, volumes)
    volumes.update(claim_templates)
    yield from container_faults(spec, path, volumes, is_pod=is_pod)
    if spec.get("resources"):
        yield from pod_level_faults(spec, path, is_pod=is_pod)
    if spec.get("resourceClaims"):
        yield from _resource_claims(spec, path)
    if "securityContext" in spec:
        yield from id_faults(part(spec, "securityContext"), (*path, "securityContext"))
    yield from scheduling_faults(spec, path)
    if not _SETTINGS.isdisjoint(spec):
        yield from _settings(spec, path)


def _volumes(spec: Json, path: FieldPath, names: set[str]) -> Faults:
    for at, volume in entries(spec, "volumes", path):
        if name := volume.get("name"):
            yield from DNS_LABEL.check(volume, "name", at)
            if name in names:
                yield duplicate((*at, "name"), name)
            names.add(name)
        if len(volume) > 2:
            for extra in [each for each in _VOLUME_SOURCES if volume.get(each) is not None][1:]:
                yield forbidden((*at, extra), "may not specify more than 1 volume type")
        if (claim := volume.get("persistentVolumeClaim")) and not claim["claimName"]:
            yield required((*at, "persistentVolumeClaim", "claimName"))


def _resource_claims(spec: Json, path: FieldPath) -> Faults:
    names = set[str]()
    for at, claim in entries(spec, "resourceClaims", path):
        yield from DNS_LABEL.check(claim, "name", at)
        if claim["name"] in names:
            yield duplicate((*at, "name"), claim["name"])
        names.add(claim["name"])
        shared, own = claim.get("resourceClaimName"), claim.get("resourceClaimTemplateName")
        if shared and own:
            why = "at most one of `resourceClaimName` or `resourceClaimTemplateName`"
            yield invalid_value(at, None, f"{why} may be specified")
        elif not (shared or own):
            why = "must specify one of: `resourceClaimName`, `resourceClaimTemplateName`"
            yield invalid_value(
                at, None, why + ", with no `source` around it" * ("source" in claim)
            )


def _settings(spec: Json, path: FieldPath) -> Faults:
    for field, name_format in _NAMES.items():
        if field in spec:
            yield from name_format.check(spec, field, path)
    yield from one_of(spec, "restartPolicy", path, "Always", "OnFailure", "Never")
    policies = ("ClusterFirstWithHostNet", "ClusterFirst", "Default", "None")
    yield from one_of(spec, "dnsPolicy", path, *policies)
    if spec.get("dnsPolicy") == "None" and spec.get("dnsConfig") is None:
        yield required((*path, "dnsConfig"), "must provide `dnsConfig` when `dnsPolicy` is None")
    seconds = integer(spec, "activeDeadlineSeconds")
    if seconds is not None and not 0 < seconds < 2**31:
        why = f"must be between 1 and {2**31 - 1}, inclusive"
        yield invalid_value((*path, "activeDeadlineSeconds"), seconds, why)
