"""Waking refused pods once they would pass.

kube-scheduler parks a refused pod until it sees a change. It cannot see a change inside Moorage,
and its retry after a change that it can see may arrive before Moorage's own watch has it.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from moorage.cluster.state import Cluster
from moorage.errors import SchedulingError, survived
from moorage.framework.cycle import filter_nodes
from moorage.framework.external_data import LOOKUPS_AT_ONCE, look_up
from moorage.framework.profile import Profile
from moorage.sdk import Mask, Nodes, Pod
from moorage.stores.interfaces import Informer

TICK = 0.1
WAKES_PER_SECOND = 50
BUSY_SHARE = 0.1
"""Of the event loop's time, the most that goes to checking parked pods."""

# A plugin may depend on what is not in the state, such as the time of day.
RECHECK_UNCHANGED, LOOK_UP_AGAIN = 1.0, 3.0
FIRST_PAUSE, LONGEST_PAUSE, LONGEST_PAUSE_ELSEWHERE = 0.25, 2.0, 60.0
FORGET_UNKNOWN = 30.0


@dataclass
class _Parked:
    pod: Pod
    profile: str
    offered: Mask | None = None
    """The rows that were refused; None while it is awake."""
    numbering: object = None
    victims: Sequence[str] = ()
    """If it was a preemption that was refused, the pods that would have gone."""
    refused_at: float = 0.0
    checked_at: float = 0.0
    checked_version: int = -1
    looked_up_at: float = 0.0
    woken_at: float = 0.0
    wakes: int = 0
    inherited: bool = False


class Waker:
    """Remembers the pods that Moorage refused, and wakes each when it would pass."""

    def __init__(
        self,
        cluster: Cluster,
        informer: Informer,
        wake: Callable[[Pod], Awaitable[None]],
        enforcing: Callable[[str], Profile | None],
    ) -> None:
        """`enforcing` gives the current profile of a name, or None if that now refuses nothing."""
        self._cluster, self._informer = cluster, informer
        self._wake_pod, self._enforcing = wake, enforcing
        self._parked: dict[str, _Parked] = {}
        self._lookups: set[asyncio.Task[None]] = set()
        self.wakes = 0

    def __len__(self) -> int:
        return len(self._parked)

    def park(self, pod: Pod, profile: str, nodes: Nodes, victims: Sequence[str] = ()) -> None:
        """Watch over a pod that was refused these nodes, even without these victims."""
        parked = self._parked.get(pod.key)
        if not parked or parked.inherited or not parked.pod.is_same(pod):
            parked = self._parked[pod.key] = _Parked(pod, profile)
        parked.pod, parked.profile, parked.numbering = pod, profile, self._cluster.table.numbering
        parked.offered = np.zeros(len(nodes.everywhere), bool)
        parked.offered[nodes.rows], parked.victims = True, victims
        parked.refused_at = parked.checked_at = time.monotonic()
        parked.checked_version = self._cluster.version

    def inherit(self, pod: Pod, profile: str) -> None:
        """Watch over a pod that an earlier run may have refused. It is woken only once."""
        pod = pod.from_scheduler()
        self._parked.setdefault(pod.key, _Parked(pod, profile, np.zeros(0, bool), inherited=True))

    def forget(self, pod: Pod) -> None:
        """Stop watching over a pod, as it has passed."""
        self._parked.pop(pod.key, None)

    async def run(self) -> None:
        """Check the parked pods until cancelled."""
        while True:
            await asyncio.sleep(TICK)
            for parked in list(self._parked.values()):
                with survived("checking a parked pod"):
                    await self._check(parked)

    async def _check(self, parked: _Parked) -> None:
        began = time.monotonic()
        if self._informer.health().unready or not self._is_due(parked, began):
            return
        if profile := self._enforcing(parked.profile):
            self._look_up_again(parked, profile, began)
        passes = not profile or self._passes(parked, profile, began)
        await asyncio.sleep((time.monotonic() - began) * (1 / BUSY_SHARE - 1))
        if passes:
            await self._wake(parked)

    def _is_due(self, parked: _Parked, now: float) -> bool:
        key = parked.pod.key
        if self._parked.get(key) is not parked:
            return False
        known = self._cluster.pod(key)
        if known and known.is_same(parked.pod):
            done = bool(known.node_name) and key not in self._cluster.holds
        else:  # Deleted, or too new for the watch.
            done = now - parked.refused_at > FORGET_UNKNOWN
        if done:
            del self._parked[key]
        if done or not known or parked.offered is None:
            return False
        changed = parked.checked_version != self._cluster.version
        rested = now - parked.woken_at >= _pause(parked, LONGEST_PAUSE)
        return rested and (changed or now - parked.checked_at >= RECHECK_UNCHANGED)

    def _look_up_again(self, parked: _Parked, profile: Profile, now: float) -> None:
        """Start it beside the checks, which must not wait for anyone's service."""

        async def again() -> None:
            with profile.in_use, suppress(SchedulingError):
                await look_up(profile.lookups, parked.pod)

        due = now - max(parked.looked_up_at, parked.refused_at) >= LOOK_UP_AGAIN
        if profile.lookups and due and len(self._lookups) < LOOKUPS_AT_ONCE:
            parked.looked_up_at = now
            self._lookups.add(task := asyncio.create_task(again()))
            task.add_done_callback(self._lookups.discard)

    def _passes(self, parked: _Parked, profile: Profile, now: float) -> bool:
        parked.checked_at, parked.checked_version = now, self._cluster.version
        cluster = self._cluster
        if profile.lookups and parked.inherited and not parked.pod.looked_up:
            return False
        if parked.victims:
            cluster = cluster.fork()
            for key in parked.victims:
                cluster.remove_pod(key)
        with suppress(SchedulingError):
            filtered = filter_nodes(profile, cluster, parked.pod)
            if not filtered.passing.any():
                return False
            if parked.offered is None or parked.numbering is not self._cluster.table.numbering:
                return True
            known = min(len(parked.offered), len(filtered.passing))
            if (filtered.passing[:known] & parked.offered[:known]).any():
                return True
            # A node that was not offered was left out of a sample, or refused by kube-scheduler
            # itself. Only trying tells which, so try ever more rarely.
            return now - parked.woken_at >= _pause(parked, LONGEST_PAUSE_ELSEWHERE)
        return False

    async def _wake(self, parked: _Parked) -> None:
        offered, parked.offered = parked.offered, None
        parked.woken_at, parked.wakes = time.monotonic(), parked.wakes + 1
        try:
            await self._wake_pod(parked.pod)
            self.wakes += 1
        except SchedulingError:
            # A service that only answers questions may lack the permission, so do not insist.
            if parked.offered is None and not (parked.inherited and parked.wakes >= 5):
                parked.offered = offered
        await asyncio.sleep(1 / WAKES_PER_SECOND)


def _pause(parked: _Parked, longest: float) -> float:
    return min(FIRST_PAUSE * 2.0 ** min(parked.wakes, 16), longest)
