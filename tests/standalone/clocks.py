"""Moving a store's clock for leases, so that no test waits for one or races against one."""

import asyncpg


class FileClock:
    """The deadlines of a state file, which are in the memory of its one service."""

    async def advance(self, store, seconds):
        ends = store.leases._ends
        ends |= {key: end - seconds for key, end in ends.items()}

    async def advance_while_down(self, seconds):
        """No deadline outlasts the process."""


class DatabaseClock:
    """The deadlines in PostgreSQL."""

    def __init__(self, url):
        self._url = url

    async def advance(self, store, seconds):
        await self._move("moorage_leases", "ends_at", seconds)

    async def advance_while_down(self, seconds):
        await self._move("moorage_store", "swept_at", seconds)
        await self._move("moorage_leases", "ends_at", seconds)

    async def _move(self, table, column, seconds):
        connection = await asyncpg.connect(self._url)
        try:
            await connection.execute(
                f"UPDATE {table} SET {column} = {column} - '{seconds} s'::interval"
            )
        finally:
            await connection.close()
