"""The `Database` of `--state postgresql://...`, which any number of replicas share."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import asyncpg
import orjson

from moorage.errors import BindUncertain, NotReady, NotStored
from moorage.kube.kinds import Kind
from moorage.stores import postgres_schema as sql
from moorage.stores.interfaces import Change, Lease, Leases, ObjectKey, Position, Snapshot
from moorage.stores.postgres_client import FAILURES, Client, Connection
from moorage.stores.postgres_leases import PostgresLeases
from moorage.stores.rows import Row, RowSeed, first_revision, objects_of, rows_of

log = logging.getLogger("moorage.state")

OLDEST_SERVER = 14
LONG_SECONDS = 60.0
"""For a load, a write, or the wait for a turn."""
FROZEN_SECONDS = 10
"""After so long without a word from the replica that has the turn, PostgreSQL takes it away."""
SETTLE_SECONDS = 10.0
KEPT_CHANGES = 10_000
PRUNE_EVERY = 1000
"""One write in so many prunes the log. Chance picks it, so that brief runs do their share."""

_MAY_HAVE_RUN = (
    *(asyncpg.PostgresConnectionError, asyncpg.OperatorInterventionError),
    *(asyncpg.InterfaceError, asyncpg.InternalClientError, OSError),
)


class Postgres:
    """The objects, and a log of the latest writes from which replicas follow each other."""

    def __init__(self, location: str, seed: RowSeed | None = None) -> None:
        """It connects on first use. `seed` fills a database that has never been written."""
        self._client, self._seed = Client(location), seed
        self.place = self._client.place
        self._leases = PostgresLeases(self._client)
        self.leases: Leases = self._leases
        self.is_new = False
        self._writer: Connection | None = None
        self._speaking = asyncio.Lock()
        self._has_loaded = self._should_prune = False

    async def prepare(self) -> None:
        """Make or migrate the tables. Raise InvalidInput if this Moorage cannot use them."""
        async with self._client.connection() as connection:
            if connection.get_server_version().major < OLDEST_SERVER:
                raise self._client.fault(f"needs PostgreSQL {OLDEST_SERVER} or later")
            is_current = await self._format(connection) == len(sql.MIGRATIONS)
            if is_current and not (self._seed and await connection.fetchval(sql.IS_NEW)):
                return
        async with self._locked(LONG_SECONDS) as connection:
            version = await self._format(connection)
            for number, migration in enumerate(sql.MIGRATIONS[version:], version + 1):
                await connection.execute(migration, timeout=LONG_SECONDS)
                await connection.execute("UPDATE moorage_store SET format = $1", number)
            self.is_new = await connection.fetchval(sql.IS_NEW)
            if self.is_new and (self._seed or not version):
                await self._begin_history(connection)

    async def load(self, kinds: list[Kind]) -> Snapshot:
        """Return the objects of these kinds, each trimmed as its kind says."""
        # Tables that vanish later are being restored. Making them anew would get in the way, and
        # would show every node as free.
        if not self._has_loaded:
            await self.prepare()
        query, resources = f"{sql.OBJECTS} WHERE resource = ANY($1)", [k.resource for k in kinds]
        async with (
            self._client.connection() as connection,
            connection.transaction(isolation="repeatable_read", readonly=True),
        ):
            is_current = await self._format(connection) == len(sql.MIGRATIONS)
            if not (is_current and (head := await connection.fetchrow(sql.HEAD))):
                raise NotReady(f"{self.place} has lost its state; restore it")
            found = await connection.fetch(query, resources, timeout=LONG_SECONDS)
        if self._seed and not (self.is_new or self._has_loaded):
            log.warning("%s has state already, so it is not seeded again", self.place)
        self._has_loaded, rows = True, list(map(Row._make, found))
        leased = {(row.resource, row.key): row.lease_seconds for row in rows if row.lease_seconds}
        return Snapshot(Position(*head), objects_of(rows, kinds, self.place), leased)

    async def rows(self) -> list[Row]:
        """Return every object as it is at one moment. Nothing is written."""
        async with self._client.connection() as connection:
            if not await self._format(connection):
                raise self._client.fault("holds no state of Moorage's")
            return list(map(Row._make, await connection.fetch(sql.OBJECTS, timeout=LONG_SECONDS)))

    async def changes(
        self, since: Position, kinds: list[Kind]
    ) -> list[tuple[Change, Position]] | None:
        """Return the later writes, or None if the history no longer has that point."""
        found = []
        async with self._client.connection() as connection:
            with suppress(asyncpg.UndefinedTableError):  # It was emptied, to be restored.
                found = await connection.fetch(sql.CHANGES, since.revision)
        if not found or tuple(found[0][:2]) != since:
            self._writer = None  # What this turn has decided rests on the state that was lost.
            return None
        return [(self._decoded(text, kinds), Position(*after)) for *after, text in found[1:]]

    @asynccontextmanager
    async def exclusive(self) -> AsyncIterator[Callable[[], Awaitable[bool]]]:
        """Keep other replicas from writing. It gives a function that says whether one waits."""

        async def is_wanted() -> bool:
            async with self._speaking:
                return bool(await connection.fetchval(sql.IS_WANTED)) or self._should_prune

        async with self._client.connection(for_turn=True) as connection:
            await connection.execute(sql.TAKE_TURN, f"{FROZEN_SECONDS}s", timeout=LONG_SECONDS)
            self._writer = connection
            try:
                yield is_wanted
            finally:
                self._writer = None
            if self._should_prune:
                self._should_prune = False
                await connection.execute(sql.PRUNE, KEPT_CHANGES, timeout=LONG_SECONDS)

    async def write(self, change: Change, before: Position, after: Position) -> None:
        """Make all of a change, over the connection that has the turn, or none of it."""
        rows, gone = list(rows_of(change)), [(kind.resource, key) for kind, key in change.delete]
        running = {key for key, lease in change.leases.items() if lease.is_running}
        latest: dict[ObjectKey, tuple[object, ...]] = {
            row[:2]: (*row, row[:2] in running) for row in rows
        }
        latest |= {key: (*key, None, "", 0, False) for key in gone}
        text = orjson.dumps({"put": list(map(list, rows)), "delete": gone, "reason": change.reason})
        arguments = before.token, *after, text.decode(), *zip(*latest.values(), strict=True)
        async with self._speaking:
            if not (connection := self._writer):
                raise NotReady(f"the connection to {self.place} was lost; nothing changed")
            try:
                is_made = await connection.fetchval(sql.WRITE, *arguments, timeout=LONG_SECONDS)
            except asyncio.CancelledError:
                self._end_turn(connection)
                raise
            except _MAY_HAVE_RUN:
                self._end_turn(connection)
                is_made = await self._was_made(before, after)
            except FAILURES as error:
                log.error("cannot write %s: %s", self.place, error)
                raise NotStored("the database refused the write; nothing changed") from None
        if not is_made:
            raise NotReady(f"the write did not reach {self.place}; nothing changed")
        self._should_prune |= after.token % PRUNE_EVERY == 0

    async def close(self) -> None:
        """Close the connections."""
        await self._leases.close()
        await self._client.close()

    def _end_turn(self, connection: Connection) -> None:
        """Memory may now lack a write, so nothing that was decided on it may be stored."""
        self._writer = None
        with suppress(asyncpg.InterfaceError):
            connection.terminate()

    @asynccontextmanager
    async def _locked(self, seconds: float) -> AsyncIterator[Connection]:
        """Give a transaction between turns, which sees all that they wrote."""
        async with (
            self._client.connection() as connection,
            connection.transaction(isolation="read_committed"),
        ):
            await connection.execute(sql.LOCK_TRANSACTION, f"{FROZEN_SECONDS}s", timeout=seconds)
            yield connection

    async def _was_made(self, before: Position, after: Position) -> bool:
        """Once the lock can be had, the session that was lost can write no more."""
        until = time.monotonic() + SETTLE_SECONDS
        while (left := until - time.monotonic()) > 0:
            with suppress(NotReady):
                async with self._locked(left) as connection:
                    if await connection.fetchval(sql.IS_LOGGED, *after):
                        return True
                    if await connection.fetchval(sql.IS_LOGGED, *before):
                        return False
                    break  # The log has moved on too far to tell.
            await asyncio.sleep(0.2)
        raise BindUncertain("the database went away during the write, which is safe to repeat")

    async def _format(self, connection: Connection) -> int:
        if not await connection.fetchval("SELECT to_regclass('moorage_store') IS NOT NULL"):
            return 0
        version: int | None = await connection.fetchval("SELECT format FROM moorage_store")
        if version is None:
            raise NotReady(f"{self.place} is only partly restored")
        if version > len(sql.MIGRATIONS):
            raise self._client.fault(
                f"has format {version}, from a newer Moorage; upgrade to use it"
            )
        return version

    async def _begin_history(self, connection: Connection) -> None:
        rows = {row[:2]: row for row in self._seed()} if self._seed else {}
        await connection.copy_records_to_table(
            "moorage_objects", records=rows.values(), timeout=LONG_SECONDS
        )
        await connection.execute(f"{sql.START_LEASES}; DELETE FROM moorage_changes")
        first = first_revision(), secrets.randbits(63)
        await connection.execute("INSERT INTO moorage_changes VALUES ($1, $2, '')", *first)

    def _decoded(self, text: str, kinds: list[Kind]) -> Change:
        record, by_resource = orjson.loads(text), {kind.resource: kind for kind in kinds}
        rows = list(map(Row._make, record["put"]))
        return Change(
            list(objects_of(rows, kinds, self.place)),
            [(by_resource[r], key) for r, key in record["delete"] if r in by_resource],
            {
                (row.resource, row.key): Lease(row.lease_seconds)
                for row in rows
                if row.lease_seconds
            },
            record["reason"],
        )
