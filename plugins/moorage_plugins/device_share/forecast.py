"""How much free capacity a mix of requests is expected never to use."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from moorage.sdk import Ints

Floats: TypeAlias = np.typing.NDArray[np.float64]

# A device is measured in up to 2**10 steps.
_BITS = 10
# The odds that no further pod comes to a device. They discount a gap that only a rare pod fills.
_END = 0.02
_ROUNDS = 12


class Forecast:
    """An estimate of the free device capacity that pods like the recent ones would leave unused."""

    def __init__(self, pods: Mapping[int, float], cpu: float, memory: float) -> None:
        """`pods` weighs amounts of one device; `cpu` and `memory` are asked per unit of amount."""
        self._amounts = np.array(list(pods), np.int64)
        self._shares = np.array(list(pods.values())) / sum(pods.values())
        self._cpu, self._memory = cpu, memory
        self._tables: dict[int, Floats] = {}

    def slivers(self, free: Ints, size: Ints) -> Floats:
        """Return how much of each free amount will be left over. `size` has an entry per row."""
        # Sizes of one magnitude share a table, so that there can only be a few.
        shifts = np.maximum(np.frexp(size)[1].astype(np.int64) - _BITS, 0)
        left = np.empty(free.shape)
        for shift in np.bincount(shifts).nonzero()[0].tolist():
            if shift not in self._tables:
                self._tables[shift] = self._table(shift)
            rows = shifts == shift
            if rows.all():
                return self._tables[shift].take(free >> shift, mode="clip")
            left[rows] = self._tables[shift].take(free[rows] >> shift, mode="clip")
        return left

    def starved(self, free: Floats, cpu: Floats, memory: Floats) -> Floats:
        """Return how much of each node's free amount its free cpu and memory could not feed."""
        fed = free
        for spare, appetite in ((cpu, self._cpu), (memory, self._memory)):
            if appetite:
                fed = np.minimum(fed, np.maximum(spare, 0) / appetite)
        return free - fed

    def _table(self, shift: int) -> Floats:
        """Return the expected leftover for each number of free steps.

        Pods of the mix come by until the end, and the device takes those that lower its expected
        leftover. Each round looks one pod further ahead.
        """
        steps = np.arange(2**_BITS)
        after = steps - np.maximum(self._amounts >> shift, 1)[:, None]
        fits = after >= 0
        left: Floats = steps.astype(np.float64)
        for _ in range(_ROUNDS):
            then = left.take(after, mode="clip")
            taken = (fits & (then < left)) * self._shares[:, None]
            left = (_END * steps + (taken * then).sum(0)) / (_END + taken.sum(0))
        left *= 2**shift
        return left
