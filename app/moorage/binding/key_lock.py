"""A lock on some pods' and objects' keys, so that requests for one of them take turns."""

import asyncio
from collections.abc import Collection
from typing import Self

from moorage.errors import BindUncertain

BUSY = "an earlier request for this pod has not finished"


class KeyLock:
    """An async context that has some keys to itself. It takes them all at once, or waits."""

    __slots__ = ("_freed", "_keys", "_taken", "_work", "deadline")

    def __init__(
        self, taken: dict[str, "KeyLock"], keys: Collection[str], deadline: float | None
    ) -> None:
        """`taken` is the table that all locks share."""
        self._taken, self._keys, self.deadline = taken, keys, deadline
        """When the request must be answered, on the event loop's clock. None is no limit."""
        self._freed: asyncio.Event | None = None
        self._work: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        while wanted := self._taken.keys() & self._keys:
            earlier = self._taken[wanted.pop()]
            earlier._freed = earlier._freed or asyncio.Event()
            try:
                async with asyncio.timeout_at(self.deadline):
                    await earlier._freed.wait()
            except TimeoutError:
                raise BindUncertain(BUSY) from None
        self._taken.update(dict.fromkeys(self._keys, self))
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._work:
            asyncio.gather(*self._work, return_exceptions=True).add_done_callback(self._free)
        else:
            self._free()

    async def wait_for(self, work: asyncio.Task[None], deadline: float | None) -> bool:
        """Wait for a task until a deadline, and return whether it is done.

        If it is not, the keys stay locked after the block, until it is.
        """
        self._work.append(work)
        await asyncio.wait(
            [work], timeout=deadline and deadline - asyncio.get_running_loop().time()
        )
        if work.done():
            self._work.remove(work)
        return work.done()

    def _free(self, *_: object) -> None:
        for key in self._keys:
            del self._taken[key]
        if self._freed:
            self._freed.set()
