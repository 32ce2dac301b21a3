"""The devices of many nodes, as columns."""

from typing import NamedTuple

import numpy as np

from moorage.sdk import Ints, Mask, Node, Nodes
from moorage_plugins.device_share.devices import MOST_DEVICES, Ask, Reader

# Rows have one width. The filter needs only the largest level, so it is exact on any node.
_LEVELS = 8


class Room(NamedTuple):
    """What is free on each node's devices."""

    size: Ints
    """Of one device; 0 where there are none."""
    devices: Ints
    idle: Ints
    total: Ints
    """What is free on all of the node's devices."""
    levels: Ints
    """Per node, the distinct amounts free on a device, largest first, padded with 0."""

    @classmethod
    def of(cls, nodes: Nodes, reader: Reader) -> "Room":
        """Return the room on these nodes, reading again only those that changed."""

        def row(node: Node) -> list[int]:
            size, free = reader.devices(node)
            levels = sorted(set(free), reverse=True)
            # The largest says what fits at all, and the smallest make the closest fits.
            del levels[1 : max(len(levels) - _LEVELS + 1, 1)]
            padding = [0] * (_LEVELS - len(levels))
            return [size, len(free), free.count(size), sum(free), *levels, *padding]

        rows = nodes.column(reader, row, pods=True).reshape(len(nodes), 4 + _LEVELS)
        return cls(rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 3], rows[:, 4:])


class Fit(NamedTuple):
    """For each node, how many devices a request takes, how much of each, and whether it fits."""

    number: Ints
    each: Ints
    uneven: Mask
    fits: Mask

    @classmethod
    def of(cls, ask: Ask, room: Room) -> "Fit":
        """Return how a request would be split over each node's devices, as `Ask.split` does."""
        size = np.maximum(room.size, 1)
        # A pod's containers can add up to more than an array holds.
        amount = min(ask.amount, np.iinfo(np.int64).max)
        number = -(-amount // size)
        if ask.devices:
            uneven = number > ask.devices
            number, each = np.full_like(size, min(ask.devices, MOST_DEVICES + 1)), size
        else:
            uneven = (number > 1) & (amount % size != 0)
            each = np.minimum(size, amount)
        fits = np.where(number > 1, room.idle >= number, room.levels[:, 0] >= each)
        return cls(number, each, uneven, fits & ~uneven)
