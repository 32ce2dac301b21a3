"""The binding cycle, which the extender's bind and a standalone commit share.

Bind is the authority: it filters a node again and holds the pod with no `await` between, and it
sees each hold to its end.
"""

import asyncio
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import TypeAlias

from moorage.binding.key_lock import BUSY, KeyLock
from moorage.binding.reservation import Reservation
from moorage.cluster.holds import Hold
from moorage.cluster.state import Cluster
from moorage.errors import (
    BindRefused,
    BindUncertain,
    BoundElsewhere,
    NotReady,
    PluginError,
    SchedulingError,
    survived,
)
from moorage.framework.cycle import Decision, filter_one
from moorage.framework.gangs import causes
from moorage.framework.pacing import TimeSlice, deadline_in
from moorage.framework.profile import Profiles
from moorage.kube.manifests import Resource
from moorage.kube.pod import is_finished
from moorage.sdk import Pod
from moorage.simulation.placement import Placement, Quorum
from moorage.stores.interfaces import BindTarget

LEAST_TO_SEND = 0.5
"""Seconds that a Binding still gets if optional plugins have used up the request's time."""

_AT_ONCE = nullcontext()

DecideAnew: TypeAlias = Callable[[Placement, Cluster], Decision]
Outcome: TypeAlias = SchedulingError | None
"""Why a pod was not bound, or None if it was."""


class TooFew(BindRefused):
    """The pod could have been bound, but too few of its group could."""


@dataclass
class _Unconfirmed:
    """A hold whose Binding was sent and has not been seen on the watch."""

    reservation: Reservation
    first_sent_at: float
    sent_at: float


class Binder:
    """Takes every hold on the live state, and ends each one in a binding or a release."""

    ask_after = 5.0
    insist_for = 30.0
    # The API server abandons a request after 60 s, so an older Binding can no longer land.
    give_up_after = 70.0

    def __init__(self, cluster: Cluster, target: BindTarget) -> None:
        self._cluster, self._target = cluster, target
        self._locked: dict[str, KeyLock] = {}
        self._holding = asyncio.Lock()
        self._assumed: dict[str, tuple[Hold, asyncio.TimerHandle | None]] = {}
        self._unconfirmed: dict[str, _Unconfirmed] = {}
        self._cleaning_up: dict[asyncio.Task[None], list[Reservation]] = {}

    def lock(self, keys: Collection[str], deadline: float | None = None) -> KeyLock:
        """Return the lock for one request's keys. With a deadline, no wait under it passes that."""
        return KeyLock(self._locked, keys, deadline)

    def assume(self, group: Sequence[Hold], seconds: float | None = None) -> None:
        """Hold pods ahead of their bind, until `forget` or for so many seconds.

        No call reports an abandoned attempt, so without `seconds` the caller must watch over them.
        """
        for hold in group:
            self.forget(key := hold.pod.key)
            known = self._cluster.pod(key)
            if not (known and known.node_name):
                self._cluster.hold(hold)
                loop = asyncio.get_running_loop()
                timer = None if seconds is None else loop.call_later(seconds, self.forget, key)
                self._assumed[key] = hold, timer

    def forget(self, key: str) -> None:
        """Release a pod that `assume` holds, if it does."""
        if assumed := self._assumed.pop(key, None):
            self._cluster.release(assumed[0])
            if timer := assumed[1]:
                timer.cancel()

    async def bind(
        self,
        lock: KeyLock,
        group: Sequence[Placement],
        min_count: int,
        *,
        sent: Sequence[Resource] = (),
        made: Sequence[Resource] = (),
        decide_anew: DecideAnew | None = None,
    ) -> list[Outcome]:
        """Bind at least `min_count` pods of a group, or none, and return each one's outcome.

        The caller has the lock on their keys. New objects are assumed meanwhile: those `sent` are
        stored if any pod is, and those `made` only with a pod that uses them. A pod without a
        node that passes is refused, unless `decide_anew` finds it another. A plugin's fault, or a
        failure to store, is raised and ends the whole group.
        """
        cluster, held = self._cluster, list[Reservation]()
        outcomes: dict[Placement, Outcome] = dict.fromkeys(group)
        if sent or made:  # What another hold has assumed of an object must stay in sight.
            cluster.assume(
                lock, [cluster.assumed.newest(e.kind, e.key) or e for e in (*sent, *made)]
            )
        standing = held
        try:
            # One group at a time, or two could each take half of the room that either needs.
            async with self._holding if len(group) > 1 else _AT_ONCE:
                time_slice = TimeSlice()
                for placement in group:
                    await time_slice.yield_if_spent()
                    try:
                        held.append(self._filter_and_hold(placement, decide_anew))
                    except BindRefused as error:
                        outcomes[placement] = error
                standing = held.copy()
                if failed := _failed(standing, min_count):
                    await self._release(failed)
            await self._drop(lock, standing, failed)
            if preparing := [each for each in standing if each.has_to_prepare]:
                await _prepare(preparing, lock.deadline or deadline_in())
                await self._drop(lock, standing, _failed(standing, min_count))
            await self._send(lock, standing, min_count, sent)
        finally:
            cluster.forget(lock)
            await self._conclude(lock, standing)
        for each in held:
            outcomes[each.placement] = each.failure
        return list(outcomes.values())

    async def bind_one(self, placement: Placement, deadline: float) -> None:
        """Bind a pod as a group of one, or raise SchedulingError. Repeating a call is safe."""
        pod, bound_to = placement.pod, placement.node
        async with self._target.turn(), self.lock([pod.key], deadline) as lock:
            await self._settle(lock, pod.key, successor=pod)
            self.forget(pod.key)
            known = self._cluster.pod(pod.key)
            if earlier := self._unconfirmed.get(pod.key):
                bound_to = await self._finish(lock, earlier, placement.node)
            elif known and known.node_name and known.is_same(pod):
                bound_to = known.node_name
            elif known and known.node_name and await self._still_exists(known, deadline):
                raise BindRefused("another pod of that name is bound; delete it first")
            elif failure := (await self.bind(lock, [placement], 1))[0]:
                raise failure
        if bound_to != placement.node:
            raise BoundElsewhere

    async def bind_unchecked(self, pod: Pod, node_name: str) -> None:
        """Bind as kube-scheduler itself would, for `shadow` mode: no plugin has a say."""
        hold = Hold(pod.on(node_name))
        if self._target.binds_on_send:  # The watch shows it, and any earlier hold must stand.
            await self._target.send(hold)
            return
        async with self._target.turn(), self.lock([pod.key]):
            self.forget(pod.key)
            known = self._cluster.pod(pod.key)
            if known and known.node_name and known.is_same(pod):
                if known.node_name != node_name:
                    raise BoundElsewhere
                return
            self._cluster.hold(hold)
            try:
                await self._target.commit([hold], ())
            finally:
                self._cluster.release(hold)

    async def fetch_pod(self, key: str, deadline: float) -> Pod | None:
        """Look a pod up at the source, or raise NotReady if that takes past the deadline."""
        try:
            async with asyncio.timeout_at(deadline):
                return await self._target.fetch_pod(key)
        except TimeoutError:
            raise NotReady("the pod could not be read in time") from None

    async def run(self) -> None:
        """End each hold that the watch has settled, and ask about those that it has not."""
        while True:
            await asyncio.sleep(min(0.5, self.ask_after))
            for key in list(self._unconfirmed):
                if key not in self._locked:
                    async with self.lock([key], deadline_in(0)) as lock:
                        with survived("settling a hold"), suppress(BindUncertain):
                            await self._settle(lock, key, ask=True)

    def has_holds_of(self, profiles: Profiles) -> bool:
        """Return whether plugins of these profiles have yet to hear how a hold ended."""
        open_ = [each.reservation for each in self._unconfirmed.values()]
        open_ += (each for group in self._cleaning_up.values() for each in group)
        return any(each.profile.in_use is profiles.in_use for each in open_)

    async def finish_cleaning_up(self, seconds: float) -> None:
        """Wait that long for the postBind and unreserve hooks that outlasted their request."""
        if self._cleaning_up:
            await asyncio.wait(list(self._cleaning_up), timeout=seconds)

    def _filter_and_hold(self, placement: Placement, decide_anew: DecideAnew | None) -> Reservation:
        """Nothing here waits, so no other request can take the room between check and hold."""
        cluster, why = self._cluster, "the node is not in Moorage's state"
        if placement.node and (node := cluster.node(placement.node)):
            filtered = filter_one(placement.profile, cluster, placement.pod, node.name)
            if filtered.passing[0]:
                return Reservation(placement, cluster, filtered.state, filtered.nodes[0])
            why = f"the pod no longer fits the node: {', '.join(filtered.reasons())}"
        if decide_anew:
            filtered, _, node, *_ = decide_anew(placement, cluster)
            if node:
                return Reservation(placement, cluster, filtered.state, node)
            why = filtered.message()
        raise BindRefused(why)

    async def _drop(
        self, lock: KeyLock, group: list[Reservation], failed: list[Reservation]
    ) -> None:
        """Take pods out of a group and unreserve them, before the others go on."""
        if failed:
            group[:] = [each for each in group if not each.failure]
            if not group:
                self._cluster.forget(lock)
            await self._conclude(lock, failed)

    async def _send(
        self, lock: KeyLock, group: list[Reservation], min_count: int, sent: Sequence[Resource] = ()
    ) -> None:
        time_slice, deadline = TimeSlice(), lock.deadline
        for each in group:
            await time_slice.yield_if_spent()
            until = max(deadline, deadline_in(LEAST_TO_SEND)) if deadline else deadline_in()
            await each.bind(self._target, until)
        await self._drop(lock, group, _failed(group, min_count))
        if group:
            await self._target.commit([each.hold for each in group], sent)
        for each in group:
            each.is_bound = True

    async def _conclude(self, lock: KeyLock, held: list[Reservation]) -> None:
        """Leave no hold untracked, as it would pass for a binding. Then tell the plugins."""
        bound, unbound = [], []
        for each in held:
            if each.may_be_bound:
                now = deadline_in(0)
                entry = self._unconfirmed.setdefault(each.pod.key, _Unconfirmed(each, now, now))
                if not isinstance(each.failure, BindRefused):
                    entry.sent_at = now
            if each.is_bound:
                bound.append(each)
            elif not each.may_be_bound:
                unbound.append(each)
        if unbound:
            await self._release(unbound)
        await self._clean_up(lock, [*reversed(unbound), *bound])

    async def _release(self, failed: list[Reservation]) -> None:
        time_slice = TimeSlice()
        for each in failed:
            if not each.may_be_bound:
                self._cluster.release(each.hold)
                await time_slice.yield_if_spent()

    async def _clean_up(self, lock: KeyLock, ended: list[Reservation]) -> bool:
        """Run postBind or unreserve, past the reply if need be. Return whether it is done."""
        if not (ended := [each for each in ended if each.last_hooks]):
            return True
        task = asyncio.create_task(_tell_plugins(ended))
        self._cleaning_up[task] = ended
        task.add_done_callback(self._cleaning_up.pop)
        # Without a deadline, the reply waits for every postBind but not for every unreserve.
        is_patient = all(each.is_bound for each in ended)
        return await lock.wait_for(task, lock.deadline or (None if is_patient else deadline_in()))

    async def _still_exists(self, namesake: Pod, deadline: float) -> bool:
        """The watch may not yet have shown that the pod's predecessor was deleted."""
        current = await self.fetch_pod(namesake.key, deadline)
        return bool(current and current.is_same(namesake))

    async def _finish(self, lock: KeyLock, earlier: _Unconfirmed, asked_for: str | None) -> str:
        """That Binding may still land, so the pod can go nowhere else until it is settled."""
        reservation, name = earlier.reservation, earlier.reservation.node.name
        if reservation.failure:
            worth_it = name == asked_for or deadline_in(0) - earlier.first_sent_at < self.insist_for
            if not (
                worth_it
                and self._cluster.node(name)
                and filter_one(reservation.profile, self._cluster, reservation.pod, name).passing[0]
            ):
                raise BindUncertain("an earlier Binding of this pod is not settled yet")
            group = [reservation]
            try:
                await self._send(lock, group, 1)
            finally:
                await self._conclude(lock, group)
            if reservation.failure:
                raise reservation.failure
        return name

    async def _settle(
        self, lock: KeyLock, key: str, *, ask: bool = False, successor: Pod | None = None
    ) -> None:
        if not (unconfirmed := self._unconfirmed.get(key)):
            return
        reservation, age = unconfirmed.reservation, deadline_in(0) - unconfirmed.sent_at
        bound: bool | None = None
        if successor and not successor.is_same(reservation.pod):
            bound = False
        elif not self._cluster.is_held(reservation.hold):
            bound = _is_as_placed(self._cluster.pod(key), reservation)
        elif ask and age > self.ask_after:
            bound = await self._ask(reservation, age)
        if bound is None:
            return
        del self._unconfirmed[key]
        self._cluster.release(reservation.hold)
        was_told = bound and reservation.is_bound  # If the reply was lost, postBind has not run.
        reservation.is_bound = bound
        if not (was_told or await self._clean_up(lock, [reservation])):
            raise BindUncertain(BUSY)

    async def _ask(self, reservation: Reservation, age: float) -> bool | None:
        """Return whether a Binding was made, or None if its hold must go on."""
        with suppress(NotReady):
            pod = await self._target.fetch_pod(reservation.pod.key)
            if pod and pod.is_same(reservation.pod) and not pod.node_name:
                return False if age > self.give_up_after else None
            if not (pod and _is_as_placed(pod, reservation)):
                return False
            if is_finished(pod.manifest):  # No list or watch will ever show it.
                return True
        return None


def _failed(group: list[Reservation], min_count: int) -> list[Reservation]:
    """Return the pods that have failed, or all if too few are left. Raise a plugin's fault."""
    standing: dict[Quorum, list[Reservation]] = {}
    for each in group:
        if isinstance(each.failure, PluginError):
            raise each.failure
        if each.placement.quorum and not each.failure:
            standing.setdefault(each.placement.quorum, []).append(each)
    for quorum, members in standing.items():
        for each in members if len(members) < quorum.needed else ():
            each.failure = BindRefused(causes.worded(quorum.gang, causes.MEMBER_REFUSED))
    failed = [each for each in group if each.failure]
    if len(group) - len(failed) >= min_count:
        return failed
    for each in group:
        each.failure = each.failure or TooFew("too few pods of its group can be bound")
    return group.copy()


async def _prepare(group: list[Reservation], deadline: float) -> None:
    """Run the waiting hooks of all pods together, since a permit may wait for the whole group."""
    time_slice = TimeSlice()
    async with asyncio.TaskGroup() as tasks:
        for each in group:
            tasks.create_task(each.prepare(deadline))
            await time_slice.yield_if_spent()


async def _tell_plugins(ended: list[Reservation]) -> None:
    time_slice = TimeSlice()
    for each in ended:
        with survived("telling plugins how a bind ended"):
            await each.post_bind_or_unreserve()
        await time_slice.yield_if_spent()


def _is_as_placed(pod: Pod | None, reservation: Reservation) -> bool:
    return bool(pod and pod.is_same(reservation.pod) and pod.node_name == reservation.node.name)
