"""The clock of the leases in a store that one process owns."""

import math
import time
from collections.abc import Collection, Mapping

from moorage.stores.interfaces import Change, ObjectKey
from moorage.stores.rows import keys_of

DOWN_AFTER = 1.0


class LocalLeases:
    """Deadlines in memory. They need no disk, since every lease starts anew with the process."""

    def __init__(self, seconds: Mapping[ObjectKey, float]) -> None:
        self._seconds = dict(seconds)
        self._ends = dict.fromkeys(seconds, math.inf)
        self._lapsed: dict[ObjectKey, None] = {}
        self._asked_at = -math.inf

    async def renew(self, keys: Collection[ObjectKey]) -> dict[ObjectKey, float]:
        """Start these anew unless they have lapsed, and return the seconds of those that did."""
        renewed, now = {k: self._seconds[k] for k in keys if k in self._ends}, time.monotonic()
        self._ends |= {key: now + seconds for key, seconds in renewed.items()}
        return renewed

    async def lapsed(self) -> list[ObjectKey]:
        """Return those that have ended."""
        if (now := time.monotonic()) - self._asked_at > DOWN_AFTER:
            await self.renew(self._ends)
        self._asked_at = now
        for key in [key for key, end in self._ends.items() if end < now]:
            del self._ends[key]
            self._lapsed[key] = None
        return list(self._lapsed)

    def follow(self, change: Change) -> None:
        """Start and end leases as a stored change says."""
        if self._seconds:
            for key in keys_of(change):
                for table in (self._seconds, self._ends, self._lapsed):
                    table.pop(key, None)
        for key, (seconds, is_running) in change.leases.items():
            if is_running:
                self._seconds[key], self._ends[key] = seconds, time.monotonic() + seconds
