"""Connections to PostgreSQL, with errors that never hold the password."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, TypeAlias

import asyncpg
from yarl import URL

from moorage.documents.faults import Fault, InvalidInput, invalid
from moorage.errors import NotReady

READ_SECONDS = 5.0
FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)

if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.pool.PoolConnectionProxy[asyncpg.Record]
else:
    Connection = asyncpg.Connection


class Client:
    """A few connections for reading, and one for this replica's turns."""

    def __init__(self, location: str) -> None:
        """Raise InvalidInput if the location is no URL. Nothing connects yet."""
        try:
            url = URL(location, encoded=True)
            if "@" in url.raw_path + url.raw_query_string or url.raw_fragment:
                raise ValueError
            self.place = str(url.with_user(None).with_query(None))
            """The URL without its user, password and options."""
        except ValueError:
            example = "postgresql://user:password@host:5432/database"
            hint = "write any of @ / ? # in a password as %40 %2F %3F %23"
            raise invalid(f"the URL must be like {example}; {hint}") from None
        self._location, self._pools = location, dict[bool, "asyncpg.Pool[asyncpg.Record]"]()

    @asynccontextmanager
    async def connection(self, *, for_turn: bool = False) -> AsyncIterator[Connection]:
        """Lend a connection, and raise NotReady for what goes wrong with it.

        Giving back that of a turn ends its locks.
        """
        try:
            if for_turn not in self._pools:
                self._pools.setdefault(for_turn, await self._pool(for_turn=for_turn))
            async with self._pools[for_turn].acquire(timeout=READ_SECONDS) as connection:
                yield connection
        except FAILURES as error:
            raise self.not_ready(error) from None

    def not_ready(self, error: Exception) -> NotReady:
        """Return the error to raise for a failure of the driver's."""
        if isinstance(error, asyncpg.ClientConfigurationError):  # Its text may quote the URL.
            return NotReady(f"{self.place} has an option that PostgreSQL's clients do not take")
        cause = "it does not answer" if isinstance(error, TimeoutError) else str(error)
        return NotReady(f"the database {self.place} cannot be used: {cause.partition(chr(10))[0]}")

    def fault(self, message: str) -> InvalidInput:
        """Return the error for a database that no waiting will mend."""
        return InvalidInput([Fault((), message, self.place)])

    async def close(self) -> None:
        """Close every connection."""
        for pool in self._pools.values():
            try:
                await asyncio.wait_for(pool.close(), READ_SECONDS)
            except FAILURES:
                pool.terminate()

    async def _pool(self, *, for_turn: bool) -> "asyncpg.Pool[asyncpg.Record]":
        return await asyncpg.create_pool(
            self._location,
            min_size=0,
            max_size=1 if for_turn else 4,
            reset=None if for_turn else _leave_as_it_is,
            timeout=READ_SECONDS,
            command_timeout=READ_SECONDS,
            server_settings={"application_name": "moorage"},
        )


async def _leave_as_it_is(connection: object) -> None:
    """A reading changes no setting, so resetting would only cost a round trip."""
