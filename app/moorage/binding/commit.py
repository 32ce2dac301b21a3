"""Committing a batch to standalone state, through the binding cycle."""

import asyncio

from moorage.binding.binder import deadline
from moorage.binding.reservation import Reservation
from moorage.errors import Conflict, PluginError
from moorage.framework.cycle import filter_one
from moorage.framework.pacing import Pace
from moorage.kube.manifests import Resource
from moorage.sdk import Pod
from moorage.service.service import Scheduler
from moorage.simulation.admission import Batch
from moorage.simulation.plan import (
    Placement,
    Progress,
    in_queue_order,
    plan,
    withdraw_unless_all_fit,
)


class Commit:
    def __init__(self, scheduler: Scheduler, batch: Batch, *, all_or_nothing: bool) -> None:
        self._scheduler, self._cluster, self._batch = scheduler, scheduler.cluster, batch
        self._all_or_nothing = all_or_nothing
        self._held: list[tuple[Placement, Reservation]] = []
        self._added: list[Resource] = []

    async def run(self, placements: list[Placement], progress: Progress | None) -> None:
        keys = {each.pod.key for each in placements}
        # Objects take turns as pods do, or one request's undoing could remove what another kept.
        for kind, manifest in self._batch.objects:
            keys.add(f"{kind.resource} {kind.key(manifest)}")
        async with self._scheduler.binder.exclusive(keys):
            queue = in_queue_order([each for each in placements if not self._is_repeat(each)])
            if planned := len(queue) > 1:
                fork = self._cluster.fork()
                self._batch.add_objects_to(fork)
                await plan(queue, fork, self._batch, recorded=True, progress=progress)
            if not (planned and self._gives_up(queue)):
                try:
                    self._hold(queue, planned=planned)
                    await self._bind(queue)
                except BaseException:
                    await self._undo(self._held)
                    raise
            for each in queue:
                if each.record:
                    self._scheduler.history.add_commit(each.record, each.node, each.message)

    def _is_repeat(self, placement: Placement) -> bool:
        self._scheduler.binder.withdraw(placement.pod.key)
        known = self._cluster.pod(placement.pod.key)
        if not (known and known.node_name):
            return False
        if not _has_same_spec(known, placement.pod):
            raise Conflict(
                f"{known.key} is on {known.node_name} with another spec; delete it first"
            )
        own = placement.pod.annotations
        placement.node, placement.message = known.node_name, "already placed"
        placement.annotations = {k: v for k, v in known.annotations.items() if own.get(k) != v}
        return True

    def _gives_up(self, queue: list[Placement]) -> bool:
        return self._all_or_nothing and withdraw_unless_all_fit(queue)

    def _hold(self, queue: list[Placement], *, planned: bool) -> None:
        """Nothing here waits, so no other request can take the room between check and hold."""
        cluster = self._cluster
        self._added = self._batch.add_objects_to(cluster)
        for each in queue:
            if planned and not each.node:
                continue
            node = cluster.node(each.node) if each.node else None
            filtered = filter_one(each.profile, cluster, each.pod, node.name) if node else None
            if not (filtered and filtered.passing[0]):
                filtered, _, node, *_ = each.decide(cluster, self._batch, recorded=True)
            if node:
                reservation = Reservation(each.profile, cluster, filtered.state, each.pod, node)
                each.annotations = reservation.annotations
                self._held.append((each, reservation))

    async def _bind(self, queue: list[Placement]) -> None:
        store, pace = self._scheduler.store, Pace()
        await self._drop_failed(queue)
        if preparing := [each for _, each in self._held if each.has_to_prepare]:
            # Together, since a permit may wait for the rest of its gang.
            until = deadline()
            await asyncio.gather(*(each.prepare(until) for each in preparing))
            await self._drop_failed(queue)
        for _, reservation in self._held:
            await pace.keep()
            # In standalone state the in-tree binder never waits, so it is spared a timer.
            await reservation.bind(store, None if reservation.profile.binds_in_tree else deadline())
        await self._drop_failed(queue)
        if placed := [each.placed for _, each in self._held]:
            await store.confirm(placed, self._added)
        confirmed, self._held, self._added = self._held, [], []
        pace = Pace()  # Storing has waited already.
        for _, reservation in confirmed:
            if reservation.profile.post_bind:
                await pace.keep()
                await reservation.announce(deadline())

    async def _drop_failed(self, queue: list[Placement]) -> None:
        all_stand = len(self._held) == len(queue) > 0
        for placement, reservation in self._held:
            if isinstance(reservation.failure, PluginError):
                raise reservation.failure
            if reservation.failure:
                placement.withdraw(str(reservation.failure))
                all_stand = False
        if not all_stand:
            self._gives_up(queue)
            await self._undo([held for held in self._held if not held[0].node])

    async def _undo(self, dropped: list[tuple[Placement, Reservation]]) -> None:
        reservations = dict.fromkeys(reservation for _, reservation in reversed(dropped))
        self._held = [held for held in self._held if held[1] not in reservations]
        for reservation in reservations:
            self._cluster.release(reservation.placed)
        if not self._held:
            for kind, manifest in self._added:
                self._cluster.remove(kind, kind.key(manifest))
            self._added = []
        for reservation in reservations:
            await reservation.undo(deadline())


def _has_same_spec(known: Pod, asked: Pod) -> bool:
    if known.spec_hash:
        return known.spec_hash == asked.spec_hash
    return known.spec == asked.on(known.node_name).spec  # It came from a file, or through bind.
