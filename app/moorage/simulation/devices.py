"""The ResourceClaim controller: it frees the claims that no pod keeps."""

from collections.abc import Hashable, Iterator
from contextlib import ExitStack

from moorage.cluster.state import Cluster
from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.manifests import Resource
from moorage.kube.pod import Pod
from moorage.kube.resource_claims import (
    allocation_of,
    claims_of,
    new_claim,
    other_consumers,
    pod_claims,
    released,
)
from moorage.simulation.admission.charges import object_charge
from moorage.simulation.admission.quota import Quotas


def claims_to_make(pod: Pod, cluster: Cluster) -> Iterator[Json]:
    """Yield the claims that a pod gets from its templates."""
    for claim in pod_claims(pod):
        if not claim.is_made and (made_from := cluster.get(kinds.CLAIM_TEMPLATE, claim.template)):
            yield new_claim(claim, pod, made_from["spec"]["spec"])


def charge_with_claims(pod: Pod, alike: Hashable, cluster: Cluster, quotas: Quotas) -> None:
    """Count a new pod and its own claims against their quotas, or raise Refused and count none."""
    with ExitStack() as undo:
        for claim in claims_to_make(pod, cluster):
            quotas.take_object(kinds.RESOURCE_CLAIM, claim)
            undo.callback(_refund, claim, quotas)
        quotas.take_pod(pod, alike)
        undo.pop_all()


def release_claims(pod: Pod, cluster: Cluster, quotas: Quotas, *, has_ended: bool) -> None:
    """Free a deleted pod's devices. One on a dead node has not ended, and so keeps them."""
    for manifest in claims_to_make(pod, cluster):
        _refund(manifest, quotas)
    for claim, manifest in list(claims_of(pod, cluster.get)):
        if not claim.is_made:  # Moorage named it after the pod, as it will its successor's.
            cluster.remove(kinds.RESOURCE_CLAIM, claim.key)
        elif has_ended and not (left := released(manifest, pod, cluster.pod)):
            cluster.remove(kinds.RESOURCE_CLAIM, claim.key)
            _refund(manifest, quotas)
        elif has_ended and left and pod.node_name:
            cluster.put(Resource(kinds.RESOURCE_CLAIM, left))


def idle_claim(pod: Pod, cluster: Cluster) -> Resource | None:
    """Return one of a pod's claims, freed, if it ties the pod to some nodes for nobody's sake."""
    for _, claim in claims_of(pod, cluster.get):
        if (allocation_of(claim) or {}).get("nodeSelector") and not other_consumers(claim, pod):
            return Resource(kinds.RESOURCE_CLAIM, claim | {"status": {}})
    return None


def unallocated_claim(pod: Pod, cluster: Cluster) -> str | None:
    """Return the name in `spec.resourceClaims` of one of a pod's claims that has no devices."""
    for claim in pod_claims(pod):
        if not allocation_of(cluster.get(kinds.RESOURCE_CLAIM, claim.key) or {}):
            return claim.entry
    return None


def _refund(claim: Json, quotas: Quotas) -> None:
    quotas.free(claim["metadata"]["namespace"], object_charge(kinds.RESOURCE_CLAIM, claim))
