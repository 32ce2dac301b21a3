"""The marks by which other schedulers' users declare a gang, in one table."""

import re
from typing import Any, NamedTuple, TypeAlias

from moorage.sdk import ClusterView, Json, Kind, Pod, Refusal

FieldPath: TypeAlias = tuple[str, ...]

_LABELS, _ANNOTATIONS = ("metadata", "labels"), ("metadata", "annotations")
_OLDER, _KUEUE = "pod-group.scheduling.sigs.k8s.io", "kueue.x-k8s.io"

COSCHEDULING = Kind("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups", optional=True)
VOLCANO = Kind("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups", optional=True)
POD_GROUP = Kind("scheduling.k8s.io/v1beta1", "PodGroup", "podgroups", optional=True)
WORKLOAD = Kind("scheduling.k8s.io/v1alpha1", "Workload", "workloads", optional=True)


class Mark(NamedTuple):
    """One project's way to say that a pod is a member, and how many members are needed."""

    name: FieldPath
    """Where the pod has its group's name."""
    kind: Kind | None
    """That of the object of this name which describes the group. With None, the pod does."""
    minimum: FieldPath
    part: FieldPath = ()
    """If the object lists several groups in `spec.podGroups`, where the pod names its own."""


MARKS = (
    Mark((*_LABELS, "scheduling.x-k8s.io/pod-group"), COSCHEDULING, ("spec", "minMember")),
    Mark((*_LABELS, f"{_OLDER}/name"), None, (*_LABELS, f"{_OLDER}/min-available")),
    Mark((*_ANNOTATIONS, "scheduling.k8s.io/group-name"), VOLCANO, ("spec", "minMember")),
    Mark(
        (*_LABELS, f"{_KUEUE}/pod-group-name"),
        None,
        (*_ANNOTATIONS, f"{_KUEUE}/pod-group-total-count"),
    ),
    Mark(
        ("spec", "schedulingGroup", "podGroupName"),
        POD_GROUP,
        ("spec", "schedulingPolicy", "gang", "minCount"),
    ),
    Mark(
        ("spec", "workloadRef", "name"),
        WORKLOAD,
        ("policy", "gang", "minCount"),
        ("spec", "workloadRef", "podGroup"),
    ),
)
_REPLICA_KEY = ("spec", "workloadRef", "podGroupReplicaKey")


class Declared(NamedTuple):
    """What a pod's mark says of its gang."""

    minimum: int
    description: Json
    """The group's object, or else the pod."""
    lacks: str = ""
    """The field for the minimum, if the object has none and does not say that it needs none."""


def group_name(pod: Pod) -> str | None:
    """Return the name of a pod's gang, if it has a mark."""
    manifest = pod.manifest
    if not (mark := _mark_on(manifest)):
        return None
    paths = (mark.name, mark.part, _REPLICA_KEY) if mark.part else (mark.name,)
    return "/".join(filter(None, (text_at(manifest, path) for path in paths)))


def declared(cluster: ClusterView, pod: Pod) -> Declared | Refusal:
    """Read a member's mark and the object that it names, or say what is wrong with them."""
    description: Json | None = (manifest := pod.manifest)
    if not (mark := _mark_on(manifest)):
        return Declared(1, manifest)
    if mark.kind:
        description = cluster.get(mark.kind, f"{pod.namespace}/{text_at(manifest, mark.name)}")
        if description and mark.part:
            description = _listed_group(description, text_at(manifest, mark.part))
        if not description:
            what = "the group in its Workload" if mark.part else f"its {mark.kind.name}"
            return Refusal(f"{what} ({mark.kind.group}) does not exist, or Moorage may not read it")
    assert description
    minimum = value_at(description, mark.minimum)
    if mark.kind and minimum in (None, 0):  # Such a group's pods run in any number.
        policy = value_at(description, mark.minimum[:-2])
        is_meant = minimum == 0 or value_at(policy, ("basic",)) is not None
        return Declared(1, description, "" if is_meant else ".".join(mark.minimum))
    if not re.fullmatch("0*[1-9][0-9]{0,8}", str(minimum)):
        place = f"its {mark.kind.name}'s {mark.minimum[-1]}" if mark.kind else mark.minimum[-1]
        return Refusal(f"{place} must be set to a whole number, 1 or more")
    return Declared(int(str(minimum).lstrip("0")), description)


def value_at(document: Any, path: FieldPath) -> Any:
    """Return the value at a path of a document that nobody has validated, or None."""
    for field in path:
        if not isinstance(document, dict):
            return None
        document = document.get(field)
    return document


def text_at(document: Any, path: FieldPath) -> str:
    """Return the string at a path, or an empty one."""
    return value if isinstance(value := value_at(document, path), str) else ""


def list_at(document: Any, path: FieldPath) -> list[Any]:
    """Return the list at a path, or an empty one."""
    return value if isinstance(value := value_at(document, path), list) else []


def _mark_on(manifest: Json) -> Mark | None:
    return next((mark for mark in MARKS if text_at(manifest, mark.name)), None)


def _listed_group(workload: Json, name: str) -> Json | None:
    groups = list_at(workload, ("spec", "podGroups"))
    return next((each for each in groups if value_at(each, ("name",)) == name), None)
