"""Requests for one pod, or one object, take turns."""

import asyncio
from collections.abc import Collection


class Turn:
    """Work on these keys alone, after any earlier request for one of them is done."""

    __slots__ = ("_busy", "_done", "_keys")

    def __init__(self, busy: dict[str, "Turn"], keys: Collection[str]) -> None:
        self._busy, self._keys = busy, keys
        self._done: asyncio.Event | None = None

    async def __aenter__(self) -> None:
        while taken := self._busy.keys() & self._keys:
            earlier = self._busy[taken.pop()]
            earlier._done = earlier._done or asyncio.Event()
            await earlier._done.wait()
        self._busy.update(dict.fromkeys(self._keys, self))

    async def __aexit__(self, *_: object) -> None:
        for key in self._keys:
            del self._busy[key]
        if self._done:
            self._done.set()
