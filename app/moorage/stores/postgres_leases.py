"""The `Leases` of a state in PostgreSQL, which run by the server's clock."""

import asyncio
from collections.abc import Collection

from moorage.stores import leases
from moorage.stores import postgres_schema as sql
from moorage.stores.interfaces import ObjectKey
from moorage.stores.postgres_client import Client

GATHER_SECONDS = 0.01
"""The pause after a statement that renewed several leases, in which more can gather."""


class PostgresLeases:
    """Renewals need no turn and make no revision. Those that come together share a statement."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._gathered: set[ObjectKey] = set()
        self._next_batch: asyncio.Task[dict[ObjectKey, float]] | None = None
        self._batches: set[asyncio.Task[dict[ObjectKey, float]]] = set()
        self._one_at_a_time = asyncio.Lock()
        self._is_busy = False

    async def renew(self, keys: Collection[ObjectKey]) -> dict[ObjectKey, float]:
        """Start these anew unless they have lapsed, and return the seconds of those that did."""
        if not (keys := [each for each in keys if "\0" not in each[1]]):  # No text can hold that.
            return {}
        self._gathered.update(keys)
        if not self._next_batch:
            self._next_batch = asyncio.create_task(self._renew_gathered())
            self._batches.add(self._next_batch)
            self._next_batch.add_done_callback(self._batches.discard)
        batch = await asyncio.shield(self._next_batch)
        renewed = {key: batch[key] for key in keys if key in batch}
        if passed_over := [key for key in keys if key not in batch]:  # Perhaps they were locked.
            renewed |= await self._run(sql.RENEW, passed_over)
        return renewed

    async def lapsed(self) -> list[ObjectKey]:
        """Return those that have ended."""
        async with self._client.connection() as connection:
            found = await connection.fetch(sql.SWEEP, leases.DOWN_AFTER)
        return [(resource, key) for resource, key in found]

    async def close(self) -> None:
        """Give up the renewals that are under way."""
        for batch in self._batches:
            batch.cancel()
        await asyncio.gather(*self._batches, return_exceptions=True)

    async def _renew_gathered(self) -> dict[ObjectKey, float]:
        async with self._one_at_a_time:
            if self._is_busy:
                await asyncio.sleep(GATHER_SECONDS)
            keys, self._gathered, self._next_batch = self._gathered, set(), None
            self._is_busy = len(keys) > 1
            return await self._run(sql.RENEW_UNLOCKED, keys)

    async def _run(self, statement: str, keys: Collection[ObjectKey]) -> dict[ObjectKey, float]:
        async with self._client.connection() as connection:
            renewed = await connection.fetch(statement, *zip(*keys, strict=True))
        return {(resource, key): seconds for resource, key, seconds in renewed}
