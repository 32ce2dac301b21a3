"""What the API server's admission plugins add to a pod or a claim, and when they refuse it."""

from collections.abc import Collection, Iterable
from itertools import takewhile

from moorage.cluster.state import Cluster
from moorage.documents.faults import Fault, Json
from moorage.kube import kinds
from moorage.kube.compact import PRIVATE
from moorage.kube.kinds import Kind
from moorage.kube.pod import Pod
from moorage.kube.validation import claim_refusals, needs_limit, pod_refusals
from moorage.simulation.admission import limit_range
from moorage.simulation.admission.classes import (
    SYSTEM_CLASSES,
    default_storage_class,
    with_priority,
    with_runtime_class,
)
from moorage.simulation.admission.refused import Refused
from moorage.simulation.template import Template
from moorage.simulation.workloads import Workload

__all__ = ["Admission", "Refused", "is_about_naming"]

_ADMIN_ACCESS = "resource.kubernetes.io/admin-access"
_UNCHECKED_IN_COMMITS = PRIVATE | {"metadata", "securityContext", "accessModes", "volumeMode"}
_WITH_USERS_KEYS = ("matchLabels", "nodeSelector", "selector", "requests", "limits", "overhead")


class Admission:
    """Admits against one state. Quotas are apart, in `quota`, since they keep count."""

    def __init__(
        self,
        state: Cluster,
        warnings: list[str],
        lacking: Collection[Kind] = (),
        *,
        is_strict: bool = True,
    ) -> None:
        """`state` is as it was before the request.

        Unless it `is_strict`, what the state does not have is only a warning, as in a commit.
        """
        self._warnings, self._lacking, self._is_strict = warnings, lacking, is_strict
        self._told: set[str] = set()
        classes = state.all(kinds.PRIORITY_CLASS)
        self._knows_classes = is_strict and next(iter(classes), None) is not None
        self._is_real = is_strict and any(
            state.stored(kinds.PRIORITY_CLASS, name) for name in SYSTEM_CLASSES
        )
        """Whether the state is a whole cluster's, so that what it lacks does not exist."""

    def validate(self, workload: Workload, cluster: Cluster, *, is_update: bool = False) -> None:
        """Raise Refused if the API server would not accept an object as it was sent."""
        ref = workload.ref
        if self._is_strict and not is_update:
            self.warn_of(ref.kind, ref.name, workload.omissions)
        if workload.is_pod:
            return  # It is validated once it has a LimitRange's defaults.
        self._refuse_invalid(ref.kind, ref.name, workload.refusals)
        self.require_namespace(ref.namespace, cluster)

    def warn_of(self, kind: str, name: str, faults: Iterable[Fault]) -> None:
        """Say that the API server would refuse an object, unless an earlier one had the fault."""
        for fault in map(str, faults):
            if fault not in self._told:
                self._told.add(fault)
                self._warnings.append(f'Kubernetes would refuse the {kind} "{name}": {fault}')

    def require_namespace(self, name: str, cluster: Cluster) -> None:
        """Raise Refused if a namespace does not exist, or is being deleted."""
        if not (self._is_strict and cluster.get(kinds.NAMESPACE, "kube-system")):
            return
        if not (found := cluster.get(kinds.NAMESPACE, name)):
            raise Refused(f'namespaces "{name}" not found')
        if found["metadata"].get("deletionTimestamp"):
            raise Refused(f"namespace {name} is being terminated")

    def pod(self, template: Template, cluster: Cluster, faults: list[Fault] | None = None) -> Pod:
        """Return a template's pod as it would be stored, or raise Refused.

        `faults` are those that validation found in it as it was sent, if it has been validated.
        """
        metadata, spec = template.manifest["metadata"], template.manifest["spec"]
        self.require_namespace(metadata["namespace"], cluster)
        ranges = limit_range.items_in(metadata["namespace"], cluster)
        asked, spec = spec, limit_range.with_defaults(spec, ranges)
        if not template.is_admitted and (faults is None or spec is not asked):
            faults = [f for f in pod_refusals(metadata, spec) if not is_about_naming(f)]
        self._refuse_invalid("Pod", metadata["name"], faults or [])
        with Refused.forbidding("pods", metadata["name"]):
            if not template.is_admitted:
                spec = self._with_classes(spec, cluster)
            limit_range.check_pod(spec, ranges)
        pod = Pod(template.manifest | {"spec": spec})
        pod.owner_selector = template.selector
        return pod

    def claim(self, claim: Json, cluster: Cluster) -> Json:
        """Return a new claim as it would be stored, or raise Refused."""
        metadata, spec = claim["metadata"], claim["spec"]
        self._refuse_invalid(kinds.CLAIM.name, metadata["name"], claim_refusals(spec))
        with Refused.forbidding("persistentvolumeclaims", metadata["name"]):
            limit_range.check_claim(spec, limit_range.items_in(metadata["namespace"], cluster))
        return self.with_default_class(claim, cluster)

    def resource_claim(self, kind: Kind, manifest: Json, cluster: Cluster) -> Json:
        """Return a new ResourceClaim or template as it would be stored, or raise Refused."""
        metadata, spec = manifest["metadata"], manifest["spec"]
        requests = (spec.get("spec", spec).get("devices") or {}).get("requests") or ()
        is_admin = any((each.get("exactly") or each).get("adminAccess") for each in requests)
        known = cluster.get(kinds.NAMESPACE, namespace := metadata["namespace"])
        if is_admin and known and cluster.namespace_labels(namespace).get(_ADMIN_ACCESS) != "true":
            cause = f"admin access to devices requires the `{_ADMIN_ACCESS}: true` label"
            raise Refused(f'{kind.name} "{metadata["name"]}" is invalid: {cause} on the namespace')
        return manifest | {"status": {}}

    def with_default_class(self, claim: Json, cluster: Cluster) -> Json:
        """Return a claim with the default StorageClass, if it names none."""
        spec = claim["spec"]
        if spec.get("storageClassName") is None and (name := default_storage_class(cluster)):
            return claim | {"spec": spec | {"storageClassName": name}}
        return claim

    def _with_classes(self, spec: Json, cluster: Cluster) -> Json:
        priority_class, runtime_class = spec.get("priorityClassName"), spec.get("runtimeClassName")
        if (admitted := with_priority(spec, cluster, exactly=self._is_real)) is not None:
            spec = admitted
        elif self._knows_classes:
            raise Refused(f"no PriorityClass with name {priority_class} was found")
        else:
            self._warnings.append(
                f'there is no PriorityClass "{priority_class}", so its pods count as priority 0'
            )
        if not runtime_class:
            if spec.get("overhead") and self._is_real:
                self._warnings.append(
                    "a pod has an overhead and no RuntimeClass, which the API server refuses "
                    "unless its RuntimeClass admission is switched off"
                )
            return spec
        if found := cluster.get(kinds.RUNTIME_CLASS, runtime_class):
            return with_runtime_class(spec, found)
        knows_them = self._is_real or (self._is_strict and cluster.keys(kinds.RUNTIME_CLASS))
        if knows_them and kinds.RUNTIME_CLASS not in self._lacking:
            raise Refused(f'pod rejected: RuntimeClass "{runtime_class}" not found')
        self._warnings.append(
            f'there is no RuntimeClass "{runtime_class}", so its overhead and its choice of nodes '
            "are left out"
        )
        return spec

    def _refuse_invalid(self, kind: str, name: str, faults: list[Fault]) -> None:
        """Without Kubernetes, callers name and start pods as they like, and need no limits."""
        fatal = []
        for fault in faults:
            fields = takewhile(lambda step: step not in _WITH_USERS_KEYS, fault.path)
            is_minor = needs_limit(fault) or not _UNCHECKED_IN_COMMITS.isdisjoint(fields)
            if (is_minor and not self._is_strict) or (is_about_naming(fault) and not self._is_real):
                self.warn_of(kind, name, [fault])
            else:
                fatal.append(str(fault))
        if fatal:
            raise Refused(f'{kind} "{name}" is invalid: {"; ".join(fatal)}')


def is_about_naming(fault: Fault) -> bool:
    """Whether validation refuses only the form of an object's name or namespace."""
    return fault.path in [("metadata", f) for f in ("name", "generateName", "namespace")]
