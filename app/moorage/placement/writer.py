"""Requests that change standalone state: commits, releases, and nodes that come and go."""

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
from moorage.kube.resource_claims import claims_of, pod_claims, released
from moorage.kube.volumes import Claim
from moorage.placement.placer import answer_for
from moorage.placement.spec import PlacementSpec
from moorage.sdk import Json, Node, Pod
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
from moorage.stores.interfaces import Change
from moorage.stores.standalone import Standalone


class Writer:
    """Makes the changes that REST callers ask for. Only a standalone service has one."""

    def __init__(
        self, cluster: Cluster, store: Standalone, binder: Binder, history: History
    ) -> None:
        self._cluster, self._store, self._binder, self._history = cluster, store, binder, history

    async def commit(
        self, spec: PlacementSpec, profiles: Profiles, progress: Progress | None = None
    ) -> Json:
        """Place a request's pods for good, and return the answer of `/v1/placements`."""
        profiles.select(spec.profile)
        batch = await admit(spec.workloads, spec.objects, self._cluster, profiles, spec.profile)
        if profiles.has_lookups:
            await look_up_all(batch.placements)
        if spec.search_seconds:
            assignment = await assignment_for(batch, self._cluster, spec.search_seconds)
            with anyio.CancelScope(shield=True):  # The search may be stopped, but this may not.
                return await self._commit(spec, batch, assignment, progress)
        return await self._commit(spec, batch, None, progress)

    async def _commit(
        self,
        spec: PlacementSpec,
        batch: Batch,
        assignment: Assignment | None,
        progress: Progress | None,
    ) -> Json:
        placements = batch.placements
        # Objects take turns as pods do, so that of two versions the one stored is the one judged.
        keys = await batch.keys()
        keys.update(key for each in placements for key in _claim_locks(each.pod))
        # So do the commits under one quota, or each could take the last of it.
        bounded = batch.namespaces_with_quotas(self._cluster)
        keys.update(f"quota {namespace}" for namespace in bounded)
        # And those with gangs, or they would all plan for the same domain.
        if gangs := by_gang(placements):
            keys.add("gangs")
        async with self._binder.lock(keys) as lock:
            queue = in_queue_order(list(filterfalse(self._is_repeat, placements)))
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
        return answer_for(spec, await batch.outcome())

    async def delete_pod(self, key: str) -> Pod | None:
        """Delete a pod and free what it had, in one write. Return it if there was one."""
        while True:
            locks = _claim_locks(self._cluster.pod(key))
            async with self._binder.lock([key, *locks]):
                if _claim_locks(pod := self._cluster.pod(key)) <= locks:  # Or it was replaced.
                    if pod:
                        await self._store.write(self._release_of(pod))
                    return pod

    async def put_node(self, node: Node) -> None:
        """Add or replace a node."""
        await self._store.write(Change(put=[node]))

    async def delete_node(self, name: str) -> None:
        """Remove a node. Its pods stay until they are deleted."""
        await self._store.write(Change(delete=[(kinds.NODE, name)]))

    def _release_of(self, pod: Pod) -> Change:
        put, delete = [], [(kinds.POD, pod.key)]
        delete += [(kinds.CLAIM, each.key) for each in pod.claims if self._goes_with(each, pod)]
        for claim, manifest in claims_of(pod, self._cluster.stored):
            if not (left := released(manifest, pod, self._cluster.pod)):
                delete.append((kinds.RESOURCE_CLAIM, claim.key))
            elif pod.node_name:
                put.append(Resource(kinds.RESOURCE_CLAIM, left))
        return Change(put, delete)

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
        own = placement.pod.annotations
        added = {key: value for key, value in known.annotations.items() if own.get(key) != value}
        found = claims_of(known, self._cluster.get)
        claims = tuple(Resource(kinds.RESOURCE_CLAIM, manifest) for _, manifest in found)
        placement.node, placement.hold = known.node_name, Hold(known, claims, added)
        placement.message = "already placed"
        return True

    def _goes_with(self, claim: Claim, pod: Pod) -> bool:
        """A pod's ephemeral claim is deleted with it, unless another owns it or still uses it."""
        if not (claim.ephemeral and (found := self._cluster.stored(kinds.CLAIM, claim.key))):
            return False
        owners = found["metadata"].get("ownerReferences") or ()
        is_own = all((o.get("kind"), o.get("name")) == ("Pod", pod.name) for o in owners)
        return is_own and not self._cluster.pods_using(Claim(claim.key))


def _claim_locks(pod: Pod | None) -> set[str]:
    """Pods that share a ResourceClaim take turns, since each changes it."""
    shared = (each.key for each in pod_claims(pod) if each.is_made) if pod else ()
    return {f"{kinds.RESOURCE_CLAIM.resource} {key}" for key in shared}


def _has_same_spec(known: Pod, asked: Pod) -> bool:
    if known.spec_hash:
        return known.spec_hash == asked.spec_hash
    return known.spec == asked.on(known.node_name).spec  # It came from a file, or through bind.
