"""Long work on the event loop, in slices, so that the verbs and probes still answer."""

import asyncio
from time import monotonic

SLICE = 0.002


class Pace:
    __slots__ = ("_due",)

    def __init__(self) -> None:
        self._due = monotonic() + SLICE

    async def keep(self) -> None:
        """Let other requests run, if this slice is used up."""
        if monotonic() > self._due:
            await asyncio.sleep(0)
            self._due = monotonic() + SLICE
