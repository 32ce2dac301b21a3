"""Time on the event loop: deadlines for what waits, and slices for what computes."""

import asyncio
from time import monotonic

WAIT_SECONDS = 4.0
"""How long plugins may keep one request waiting. kube-scheduler gives up after 5 seconds."""

SLICE_SECONDS = 0.002


def deadline_in(seconds: float | None = None) -> float:
    """Return the time on the event loop's clock so many seconds from now, or WAIT_SECONDS."""
    return asyncio.get_running_loop().time() + (WAIT_SECONDS if seconds is None else seconds)


class TimeSlice:
    """Cuts long work on the event loop into slices, so that the verbs and probes still answer."""

    __slots__ = ("_ends",)

    def __init__(self) -> None:
        self._ends = monotonic() + SLICE_SECONDS

    async def yield_if_spent(self) -> None:
        """Let other requests run, if this slice is used up."""
        if monotonic() > self._ends:
            await asyncio.sleep(0)
            self._ends = monotonic() + SLICE_SECONDS
