"""Putting pods in the room that nodes have left, without moving any other."""

import math
import time

import numpy as np

from moorage.packing.problem import NOWHERE, Floats, Indexes, Packing
from moorage.packing.shapes import Shapes


class Room:
    """The room on some nodes. A pod goes where the room has the proportions of its request."""

    def __init__(self, shapes: Shapes, types: Indexes, room: Floats) -> None:
        self._shapes = shapes
        self._types = types
        self._room = np.ascontiguousarray(room.T)
        # Squared, since they scale products of two amounts. A resource that few pods ask for
        # should not steer the rest.
        asking = (shapes.requests > 0) @ shapes.counts / max(len(shapes.pods), 1)
        self._weights = asking / shapes.problem.typical_capacity() ** 2
        self._lengths = self._length(self._room)

    def left(self) -> Floats:
        """Return, by node and resource, the room that remains."""
        return self._room.T

    def _length(self, room: Floats) -> Floats:
        return np.asarray(np.sqrt(self._weights @ room**2) + 1e-12)

    def take(self, shape: int, count: int) -> Indexes:
        """Take room for up to `count` pods of a shape, and return the node of each."""
        request = self._shapes.requests[:, shape]
        fits = self._shapes.problem.allowed[self._shapes.groups[shape]].take(self._types)
        asked = request.nonzero()[0]
        for resource in asked:
            fits &= self._room[resource] >= request[resource]
        nodes: Indexes = fits.nonzero()[0]
        if not len(nodes):
            return nodes
        match = ((request * self._weights) @ self._room / self._lengths)[nodes]
        if count == 1:
            node = nodes[match.argmax()]
            self._room[:, node] -= request
            self._lengths[node] = self._length(self._room[:, node])
            return np.array([node])
        nodes = nodes[np.argsort(-match, kind="stable")[:count]]
        copies = (self._room[asked][:, nodes] // request[asked, None]).min(axis=0, initial=count)
        # Replicas are spread, since a node full of one shape strands its other resources.
        share = min(1.0, count / copies.sum())
        seats = np.repeat(nodes, np.ceil(copies * share).astype(np.intp))[:count]
        self._room[:, nodes] -= request[:, None] * np.bincount(seats, minlength=len(fits))[nodes]
        self._lengths[nodes] = self._length(self._room[:, nodes])
        return seats


def top_up(shapes: Shapes, packing: Packing, deadline: float = math.inf) -> Packing:
    """Add pods that were left out where there is room at no cost, smallest first."""
    problem = shapes.problem
    out = np.flatnonzero(packing.nodes == NOWHERE)
    out = out[np.argsort(shapes.of_pod[out], kind="stable")]
    kinds, firsts, counts = np.unique(shapes.of_pod[out], return_index=True, return_counts=True)
    unused = np.where(problem.prices == 0, np.minimum(problem.spare(packing), len(out)), 0)
    types = np.append(packing.types, np.repeat(np.arange(len(unused)), unused))
    nodes = packing.nodes.copy()
    room = Room(shapes, types, problem.capacities[types] - problem.loads(Packing(types, nodes)))
    for index in np.argsort(shapes.sizes[kinds], kind="stable"):
        if time.monotonic() >= deadline:
            break
        seats = room.take(kinds[index], counts[index])
        nodes[out[firsts[index] : firsts[index] + len(seats)]] = seats
    return Packing.without_empty_nodes(types, nodes)
