"""What gangs need of the API server: waking their members, and finding those that succeeded."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from weakref import WeakKeyDictionary

from moorage.errors import SchedulingError, survived
from moorage.extender.gangs.coordinator import Coordinator
from moorage.extender.gangs.gang import Gang, Seat
from moorage.sdk import Pod
from moorage.stores.interfaces import Informer

TICK = 0.05
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 30.0
SHORT_SECONDS, LIST_SECONDS = 1.0, 5.0
"""How long a gang lacks members before Moorage looks for succeeded ones, and between looks."""

_WAKES_AT_ONCE = 25
_SETTLED_SECONDS = 1.0


@dataclass(slots=True)
class _Notes:
    woken_at: dict[str, float] = field(default_factory=dict)
    moved_at: float = -math.inf
    wakes_at: float = -math.inf
    pause: float = FIRST_PAUSE
    cause: str = ""
    cause_since: float = 0.0
    listed_for: object = None
    lists_at: float = math.inf


class Shepherd:
    """Keeps gangs moving. kube-scheduler cannot see a plan, and a watch hides finished pods."""

    def __init__(
        self,
        coordinator: Coordinator,
        informer: Informer,
        wake: Callable[[Pod], Awaitable[None]],
    ) -> None:
        self._coordinator, self._informer, self._wake = coordinator, informer, wake
        self._notes: WeakKeyDictionary[Gang, _Notes] = WeakKeyDictionary()

    async def run(self) -> None:
        """Look after the gangs until cancelled."""
        await asyncio.gather(self._keep_waking(), self._keep_listing())

    async def _keep_waking(self) -> None:
        while True:
            await asyncio.sleep(TICK)
            with survived("waking gangs"):
                active = self._coordinator.active.values()
                pods = [pod for gang in active for pod in self._to_start(gang)]
                # One at a time, as this only mends a message.
                pods = pods or list(islice(filter(None, map(self._misinformed, active)), 1))
                await asyncio.gather(*map(self._wake_one, pods))

    async def _wake_one(self, pod: Pod) -> None:
        with suppress(SchedulingError):  # It is logged, and kube-scheduler retries in the end.
            await self._wake(pod)

    def _to_start(self, gang: Gang) -> list[Pod]:
        """The first Binding wakes all the others, so as a rule one member is enough."""
        notes, now = self._notes.setdefault(gang, _Notes()), time.monotonic()
        if gang.moved_at != notes.moved_at:
            notes.moved_at, notes.pause = gang.moved_at, FIRST_PAUSE
            last = gang.answered_at, *notes.woken_at.values()
            notes.wakes_at = max(last) + FIRST_PAUSE
        if now < notes.wakes_at or not gang.seats:
            return []
        idle = [seat for seat in gang.seats.values() if not seat.is_answered]
        idle.sort(key=lambda seat: (notes.woken_at.get(seat.pod.key, 0), seat.follows))
        seats = _most_useful(gang, idle)[:_WAKES_AT_ONCE]
        notes.woken_at |= {seat.pod.key: now for seat in seats}
        notes.wakes_at, notes.pause = now + notes.pause, min(2 * notes.pause, LONGEST_PAUSE)
        return [seat.pod for seat in seats]

    def _misinformed(self, gang: Gang) -> Pod | None:
        """Return a waiting member whose status gives a cause that no longer holds."""
        notes, now = self._notes.setdefault(gang, _Notes()), time.monotonic()
        if gang.cause != notes.cause or gang.seats:
            notes.cause, notes.cause_since = gang.cause, now
        if now - notes.cause_since < _SETTLED_SECONDS:
            return None
        for pod in gang.pending:
            if gang.told.get(pod.key, gang.cause) != gang.cause:
                del gang.told[pod.key]
                return pod
        return None

    async def _keep_listing(self) -> None:
        while True:
            await asyncio.sleep(SHORT_SECONDS / 2)
            for gang in list(self._coordinator.gangs.values()):
                with survived("looking for a gang's finished members"), suppress(SchedulingError):
                    await self._count_succeeded(gang)

    async def _count_succeeded(self, gang: Gang) -> None:
        """One counts if it ran in this gang, or has the owner of a member: not just the name."""
        notes, now = self._notes.setdefault(gang, _Notes()), time.monotonic()
        if not gang.absent or notes.listed_for == gang.absent:
            notes.lists_at = notes.lists_at if gang.absent else math.inf
            return
        notes.lists_at = min(
            notes.lists_at, now + (LIST_SECONDS if notes.listed_for else SHORT_SECONDS)
        )
        owners = {pod.owner for pod in gang.living if pod.owner}
        if now < notes.lists_at or not (owners or gang.ran):
            return
        absent, notes.lists_at = gang.absent, now + LIST_SECONDS
        gang.succeeded = sum(
            (pod.uid in gang.ran or pod.owner in owners) and gang.grouping.key_of(pod) == gang.key
            for pod in await self._informer.succeeded_pods(gang.key.partition("/")[0])
        )
        notes.listed_for, gang.planned_for = absent, None


def _most_useful(gang: Gang, idle: list[Seat]) -> list[Seat]:
    """Return a member for each node with a victim, or for each shape in doubt, or else one."""
    if gang.victims:
        evicting = {n for n, pods in gang.victims.items() if not all(p.terminating for p in pods)}
        return list({s.node: s for s in reversed(idle) if s.node in evicting}.values())[::-1]
    in_doubt = set() if gang.has_started else set(gang.unconfirmed())
    return list({s.shape: s for s in reversed(idle) if s in in_doubt}.values())[::-1] or idle[:1]
