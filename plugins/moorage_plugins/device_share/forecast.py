"""How much free capacity a mix of requests is expected never to use."""

from collections.abc import Collection, Mapping

import numpy as np

from moorage.sdk import Ints
from moorage_plugins.device_share.demand import Appetite, Floats, Groups, Kind, Spare, tail_sums

# A device is measured in up to 2**10 steps.
_BITS = 10
# The odds that no further pod comes to a device. They discount a gap that only a rare pod fills.
_END = 0.02
_ROUNDS = 12


class Forecast:
    """An estimate of the free device capacity that pods like the recent ones would leave unused."""

    def __init__(self, pods: Mapping[int, float], kinds: Collection[Kind]) -> None:
        """`pods` weighs amounts of one device; `kinds` says what else the same pods asked for."""
        self._amounts = np.array(sorted(pods), np.int64)
        self._shares = np.array([pods[each] for each in sorted(pods)]) / sum(pods.values())
        self._at_least = tail_sums(self._shares)
        _, _, amounts, cpu, memory = np.array(list(kinds), float).T
        self._cpu, self._memory = Appetite(cpu, amounts), Appetite(memory, amounts)
        self.groups = Groups(kinds)
        self._tables: dict[int, Floats] = {}

    def added_slivers(self, free: Ints, each: Ints, size: Ints) -> Floats:
        """Return how much more of each free amount will be left over once `each` is taken.

        `each` and `size` have an entry per row.
        """
        added = self._added_by_table(free, each, size)
        # The table counts an idle device as left over if no pod comes, which makes opening one look
        # like a gain. That is taken back as far as a pod would come that needs the device whole.
        whole = self._at_least.take(self._amounts.searchsorted(size))
        added += (free == size[:, None]) * (_END * size * whole / (whole + _END))[:, None]
        return added

    def starved(self, spare: Spare) -> Floats:
        """Return how much of each node's free amount its free cpu and memory could not feed."""
        # A sum, since with the larger alone a node short of one would give the other away.
        by_cpu = self._cpu.starved(spare.amount, spare.cpu)
        return by_cpu + self._memory.starved(spare.amount, spare.memory)

    def _added_by_table(self, free: Ints, each: Ints, size: Ints) -> Floats:
        # Sizes of one magnitude share a table, so that there can only be a few.
        shifts = np.maximum(np.frexp(size)[1] - _BITS, 0)
        if (shift := int(shifts.max())) == shifts.min():
            return self._added(free, each, shift)
        added = np.empty(free.shape)
        for shift in np.bincount(shifts).nonzero()[0].tolist():
            rows = shifts == shift
            added[rows] = self._added(free[rows], each[rows], shift)
        return added

    def _added(self, free: Ints, each: Ints, shift: int) -> Floats:
        if shift not in self._tables:
            self._tables[shift] = self._table(shift)
        # Transposed, because `take` would otherwise copy the columns into rows.
        table, before, after = self._tables[shift], free.T, free.T - each
        if shift:
            before, after = before >> shift, after >> shift
        return (table.take(after, mode="clip") - table.take(before, mode="clip")).T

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
