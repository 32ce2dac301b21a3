"""A replica's turns at a shared database, each of which serves all of its requests at the time."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import Context

from moorage.stores.interfaces import SharedDatabase

SHARE_SECONDS = 0.02
"""How long a turn takes in more requests while another replica waits."""


class _Turn:
    def __init__(self) -> None:
        self.users, self.is_open = 0, True
        self.begun, self.ended = asyncio.Event(), asyncio.Event()
        self.failure: Exception | None = None


class Turns:
    """Within a turn this replica is the only writer, so holds and locks in memory are enough."""

    def __init__(self, database: SharedDatabase, catch_up: Callable[[], Awaitable[None]]) -> None:
        self._database, self._catch_up = database, catch_up
        self._latest: _Turn | None = None
        self._one_at_a_time = asyncio.Lock()
        self._holding: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def joined(self) -> AsyncIterator[None]:
        """Run a block in the turn that is under way, or else in the next."""
        if not (self._latest and self._latest.is_open):
            self._latest = _Turn()
            task = asyncio.create_task(self._hold(self._latest), context=Context())
            self._holding.add(task)
            task.add_done_callback(self._holding.discard)
        turn = self._latest
        turn.users += 1
        try:
            await turn.begun.wait()
            if turn.failure:
                raise turn.failure
            yield
        finally:
            turn.users -= 1
            if not turn.users:
                turn.is_open = False
                turn.ended.set()

    async def close(self) -> None:
        """Give up any turn."""
        for task in self._holding:
            task.cancel()
        await asyncio.gather(*self._holding, return_exceptions=True)

    async def _hold(self, turn: _Turn) -> None:
        async with self._one_at_a_time:
            try:
                async with self._database.exclusive() as is_wanted:
                    await self._catch_up()
                    turn.begun.set()
                    while not await _ends_soon(turn):
                        if await is_wanted():
                            turn.is_open = False
            except Exception as error:
                turn.failure, turn.is_open = error, False
                turn.begun.set()
                await turn.ended.wait()  # Its decisions must not be stored in the next one.


async def _ends_soon(turn: _Turn) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(SHARE_SECONDS):
            await turn.ended.wait()
    return turn.ended.is_set()
