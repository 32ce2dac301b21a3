"""Following every gang in the state, and planning those that wait in the order of their rank."""

import asyncio
import time
from collections.abc import Callable

from cachetools import TTLCache

from moorage.binding.binder import Binder
from moorage.cluster.state import Cluster
from moorage.errors import SchedulingError, survived
from moorage.extender.gangs.gang import Gang
from moorage.extender.gangs.reservation import Reservation
from moorage.framework.gangs import causes
from moorage.framework.gangs.planner import Plan, Planner
from moorage.framework.profile import Profile, Profiles
from moorage.sdk import Pod, Refusal
from moorage.simulation.placement import Placement, look_up_all
from moorage.stores.interfaces import HEALTHY, Health, Informer

TICK = 0.05
BUSY_SHARE = 0.2
"""Of the event loop's time, the most that goes to plans that fail again."""

# A plugin may depend on what is not in the state, such as the time of day.
RECHECK_UNCHANGED = 5.0
SILENCE_SECONDS = 10.0
"""A kube-scheduler that has not called for so long may be a standby, as a lease lasts longer."""

_RECOVERING = Health("partly bound gangs are being planned")


class Coordinator:
    """Holds room for a gang once all of its minimum has a plan, and for no gang before that."""

    def __init__(
        self,
        cluster: Cluster,
        informer: Informer,
        binder: Binder,
        profiles: Callable[[], Profiles],
    ) -> None:
        self._cluster, self._informer, self._binder = cluster, informer, binder
        self._current, self._profiles = profiles, profiles()
        self.gangs: dict[str, Gang] = {}
        self.active: dict[str, Gang] = {}
        """Those with a member that has no node yet."""
        self.reservation = Reservation(cluster, binder)
        self._is_recovering = cluster.is_attached and bool(self._profiles.with_gangs)
        self._round: asyncio.Task[None] | None = None
        self._rests_until = self._rechecked_at = 0.0
        self._callers: TTLCache[str | None, None] = TTLCache(256, SILENCE_SECONDS)

    def health(self) -> Health:
        """Return the state's health. After a start, partly bound gangs get their room first."""
        health = self._informer.health()
        return _RECOVERING if self._is_recovering and health == HEALTHY else health

    def gang(self, key: str, profile: Profile) -> Gang:
        """Return the gang of this key, which is to be planned under this profile from now on."""
        if not (gang := self.gangs.get(key)):
            gang = self.gangs[key] = Gang(key, profile, self._cluster, self._binder)
        gang.profile, self.active[key] = profile, gang
        return gang

    async def run(self) -> None:
        """Follow the gangs until cancelled."""
        try:
            while True:
                if (
                    self._current().with_gangs or self.gangs
                ) and self._informer.health() == HEALTHY:
                    await asyncio.wait([self._start_round()])
                await asyncio.sleep(max(TICK, self._rests_until - time.monotonic()))
        finally:
            if self._round:
                self._round.cancel()

    async def plan_now(self, gang: Gang, seconds: float) -> None:
        """Have a gang planned, with all that rank before it, and wait at most so long for that."""
        until, gang.planned_for = time.monotonic() + seconds, None
        for _ in range(2):  # A round that is under way may have passed it by.
            if gang.planned_for is None and (left := until - time.monotonic()) > 0:
                await asyncio.wait([self._start_round()], timeout=left)

    def taken_over(self, scheduler_name: str | None) -> list[Gang]:
        """Note a call. After a silence, return the partly bound gangs that another has begun."""
        was_silent = scheduler_name not in self._callers
        self._callers[scheduler_name] = None
        gangs = [
            gang
            for gang in (self.active.values() if was_silent else ())
            if gang.placed and gang.pending and gang.needed > 0 and not gang.offers
            if gang.shape_of(gang.pending[0]).scheduler_name == scheduler_name
        ]
        for gang in gangs:
            gang.is_taken_over, gang.planned_for = True, None
        return gangs

    def partial_gang_due(self) -> Gang | None:
        """Return a partly bound gang that could use room which has changed since it last tried."""
        for gang in self.active.values():
            if gang.has_started and gang.cause == causes.NO_ROOM and self._is_due(gang):
                return gang if time.monotonic() >= self._rests_until else None
        return None

    async def count_members(self) -> None:
        """Bring up to date each gang that has changed, or that waits for something."""
        profiles, keys = self._current(), dict.fromkeys(self.active)
        for profile in profiles.with_gangs:
            assert profile.grouping
            await profile.grouping.catch_up(self._cluster)
            touched = profile.grouping.index(self._cluster).touched
            keys |= dict.fromkeys(touched)
            touched.clear()
        if profiles is not self._profiles:
            self._profiles = profiles
            keys |= dict.fromkeys(self.gangs)
        for key in keys:
            with survived("counting a gang's members"):
                self._count(key, profiles)

    def _count(self, key: str, profiles: Profiles) -> None:
        known = self.gangs.get(key)
        if profile := self._profile_for(key, known, profiles):
            gang = self.gang(key, profile)
            try:
                gang.count_members()
                gang.expire()
            except SchedulingError as error:
                gang.minimum = Refusal(str(error))
            if not (gang.pending or gang.seats):
                del self.active[key]
            if not gang.is_empty:
                return
        if gone := self.gangs.pop(key, None):
            gone.release(gone.seats.values())
            self.active.pop(key, None)

    def _profile_for(self, key: str, known: Gang | None, profiles: Profiles) -> Profile | None:
        """Return the profile that a member last came to, or else the one that the members name."""
        if known and known.profile.name in profiles:
            return (
                own if (own := profiles.select(known.profile.name)) in profiles.with_gangs else None
            )
        for profile in profiles.with_gangs:
            assert profile.grouping
            if members := profile.grouping.members(self._cluster, key):
                named = profiles.select(None, members[0])
                return named if named in profiles.with_gangs else profile
        return None

    def _start_round(self) -> asyncio.Task[None]:
        if not self._round or self._round.done():
            self._round = asyncio.create_task(self._run_round())
        return self._round

    async def _run_round(self) -> None:
        with self._current().in_use, survived("planning gangs"):
            await self.count_members()
            if self._is_recovering and any(
                gang.placed and isinstance(gang.minimum, Refusal) for gang in self.active.values()
            ):
                await self._informer.wait_for_first_lists()  # Its PodGroup may be among them.
                await self.count_members()
            await self._plan_in_order()
        self._is_recovering = False

    async def _plan_in_order(self) -> None:
        """All are planned on one moment, or room that came meanwhile would go to a later gang."""
        waiting = [gang for gang in self.active.values() if gang.pending]
        if time.monotonic() - self._rechecked_at > RECHECK_UNCHANGED:
            self._rechecked_at = time.monotonic()
            for gang in waiting:
                gang.planned_for = None
        if not any(self._is_due(gang) or _would_reserve(gang) for gang in waiting):
            self.reservation.end()
            return
        moment, version = self.reservation.lifted(), self._cluster.version
        has_reserved, wasted = False, 0.0
        for gang in sorted(waiting, key=lambda gang: gang.rank):
            began, had_failed = time.monotonic(), gang.has_failed
            try:
                if gang.planned_for != version:
                    await self._plan(gang, moment, version)
                if not has_reserved and _would_reserve(gang):
                    has_reserved = await self.reservation.renew(gang, moment)
            except SchedulingError as error:
                gang.wait(str(error))
                gang.planned_for, gang.has_failed = version, True
            wasted += time.monotonic() - began if had_failed and gang.has_failed else 0
        if not has_reserved:
            self.reservation.end()
        self._rests_until = time.monotonic() + wasted * (1 / BUSY_SHARE - 1)

    async def _plan(self, gang: Gang, moment: Cluster, version: int) -> None:
        pods = gang.candidates(trusting=self._is_recovering or gang.is_taken_over)
        gang.is_taken_over = False
        if gang.victims or (gang.seats and not gang.has_started):
            gang.planned_for = version  # Later members wait until the first have started.
            return
        if len(pods) >= max(gang.needed, 1) and isinstance(gang.minimum, int):
            gang.minimum = gang.grouping.min_members(moment, gang.pending)
        if isinstance(gang.minimum, Refusal):
            gang.wait(gang.minimum.reason)
        elif len(pods) < max(gang.needed, 1):
            gang.wait(causes.INCOMPLETE)
        elif not (plan := await self._plan_for(gang, pods, moment)):
            gang.wait(causes.NO_ROOM if gang.needed > 0 else causes.NO_SPARE_ROOM, plan.shortage)
            gang.has_failed = True
        else:
            self._hold(gang, plan, len(pods), moment, version)
            return
        gang.planned_for = version

    async def _plan_for(self, gang: Gang, pods: list[Pod], moment: Cluster) -> Plan:
        profile, needed = gang.profile, gang.needed
        fellows = [*gang.placed, *(seat.hold.pod for seat in gang.seats.values())]
        planner = Planner(profile, moment, pods, fellows, gang.vetoes())
        await look_up_all(Placement(pod, profile) for pod in pods)
        if (plan := await planner.plan(needed)) or needed <= 0 or not gang.may_preempt:
            return plan
        return await planner.plan_preempting(needed) or plan

    def _hold(self, gang: Gang, plan: Plan, considered: int, moment: Cluster, version: int) -> None:
        """Nothing here waits, so no other pod can take the room between check and hold."""
        cluster = self._cluster
        for hold in plan.holds:  # Even if it must be planned again, it keeps its place in line.
            moment.hold(hold)
        if self.gangs.get(gang.key) is not gang:
            return
        gang.count_members()
        uids = {pod.key: pod.uid for pod in gang.pending}
        if any(uids.get(pod.key) != pod.uid for pod in plan.pods):
            return
        if cluster.version != version:
            plan = plan.checked(gang.profile, self.reservation.lifted())
        if plan:
            if self.reservation.gang is gang:
                self.reservation.end()
            self.reservation.give_up({hold.pod.node_name for hold in plan.holds})
            gang.hold(plan, considered)
            gang.planned_for = version

    def _is_due(self, gang: Gang) -> bool:
        return gang.planned_for != self._cluster.version


def _would_reserve(gang: Gang) -> bool:
    after = gang.grouping.plugin.reserve_after
    is_stuck = gang.cause == causes.NO_ROOM and gang.needed > 0 and bool(gang.pending)
    return is_stuck and after is not None and time.time() - gang.created >= after
