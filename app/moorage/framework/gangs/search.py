"""A bounded search for an assignment, for members that do not fit one after another."""

from collections.abc import Iterator, Sequence

import numpy as np

from moorage.framework.gangs.attempt import Attempt
from moorage.framework.gangs.members import Members, topology_keys
from moorage.sdk import Ints, Pod

MOST_STEPS_BACK = 2000
"""For one plan, over all of its domains."""

_MOST_STARTS = 64


class Search:
    """Tries the tightest node for each pod, and goes back on a choice when a later pod fails.

    Of nodes that look alike it tries one, and it never enters a dead end twice.
    """

    def __init__(self, members: Members) -> None:
        self._members, self._steps_left = members, MOST_STEPS_BACK
        self.cut_short = False
        """Whether it gave up with choices left."""

    async def place(self, attempt: Attempt, pods: Sequence[Pod]) -> bool:
        """Hold all of the pods in an empty attempt, and return True, or else none."""
        if not (self._members.order_matters(pods) and _may_fit(attempt, pods)):
            return False
        choices = _Choices(attempt, pods, self._members)
        # The first pod's zone decides much, and going back step by step would never reach it.
        for start in choices.for_pod(pods[0])[: _MOST_STARTS if choices.keys else 1]:
            if attempt.put(pods[0], start) and await self._straight_on(attempt, pods, choices):
                return True
            attempt.undo(0)
        return await self._back_and_forth(attempt, pods, choices)

    async def _straight_on(
        self, attempt: Attempt, pods: Sequence[Pod], choices: "_Choices"
    ) -> bool:
        for pod in pods[1:]:
            await attempt.time_slice.yield_if_spent()
            if not any(attempt.put(pod, name) for name in choices.for_pod(pod)):
                return False
        return True

    async def _back_and_forth(
        self, attempt: Attempt, pods: Sequence[Pod], choices: "_Choices"
    ) -> bool:
        entered: set[int] = set()
        untried: list[Iterator[str]] = [iter(choices.for_pod(pods[0]))]
        while untried and self._steps_left:
            await attempt.time_slice.yield_if_spent()
            attempt.undo(depth := len(untried) - 1)
            if not any(attempt.put(pods[depth], name) for name in untried[-1]):
                untried.pop()
                self._steps_left -= 1
            elif depth + 1 == len(pods):
                return True
            elif (state := choices.state()) in entered:
                self._steps_left -= 1
            else:
                entered.add(state)
                untried.append(iter(choices.for_pod(pods[depth + 1])))
        self.cut_short |= bool(untried)
        attempt.undo(0)
        return False


class _Choices:
    """Tells a domain's nodes apart by their room, their topology and the shapes that they take."""

    def __init__(self, attempt: Attempt, pods: Sequence[Pod], members: Members) -> None:
        self._attempt, nodes = attempt, attempt.nodes
        self._resources = sorted({name for pod in pods for name in pod.requests} | {"pods"})
        labels = [nodes.label(key).codes for key in topology_keys(pods)]
        self.keys = [codes for codes in labels if len(np.unique(codes)) < len(nodes)]
        """The codes of each topology label that is not one to a node."""
        taken = {mask.tobytes(): mask for mask in members.passing.values()}
        self._fixed = [*map(nodes.take, taken.values()), *self.keys]
        self._largest = [max(nodes.allocatable(r).max(initial=0), 1) for r in self._resources]

    def for_pod(self, pod: Pod) -> list[str]:
        """Return one of each kind of node that takes a pod, with the least room first."""
        filtered = self._attempt.filter(pod)
        at = filtered.passing.nonzero()[0]
        traits = self._traits()[:, at]
        room = (traits[: len(self._largest)].T / self._largest).sum(axis=1)
        order = np.lexsort((filtered.nodes.name_ranks()[at], *traits, room))
        is_new = np.diff(traits[:, order], prepend=-1).any(axis=0)
        return filtered.nodes.names_at(at[order][is_new])

    def state(self) -> int:
        """Return a number that is the same whenever the nodes look alike, in any order."""
        traits = self._traits()
        return hash((len(self._attempt.holds), traits[:, np.lexsort(traits)].tobytes()))

    def _traits(self) -> Ints:
        nodes = self._attempt.nodes
        return np.array([*map(nodes.free, self._resources), *self._fixed], np.int64)


def _may_fit(attempt: Attempt, pods: Sequence[Pod]) -> bool:
    """No order helps if the domain has less of a resource in all than the pods request."""
    nodes = attempt.nodes
    for resource in {name for pod in pods for name in pod.requests}:
        wanted = sum(pod.requests.get(resource, 0) for pod in pods)
        if nodes.allocatable(resource).any() and nodes.free(resource).sum(dtype=float) < wanted:
            return False
    return True
