"""Connections to PostgreSQL, with errors that never hold the password."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeAlias
from urllib.parse import parse_qs, urlsplit

import asyncpg

from moorage.documents.faults import Fault, InvalidInput, invalid
from moorage.errors import NotReady

READ_SECONDS = 5.0
FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)

_HOST = r"(?:\[[\w:.%]+\]|[\w.%-]+)(?::\d{1,5})?"
# Strict, since a password that is not escaped would pass for a host or a database, and be shown.
_URL = re.compile(
    r"(?P<scheme>\w+://)(?:[^@/?#\[\]]*@)?"
    rf"(?P<place>(?:{_HOST}(?:,{_HOST})*)?(?:/[^@?#&=]*)?)(?:\?[^@#]*)?"
)

if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.pool.PoolConnectionProxy[asyncpg.Record]
else:
    Connection = asyncpg.Connection


class Client:
    """A few connections for reading, and one for this replica's turns."""

    def __init__(self, location: str) -> None:
        """Raise InvalidInput if the location is no URL. Nothing connects yet."""
        if not ((url := _URL.fullmatch(location)) and _has_sound_options(location)):
            example = "postgresql://user:password@host:5432/database"
            hint = "write any of @ / ? # & [ ] in a password as %40 %2F %3F %23 %26 %5B %5D"
            raise invalid(f"the URL must be like {example}; {hint}")
        self.place = url["scheme"] + url["place"]
        """The URL without its user, password and options."""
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
        # Their text may quote the URL, or what follows an & in a password.
        if isinstance(error, asyncpg.ClientConfigurationError | asyncpg.UndefinedObjectError):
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
            self._location.replace("+", "%2B"),  # The driver would read a space, unlike libpq.
            connect=_connect,
            min_size=0,
            max_size=1 if for_turn else 4,
            init=None if for_turn else _turn_off_jit,
            reset=None if for_turn else _leave_as_it_is,
            timeout=READ_SECONDS,
            command_timeout=READ_SECONDS,
            server_settings={"application_name": "moorage"},
        )


def _has_sound_options(location: str) -> bool:
    try:
        parse_qs(urlsplit(location).query, strict_parsing=True)
    except ValueError:
        return False
    return True


async def _connect(*arguments: Any, **options: Any) -> "asyncpg.Connection[asyncpg.Record]":
    try:
        connection: asyncpg.Connection[asyncpg.Record] = await asyncpg.connect(
            *arguments, **options
        )
    except OSError:  # A certificate's fault is a ValueError too.
        raise
    except (ValueError, OverflowError):  # How the driver refuses some options, such as a port.
        raise asyncpg.ClientConfigurationError("an option is malformed") from None
    return connection


async def _turn_off_jit(connection: "asyncpg.Connection[asyncpg.Record]") -> None:
    """Compiling would take far longer than any of these statements runs."""
    await connection.execute("SET jit = off")


async def _leave_as_it_is(connection: object) -> None:
    """A reading changes no setting, so resetting would only cost a round trip."""
