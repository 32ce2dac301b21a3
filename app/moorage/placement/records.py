"""Changes to standalone state other than commits: releases, nodes, and other objects."""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager

from moorage.binding.binder import Binder
from moorage.cluster.state import Cluster
from moorage.documents.faults import Json
from moorage.errors import Conflict
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Resource
from moorage.kube.node import Node
from moorage.kube.node_health import revived
from moorage.kube.pod import Pod
from moorage.kube.resource_claims import allocation_of
from moorage.kube.validation import object_update_refusals
from moorage.kube.volumes import Claim
from moorage.placement.locks import claim_locks, lock_key, object_locks
from moorage.placement.release import release_of
from moorage.simulation.batch import check_rules_together
from moorage.stores.interfaces import Change, Lease
from moorage.stores.rows import key_of
from moorage.stores.standalone import Standalone


class Records:
    """Each method takes a turn at the store, and locks what it changes."""

    def __init__(self, cluster: Cluster, store: Standalone, binder: Binder) -> None:
        self._cluster, self._store, self._binder = cluster, store, binder

    async def delete_pod(self, key: str) -> Pod | None:
        """Delete a pod and free what it had, in one write. Return it if there was one."""
        async with self._store.turn(), self.pods_locked(lambda: [key]):
            if pod := self._cluster.pod(key):
                await self._store.write(release_of(pod, self._cluster))
            return pod

    async def put_node(self, node: Node, lease_seconds: float | None) -> tuple[Node, bool]:
        """Add or replace a node, and return it and whether it is new.

        With no `lease_seconds` it keeps any lease that it has, and with 0 it has none.
        """
        key = key_of(node := revived(node))
        async with self._store.turn(), self._binder.lock([lock_key(*key)]):
            old, had = self._cluster.node(node.name), self._store.lease_seconds.get(key, 0)
            seconds = had if lease_seconds is None else lease_seconds
            is_same = old is not None and old.json == node.json and seconds == had
            if not is_same or (seconds and not await self._store.leases.renew([key])):
                leases = {key: Lease(seconds)} if seconds else {}
                await self._store.write(Change([node], leases=leases))
            return node, old is None

    async def delete_node(self, name: str) -> Node | None:
        """Remove a node, and return it if there was one. Its pods stay until they are deleted."""
        async with self._store.turn(), self._binder.lock([lock_key(kinds.NODE.resource, name)]):
            if node := self._cluster.node(name):
                await self._store.write(Change(delete=[(kinds.NODE, name)]))
            return node

    async def put_objects(self, objects: Sequence[Resource]) -> list[bool]:
        """Add or replace objects in one write, and return for each whether it is new."""
        keys = {key for each in objects for key in object_locks(each.kind, each.key)}
        async with self._store.turn(), self._binder.lock(keys):
            stored = [self._cluster.stored(each.kind, each.key) for each in objects]
            put = list(map(_replacing, objects, stored))
            fork = self._cluster.fork()
            for each in put:
                fork.put(each)
            check_rules_together(put, fork, "objects")
            await self._store.write(Change(put))
            return [each is None for each in stored]

    async def delete_object(self, kind: Kind, key: str) -> Json | None:
        """Delete an object, and return it if there was one. Raise Conflict if a pod needs it."""
        async with self._store.turn(), self._binder.lock(object_locks(kind, key)):
            if stored := self._cluster.stored(kind, key):
                if self._is_in_use(kind, key, stored):
                    raise Conflict(f"a pod uses the {kind.name} {key}; release it first")
                await self._store.write(Change(delete=[(kind, key)]))
            return stored

    @asynccontextmanager
    async def pods_locked(self, keys: Callable[[], Iterable[str]]) -> AsyncIterator[list[Pod]]:
        """Lock some pods and their shared claims, and give those that exist."""

        def locks() -> set[str]:
            return {lock for key in keys() for lock in (key, *claim_locks(self._cluster.pod(key)))}

        while True:
            async with self._binder.lock(taken := locks()):
                if locks() <= taken:  # Or one came, or was replaced, during the wait.
                    yield list(filter(None, map(self._cluster.pod, keys())))
                    return

    def _is_in_use(self, kind: Kind, key: str, stored: Json) -> bool:
        if kind.resource == kinds.CLAIM.resource:
            return any(self._cluster.pods_using(Claim(key)))
        reserved = (stored.get("status") or {}) if _is_device_claim(kind) else {}
        namespace = key.partition("/")[0]
        users = (f"{namespace}/{each['name']}" for each in reserved.get("reservedFor") or ())
        return any(map(self._cluster.pod, users))


def _replacing(new: Resource, stored: Json | None) -> Resource:
    """An allocation is Moorage's record of who has which devices, so it outlasts a PUT."""
    if not (stored and _is_device_claim(new.kind) and allocation_of(stored)):
        return new
    if object_update_refusals(stored, new.manifest):
        raise Conflict(f"the ResourceClaim {new.key} has devices, so its spec cannot change")
    owners = {f: v for f, v in stored["metadata"].items() if f == "ownerReferences"}
    kept = {"metadata": new.manifest["metadata"] | owners, "status": stored["status"]}
    return Resource(new.kind, new.manifest | kept)


def _is_device_claim(kind: Kind) -> bool:
    return kind.resource == kinds.RESOURCE_CLAIM.resource
