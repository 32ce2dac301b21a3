"""Commits: pods that are placed for good in standalone state."""

from itertools import filterfalse

import anyio

from moorage.binding.binder import Binder, TooFew
from moorage.binding.key_lock import KeyLock
from moorage.cluster.holds import Hold
from moorage.cluster.state import Cluster
from moorage.errors import Conflict
from moorage.framework.history import History
from moorage.framework.profile import Profiles
from moorage.kube import kinds
from moorage.kube.manifests import Resource
from moorage.kube.node_health import readiness
from moorage.kube.resource_claims import claims_of
from moorage.placement.expiry import Expiry
from moorage.placement.locks import GANGS_LOCK, batch_locks, quota_lock
from moorage.placement.placer import answer_for
from moorage.placement.records import Records
from moorage.placement.spec import PlacementSpec
from moorage.placement.waiting.line import Line, Rank
from moorage.sdk import Json, Pod
from moorage.simulation.batch import Batch, admit
from moorage.simulation.gangs import by_gang
from moorage.simulation.placement import (
    Placement,
    Progress,
    in_queue_order,
    look_up_all,
    unplace_unless_all_fit,
)
from moorage.simulation.search.assignment import Assignment
from moorage.simulation.search.fitting import assignment_for
from moorage.stores.interfaces import Change, Lease
from moorage.stores.rows import key_of
from moorage.stores.standalone import Standalone

ALREADY_PLACED = "already placed"


class Writer:
    """Makes the changes that REST callers ask for. Only a standalone service has one."""

    def __init__(
        self, cluster: Cluster, store: Standalone, binder: Binder, history: History
    ) -> None:
        self._cluster, self._store, self._binder, self._history = cluster, store, binder, history
        self.records = Records(cluster, store, binder)
        self.expiry = Expiry(cluster, store, binder, self.records)
        self.line = Line(cluster)

    async def commit(
        self, spec: PlacementSpec, profiles: Profiles, progress: Progress | None = None
    ) -> Json:
        """Place a request's pods for good, and return the answer of `/v1/placements`."""
        profiles.select(spec.profile)
        if spec.search_seconds:
            await self._store.catch_up()
            batch = await self._admitted(spec, profiles, None)
            assignment = await assignment_for(batch, self._cluster, spec.search_seconds)
            with anyio.CancelScope(shield=True):  # The search may be stopped, but this may not.
                batch = await self.place(spec, profiles, progress, assignment=assignment)
                return answer_for(spec, await batch.outcome())
        return answer_for(spec, await (await self.place(spec, profiles, progress)).outcome())

    async def place(
        self,
        spec: PlacementSpec,
        profiles: Profiles,
        progress: Progress | None = None,
        *,
        rank: Rank | None = None,
        assignment: Assignment | None = None,
    ) -> Batch:
        """Make one attempt at a commit, which has a `rank` if it has been waiting."""
        async with self._store.turn():
            batch = await self._admitted(spec, profiles, rank)
            await self._commit(spec, batch, assignment, progress)
        return batch

    async def _admitted(self, spec: PlacementSpec, profiles: Profiles, rank: Rank | None) -> Batch:
        batch = await admit(spec.workloads, spec.objects, self._cluster, profiles, spec.profile)
        for each in batch.placements if spec.lease_seconds else ():
            each.lease_seconds = spec.lease_seconds
        if profiles.has_lookups:
            await look_up_all(batch.placements)
        await self.line.guard(
            batch.placements, rank or Rank.of_newcomer(batch.placements), profiles
        )
        return batch

    async def _commit(
        self,
        spec: PlacementSpec,
        batch: Batch,
        assignment: Assignment | None,
        progress: Progress | None,
    ) -> None:
        placements, keys = batch.placements, await batch_locks(batch)
        bounded = batch.namespaces_with_quotas(self._cluster)
        keys.update(map(quota_lock, bounded))
        if gangs := by_gang(placements):
            keys.add(GANGS_LOCK)
        async with self._binder.lock(keys) as lock:
            queue = in_queue_order(list(filterfalse(self._is_repeat, placements)))
            if spec.lease_seconds and len(queue) < len(placements):
                await self._renew([e.hold.pod for e in placements if e.hold], spec.lease_seconds)
            group = [each for each in queue if not each.message]
            if bounded:
                group = await batch.within_quotas(group, self._cluster)
            if len(group) > 1 or gangs:
                group = await batch.rehearse(group, self._cluster, progress, assignment)
            if not spec.all_or_nothing:
                await self._bind(lock, group, 1, batch)
            else:
                if len(group) == len(queue):
                    await self._bind(lock, group, len(group), batch)
                unplace_unless_all_fit(queue)
            for placement in queue:
                if placement.record:
                    self._history.add_commit(placement.record, placement.node, placement.message)
        if batch.sent and not any(each.node for each in placements):
            batch.warnings.append(
                "no pod was placed, so the objects sent with them were not stored"
            )

    async def _renew(self, pods: list[Pod], seconds: float) -> None:
        """Give pods that are placed already this lease, from now."""
        renewed = await self._store.leases.renew(list(map(key_of, pods)))
        if others := [pod for pod in pods if renewed.get(key_of(pod)) != seconds]:
            await self._store.write(
                Change(others, leases={key_of(p): Lease(seconds) for p in others})
            )

    async def _bind(self, lock: KeyLock, group: list[Placement], count: int, batch: Batch) -> None:
        sent, made = await batch.new_to(self._cluster)
        outcomes = await self._binder.bind(
            lock, group, count, sent=sent, made=made, decide_anew=Placement.decide
        )
        for each, failure in zip(group, outcomes, strict=True):
            # allOrNothing has a better message for the rest, which names the pod at fault.
            if failure and not isinstance(failure, TooFew):
                each.unplace(str(failure))

    def _is_repeat(self, placement: Placement) -> bool:
        """Answer for a pod that is placed already. Raise Conflict if its spec has changed."""
        self._binder.forget(placement.pod.key)
        known = self._cluster.pod(placement.pod.key)
        if not (known and known.node_name):
            return False
        if not _has_same_spec(known, placement.pod):
            raise Conflict(
                f"{known.key} is on {known.node_name} with another spec; delete it first"
            )
        if not (node := self._cluster.node(known.node_name)):
            raise Conflict(f"{known.key} is on {known.node_name}, which has gone; delete it first")
        if readiness(node) != "True":
            placement.warnings += (f"{known.key} is on {node.name}, which is not ready",)
        own = placement.pod.annotations
        added = {key: value for key, value in known.annotations.items() if own.get(key) != value}
        found = claims_of(known, self._cluster.get)
        claims = tuple(Resource(kinds.RESOURCE_CLAIM, manifest) for _, manifest in found)
        placement.node, placement.hold = known.node_name, Hold(known, claims, added)
        placement.message = ALREADY_PLACED
        return True


def _has_same_spec(known: Pod, asked: Pod) -> bool:
    if known.spec_hash:
        return known.spec_hash == asked.spec_hash
    return known.spec == asked.on(known.node_name).spec  # It came from a file, or through bind.
