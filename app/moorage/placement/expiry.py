"""Leases: renewing them, and releasing what was not renewed in time."""

import asyncio
from contextlib import suppress

from moorage.binding.binder import Binder
from moorage.cluster.state import Cluster
from moorage.errors import Conflict, NotFound, SchedulingError, survived
from moorage.kube import kinds
from moorage.kube.node_health import is_silent, revived, silenced
from moorage.placement.locks import lock_key
from moorage.placement.records import Records
from moorage.placement.release import EXPLANATIONS, LEASE_EXPIRED, NODE_LOST, release_on_fork
from moorage.stores.interfaces import Change, Lease, ObjectKey
from moorage.stores.standalone import WAITER, Standalone

SWEEP_SECONDS = 0.2

_POD, _NODE = kinds.POD.resource, kinds.NODE.resource


class Expiry:
    """Every replica sweeps. Whichever gets the turn first makes the write."""

    def __init__(
        self, cluster: Cluster, store: Standalone, binder: Binder, records: Records
    ) -> None:
        self._cluster, self._store, self._binder, self._records = cluster, store, binder, records
        self.expired = dict.fromkeys((_POD, _NODE), 0)
        """How many leases this process has ended, by resource."""

    async def run(self) -> None:
        """Sweep until cancelled."""
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            # The store has logged the cause, and the next sweep tries again.
            with survived("expiring leases"), suppress(SchedulingError):
                await self.sweep()

    async def sweep(self) -> None:
        """Release all whose lease has lapsed."""
        store = self._store
        if store.lease_seconds and not store.health().unready and await store.leases.lapsed():
            async with store.turn():
                await self._expire(await store.leases.lapsed())

    async def renew_pod(self, key: str) -> float:
        """Start a pod's lease anew, and return its seconds. Raise NotFound if it was released."""
        if seconds := await self._renewed((_POD, key)):
            return seconds
        async with self._store.turn():
            await self._expire_pods([key] if (_POD, key) in self._store.lease_seconds else [])
            if not self._store.stored_pod(key):
                why = EXPLANATIONS.get(self._store.events.why_gone(key))
                raise NotFound(f"there is no pod {key}" + (f": {why}" if why else ""))
            if not (seconds := await self._renewed((_POD, key))):
                raise Conflict(f"the pod {key} has no lease; commit it with leaseSeconds")
            return seconds

    async def renew_node(self, name: str) -> float:
        """Start a node's lease anew, and return its seconds. A silent node takes pods again."""
        # A start or a copy gives every lease a deadline, even that of a silent node.
        if (seconds := await self._renewed(key := (_NODE, name))) and not is_silent(
            self._cluster.node(name)
        ):
            return seconds
        async with self._store.turn(), self._binder.lock([lock_key(*key)]):
            await self._silence({name})
            if not (node := self._cluster.node(name)):
                raise NotFound(f"there is no node {name}")
            if not (seconds := self._store.lease_seconds.get(key)):
                raise Conflict(f"the node {name} has no lease; PUT it with ?leaseSeconds=")
            await self._store.write(Change([revived(node)], leases={key: Lease(seconds)}))
            return seconds

    async def _renewed(self, key: ObjectKey) -> float | None:
        self._store.health().require_ready()
        return (await self._store.leases.renew([key])).get(key)

    async def _expire(self, lapsed: list[ObjectKey]) -> None:
        if names := {name for resource, name in lapsed if resource == _NODE}:
            async with self._binder.lock([lock_key(_NODE, name) for name in names]):
                await self._silence(names)
        await self._expire_pods([key for resource, key in lapsed if resource == _POD])
        if waiters := [(WAITER, key) for resource, key in lapsed if resource == WAITER.resource]:
            await self._store.write(Change(delete=waiters))

    async def _expire_pods(self, keys: list[str]) -> None:
        async with self._records.pods_locked(lambda: keys) as pods:
            # A repeated commit may have started a lease again before the lock was had.
            lapsed = set(await self._store.leases.lapsed()) if pods else set()
            if pods := [pod for pod in pods if (_POD, pod.key) in lapsed]:
                change = await release_on_fork(pods, self._cluster.fork(), LEASE_EXPIRED)
                await self._store.write(change)
                self.expired[_POD] += len(pods)

    async def _silence(self, names: set[str]) -> None:
        """The caller has locked the nodes. They fall silent and lose their pods in one write."""
        cluster, store = self._cluster, self._store
        lapsed = (name for resource, name in await store.leases.lapsed() if resource == _NODE)
        nodes = [
            silenced(node) for name in lapsed if name in names and (node := cluster.node(name))
        ]
        if not nodes:
            return
        silent = {node.name for node in nodes}
        keys = [(_NODE, name) for name in silent]
        leases = {key: Lease(store.lease_seconds[key], is_running=False) for key in keys}

        def residents() -> list[str]:
            pods = (pod for node in filter(None, map(cluster.node, silent)) for pod in node.pods)
            return [pod.key for pod in pods if pod.key not in cluster.holds]

        async with store.closing_nodes(silent), self._records.pods_locked(residents) as pods:
            change = await release_on_fork(pods, cluster.fork(), NODE_LOST)
            await store.write(change._replace(put=[*nodes, *change.put], leases=leases))
        self.expired[_NODE] += len(nodes)
