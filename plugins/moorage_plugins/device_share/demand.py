"""What a mix of requests needs of a node besides room on one device."""

from collections.abc import Collection
from typing import NamedTuple, TypeAlias

import numpy as np

from moorage.sdk import Ints

Floats: TypeAlias = np.typing.NDArray[np.float64]

# Each costs a pass over the nodes, and rarer kinds hardly move a price.
_MOST_GROUPS = 8


class Kind(NamedTuple):
    """Totals over pods that take one number of devices, with much the same cpu and memory."""

    pods: float = 0
    devices: float = 0
    amount: float = 0
    cpu: float = 0
    memory: float = 0


class Spare(NamedTuple):
    """What is free on each node: a row for before a placement, and a row for after it."""

    amount: Floats
    idle: Floats
    """How many devices are wholly free."""
    cpu: Floats
    memory: Floats


def tail_sums(values: Floats) -> Floats:
    """Return the sum from each position to the end, and then 0."""
    return np.append(np.cumsum(values[::-1])[::-1], 0)


class Appetite:
    """How much of one resource, such as cpu, the kinds of a mix ask for per amount of device."""

    def __init__(self, asked: Floats, amounts: Floats) -> None:
        """Both arguments have a total for each kind."""
        order = np.argsort(asked / amounts)
        self._ratios, shares = (asked / amounts)[order], amounts[order] / amounts.sum()
        # A kind that goes short starves its share of `free - spare / ratio`, and every hungrier
        # kind goes short too. So two sums, from each kind to the hungriest, stand for them all.
        reach = np.divide(shares, self._ratios, out=np.zeros_like(shares), where=self._ratios > 0)
        self._short, self._reach = tail_sums(shares), tail_sums(reach)

    def starved(self, free: Floats, spare: Floats) -> Floats:
        """Return how much of each free amount `spare` could not feed, averaged over the kinds.

        The mean appetite would not do: it sees no difference between a node that can still feed
        the light pods and one that can feed none, so it lets a node's last cores go cheaply.
        """
        offered = np.divide(spare, free, out=np.full_like(spare, np.inf), where=free > 0)
        first_short = self._ratios.searchsorted(offered, side="right")
        return free * self._short.take(first_short) - spare * self._reach.take(first_short)


class Groups:
    """The commonest kinds of pod that take several devices of one node."""

    def __init__(self, kinds: Collection[Kind]) -> None:
        several = [kind for kind in kinds if kind.devices > kind.pods]
        several.sort(key=lambda kind: -kind.amount)
        rows = np.array(several[:_MOST_GROUPS], float).reshape(-1, len(Kind._fields))
        pods, devices, amounts, cpu, memory = rows.T
        self._shares = amounts / sum(kind.amount for kind in kinds)
        self._devices = np.rint(devices / pods)
        # Single precision halves the time. A need of next to nothing stands for none.
        needs = np.maximum([self._devices, cpu / pods, memory / pods], 1e-9)
        self._needs = needs.astype(np.float32)[:, :, None]

    def lost(self, spare: Spare, size: Ints) -> Floats:
        """Return the worth of the places for such pods that each node loses by a placement.

        A kind's demand is its share of all that is free. A place is worth its whole amount once
        the demand reaches the supply. Below that its worth falls with the square of their ratio,
        so that plentiful places do not keep a pod from the node that suits it.
        """
        if not len(self._shares):
            return np.zeros(len(size))
        before, after = self._places(spare).swapaxes(0, 1)
        supply = np.maximum(np.einsum("kn,n->k", before, size.astype(np.float32)), 1)
        demand = self._shares * spare.amount[0].sum()
        worth = np.minimum(demand / (supply * self._devices), 1) ** 2 * self._devices
        lost: Floats = np.einsum("k,kn->n", worth.astype(np.float32), before - after) * size
        return lost

    def _places(self, spare: Spare) -> np.typing.NDArray[np.float32]:
        """Return how many pods would fit, by kind, row of `spare` and node."""
        devices, *others = self._needs
        places: np.typing.NDArray[np.float32] = spare.idle.astype(np.float32).ravel() / devices
        for free, need in zip((spare.cpu, spare.memory), others, strict=True):
            # The floor lets a kind that needs none fit on a node that has none.
            np.minimum(places, np.maximum(free, 1e-3).astype(np.float32).ravel() / need, out=places)
        np.floor(places, out=places)
        return places.reshape(len(places), *spare.idle.shape)
