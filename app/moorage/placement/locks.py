"""The keys under which writes to standalone state take turns. A pod's is its `namespace/name`."""

from itertools import chain

from moorage.framework.pacing import TimeSlice
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.pod import Pod
from moorage.kube.resource_claims import pod_claims
from moorage.simulation.batch import Batch

GANGS_LOCK = "gangs"
"""Commits with gangs take turns, or they would all plan for the same domain."""


def lock_key(resource: str, key: str) -> str:
    """Return the key under which an object other than a pod is locked."""
    return f"{resource} {key}"


def quota_lock(namespace: str) -> str:
    """Return the key that commits under a quota share, or each could take the last of it."""
    return f"quota {namespace}"


def object_locks(kind: Kind, key: str) -> set[str]:
    """Return the keys to lock for changing an object. A quota waits for the commits under it."""
    locks = {lock_key(kind.resource, key)}
    if kind.resource == kinds.RESOURCE_QUOTA.resource:
        locks.add(quota_lock(key.partition("/")[0]))
    return locks


def claim_locks(pod: Pod | None) -> set[str]:
    """Return the keys to lock for a pod's shared ResourceClaims, since each user changes them."""
    shared = (each.key for each in pod_claims(pod) if each.is_made) if pod else ()
    return {lock_key(kinds.RESOURCE_CLAIM.resource, key) for key in shared}


async def batch_locks(batch: Batch) -> set[str]:
    """Return the keys to lock for a commit's pods and objects.

    Objects take turns as pods do, so that of two versions the one stored is the one judged.
    """
    keys, time_slice = {each.pod.key for each in batch.placements}, TimeSlice()
    keys.update(key for each in batch.placements for key in claim_locks(each.pod))
    for each in chain(batch.sent, *batch.made.values()):
        await time_slice.yield_if_spent()
        keys.add(lock_key(each.kind.resource, each.key))
    return keys
