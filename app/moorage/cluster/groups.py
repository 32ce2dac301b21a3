"""Pods by the group that a plugin says they belong to."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Self

from moorage.cluster.forkable import ForkMap, Postings
from moorage.kube.pod import Pod


class GroupIndex:
    """The members of each group. A changed pod is only noted, and looked at when someone asks."""

    def __init__(self, group_of: Callable[[Pod], str | None], keys: Iterable[str]) -> None:
        self._ask, self._stale = group_of, set(keys)
        self._groups: ForkMap[str, str] = ForkMap()
        self._members: Postings[str, str, None] = Postings()
        self.touched: set[str] = set()
        """The groups in which a pod has changed. Whoever follows them empties it."""

    def fork(self) -> Self:
        """Return an independent copy."""
        twin = copy.copy(self)
        twin._stale, twin.touched = self._stale.copy(), set()
        twin._groups, twin._members = self._groups.fork(), self._members.fork()
        return twin

    def note(self, key: str, *, exists: bool) -> None:
        """Record that a pod has come, changed or gone."""
        if exists or key in self._groups:
            self._stale.add(key)
        else:
            self._stale.discard(key)

    def catch_up(self, pods: Mapping[str, Pod], most: int | None = None) -> bool:
        """Look at the changed pods, or at so many of them. Return whether none is left."""
        for _ in range(min(len(self._stale), most or len(self._stale))):
            pod = pods.get(key := self._stale.pop())
            if old := self._groups.pop(key):
                self._members.discard(old, key)
                self.touched.add(old)
            if pod and (new := self._ask(pod)):
                self._groups.put(key, new)
                self._members.add(new, key, None)
                self.touched.add(new)
        return not self._stale

    def members(self, group: str) -> Mapping[str, None]:
        """Return the keys of a group's pods, as of the last `catch_up`."""
        return self._members.get(group)
