"""The pods and workloads that a request brings, validated."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from moorage.documents.faults import Fault, Json, invalid, within
from moorage.documents.validation import check
from moorage.kube import limits, object_schema, schema
from moorage.kube.defaults import default_pod
from moorage.kube.names import LONGEST_LABEL
from moorage.kube.operators import OperatorKind
from moorage.kube.pod import is_finished
from moorage.kube.validation import omissions, pod_refusals, workload_refusals
from moorage.simulation.manifest_checks import (
    check_name_length,
    check_template,
    check_workload_spec,
    too_long,
)
from moorage.simulation.template import Ref, Template, job_labels, longest_pod_name, revision_hash

_RANDOM = 5  # What the API server adds to a generateName.
_SCHEMAS = {
    "ReplicationController": object_schema.ReplicationController,
    "CronJob": object_schema.CronJob,
}


class Copies(NamedTuple):
    """The pods that one template of a workload stands for, if none of them runs yet."""

    template: Template
    ordinals: range | None
    """They are `name-0`, `name-1` and so on. None is for a bare pod."""
    spec: Json
    """What a controller would work from."""
    group: str = ""
    """Which of an operator's templates it is."""

    @property
    def size(self) -> int:
        """How many pods they are."""
        return 1 if self.ordinals is None else len(self.ordinals)

    @property
    def first_name(self) -> str | None:
        """The name of the first, even if there are none. None stands for a bare pod's own."""
        return None if self.ordinals is None else self.template.name_for(self.ordinals.start)

    def names(self) -> Iterable[str | None]:
        """Return their names. None stands for a bare pod's own."""
        return [None] if self.ordinals is None else map(self.template.name_for, self.ordinals)


@dataclass(slots=True, eq=False)
class Workload:
    """A bare pod, or an object that makes pods, as a caller sent it."""

    ref: Ref
    manifest: Json
    copies: list[Copies] = field(default_factory=list)
    is_named: bool = True
    refusals: list[Fault] = field(default_factory=list)
    """What the API server's validation has against it."""
    omissions: list[Fault] = field(default_factory=list)
    """What that requires of it, and Moorage can do without."""
    unknown: str = ""
    """Why Moorage cannot tell what its pods are."""
    operator: OperatorKind | None = None
    """Its kind, if the operators' table has it."""

    @property
    def is_pod(self) -> bool:
        """Whether it is a bare pod."""
        return self.ref.kind == "Pod" and not self.ref.is_custom

    @property
    def is_daemon_set(self) -> bool:
        """Whether its pods are counted by the nodes, and not by its `copies`."""
        return self.ref.kind == "DaemonSet" and not self.ref.is_custom

    @property
    def pod_refusals(self) -> list[Fault] | None:
        """A bare pod's refusals. A template's pods have yet to be validated."""
        return self.refusals if self.is_pod else None

    @classmethod
    def of_pod(cls, manifest: Json, name: str) -> "Workload":
        """Validate a Pod. `name` serves if it has none."""
        limits.check_size(manifest)
        check_template(check(schema.Pod, manifest, typed=True))
        is_named = bool((manifest.get("metadata") or {}).get("name"))
        longest = longest_pod_name(manifest["spec"])
        default_pod(manifest, name, longest)
        metadata, spec = manifest["metadata"], manifest["spec"]
        if len(metadata["name"]) > longest:
            raise too_long(longest, "its ephemeral volume's claim is named after it")
        if is_finished(manifest):  # A pod that is created starts anew, whatever its status says.
            del manifest["status"]
        ref = Ref("Pod", metadata["namespace"], metadata["name"])
        copies = [Copies(Template(manifest), None, spec)]
        return cls(
            ref, manifest, copies, is_named, pod_refusals(metadata, spec), omissions("Pod", spec)
        )

    @classmethod
    def of_built_in(cls, manifest: Json) -> "Workload":
        """Validate one of Kubernetes' own kinds of workload."""
        limits.check_size(manifest)
        kind = manifest["kind"]
        known = check(_SCHEMAS.get(kind, object_schema.Workload), manifest, typed=True)["spec"]
        workload, spec = cls._named(manifest), manifest["spec"]
        is_suspended = kind in ("Job", "CronJob") and spec.get("suspend")
        if kind == "CronJob":
            known, spec = known["jobTemplate"]["spec"], spec["jobTemplate"]["spec"]
            spec = spec | {"suspend": is_suspended or spec.get("suspend")}
        with within(*(("spec", "jobTemplate") if kind == "CronJob" else ())):
            check_workload_spec(known)
        ref, revision = workload.ref, revision_hash(spec)
        name = ref.name
        if not workload.is_named:
            name = name[: LONGEST_LABEL - _RANDOM] + revision[:_RANDOM]
        check_name_length(kind, name, spec)
        labels = {
            "Deployment": {"pod-template-hash": revision},
            "StatefulSet": {"controller-revision-hash": f"{name}-{revision}"},
            "Job": job_labels(name),
        }
        first = (spec.get("ordinals") or {}).get("start") or 0
        ordinals = range(first, first + _count(kind, spec))
        workload.copies = [Copies(Template.of(ref, spec, labels.get(kind, {})), ordinals, spec)]
        workload.refusals = workload_refusals(manifest)
        workload.omissions = omissions(kind, manifest["spec"])
        return workload

    @classmethod
    def of_operator(cls, manifest: Json, kind: OperatorKind) -> "Workload":
        """Validate an object of a kind that the operators' table knows."""
        workload = cls.of_custom(manifest)
        workload.operator, strategy = kind, kind.strategy(manifest)
        for group in kind.groups(manifest):
            with within(*group.path):
                check_template(check(object_schema.PodTemplate, group.template, typed=True))
            spec = {"template": group.template, "replicas": group.count, "strategy": strategy}
            name = "-".join(filter(None, (workload.ref.name, group.name)))
            owner = {f: manifest.get(f) for f in ("apiVersion", "kind")}
            template = Template.of(
                workload.ref._replace(name=name), spec, {}, owner | {"name": workload.ref.name}
            )
            workload.copies.append(Copies(template, range(group.count), spec, group.name))
        if gap := kind.first_gap(manifest):
            workload.unknown = f"Moorage cannot tell whether it fits: {gap}"
        elif not workload.copies:
            workload.unknown = "it has no pod template"
        return workload

    @classmethod
    def of_custom(cls, manifest: Json) -> "Workload":
        """Validate only the metadata of an object of any kind."""
        limits.check_size(manifest)
        check(schema.Object, manifest)
        return cls._named(manifest, is_custom=True)

    @classmethod
    def _named(cls, manifest: Json, *, is_custom: bool = False) -> "Workload":
        metadata = manifest.get("metadata") or {}
        if not (name := metadata.get("name") or metadata.get("generateName")):
            raise invalid("is required", "metadata", "name")
        ref = Ref(manifest["kind"], metadata.get("namespace") or "default", name, is_custom)
        return cls(ref, manifest, is_named=bool(metadata.get("name")))


def replicas_of(spec: Json, field: str = "replicas") -> int:
    """Return a count in a workload's spec, which is 1 unless it is given."""
    count: int | None = spec.get(field)
    return 1 if count is None else count


def _count(kind: str, spec: Json) -> int:
    if kind == "DaemonSet":  # It depends on the nodes.
        return 0
    if kind not in ("Job", "CronJob"):
        return replicas_of(spec)
    parallelism, completions = replicas_of(spec, "parallelism"), spec.get("completions")
    return parallelism if completions is None else min(parallelism, completions)
