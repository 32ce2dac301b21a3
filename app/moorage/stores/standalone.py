"""State that Moorage itself owns, kept in memory and in a `Database`."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from contextvars import Context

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
from moorage.stores.rows import first_revision, key_of, keys_of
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
        self._turns = Turns(self._shared, self._require_current) if self._shared else None
        self.events, self.leases = EventLog(), database.leases
        self.lease_seconds: dict[ObjectKey, float] = {}
        """For each object that has a lease."""
        self._kinds: dict[str, Kind] = {}
        self._position: Position | None = None if self._shared else Position(0)
        """How far memory has got. None means that it must be loaded."""
        self._health = Health("the state is being loaded") if self._shared else HEALTHY
        self._loaded_at = 0
        """The revision that a new store would have had when memory was last loaded."""
        self._next_reading: asyncio.Task[Health] | None = None
        self._readings: set[asyncio.Task[Health]] = set()
        self._closed_nodes: set[str] = set()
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
            health = await (self._catch_up() if self._position else self._load_all())
            await asyncio.sleep(RETRY_SECONDS if health.is_failing else POLL_SECONDS)

    async def catch_up(self) -> None:
        """Take in all that other replicas have written so far. A failure shows in `health`."""
        if self._shared and not self._health.unready:
            await self._catch_up()

    def turn(self) -> AbstractAsyncContextManager[object]:
        """Return a context in which the state is current, and no other replica writes."""
        self._health.require_ready()
        return self._turns.joined() if self._turns else _ALWAYS

    async def close(self) -> None:
        """Close the database."""
        if self._turns:
            await self._turns.close()
        for reading in self._readings:
            reading.cancel()
        await asyncio.gather(*self._readings, return_exceptions=True)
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
                if self.lease_seconds and self._takes_no_pods(hold.pod.node_name):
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
            events = self._events_of(change, after)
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

    @asynccontextmanager
    async def closing_nodes(self, names: set[str]) -> AsyncIterator[None]:
        """Run a block in which no pod is stored on these nodes, which the caller has locked."""
        async with self._writing:  # A commit that is being stored shows in memory first.
            self._closed_nodes |= names
        try:
            yield
        finally:
            self._closed_nodes -= names

    def stored_pod(self, key: str) -> Pod | None:
        """Return a pod as it is without any hold."""
        cluster = self._cluster
        return cluster.holds[key] if key in cluster.holds else cluster.pod(key)

    def _takes_no_pods(self, name: str) -> bool:
        return name in self._closed_nodes or is_silent(self._cluster.node(name))

    async def _store(self, change: Change) -> Position:
        if not (before := self._position):
            raise NotReady("the state is being loaded")
        # A restore takes the revision back. Leaping ahead keeps the lost ones from a second use.
        revision = max(before.revision, self._loaded_at)
        steps = sum(not isinstance(each, Resource) for each in change.put)
        steps += sum(kind is kinds.POD or kind is kinds.NODE for kind, _ in change.delete)
        after = Position(revision + max(steps, 1), secrets.randbits(63))
        await self._database.write(change, before, after)
        return after

    async def _apply(self, change: Change, after: Position) -> None:
        events, time_slice = self._events_of(change, after), TimeSlice()
        for parsed in change.put:
            self._put(parsed)
            await time_slice.yield_if_spent()
        for kind, key in change.delete:
            self._cluster.remove(kind, key)
            await time_slice.yield_if_spent()
        self._advance(change, events, after)

    def _events_of(self, change: Change, after: Position) -> list[Event]:
        versions = list(self._versions_in(change))
        numbered = enumerate(versions, after.revision - len(versions) + 1)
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
            for key in keys_of(change):
                self.lease_seconds.pop(key, None)
        self.lease_seconds |= {key: lease.seconds for key, lease in change.leases.items()}
        self._position = after
        self.events.publish(events, after.revision)

    async def _require_current(self) -> None:
        (await self._catch_up()).require_ready()

    async def _catch_up(self) -> Health:
        """Wait for the next reading of the log, which serves all who came before it began."""
        if not self._position:  # Loading may need the database's lock, so no turn waits for it.
            return self._health
        if not self._next_reading:
            # In a request's own task it could be stopped or held up halfway through a change.
            self._next_reading = asyncio.create_task(self._read_changes(), context=Context())
            self._readings.add(self._next_reading)
            self._next_reading.add_done_callback(self._readings.discard)
        return await asyncio.shield(self._next_reading)

    async def _read_changes(self) -> Health:
        assert self._shared
        async with self._writing:
            self._next_reading = None
            if not self._position:
                return self._health
            try:
                missed = await self._shared.changes(self._position, merged(self._kinds.values()))
            except (NotReady, InvalidInput) as error:
                return self._report(Health(str(error), is_failing=True))
            if missed is None:
                self._position = None
                self.events.forget()
                return self._report(Health("the state is being loaded anew"))
            for change, after in missed:
                await self._apply(change, after)
            return self._report(HEALTHY)

    async def _load_all(self) -> Health:
        async with self._writing:
            try:
                await self._load(merged(self._kinds.values()))
            except (NotReady, InvalidInput) as error:
                return self._report(Health(str(error), is_failing=True))
            self._loaded_at = first_revision()
            return self._report(HEALTHY)

    async def _load(self, wanted: list[Kind]) -> None:
        snapshot = await self._database.load(wanted)
        cluster, time_slice = self._cluster, TimeSlice()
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

    def _report(self, health: Health) -> Health:
        if health != self._health:
            level = logging.WARNING if health.unready else logging.INFO
            log.log(level, "%s", health.unready or "the state is current")
            self._health = health
        return health

    def _has(self, kind: Kind) -> bool:
        loaded = self._kinds.get(kind.resource)
        return loaded is not None and (loaded.whole or loaded == kind)
