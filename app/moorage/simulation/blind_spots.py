"""Warnings about what a what-if could not know, or its verdict would hide."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from moorage.cluster.state import Cluster
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Resource
from moorage.kube.resource_claims import pod_claims
from moorage.simulation.template import Ref

_EVERYTHING = ",".join(kind.plural for kind in kinds.BUILT_IN if kind not in kinds.DEVICES)
_REMEDY = f"`kubectl get {_EVERYTHING} -A -o json` gives a whole state"
_ADMITTING = (
    *(kinds.PRIORITY_CLASS, kinds.LIMIT_RANGE, kinds.RESOURCE_QUOTA, kinds.RUNTIME_CLASS),
    kinds.DISRUPTION_BUDGET,
)
# A namespace's labels that put its pods through admission that is not simulated.
_UNSEEN_ADMISSION = {
    "istio-injection": ("enabled",),
    "istio.io/rev": (),
    "pod-security.kubernetes.io/enforce": ("baseline", "restricted"),
}
_MOST_NAMED = 3


def missing_kinds(state: Cluster, lacking: Mapping[Kind, str]) -> Iterator[str]:
    """Yield warnings for the kinds of object that the cluster may have and the state does not."""
    by_reason: dict[str, list[str]] = {}
    for kind, reason in lacking.items():
        by_reason.setdefault(reason, []).append(kind.resource)
    for reason, resources in by_reason.items():
        yield f"this answer leaves out the cluster's {', '.join(resources)}: {reason}"
    # Every cluster has PriorityClasses, and every node that is real has a uid.
    if lacking or _has_any(state, kinds.PRIORITY_CLASS) or not (nodes := state.table.nodes):
        return
    if nodes[0].manifest["metadata"].get("uid"):
        absent = ", ".join(kind.name for kind in _ADMITTING if not _has_any(state, kind))
        yield f"the state seems to be part of a cluster's, and has no {absent}; {_REMEDY}"


def missing_claims(state: Cluster) -> Iterator[str]:
    """Yield a warning if a dump has devices and pods that use them, but not the claims between."""
    if state.is_attached or _has_any(state, kinds.RESOURCE_CLAIM):
        return
    if _has_any(state, kinds.RESOURCE_SLICE):
        dumped = (pod for node in state.table.nodes for pod in node.pods if not pod.spec_hash)
        one_of_each = {pod.owner or pod.key: pod for pod in dumped}
        if users := [pod.key for pod in one_of_each.values() if pod_claims(pod)]:
            yield (
                f"the state has no ResourceClaim, so the devices of pods such as {users[0]} "
                "count as free; add resourceclaims to the dump"
            )


def device_evictions(applied: Iterable[Resource]) -> Iterator[str]:
    """Yield a warning for each DeviceTaintRule that would evict pods."""
    for kind, manifest in applied:
        is_rule = kind.resource == kinds.DEVICE_TAINT_RULE.resource
        if is_rule and manifest["spec"]["taint"]["effect"] == "NoExecute":
            name = manifest["metadata"]["name"]
            yield f"the evictions that the DeviceTaintRule {name} causes are not simulated"


def guessed_owners(owners: Collection[Ref], *, is_dump: bool) -> Iterator[str]:
    """Yield warnings for the workloads that were known only from their pods."""
    if built_in := [each for each in owners if not each.is_custom]:
        yield (
            f"the state lacks {_some(built_in)}, so replicas, templates and strategies were "
            f"guessed from pods and their owner references{f'; {_REMEDY}' * is_dump}"
        )
    if custom := [each for each in owners if each.is_custom]:
        yield f"the answer supposes that {_some(custom)} would replace each lost pod with its like"


def preemptions(victims: Sequence[str]) -> Iterator[str]:
    """Yield a warning if pods had to go, since a yes alone would not show that."""
    if victims:
        yield f"to make room, kube-scheduler would preempt {_some(victims)}"


def unseen_admission(namespaces: Iterable[str], cluster: Cluster) -> Iterator[str]:
    """Yield warnings for the namespaces that are marked for sidecars or for Pod Security."""
    for name in namespaces:
        labels = cluster.namespace_labels(name)
        for key, values in _UNSEEN_ADMISSION.items():
            if key in labels and (labels[key] in values or not values):
                yield (
                    f'the namespace "{name}" has the label {key}={labels[key]}; what that adds to '
                    "new pods, or refuses, is not simulated"
                )


def _has_any(state: Cluster, kind: Kind) -> bool:
    return next(iter(state.all(kind)), None) is not None


def _some(refs: Sequence[object]) -> str:
    named, more = ", ".join(map(str, refs[:_MOST_NAMED])), len(refs) - _MOST_NAMED
    return f"{named} and {more} more" if more > 0 else named
