"""The recent changes to pods and nodes, and the watches that follow them."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from moorage.errors import Expired, NotReady, TooBusy
from moorage.kube.node import Node
from moorage.kube.pod import Pod

KEPT_EVENTS = 10_000
MOST_WATCHES = 10_000

Watched: TypeAlias = Pod | Node


class Event(NamedTuple):
    """One pod or node as it was and as it is. None means that it did not exist, or has gone."""

    version: int
    old: Watched | None
    new: Watched | None
    reason: str = ""
    """Why a pod has gone."""


class Watch:
    """The events that one client has yet to be sent. Iterating ends when the service stops."""

    def __init__(self, matches: Callable[[Watched], bool]) -> None:
        self._matches = matches
        self._backlog: deque[Event] = deque()
        self._stirred = asyncio.Event()
        self._is_ended = self._is_dropped = False

    def offer(self, events: Sequence[Event]) -> None:
        """Queue those of one write's events that concern it, unless it is too far behind."""
        if len(self._backlog) > KEPT_EVENTS:
            self._backlog.clear()
            self.end(is_dropped=True)
        for event in () if self._is_ended else events:
            old, new = (each if each and self._matches(each) else None for each in event[1:3])
            if old or new:
                self._backlog.append(event._replace(old=old, new=new))
                self._stirred.set()

    def end(self, *, is_dropped: bool = False) -> None:
        """Let it finish once its backlog is sent."""
        self._is_ended, self._is_dropped = True, self._is_dropped or is_dropped
        self._stirred.set()

    async def __aiter__(self) -> AsyncIterator[Event]:
        """Yield events as they come. Raise Expired if some were lost."""
        while self._backlog or not self._is_ended:
            if self._backlog:
                yield self._backlog.popleft()
            else:
                self._stirred.clear()
                await self._stirred.wait()
        if self._is_dropped:
            raise Expired("the watch fell too far behind; list again")


class EventLog:
    """Every replica numbers events alike, so a watch can resume through any."""

    def __init__(self) -> None:
        self.version = 0
        self.changed = asyncio.Event()
        """Set by any write, for whoever retries the commits that wait."""
        self._recent: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self._known_since = 0
        self._skipped: list[range] = []
        """Versions that this history leapt over. One that a restore undid may have had them."""
        self._is_stopping = False
        self._watches: dict[str | None, set[Watch]] = {}
        """By the one node whose pods they follow, so that a write visits few of them."""
        self.watch_count = 0

    def restart(self, version: int) -> None:
        """Begin at a version whose past is not known."""
        self.version = self._known_since = version
        self.forget()
        self.changed.set()

    def forget(self) -> None:
        """Drop the past and every watch, since the history has been lost."""
        self._recent.clear()
        self._skipped.clear()
        for watch in self._all_watches():
            watch.end(is_dropped=True)

    def end_watches(self) -> None:
        """End every watch and take no more, since the service is stopping."""
        self._is_stopping = True
        for watch in self._all_watches():
            watch.end()

    def publish(self, events: Sequence[Event], version: int) -> None:
        """Take in one write's events, and the version that it leads to."""
        if (surplus := len(self._recent) + len(events) - KEPT_EVENTS) > 0:
            older = len(self._recent)
            last_lost = (
                self._recent[surplus - 1] if surplus <= older else events[surplus - older - 1]
            )
            self._known_since = last_lost.version
        if skipped := range(self.version + 1, events[0].version if events else version):
            self._skipped.append(skipped)
        self._recent += events
        self.version = version
        self.changed.set()
        if self.watch_count:
            concerned: dict[str | None, list[Event]] = {None: list(events)}
            for event in events:
                for name in {each.node_name for each in event[1:3] if isinstance(each, Pod)}:
                    concerned.setdefault(name, []).append(event)
            for key, some in concerned.items():
                for watch in self._watches.get(key, ()):
                    watch.offer(some)

    def why_gone(self, key: str) -> str:
        """Return the reason for which a pod was deleted, if that was lately."""
        gone = (e for e in reversed(self._recent) if isinstance(e.old, Pod) and e.old.key == key)
        return next((event.reason for event in gone), "")

    def check(self, since: int | None) -> None:
        """Raise Expired, NotReady or TooBusy if a watch cannot start from this version."""
        if self._is_stopping:
            raise NotReady("Moorage is stopping; watch again")
        if since is not None and not self._knows(since):
            raise Expired(f"resourceVersion {since} is too old, or of another store; list again")
        if self.watch_count >= MOST_WATCHES:
            raise TooBusy(f"the limit of {MOST_WATCHES:,} watches is reached")

    @contextmanager
    def watching(
        self, since: int, matches: Callable[[Watched], bool], node: str | None
    ) -> Iterator[Watch]:
        """Follow what happens after a version. With a `node`, only its pods may match."""
        watch = Watch(matches)
        if not self._knows(since):
            watch.end(is_dropped=True)
        elif since < self.version:
            watch.offer([event for event in self._recent if event.version > since])
        if self._is_stopping:
            watch.end()
        self._watches.setdefault(node, set()).add(watch)
        self.watch_count += 1
        try:
            yield watch
        finally:
            self.watch_count -= 1
            self._watches[node].discard(watch)
            if not self._watches[node]:
                del self._watches[node]

    def _knows(self, version: int) -> bool:
        is_skipped = any(version in each for each in self._skipped)
        return self._known_since <= version <= self.version and not is_skipped

    def _all_watches(self) -> Iterator[Watch]:
        return (each for watches in self._watches.values() for each in watches)
