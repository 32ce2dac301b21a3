"""Patterns: sets of pods that fit together on one node."""

import time
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from moorage.packing.problem import NOWHERE, Flags, Floats, Indexes, Packing
from moorage.packing.shapes import Shapes

_Bits: TypeAlias = NDArray[np.uint64]

_CHOICES = 6
"""How many of a pattern's bundles the beam search chooses. The rest are taken greedily."""


@dataclass(frozen=True)
class Patterns:
    """Some ways to fill a node."""

    types: Indexes
    """For each pattern, the type of its node."""
    shapes: Indexes
    """By slot and pattern, the shape of the pods in the slot."""
    copies: Floats
    """By slot and pattern, the number of those pods. An unused slot has none."""

    def __getitem__(self, patterns: Indexes) -> "Patterns":
        return Patterns(
            self.types[patterns], self.shapes.take(patterns, 1), self.copies.take(patterns, 1)
        )

    @classmethod
    def of(cls, shapes: Shapes, packing: Packing) -> "Patterns":
        """Return the pattern of each node in a packing."""
        placed, count = packing.nodes != NOWHERE, len(shapes.counts)
        keys = packing.nodes[placed] * count + shapes.of_pod[placed]
        keys, pods = np.unique(keys, return_counts=True)
        nodes = keys // count
        slots = np.arange(len(keys)) - np.searchsorted(nodes, nodes)
        size = (slots.max(initial=0) + 1, len(packing.types))
        patterns = cls(packing.types, np.zeros(size, np.intp), np.zeros(size))
        patterns.shapes[slots, nodes], patterns.copies[slots, nodes] = keys % count, pods
        return patterns

    @classmethod
    def joined(cls, *parts: "Patterns") -> "Patterns":
        """Return the patterns of all the parts, in order."""
        types = np.concatenate([part.types for part in parts])
        size = (max(len(part.shapes) for part in parts), len(types))
        shapes, copies, first = np.zeros(size, np.intp), np.zeros(size), 0
        for part in parts:
            place = np.s_[: len(part.shapes), first : first + len(part.types)]
            shapes[place], copies[place] = part.shapes, part.copies
            first += len(part.types)
        used = copies.any(axis=1)
        return cls(types, shapes[used], copies[used])

    def worth(self, values: Floats) -> Floats:
        """Return the value of each pattern's pods, given that of each shape."""
        return np.asarray(np.einsum("sp,sp->p", values.take(self.shapes), self.copies))

    def pods(self, amounts: Floats, shape_count: int) -> Floats:
        """Return how many pods of each shape are held by so many nodes of each pattern."""
        held = np.bincount(self.shapes.ravel(), (self.copies * amounts).ravel(), shape_count)
        return np.asarray(held, float)

    def matrix(self, shape_count: int) -> Floats:
        """Return, by pattern and shape, the number of pods."""
        matrix = np.zeros((len(self.types), shape_count))
        np.add.at(matrix, (np.arange(len(self.types)), self.shapes), self.copies)
        return matrix


@dataclass(frozen=True)
class _Nodes:
    """Nodes that are being filled with bundles, each in the order in which bundles are numbered."""

    types: Indexes
    room: Floats
    """By resource and node."""
    held: Indexes
    """By step and node, the bundle that was added. The first step adds -1, which is nothing."""

    def __getitem__(self, nodes: Indexes) -> "_Nodes":
        return _Nodes(self.types[nodes], self.room.take(nodes, 1), self.held.take(nodes, 1))


class PatternFinder:
    """Finds patterns among so many pods of each shape, where each shape has a value.

    Replicas are bundled by 1, 2, 4 and so on, so that few steps reach any number of them.
    Sets of bundles are bits, with the most valuable first: one look-up for each resource then
    tells all that fit in some room, and the lowest bit is the best of them.
    """

    def __init__(self, shapes: Shapes, counts: Indexes, values: Floats) -> None:
        self._problem = shapes.problem
        powers = 2 ** np.arange(int(counts.max()).bit_length())
        sizes = np.clip(counts[:, None] - (powers - 1), 0, powers)
        owners, copies = sizes.nonzero()[0], sizes[sizes > 0]
        order = np.argsort(-values[owners] * copies, kind="stable")
        owners, copies = owners[order], copies[order]
        self._requests = shapes.requests.take(owners, 1) * copies
        # One more entry, for bundle -1.
        self._owners, self._copies = np.append(owners, 0), np.append(copies, 0)
        self._values = values[self._owners] * self._copies
        self._allowed = _bits(self._problem.allowed[shapes.groups[owners]].T)
        self._from = _bits(~np.tri(len(owners) + 1, len(owners), -1, dtype=bool))
        self._levels = [np.unique(asked) for asked in self._requests]
        self._within = [
            _bits(asked <= np.append(-1, levels)[:, None])
            for asked, levels in zip(self._requests, self._levels, strict=True)
        ]

    def every(self, types: Indexes, limit: int) -> Patterns | None:
        """Return all patterns that no later bundle extends, or None if over `limit` are met.

        Every possible filling of a node is a part of one of them.
        """
        nodes, found = self._empty(types), []
        while len(nodes.types):
            fitting = self._fitting(nodes.types, nodes.room, nodes.held[-1])
            limit -= int(np.bitwise_count(fitting).sum())
            if limit < 0:
                return None
            full = nodes[np.flatnonzero(~fitting.any(axis=1))]
            found.append(self._patterns(full.types, full.held))
            nodes = self._extended(nodes, *_members(fitting))
        return Patterns.joined(*found)

    def best(
        self, costs: Floats, work: float, deadline: float, rng: np.random.Generator
    ) -> Patterns:
        """Return patterns worth more than the cost of their type: about the best for each bundle.

        This is a beam search. At each step it tries as many extensions as `work` allows, and
        judges each by filling the rest of its node greedily.
        """
        nodes = self._empty(np.flatnonzero(np.isfinite(costs)))
        records = np.full(len(self._values), 1e-6)
        found = [self._patterns(nodes.types[:0], nodes.held[:, :0])]
        depth = 8.0  # A guess at the bundles on a node, until some have been filled.
        for _ in range(_CHOICES):
            width = int(work / (depth * min(depth, _CHOICES) * (len(self._requests) + 2))) + 64
            fitting = self._fitting(nodes.types, nodes.room, nodes.held[-1])
            reach = np.cumsum(np.bitwise_count(fitting).sum(axis=1))
            # The best nodes come first, and a sample of their extensions is tried.
            parents, bundles = _members(fitting[: np.searchsorted(reach, 4 * width) + 1])
            if not len(parents) or time.monotonic() >= deadline:
                break
            if len(parents) > width:
                tried = np.flatnonzero(rng.random(len(parents)) < width / len(parents))
                parents, bundles = parents[tried], bundles[tried]
            nodes = self._extended(nodes, parents, bundles)
            filled = self._filled(nodes, deadline)
            depth = np.count_nonzero(filled >= 0) / len(nodes.types)
            gains = self._values[filled].sum(axis=0) - costs[nodes.types]
            # A tie would let one bundle bring in any number of patterns.
            gains += rng.random(len(gains)) * 1e-9
            for step in filled[1:]:
                np.maximum.at(records, step, gains)
            winners = np.flatnonzero(((records[filled] == gains) & (filled >= 0)).any(axis=0))
            found.append(self._patterns(nodes.types[winners], filled[:, winners]))
            # Only a node with room for more can be filled in another way.
            unfinished = np.flatnonzero((filled[len(nodes.held) :] >= 0).any(axis=0))
            nodes = nodes[unfinished[np.argsort(-gains[unfinished])]]
        return Patterns.joined(*found)

    def _empty(self, types: Indexes) -> _Nodes:
        return _Nodes(types, self._problem.capacities[types].T, np.full((1, len(types)), -1))

    def _fitting(self, types: Indexes, room: Floats, last: Indexes) -> _Bits:
        """For each node, the bundles after its last that it could take."""
        bits = self._from.take(last + 1, 0) & self._allowed.take(types, 0)
        for left, levels, within in zip(room, self._levels, self._within, strict=True):
            bits &= within.take(levels.searchsorted(left, "right"), 0)
        return bits

    def _extended(self, nodes: _Nodes, parents: Indexes, bundles: Indexes) -> _Nodes:
        nodes = nodes[parents]
        room = nodes.room - self._requests.take(bundles, 1)
        return _Nodes(nodes.types, room, np.vstack([nodes.held, bundles]))

    def _filled(self, nodes: _Nodes, deadline: float) -> Indexes:
        """What each node holds once it has taken, again and again, the best bundle that fits."""
        steps, room, last = [nodes.held], nodes.room, nodes.held[-1]
        active = np.arange(len(last))
        while True:
            going, last = _lowest(self._fitting(nodes.types[active], room, last))
            if not len(going) or time.monotonic() >= deadline:
                return np.vstack(steps)
            active, room = active[going], room.take(going, 1) - self._requests.take(last, 1)
            steps.append(np.full(len(nodes.types), -1))
            steps[-1][active] = last

    def _patterns(self, types: Indexes, held: Indexes) -> Patterns:
        return Patterns(types, self._owners[held[1:]], self._copies[held[1:]].astype(float))


def _bits(flags: Flags) -> _Bits:
    padded = np.zeros((len(flags), -(-flags.shape[1] // 64) * 64), bool)
    padded[:, : flags.shape[1]] = flags
    return np.packbits(padded, axis=1, bitorder="little").view("<u8")


def _members(bits: _Bits) -> tuple[Indexes, Indexes]:
    """The row and the place of every bit that is set."""
    flags = np.unpackbits(bits.view(np.uint8), axis=1, bitorder="little").view(bool)
    return np.divmod(np.flatnonzero(flags), flags.shape[1])


def _lowest(bits: _Bits) -> tuple[Indexes, Indexes]:
    """The rows that have any bit set, and the place of the lowest in each."""
    places = np.flatnonzero(bits != 0)
    rows, words = np.divmod(places, bits.shape[1])
    firsts = np.flatnonzero(np.diff(rows, prepend=-1))
    word = bits.take(places[firsts])
    return rows[firsts], words[firsts] * 64 + np.bitwise_count(~word & (word - 1))
