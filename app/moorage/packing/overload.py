"""Local search that makes overfull nodes fit, by moving and swapping pods.

Overload is weighted by node and resource. Where no exchange lessens it, its weight grows, until
passing it on to another node is a gain. So overload wanders until it meets room.
"""

import time

import numpy as np

from moorage.packing.problem import NOWHERE, Indexes, Packing, Problem

_GROWTH = 3.0
"""By how much a weight grows when its overload cannot be lessened."""
_FADING = 0.999
"""How much of what a weight has gained remains after each step."""
_WORK = 24_000
"""About how many numbers one step may compare."""
_PARTNERS = 512
"""How many pods, and how many nodes, one step considers for an exchange."""


class Overload:
    """Pods on a fixed set of nodes, of which some may be empty and some overfull.

    A pod that is left out may trade places with a placed one, so their number never changes.
    """

    def __init__(self, problem: Problem, packing: Packing, rng: np.random.Generator) -> None:
        self._rng = rng
        self._types = packing.types
        self._allowed = None if problem.allowed.all() else problem.allowed
        self._pods = pods = len(packing.nodes)
        count, resources = len(packing.types), problem.requests.shape[1]
        # Each node also holds a blank pod that asks for nothing. A move is a swap with a blank.
        self._requests = np.hstack([problem.requests.T, np.zeros((resources, count))]).copy()
        self._nodes = np.append(packing.nodes, np.arange(count))
        self._groups = np.append(problem.groups, np.zeros(count, np.intp))
        # The last column, at index NOWHERE, holds the pods left out and has endless room.
        self._excess = np.full((resources, count + 1), -np.inf)
        self._excess[:, :count] = (problem.loads(packing) - problem.capacities[packing.types]).T
        # At first, an overload the size of a typical request weighs 1 in every resource.
        asking = np.maximum(np.count_nonzero(problem.requests, axis=0), 1)
        self._base = (asking / np.maximum(problem.requests.sum(axis=0), 1))[:, None]
        self._weights = np.repeat(self._base, count + 1, axis=1)
        self._everything = np.arange(pods + count)

    def packing(self) -> Packing:
        """Return where the pods are now."""
        return Packing.without_empty_nodes(self._types, self._nodes[: self._pods])

    def place(self, pod: int, nodes: Indexes) -> None:
        """Put a pod that is left out on whichever of `nodes` it overloads least."""
        excess = self._excess.take(nodes, axis=1)
        added = np.maximum(excess + self._requests[:, pod, None], 0) - np.maximum(excess, 0)
        self._move(pod, nodes[(self._base[:, 0] @ added).argmin()])

    def relieve(self, steps: int, deadline: float) -> bool:
        """Search for at most `steps` steps, and return whether every node now fits."""
        while len(overfull := np.flatnonzero((self._excess > 0).any(axis=0))):
            for node in self._rng.permutation(overfull).tolist():
                if steps <= 0 or time.monotonic() >= deadline:
                    return False
                over = self._excess[:, node] > 0
                if over.any():
                    steps -= 1
                    if not self._exchange(node):
                        self._weights[over, node] *= _GROWTH
            self._weights -= self._base
            self._weights *= _FADING ** len(overfull)
            self._weights += self._base
            np.minimum(self._weights, self._base * 1e9, out=self._weights)
        return True

    def _exchange(self, node: int) -> bool:
        """Make the best exchange for one of a node's pods, if any lessens the weighted overload."""
        partners = self._partners()
        homes = self._nodes.take(partners)
        own = self._movers(node, max(1, _WORK // (len(partners) * len(self._excess))))
        # By resource, own pod and partner: how much load the exchange sends to the partner's node.
        sent = (
            self._requests.take(own, axis=1)[:, :, None]
            - self._requests.take(partners, axis=1)[:, None, :]
        )
        excess, weights = self._excess.take(homes, axis=1), self._weights.take(homes, axis=1)
        there = sent + excess[:, None, :]
        np.maximum(there, 0, out=there)
        change = np.einsum("rop,rp->op", there, weights)
        change -= np.einsum("rp,rp->p", np.maximum(excess, 0), weights)
        here = np.subtract(self._excess[:, node, None, None], sent, out=sent)
        np.maximum(here, 0, out=here)
        change += (self._weights[:, node] @ here.reshape(len(here), -1)).reshape(change.shape)
        change[:, homes == node] = np.inf
        if self._allowed is not None:
            may_go = self._allowed[self._groups[own][:, None], self._types[homes]] | (
                homes == NOWHERE
            )
            may_come = self._allowed[self._groups[partners], self._types[node]] | (
                partners >= self._pods
            )
            change[~(may_go & may_come)] = np.inf
        row, column = divmod(int(change.argmin()), len(partners))
        now = self._weights[:, node] @ np.maximum(self._excess[:, node], 0)
        if change[row, column] >= now * (1 - 1e-9):
            return False
        self._move(own[row], homes[column])
        if partners[column] < self._pods:
            self._move(partners[column], node)
        return True

    def _partners(self) -> Indexes:
        """Blanks and pods to exchange with: all of them, or a sample in a large problem."""
        pods, blanks = self._everything[: self._pods], self._everything[self._pods :]
        return np.concatenate([self._sample(blanks, _PARTNERS), self._sample(pods, _PARTNERS)])

    def _movers(self, node: int, count: int) -> Indexes:
        """A node's pods, or if it has too many, a sample of those that add to its overload."""
        own = (self._nodes[: self._pods] == node).nonzero()[0]
        if len(own) > count:
            own = own[self._requests[:, own][self._excess[:, node] > 0].any(axis=0)]
        return self._sample(own, count)

    def _sample(self, items: Indexes, count: int) -> Indexes:
        return items if len(items) <= count else items[self._rng.integers(len(items), size=count)]

    def _move(self, pod: int, node: int) -> None:
        self._excess[:, self._nodes[pod]] -= self._requests[:, pod]
        self._excess[:, node] += self._requests[:, pod]
        self._nodes[pod] = node
