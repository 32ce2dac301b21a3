"""What goes when a pod is released from standalone state."""

from collections.abc import Iterable

from moorage.cluster.state import Cluster
from moorage.framework.pacing import TimeSlice
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Resource
from moorage.kube.pod import Pod
from moorage.kube.resource_claims import claims_of, released
from moorage.kube.volumes import Claim
from moorage.stores.interfaces import Change

RELEASED, LEASE_EXPIRED, NODE_LOST = "Released", "LeaseExpired", "NodeLost"
EXPLANATIONS = {
    RELEASED: "it was released",
    LEASE_EXPIRED: "its lease was not renewed in time",
    NODE_LOST: "its node's lease was not renewed in time",
}


def release_of(pod: Pod, cluster: Cluster, reason: str = RELEASED) -> Change:
    """Return the change that deletes a pod and frees what it had."""
    put, delete = [], [(kinds.POD, pod.key)]
    delete += [(kinds.CLAIM, each.key) for each in pod.claims if _goes_with(each, pod, cluster)]
    for claim, manifest in claims_of(pod, cluster.stored):
        if not (left := released(manifest, pod, cluster.pod)):
            delete.append((kinds.RESOURCE_CLAIM, claim.key))
        elif pod.node_name:
            put.append(Resource(kinds.RESOURCE_CLAIM, left))
    return Change(put, delete, reason=reason)


async def release_on_fork(pods: Iterable[Pod], fork: Cluster, reason: str = RELEASED) -> Change:
    """Release several pods from a fork in turn, and return that as one change."""
    put: dict[str, Resource] = {}
    delete: list[tuple[Kind, str]] = []
    time_slice = TimeSlice()
    for pod in pods:
        await time_slice.yield_if_spent()
        change = release_of(pod, fork)
        for claim in change.put:
            assert isinstance(claim, Resource)
            fork.put(claim)
            put[claim.key] = claim
        for kind, key in change.delete:
            fork.remove(kind, key)
        delete += change.delete
    kept = [claim for claim in put.values() if fork.stored(claim.kind, claim.key)]
    return Change(kept, delete, reason=reason)


def _goes_with(claim: Claim, pod: Pod, cluster: Cluster) -> bool:
    """A pod's ephemeral claim is deleted with it, unless another owns it or still uses it."""
    if not (claim.ephemeral and (found := cluster.stored(kinds.CLAIM, claim.key))):
        return False
    owners = found["metadata"].get("ownerReferences") or ()
    is_own = all((o.get("kind"), o.get("name")) == ("Pod", pod.name) for o in owners)
    return is_own and not cluster.pods_using(Claim(claim.key))
