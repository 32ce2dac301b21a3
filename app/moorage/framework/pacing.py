"""Time on the event loop: deadlines for what waits, and slices for what computes."""

import asyncio
from contextvars import ContextVar
from time import monotonic

WAIT_SECONDS = 4.0
"""How long plugins may keep one request waiting. kube-scheduler gives up after 5 seconds."""

SLICE_SECONDS = 0.002


def deadline_in(seconds: float | None = None) -> float:
    """Return the time on the event loop's clock so many seconds from now, or WAIT_SECONDS."""
    return asyncio.get_running_loop().time() + (WAIT_SECONDS if seconds is None else seconds)


class Pace:
    """When one piece of long work must next pause, and how it does."""

    def __init__(self) -> None:
        self.slice_ends = monotonic() + SLICE_SECONDS

    async def pause(self) -> None:
        """Let other work run."""
        await asyncio.sleep(0)


request_pace: ContextVar[Pace | None] = ContextVar("request_pace", default=None)
"""The pace of the request in hand, if it has one of its own."""


class TimeSlice:
    """Cuts long work on the event loop into slices, so that the verbs and probes still answer.

    Within a placement request all share one clock, so that many short loops yield as one long one
    does. A question may be cancelled wherever it yields.
    """

    __slots__ = ("_pace",)

    def __init__(self) -> None:
        self._pace = request_pace.get() or Pace()

    async def yield_if_spent(self) -> None:
        """Let other requests run, if this slice is used up."""
        if monotonic() > self._pace.slice_ends:
            await self._pace.pause()
            self._pace.slice_ends = monotonic() + SLICE_SECONDS
