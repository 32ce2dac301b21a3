"""State that Moorage itself owns, kept in memory and in a `Database`."""

import asyncio
import logging
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress

from moorage.cluster.holds import Hold
from moorage.cluster.state import Cluster
from moorage.documents.faults import InvalidInput
from moorage.errors import BindRefused, NotReady
from moorage.framework.pacing import TimeSlice
from moorage.kube import kinds
from moorage.kube.kinds import Kind, merged, with_built_in
from moorage.kube.manifests import Parsed, Resource
from moorage.kube.node import Node
from moorage.kube.node_health import by_its_conditions, is_silent
from moorage.kube.pod import Pod
from moorage.stores.events import Event, EventLog, Watched
from moorage.stores.interfaces import (
    HEALTHY,
    Change,
    Database,
    Health,
    Lease,
    ObjectKey,
    Position,
    SharedDatabase,
)
from moorage.stores.rows import key_of
from moorage.stores.turns import Turns

log = logging.getLogger("moorage.state")

WAITER = Kind("moorage.io/v1", "Waiter", "waiters", namespaced=False)
"""A commit that waits for room, as other replicas see it."""
POLL_SECONDS, RETRY_SECONDS = 0.05, 0.5

_ALWAYS = nullcontext()


class Standalone:
    """The `Informer` and `BindTarget` of a service without Kubernetes."""

    lag = 0.0
    binds_on_send = False

    def __init__(self, cluster: Cluster, database: Database) -> None:
        self._cluster, self._database = cluster, database
        self._shared = database if isinstance(database, SharedDatabase) else None
        self._turns = Turns(self._shared, self._catch_up) if self._shared else None
        self.events, self.leases = EventLog(), database.leases
        self.lease_seconds: dict[ObjectKey, float] = {}
        """For each object that has a lease."""
        self._kinds: dict[str, Kind] = {}
        self._position: Position | None = None if self._shared else Position(0)
        """How far memory has got. None means that it must be loaded."""
        self._health = Health("the state is being loaded") if self._shared else HEALTHY
        self._asked = self._answered = 0
        self._writing = asyncio.Lock()  # Memory changes in the order in which the database does.

    @property
    def is_shared(self) -> bool:
        """Whether other replicas may have the same state."""
        return self._shared is not None

    def health(self) -> Health:
        """Return whether the state is loaded, and a shared database answers."""
        return self._health

    def lacking(self) -> Mapping[Kind, str]:
        """Return no kind: every built-in one is loaded."""
        return {}

    async def wait_for_first_lists(self) -> None:
        """Return at once, since nothing is listed."""

    async def succeeded_pods(self, namespace: str) -> list[Pod]:
        """Return none: a pod that has finished is deleted."""
        return []

    async def run(self) -> None:
        """Follow what other replicas write, if there can be any."""
        while self._shared:
            with suppress(NotReady):
                await self._catch_up()
            await asyncio.sleep(RETRY_SECONDS if self._health.unready else POLL_SECONDS)

    async def catch_up(self) -> None:
        """Take in all that other replicas have written so far. A failure shows in `health`."""
        if self._shared and not self._health.unready:
            with suppress(NotReady):
                await self._catch_up()

    def turn(self) -> AbstractAsyncContextManager[object]:
        """Return a context in which the state is current, and no other replica writes."""
        self._health.require_ready()
        return self._turns.joined() if self._turns else _ALWAYS

    async def close(self) -> None:
        """Close the database."""
        if self._turns:
            await self._turns.close()
        await self._database.close()

    async def follow(self, wanted: Sequence[Kind]) -> None:
        """Load the kinds that are new, and those of which other fields are now wanted."""
        if new := [kind for kind in with_built_in([*wanted, WAITER]) if not self._has(kind)]:
            async with self._writing:
                if self._position:  # Or else `run` loads them with the rest.
                    await self._load(new)
                self._kinds |= {kind.resource: kind for kind in new}

    async def fetch_pod(self, key: str) -> Pod | None:
        """Return the pod from memory, which is the source."""
        return self._cluster.pod(key)

    async def send(self, hold: Hold) -> None:
        """Do nothing: the hold is the binding, once `commit` has stored it."""

    async def commit(self, holds: Sequence[Hold], objects: Sequence[Resource]) -> None:
        """Store the held pods, what they assume, and those of `objects` that are new."""
        cluster, time_slice = self._cluster, TimeSlice()
        async with self._writing:
            new = [each for each in objects if not cluster.stored(each.kind, each.key)]
            put: list[Parsed] = [*new]
            for hold in holds:
                if self.lease_seconds and is_silent(cluster.node(hold.pod.node_name)):
                    raise BindRefused(
                        "the node fell silent meanwhile; nothing changed, so ask again"
                    )
                if hold.objects:
                    put += cluster.assumed.of(hold.pod.key)
                put.append(hold.pod)
                if hold is not holds[-1]:
                    await time_slice.yield_if_spent()
            leases = {key_of(h.pod): Lease(h.lease_seconds) for h in holds if h.lease_seconds}
            after = await self._store(change := Change(put, leases=leases))
            events = self._events_of(change)
            for each in new:
                cluster.put(each)
            for hold in holds:
                cluster.settle(hold)
                if hold is not holds[-1]:  # A held pod takes the same room as a settled one.
                    await time_slice.yield_if_spent()
            self._advance(change, events, after)

    async def write(self, change: Change) -> None:
        """Store a change and then make it in memory, or raise and make none of it."""
        async with self._writing:
            await self._apply(change, await self._store(change))

    def stored_pod(self, key: str) -> Pod | None:
        """Return a pod as it is without any hold."""
        cluster = self._cluster
        return cluster.holds[key] if key in cluster.holds else cluster.pod(key)

    async def _store(self, change: Change) -> Position:
        if not (before := self._position):
            raise NotReady("the state is being loaded")
        steps = sum(not isinstance(each, Resource) for each in change.put) + len(change.delete)
        after = Position(before.revision + max(steps, 1), secrets.randbits(63))
        await self._database.write(change, before, after)
        return after

    async def _apply(self, change: Change, after: Position) -> None:
        events, time_slice = self._events_of(change), TimeSlice()
        for parsed in change.put:
            self._put(parsed)
            await time_slice.yield_if_spent()
        for kind, key in change.delete:
            self._cluster.remove(kind, key)
            await time_slice.yield_if_spent()
        self._advance(change, events, after)

    def _events_of(self, change: Change) -> list[Event]:
        assert self._position
        numbered = enumerate(self._versions_in(change), self._position.revision + 1)
        return [Event(number, old, new, change.reason) for number, (old, new) in numbered]

    def _versions_in(self, change: Change) -> Iterator[tuple[Watched | None, Watched | None]]:
        for each in change.put:
            if isinstance(each, Pod):
                yield self.stored_pod(each.key), each
            elif isinstance(each, Node):
                yield self._cluster.node(each.name), each
        for kind, key in change.delete:
            if kind is kinds.POD:
                yield self.stored_pod(key), None
            elif kind is kinds.NODE:
                yield self._cluster.node(key), None

    def _advance(self, change: Change, events: list[Event], after: Position) -> None:
        if self.lease_seconds:
            for key in (*map(key_of, change.put), *((k.resource, key) for k, key in change.delete)):
                self.lease_seconds.pop(key, None)
        self.lease_seconds |= {key: lease.seconds for key, lease in change.leases.items()}
        self._position = after
        self.events.publish(events, after.revision)

    async def _catch_up(self) -> None:
        """A reading that began after a caller came serves that caller too."""
        self._asked = ticket = self._asked + 1
        async with self._writing:
            if self._answered < ticket:
                asked = self._asked
                try:
                    await self._read_changes()
                except (NotReady, InvalidInput) as error:
                    self._report(Health(str(error), is_failing=True))
                    raise NotReady(str(error)) from None
                self._answered = asked
                self._report(HEALTHY)

    async def _read_changes(self) -> None:
        assert self._shared
        wanted = merged(self._kinds.values())
        missed = await self._shared.changes(self._position, wanted) if self._position else None
        if missed is None:
            self._position = None
            if not self._health.unready:
                self._report(Health("the state is being loaded anew"))
            await self._load(wanted)
        for change, after in missed or ():
            await self._apply(change, after)

    async def _load(self, wanted: list[Kind]) -> None:
        snapshot, cluster, time_slice = (
            await self._database.load(wanted),
            self._cluster,
            TimeSlice(),
        )
        stale = {(k.resource, key): k for k in wanted if self._shared for key in cluster.keys(k)}
        for parsed in snapshot.objects:
            self._put(parsed)
            if self._shared:  # The service is answering already.
                stale.pop(key_of(parsed), None)
                await time_slice.yield_if_spent()
        for (_, key), kind in stale.items():
            cluster.remove(kind, key)
        if kinds.POD in wanted:
            self._position, self.lease_seconds = snapshot.position, dict(snapshot.leases)
            self.events.restart(snapshot.position.revision)

    def _put(self, parsed: Parsed) -> None:
        self._cluster.put(by_its_conditions(parsed) if isinstance(parsed, Node) else parsed)

    def _report(self, health: Health) -> None:
        if health != self._health:
            level = logging.WARNING if health.unready else logging.INFO
            log.log(level, "%s", health.unready or "the state is current")
            self._health = health

    def _has(self, kind: Kind) -> bool:
        loaded = self._kinds.get(kind.resource)
        return loaded is not None and (loaded.whole or loaded == kind)
