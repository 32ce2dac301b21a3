"""The pods that wait for a node, in the order in which kube-scheduler would try them."""

import heapq
from collections import Counter
from collections.abc import Hashable
from typing import Any

from moorage.simulation.member import Member
from moorage.simulation.placement import unsortable
from moorage.simulation.template import Template


class SchedulingQueue:
    """Each pod is tried once. Of the alike ones that found no node, one is tried again for all."""

    def __init__(self) -> None:
        self.arrived: list[Member] = []
        """Those that `order` has yet to take in."""
        self._active: list[tuple[Any, int, str, int, Member]] = []
        self._active_by_template: Counter[Template | None] = Counter()
        self._parked: dict[Hashable, dict[Member, None]] = {}
        self._retried: set[Member] = set()

    def __len__(self) -> int:
        return len(self.arrived) + len(self._active)

    @property
    def has_parked(self) -> bool:
        """Whether any pod found no node, and waits for a change."""
        return bool(self._parked)

    def replicas_due(self, member: Member) -> int:
        """Return how many pods that were made from the same template are yet to be tried."""
        return self._active_by_template[member.template] if member.template else 0

    def order(self) -> None:
        """Take in the pods that have arrived."""
        arrived, self.arrived = self.arrived, []
        for member in arrived:
            self._activate(member)

    def pop(self) -> Member | None:
        """Return the next pod to try."""
        while self._active:
            try:
                member = heapq.heappop(self._active)[-1]
            except (TypeError, ValueError) as error:
                raise unsortable(self._active[0][-1]) from error
            self._active_by_template[member.template] -= 1
            if not member.is_gone:
                return member
            self.remove(member)
        return None

    def park(self, member: Member) -> None:
        """Set aside a pod that found no node."""
        self._retried.discard(member)
        self._parked.setdefault(member.shape or member, {})[member] = None

    def remove(self, member: Member) -> None:
        """Forget a pod that got a node or was deleted. If it stood for others, try the next."""
        if alike := self._parked.get(key := member.shape or member):
            alike.pop(member, None)
            if not alike:
                del self._parked[key]
        if member in self._retried:
            self._retried.remove(member)
            if alike:
                self._retry(next(iter(alike)))

    def retry_parked(self) -> None:
        """Try the parked pods again, since the cluster has changed."""
        for alike in self._parked.values():
            self._retry(next(iter(alike)))

    def share_refusals(self) -> None:
        """Give each parked pod the reason of the one that was last tried for it."""
        for first, *others in self._parked.values():
            for each in others:
                each.message, each.detail = first.message, first.detail

    def _retry(self, member: Member) -> None:
        if member not in self._retried:
            self._retried.add(member)
            self._activate(member)

    def _activate(self, member: Member) -> None:
        sorters = member.profile.queue_sort  # Every profile has the same one.
        rank = sorters[0].run(member.pod) if sorters else 0
        entry = rank, member.arrival, member.pod.key, id(member), member
        self._active_by_template[member.template] += 1
        try:
            heapq.heappush(self._active, entry)
        except (TypeError, ValueError) as error:
            raise unsortable(member) from error
