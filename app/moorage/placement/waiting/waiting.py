"""This replica's waiting commits: when each is tried again, and when it gives up."""

import asyncio
import math
import secrets
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count

import anyio

from moorage.cluster.state import Cluster
from moorage.documents.faults import Json
from moorage.errors import NotReady, SchedulingError, TooBusy, survived
from moorage.framework.profile import Profiles
from moorage.kube.manifests import Resource
from moorage.kube.resource_claims import may_use_devices
from moorage.placement.placer import answer_for
from moorage.placement.spec import PlacementSpec
from moorage.placement.waiting.line import Rank, Sample, Waiter, samples_of
from moorage.placement.waiting.reservation import reserving
from moorage.placement.writer import ALREADY_PLACED, Writer
from moorage.simulation.batch import Batch
from moorage.stores.interfaces import Change, Lease
from moorage.stores.standalone import WAITER, Standalone

MOST_WAITING = 1000
WIDEN_SECONDS = 5.0
LEASE_SECONDS = 6.0
"""For how long the waiters of a replica that has died keep their places."""

_TICK = 1.0  # A plugin may refuse for a cause that is not in the state.


@dataclass(eq=False)
class _Commit:
    spec: PlacementSpec
    began: float = field(default_factory=time.monotonic)
    waiter: Waiter | None = None
    doublings: int = -1
    """As of when its room was last reserved."""
    samples: tuple[Sample, ...] = ()
    """If none of them fits any node, trying it is of no use. Without any, that cannot be told."""
    likeness: Hashable = None
    """Shared by commits of which a later one cannot fit if an earlier one does not."""
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    resting: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def due_doublings(self) -> int:
        return int((time.monotonic() - self.began) / WIDEN_SECONDS)


class Waiting:
    """Until its time is up, a commit takes room for all of its pods or for none."""

    def __init__(
        self, cluster: Cluster, store: Standalone, writer: Writer, profiles: Callable[[], Profiles]
    ) -> None:
        self._cluster, self._store, self._writer, self._profiles = cluster, store, writer, profiles
        self._commits: dict[_Commit, None] = {}
        self._numbers, self._is_stopping = count(), False

    async def commit(self, spec: PlacementSpec) -> Json:
        """Answer once all fits, or the time is up. If it is cancelled, it holds nothing."""
        if len(self._commits) >= MOST_WAITING:
            raise TooBusy(f"the limit of {MOST_WAITING:,} waiting commits is reached")
        self._commits[commit := _Commit(spec)] = None
        try:
            while (left := commit.began + spec.wait_seconds - time.monotonic()) > 0:
                batch = await self._attempt(commit, is_last=False)
                if batch and all(each.node for each in batch.placements):
                    return answer_for(spec, await batch.outcome())
                if batch and batch.is_refused:
                    break
                commit.resting.set()
                with anyio.move_on_after(left):
                    await commit.woken.wait()
                commit.woken.clear()
                commit.resting.clear()
            batch = await self._attempt(commit, is_last=True)
            assert batch
            return answer_for(spec, await batch.outcome())
        finally:
            with anyio.CancelScope(shield=True):
                await self._leave(commit)

    def stop(self) -> None:
        """Have every commit that waits fail, so that its client can turn to another replica."""
        self._is_stopping = True
        for commit in self._commits:
            commit.woken.set()

    async def run(self) -> None:
        """Try the commits again after each change, and keep their places, until cancelled."""
        await asyncio.gather(self._keep_waking(), self._keep_renewing())

    async def _attempt(self, commit: _Commit, *, is_last: bool) -> Batch | None:
        """It is not cut short. If the client has left meanwhile, what it placed is released."""
        if self._is_stopping:
            raise NotReady("Moorage is stopping, and nothing was committed; ask again")
        spec, batch = commit.spec if is_last else replace(commit.spec, all_or_nothing=True), None
        with anyio.CancelScope(shield=True), (profiles := self._profiles()).in_use:
            try:
                batch = await self._writer.place(
                    spec, profiles, rank=commit.waiter.rank if commit.waiter else None
                )
                if not (is_last or batch.is_refused or all(e.node for e in batch.placements)):
                    await self._take_place(commit, batch, profiles)
            except NotReady:
                if is_last or not commit.waiter:  # One that is in line waits for the database too.
                    raise
        if batch and anyio.current_effective_deadline() == -math.inf:
            with anyio.CancelScope(shield=True):
                for each in batch.placements:
                    if each.node and each.message != ALREADY_PLACED:
                        await self._writer.records.delete_pod(each.pod.key)
            await anyio.lowlevel.checkpoint()
        return batch

    async def _take_place(self, commit: _Commit, batch: Batch, profiles: Profiles) -> None:
        waiting, old = [each for each in batch.placements if not each.node], commit.waiter
        samples = samples_of(waiting)
        is_plain = not (batch.sent or any(p.claims or may_use_devices(p) for p, _ in samples))
        commit.samples = samples if is_plain else ()
        commit.likeness = (
            (samples[0].likeness, len(waiting)) if is_plain and len(samples) == 1 else commit
        )
        is_listed = old and self._cluster.get(WAITER, old.name)
        if old and is_listed and old.samples and commit.doublings == commit.due_doublings:
            return
        commit.doublings = commit.due_doublings
        rank = Rank.of_newcomer(batch.placements)
        rank = rank._replace(revision=self._store.events.version, number=next(self._numbers))
        new = old or Waiter(secrets.token_hex(8), rank)
        new = commit.waiter = await reserving(new, batch, self._cluster, profiles, commit.doublings)
        if not is_listed or new.manifest != is_listed:
            lease = {(WAITER.resource, new.name): Lease(LEASE_SECONDS)}
            await self._publish(Change([Resource(WAITER, new.manifest)], leases=lease))

    async def _leave(self, commit: _Commit) -> None:
        del self._commits[commit]
        try:
            if commit.waiter:
                with suppress(SchedulingError):  # Its lease runs out.
                    await self._publish(Change(delete=[(WAITER, commit.waiter.name)]))
        finally:
            commit.resting.set()

    async def _publish(self, change: Change) -> None:
        """Where no other replica needs to know, a waiter is not worth a write."""
        if self._store.is_shared:
            async with self._store.turn():
                await self._store.write(change)
            return
        for each in change.put:
            self._cluster.put(each)
        for kind, name in change.delete:
            self._cluster.remove(kind, name)
        self._store.events.changed.set()

    async def _keep_waking(self) -> None:
        changed = self._store.events.changed
        while True:
            with anyio.move_on_after(_TICK):
                await changed.wait()
            changed.clear()
            began = time.monotonic()
            with survived("waking commits"), suppress(SchedulingError):
                await self._wake_in_order()
            await asyncio.sleep(min(time.monotonic() - began, _TICK) if self._commits else 0.01)

    async def _wake_in_order(self) -> None:
        ranked = {commit: commit.waiter.rank for commit in self._commits if commit.waiter}
        still_waiting = set[Hashable]()
        for commit in sorted(ranked, key=ranked.__getitem__):
            if commit.likeness not in still_waiting and await self._is_worth_trying(commit):
                commit.resting.clear()
                commit.woken.set()
                if commit in self._commits:
                    await commit.resting.wait()
            if commit in self._commits:
                still_waiting.add(commit.likeness)

    async def _is_worth_trying(self, commit: _Commit) -> bool:
        await asyncio.sleep(0)
        if commit.due_doublings != commit.doublings or not commit.samples:
            return True
        with (profiles := self._profiles()).in_use:
            return bool(await self._writer.line.room_for(commit.samples[0], profiles))

    async def _keep_renewing(self) -> None:
        while self._store.is_shared:
            await asyncio.sleep(LEASE_SECONDS / 4)
            with suppress(SchedulingError):
                waiters = filter(None, (commit.waiter for commit in self._commits))
                await self._store.leases.renew([(WAITER.resource, each.name) for each in waiters])
