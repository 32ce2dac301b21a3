"""A first packing, made in one pass: fill the free nodes, buy in bulk, then buy one at a time."""

import copy
import heapq
from dataclasses import dataclass

import numpy as np

from moorage.packing.fluid import FEW_TYPES, cheapest_flow
from moorage.packing.problem import Floats, Indexes, Packing, Problem
from moorage.packing.room import Room
from moorage.packing.shapes import Shapes, simplified

_BULK = 50
"""How many pods must wait for a purchase in bulk to be worth its linear program."""
_CANDIDATES = 256
"""How many shapes are considered for one new node."""
_TYPES_COMPARED = 6
"""How many types, at most, are tried afresh for one purchase."""
_LAST_NODES = 8
"""How many of the last nodes may be replaced by a single one."""
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def first_packing(problem: Problem) -> Packing:
    """Return a quick, deterministic packing. Pods for which it finds no room are NOWHERE."""
    return pack(Shapes.of(simplified(problem)))


def pack(shapes: Shapes, wanted: Indexes | None = None) -> Packing:
    """Pack greedily all the pods, or the `wanted` number of each shape."""
    packer = _Packer(shapes, shapes.counts if wanted is None else wanted)
    packer.fill_free_nodes()
    # Bulk purchases misjudge large pods, so where it is quick, going without is tried too.
    rivals = [packer.fork()] if 0 < len(packer.waiting_shapes()) <= _CANDIDATES else []
    for _ in range(2):
        packer.buy_in_bulk()
    return min((each.finish() for each in [*rivals, packer]), key=shapes.problem.cost)


@dataclass(frozen=True)
class _Offer:
    """One node that could be bought, with the shape of each pod that it would hold."""

    type: int
    shapes: Indexes
    price_per_worth: float


class _Packer:
    """A packing in the making, and the pods that still wait."""

    def __init__(self, shapes: Shapes, wanted: Indexes) -> None:
        self._shapes = shapes
        self._problem = problem = shapes.problem
        self._waiting = wanted.copy()
        self._for_sale = np.flatnonzero((problem.prices > 0) & (problem.limits > 0))
        self._worth, self._favourites = _worths(shapes, self._for_sale)
        self._largest_first = np.argsort(-shapes.sizes, kind="stable")
        self._types: list[int] = []
        self._seats: list[tuple[Indexes, Indexes]] = [(np.empty(0, np.intp), np.empty(0, np.intp))]

    def fork(self) -> "_Packer":
        other = copy.copy(self)
        other._waiting, other._types, other._seats = (
            self._waiting.copy(),
            [*self._types],
            [*self._seats],
        )
        return other

    def finish(self) -> Packing:
        self._buy_singly()
        shapes, nodes = map(np.concatenate, zip(*self._seats, strict=True))
        packing = self._shapes.packing(np.array(self._types, np.intp), shapes, nodes)
        return _with_cheaper_end(self._problem, packing)

    def waiting_shapes(self) -> Indexes:
        """The shapes that wait and that a purchase could help, largest first."""
        return self._largest_first[
            ((self._waiting > 0) & (self._worth < np.inf))[self._largest_first]
        ]

    def fill_free_nodes(self) -> None:
        shapes, problem = self._shapes, self._problem
        free = np.flatnonzero(problem.prices == 0)
        types = np.repeat(free, problem.limits[free])
        # First the pods that no purchase can help, and of those the ones with far fewer choices.
        buyable = np.isfinite(self._worth)
        choices = np.log2(np.count_nonzero(problem.allowed, axis=1) + 1).astype(int)[shapes.groups]
        order = np.lexsort((-shapes.sizes, np.where(buyable, -self._worth, choices), buyable))
        self._add_nodes(types, order, self._waiting)

    def buy_in_bulk(self) -> None:
        """Buy the whole nodes of the cheapest fluid mix, and send pods to types as it does."""
        order, first = self.waiting_shapes(), len(self._types)
        counts = self._waiting[order]
        if counts.sum() < _BULK:
            return
        demand = np.bincount(
            self._favourites[order], self._worth[order] * counts, len(self._problem.limits)
        )
        spare = self._spare()
        kinds = self._for_sale[spare[self._for_sale] > 0]
        kinds = kinds[np.argsort(-demand[kinds], kind="stable")[:FEW_TYPES]]
        if not len(kinds):
            return
        flow = cheapest_flow(self._shapes, order, counts, kinds, spare[kinds])
        # Multiples of the golden ratio fall evenly, so each type gets its share of every size.
        pods = np.repeat(order, counts)
        turns = np.arange(1, len(pods) + 1) * _GOLDEN_RATIO % 1
        homes = (np.repeat(flow.shares.cumsum(axis=1), counts, axis=0) < turns[:, None]).sum(axis=1)
        rooms = []
        for home, count in enumerate(np.clip(flow.nodes + 1e-6, 0, spare[kinds]).astype(np.intp)):
            sent = np.bincount(pods[homes == home], minlength=len(self._waiting))
            rooms.append(self._add_nodes(np.full(count, kinds[home]), order, sent))
        room = Room(self._shapes, np.array(self._types[first:], np.intp), np.vstack(rooms))
        self._seat(room, first, order, self._waiting)

    def _spare(self) -> Indexes:
        used = np.bincount(np.array(self._types, np.intp), minlength=len(self._problem.limits))
        return self._problem.limits - used

    def _add_nodes(self, types: Indexes, order: Indexes, counts: Indexes) -> Floats:
        """Add nodes, offer them so many pods of each shape, and return the room that remains."""
        room = Room(self._shapes, types, self._problem.capacities[types])
        if len(types):
            self._seat(room, len(self._types), order, counts)
            self._types += types.tolist()
        return room.left()

    def _seat(self, room: Room, first_node: int, order: Indexes, counts: Indexes) -> None:
        for shape in order[counts[order] > 0].tolist():
            nodes = room.take(shape, counts[shape])
            self._waiting[shape] -= len(nodes)
            self._seats.append((np.full(len(nodes), shape), nodes + first_node))

    def _buy_singly(self) -> None:
        """Buy, again and again, the node that holds the most worth for its price."""
        spare = self._spare()
        # A type's last offer stands in for its next, since offers worsen as the pods run out.
        queue = [(0.0, kind) for kind in self._for_sale.tolist() if spare[kind]]
        while queue and self._waiting.any():
            offers: list[_Offer] = []
            best = np.inf
            while queue and queue[0][0] * 1.005 < best:  # A near tie is not worth a try.
                if queue[0][0] > 0 and len(offers) >= _TYPES_COMPARED:
                    break
                if offer := self._offer(heapq.heappop(queue)[1]):
                    offers.append(offer)
                    best = min(best, offer.price_per_worth)
            if offers:
                chosen = min(offers, key=lambda offer: offer.price_per_worth)
                spare[chosen.type] -= self._buy(chosen, spare[chosen.type])
            for offer in offers:
                if spare[offer.type]:
                    heapq.heappush(queue, (offer.price_per_worth, offer.type))

    def _offer(self, kind: int) -> _Offer | None:
        """Fill one node of a type, each time with the pod that best matches the room left."""
        shapes, capacity = self._shapes, self._problem.capacities[kind]
        waiting = self.waiting_shapes()
        waiting = waiting[shapes.fitting(waiting, np.array([kind]))[:, 0]]
        if not len(waiting):
            return None
        waiting = waiting[:: -(-len(waiting) // _CANDIDATES)]
        requests, left = shapes.requests.take(waiting, axis=1), self._waiting[waiting]
        directions = requests / np.maximum(capacity, 1)[:, None] ** 2
        room, fits, taken = capacity.copy(), np.ones(len(waiting), bool), []
        while True:
            match = np.where(fits, room @ directions, -1)
            best = match.argmax()
            if not fits[best]:
                break
            taken.append(best)
            room -= requests[:, best]
            left[best] -= 1
            fits[best] = left[best] > 0
            fits &= (requests <= room[:, None]).all(axis=0)
        held = waiting[taken]
        return _Offer(kind, held, self._problem.prices[kind] / self._worth[held].sum())

    def _buy(self, offer: _Offer, limit: int) -> int:
        """Buy nodes like the offer, and return how many."""
        shapes, copies = np.unique(offer.shapes, return_counts=True)
        count = int(min(limit, max(1, (self._waiting[shapes] // copies).min())))
        self._waiting[shapes] -= copies * count
        nodes = np.arange(count) + len(self._types)
        self._types += [offer.type] * count
        self._seats.append((np.tile(offer.shapes, count), np.repeat(nodes, len(offer.shapes))))
        return count


def _worths(shapes: Shapes, types: Indexes) -> tuple[Floats, Indexes]:
    """For each shape, the least price of its share of a node, or infinity, and that node's type."""
    everything = np.arange(len(shapes.counts))
    worth, favourites = np.full(len(everything), np.inf), np.zeros_like(everything)
    for kind in types:
        fits = shapes.fitting(everything, np.array([kind]))[:, 0]
        shares = shapes.requests / np.maximum(shapes.problem.capacities[kind], 1)[:, None]
        # A large share of a resource that is seldom short costs less than it seems.
        pressure = shares @ (shapes.counts * fits)
        shares *= np.sqrt(pressure / pressure.max(initial=1e-12))[:, None]
        cost = shapes.problem.prices[kind] * shares.max(axis=0, initial=1e-9)
        better = fits & (cost < worth)
        worth[better], favourites[better] = cost[better], kind
    return worth, favourites


def _with_cheaper_end(problem: Problem, packing: Packing) -> Packing:
    """Replace the last few nodes, which the leftovers fill badly, by one if that costs less."""
    best, loads = packing, problem.loads(packing)
    for first in range(max(len(packing.types) - _LAST_NODES, 0), len(packing.types)):
        kept = packing.types[:first]
        groups = np.unique(problem.groups[packing.nodes >= first])
        fits = problem.allowed[groups].all(axis=0)
        fits &= (problem.capacities >= loads[first:].sum(axis=0)).all(axis=1)
        fits &= np.bincount(kept, minlength=len(fits)) < problem.limits
        if fits.any():
            types = np.append(kept, np.where(fits, problem.prices, np.inf).argmin())
            best = min(best, Packing(types, np.minimum(packing.nodes, first)), key=problem.cost)
    return best
