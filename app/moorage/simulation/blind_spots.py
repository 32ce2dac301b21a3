"""Warnings about what a what-if could not know, or its verdict would hide."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from moorage.cluster.state import Cluster
from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Resource
from moorage.kube.names import OLD_REGION, OLD_ZONE, REGION, ZONE
from moorage.kube.node import Node
from moorage.kube.node_health import NOT_READY, UNREACHABLE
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
_NODE_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector"
# The defaults by which kube-controller-manager takes a zone to be unhealthy, and large.
_LEAST_UNHEALTHY, _UNHEALTHY_SHARE, _LARGE_ZONE = 3, 0.55, 50
_NOT_IN_ZONE_HEALTH = "node.kubernetes.io/exclude-disruption"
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


def idle_job(ref: Ref, spec: Json) -> Iterator[str]:
    """Yield a warning if the Job controller would make no pods for a Job or a CronJob's run."""
    if spec.get("suspend"):
        yield f"{ref} is suspended, so it has no pods; ask without `suspend` to see if they fit"
    elif spec.get("managedBy") not in (None, "kubernetes.io/job-controller"):
        yield f"the answer supposes that the `managedBy` of {ref} makes its pods in this cluster"


def idle_daemon_sets(refs: Sequence[Ref]) -> Iterator[str]:
    """Yield a warning for the DaemonSets that fit only because they want no pod."""
    if refs:
        yield f"no node suits the node selector and tolerations of {_some(refs)}"


def stalled_evictions(cluster: Cluster, failed: Collection[str]) -> Iterator[str]:
    """Yield a warning for each zone where the node lifecycle controller would hold back."""
    hit = {_zone(node) for node in filter(None, map(cluster.node, failed))}
    watched = (n for n in cluster.table.nodes if _NOT_IN_ZONE_HEALTH not in n.labels)
    health = Counter((_zone(node), _is_down(node)) for node in watched) if hit else Counter()
    for zone in sorted(hit):
        down, up = health[zone, True], health[zone, False]
        if up and down >= _LEAST_UNHEALTHY and down / (down + up) >= _UNHEALTHY_SHARE:
            where = f'the zone "{zone[1]}"' if zone[1] else "the cluster"
            pace = "one node's pods in 100 s" if down + up > _LARGE_ZONE else "no pods"
            yield (
                f"with {down} of the {down + up} nodes of {where} down, Kubernetes evicts {pace} "
                "there; the answer supposes that someone deletes the dead nodes"
            )


def preemptions(victims: Sequence[str]) -> Iterator[str]:
    """Yield a warning if pods had to go, since a yes alone would not show that."""
    if victims:
        yield f"to make room, kube-scheduler would preempt {_some(victims)}"


def unseen_admission(namespaces: Iterable[str], cluster: Cluster) -> Iterator[str]:
    """Yield warnings for the namespaces that are marked for admission that is not simulated."""
    for name in namespaces:
        metadata = (cluster.get(kinds.NAMESPACE, name) or {}).get("metadata") or {}
        if (metadata.get("annotations") or {}).get(_NODE_SELECTOR):
            yield f'the namespace "{name}" has a {_NODE_SELECTOR}, which is not given to new pods'
        labels = cluster.namespace_labels(name)
        for key, values in _UNSEEN_ADMISSION.items():
            if key in labels and (labels[key] in values or not values):
                yield (
                    f'the namespace "{name}" has the label {key}={labels[key]}; what that adds to '
                    "new pods, or refuses, is not simulated"
                )


def _zone(node: Node) -> tuple[str, str]:
    get = node.labels.get
    return get(OLD_REGION) or get(REGION, ""), get(OLD_ZONE) or get(ZONE, "")


def _is_down(node: Node) -> bool:
    return any(each.key in (NOT_READY, UNREACHABLE) for each in node.taints)


def _has_any(state: Cluster, kind: Kind) -> bool:
    return next(iter(state.all(kind)), None) is not None


def _some(refs: Sequence[object]) -> str:
    named, more = ", ".join(map(str, refs[:_MOST_NAMED])), len(refs) - _MOST_NAMED
    return f"{named} and {more} more" if more > 0 else named
