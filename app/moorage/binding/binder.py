"""Bind is the authority: it checks and reserves in one step, and sees each hold to its end."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from moorage.binding.key_lock import Turn
from moorage.binding.reservation import Reservation
from moorage.cluster.state import Cluster
from moorage.errors import BindRefused, BindUncertain, NotReady, survived
from moorage.framework.cycle import filter_one
from moorage.framework.profile import Profile
from moorage.sdk import Pod
from moorage.stores.interfaces import Store

DEADLINE = 4.0
"""Seconds for a binding cycle's waiting hooks together; kube-scheduler gives up after 5."""

ELSEWHERE = "the pod is already bound to another node"


def deadline(seconds: float = DEADLINE) -> float:
    return asyncio.get_running_loop().time() + seconds


@dataclass
class _Unconfirmed:
    """A hold whose Binding was sent and has not been seen on the watch."""

    reservation: Reservation
    first_sent_at: float
    sent_at: float


class Binder:
    promise_for = 5.0
    ask_after = 5.0
    insist_for = 30.0
    # The API server abandons a request after 60 s, so an older Binding can no longer land.
    give_up_after = 70.0

    def __init__(self, cluster: Cluster, store: Store) -> None:
        self._cluster, self._store = cluster, store
        self._busy: dict[str, Turn] = {}
        self._promised: dict[str, tuple[Pod, asyncio.TimerHandle]] = {}
        self._unconfirmed: dict[str, _Unconfirmed] = {}

    def exclusive(self, keys: Collection[str]) -> Turn:
        return Turn(self._busy, keys)

    def promise(self, placed: Pod) -> None:
        """Hold a pod briefly for `decide` mode. No call reports an abandoned attempt."""
        self.withdraw(placed.key)
        known = self._cluster.pod(placed.key)
        if not (known and known.node_name):
            self._cluster.hold(placed)
            timer = asyncio.get_running_loop().call_later(
                self.promise_for, self.withdraw, placed.key
            )
            self._promised[placed.key] = placed, timer

    def withdraw(self, key: str) -> None:
        if promised := self._promised.pop(key, None):
            self._cluster.release(promised[0])
            promised[1].cancel()

    async def bind(self, profile: Profile, pod: Pod, node_name: str) -> None:
        """Bind a pod, or raise SchedulingError. Repeating a call is safe."""
        async with self.exclusive([pod.key]):
            await self._settle(pod.key, successor=pod)
            self.withdraw(pod.key)
            known = self._cluster.pod(pod.key)
            if earlier := self._unconfirmed.get(pod.key):
                bound_to = await self._finish(earlier, node_name)
            elif known and known.node_name and known.is_same(pod):
                bound_to = known.node_name
            elif known and known.node_name and not self._store.attached:
                raise BindRefused("another pod of that name is bound; delete it first")
            else:
                bound_to = await self._begin(self._reserve(profile, pod, node_name))
        if bound_to != node_name:
            raise BindRefused(ELSEWHERE)

    async def bind_unchecked(self, pod: Pod, node_name: str) -> None:
        """Bind as kube-scheduler itself would, for `shadow` mode: no plugin has a say."""
        if self._store.attached:
            await self._store.create_binding(pod, node_name, {})
            return
        async with self.exclusive([pod.key]):
            known = self._cluster.pod(pod.key)
            if known and known.node_name and known.is_same(pod):
                return
            self._cluster.hold(placed := pod.on(node_name))
            try:
                await self._store.confirm([placed])
            finally:
                self._cluster.release(placed)

    async def run(self) -> None:
        """End each hold that the watch has settled, and ask about those that it has not."""
        while True:
            await asyncio.sleep(min(0.5, self.ask_after))
            for key in list(self._unconfirmed):
                if key not in self._busy:
                    async with self.exclusive([key]):
                        with survived("settling a hold"):
                            await self._settle(key, ask=True)

    def _reserve(self, profile: Profile, pod: Pod, node_name: str) -> Reservation:
        if not self._cluster.node(node_name):
            raise BindRefused("the node is not in Moorage's state")
        filtered = filter_one(profile, self._cluster, pod, node_name)
        if not filtered.passing[0]:
            raise BindRefused(f"the pod no longer fits the node: {', '.join(filtered.reasons())}")
        return Reservation(profile, self._cluster, filtered.state, pod, filtered.nodes[0])

    async def _begin(self, reservation: Reservation) -> str:
        until = deadline()
        try:
            await reservation.prepare(until)
            if reservation.failure:
                await reservation.undo(deadline())
                raise reservation.failure
            await self._send(reservation, until)
        except BaseException:
            # A hold that nothing tracks would pass for a binding when the pod is tried again.
            if reservation.pod.key not in self._unconfirmed:
                self._cluster.release(reservation.placed)
            raise
        return reservation.node.name

    async def _finish(self, earlier: _Unconfirmed, asked_for: str) -> str:
        """That Binding may still land, so the pod can go nowhere else until it is settled."""
        reservation, name = earlier.reservation, earlier.reservation.node.name
        if reservation.failure:
            worth_it = name == asked_for or deadline(0) - earlier.first_sent_at < self.insist_for
            if not (
                worth_it
                and self._cluster.node(name)
                and filter_one(reservation.profile, self._cluster, reservation.pod, name).passing[0]
            ):
                raise BindUncertain("an earlier Binding of this pod is not settled yet")
            await self._send(reservation, deadline())
        return name

    async def _send(self, reservation: Reservation, until: float) -> None:
        await reservation.bind(self._store, until)
        if not reservation.failure:
            try:
                await self._store.confirm([reservation.placed])
            except BindRefused as error:
                reservation.failure = error
        if reservation.may_be_bound:
            now = deadline(0)
            entry = self._unconfirmed.setdefault(
                reservation.pod.key, _Unconfirmed(reservation, now, now)
            )
            if not isinstance(reservation.failure, BindRefused):
                entry.sent_at = now
        elif reservation.failure:
            await reservation.undo(deadline())
        if reservation.failure:
            raise reservation.failure
        await reservation.announce(deadline())

    async def _settle(self, key: str, *, ask: bool = False, successor: Pod | None = None) -> None:
        if not (unconfirmed := self._unconfirmed.get(key)):
            return
        reservation, age = unconfirmed.reservation, deadline(0) - unconfirmed.sent_at
        if successor and not successor.is_same(reservation.pod):
            bound = False
        elif not self._cluster.is_held(reservation.placed):
            bound = _is_as_placed(self._cluster.pod(key), reservation)
        elif ask and age > self.ask_after and await self._has_failed(reservation, age):
            bound = False
        else:
            return
        del self._unconfirmed[key]
        if not bound:
            await reservation.undo(deadline())
        elif reservation.failure:  # The reply was lost, so postBind has not run.
            await reservation.announce(deadline())

    async def _has_failed(self, reservation: Reservation, age: float) -> bool:
        with suppress(NotReady):
            pod = await self._store.fetch_pod(reservation.pod.key)
            if pod and pod.is_same(reservation.pod) and not pod.node_name:
                return age > self.give_up_after
            return not _is_as_placed(pod, reservation)
        return False


def _is_as_placed(pod: Pod | None, reservation: Reservation) -> bool:
    return bool(pod and pod.is_same(reservation.pod) and pod.node_name == reservation.node.name)
