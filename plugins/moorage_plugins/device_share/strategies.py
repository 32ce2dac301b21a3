"""What it costs to take from a device, and from a node. The lowest cost wins."""

from typing import NamedTuple, Protocol

import numpy as np

from moorage.sdk import MAX_SCORE, Ints, Nodes
from moorage_plugins.device_share.demand import Floats, Spare
from moorage_plugins.device_share.devices import Ask
from moorage_plugins.device_share.forecast import Forecast
from moorage_plugins.device_share.room import Room

# Small enough only to break ties, in favour of the fuller node.
_TIE = 1e-5


class Taken(NamedTuple):
    """What a request would take of each node's devices."""

    amount: Floats
    idle: Floats
    """How many devices would cease to be idle."""


class Strategy(Protocol):
    """A way to rank devices and nodes, by the cost of placing a request there."""

    def device_costs(self, free: Ints, each: Ints, size: Ints) -> Floats:
        """Return the cost of taking `each` from any one of `free`, a row of devices per node."""

    def node_costs(self, ask: Ask, taken: Taken, room: Room, nodes: Nodes) -> Floats:
        """Return each node's cost apart from that of the devices taken."""

    def least_range(self, room: Room) -> float:
        """Return how much costs must differ to span all the scores."""


class Fullness:
    """With a sign of 1, prefers the fullest device and node; with -1, the emptiest."""

    def __init__(self, sign: int) -> None:
        self._sign = sign

    def device_costs(self, free: Ints, each: Ints, size: Ints) -> Floats:
        """Return the share of each device that would stay free, times the sign."""
        return self._sign * (free - each[:, None]) / np.maximum(size, 1)[:, None]

    def node_costs(self, ask: Ask, taken: Taken, room: Room, nodes: Nodes) -> Floats:
        """Return each node's free amount as a share of the largest, times the sign."""
        return self._sign * room.total / max(int(room.total.max()), 1)

    def least_range(self, room: Room) -> float:
        """Return 0, so that any difference spans all the scores."""
        return 0


class LeastStranded:
    """Costs a placement by the capacity that it adds to what is stranded."""

    def __init__(self, forecast: Forecast) -> None:
        self._forecast = forecast

    def device_costs(self, free: Ints, each: Ints, size: Ints) -> Floats:
        """Return how much more of each device would be left in slivers that no pod fills."""
        return self._forecast.added_slivers(free, each, size)

    def node_costs(self, ask: Ask, taken: Taken, room: Room, nodes: Nodes) -> Floats:
        """Return how much more of each node's devices would starve, or be lost to large pods."""
        spare = Spare(
            _before_and_after(room.total, taken.amount),
            _before_and_after(room.idle, taken.idle),
            _before_and_after(nodes.free("cpu"), ask.cpu),
            _before_and_after(nodes.free("memory"), ask.memory),
        )
        before, after = self._forecast.starved(spare)
        costs: Floats = after - before + _TIE * room.total
        costs += self._forecast.groups.lost(spare, room.size)
        return costs

    def least_range(self, room: Room) -> float:
        """Return the size of the largest device."""
        # Where next to nothing is at stake, the other plugins should decide.
        return float(room.size.max())


def _before_and_after(free: Ints, used: Floats | float) -> Floats:
    rows: Floats = np.array([free, free], float)
    rows[1] -= used
    np.maximum(rows, 0, out=rows)
    return rows


def scores(costs: Floats, least_range: float) -> Ints:
    """Turn costs into scores: 100 for the cheapest alone, and 0 for an infinite cost."""
    possible = np.isfinite(costs)
    if not possible.any():
        return np.zeros(len(costs), np.int64)
    excess = costs - costs.min()
    span = max(float(excess.max(where=possible, initial=0)), least_range) or 1
    lost = np.ceil(np.minimum(excess / span, 1) * MAX_SCORE)
    result: Ints = MAX_SCORE - lost.astype(np.int64)
    return result
