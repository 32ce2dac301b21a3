"""Making room for a whole gang, by taking other pods away from a fork."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from moorage.cluster.state import Cluster
from moorage.framework.gangs.attempt import Attempt
from moorage.framework.gangs.harm import Harm, HarmMeter
from moorage.framework.gangs.members import Members
from moorage.framework.gangs.search import Search
from moorage.framework.gangs.shape import Shape
from moorage.framework.preemption import lowest_priority
from moorage.sdk import Pod

_ENOUGH_NODES = 100
_MOST_CLEARED = 2000


class Victimhood(NamedTuple):
    """Which pods may be taken away."""

    allows: Callable[[Pod], bool]
    through_scheduler: bool = True
    """Whether kube-scheduler must evict them, which it does only where a member alone fails."""


class _Option(NamedTuple):
    harm: Harm
    victims: list[Pod]


class Eviction:
    """Places pods in one attempt, each on free room or else where eviction hurts least."""

    def __init__(
        self, attempt: Attempt, before: Cluster, members: Members, victimhood: Victimhood
    ) -> None:
        self._attempt, self._before, self._members = attempt, before, members
        self._victimhood = victimhood
        self._meter = HarmMeter(attempt.profile, before)
        self._options: dict[Shape, dict[str, _Option]] = {}

    async def place(self, pods: Sequence[Pod], search: Search) -> bool:
        """Hold all of the pods, and leave in the attempt no victim that they can do without."""
        if not (await self._one_by_one(pods) or await self._from_scratch(pods, search)):
            return False
        await self._spare_whom_possible(pods)
        return True

    async def _one_by_one(self, pods: Sequence[Pod]) -> bool:
        attempt = self._attempt
        for pod in pods:
            await attempt.time_slice.yield_if_spent()
            if not (attempt.put_best(pod, attempt.filter(pod)) or await self._evict_for(pod, pods)):
                return False
        return True

    async def _evict_for(self, pod: Pod, pods: Sequence[Pod]) -> bool:
        shape, attempt = self._members.shape[pod.key], self._attempt
        if shape not in self._options:
            self._options[shape] = await self._survey(pod, max(_ENOUGH_NODES, 2 * len(pods)))
        options = self._options[shape]
        while options:
            await attempt.time_slice.yield_if_spent()
            name = min(options, key=lambda each: options[each].harm)
            expected = options.pop(name)
            if not (option := self._option(pod, name)):
                continue
            options[name] = option
            if option.harm <= expected.harm:  # Or earlier choices have made it dearer.
                self._take_away(option.victims)
                self._meter.choose(option.victims)
                if option.harm.broken_gangs:  # Their other members now cost less.
                    options |= {
                        n: _Option(self._meter.of(o.victims), o.victims) for n, o in options.items()
                    }
                return attempt.put(pod, name)
        return False

    async def _survey(self, pod: Pod, enough: int) -> dict[str, _Option]:
        """Look at the likeliest nodes, until enough of them break no budget and no gang."""
        options = {}
        for name in self._candidates([pod]):
            await self._attempt.time_slice.yield_if_spent()
            if option := self._option(pod, name):
                options[name] = option
                enough -= not (option.harm.budget_violations or option.harm.broken_gangs)
            if not enough:
                break
        return options

    def _candidates(self, pods: Sequence[Pod]) -> list[str]:
        """Return the nodes from which pods may be taken for these, by their lowest priority."""
        members, nodes = self._members, self._attempt.nodes
        shapes = {members.shape[pod.key] for pod in pods}
        masks = [members.hopeful[shape] for shape in shapes]
        if not self._victimhood.through_scheduler:
            masks += [members.passing[shape] for shape in shapes]
        allowed = nodes.take(np.logical_or.reduce(masks))
        allowed = allowed | nodes.named(*(each.node_name for each in self._attempt.victims))
        lowest = nodes.column(lowest_priority, lowest_priority, pods=True)
        order = np.lexsort((nodes.name_ranks(), lowest))
        return nodes.names_at(order[allowed[order]])

    def _option(self, pod: Pod, name: str) -> _Option | None:
        """Return the pods that must leave a node for this one, sparing the dearest first."""
        cluster, candidates, victims = self._attempt.cluster, self._evictable(name), []
        if not candidates:
            return None
        for each in candidates:
            cluster.remove_pod(each.key)
        if has_room := self._attempt.fits(pod, name):
            for each in self._meter.dearest_first(candidates):
                cluster.put_pod(each)
                if not self._attempt.fits(pod, name):
                    cluster.remove_pod(each.key)
                    victims.append(each)
        for each in victims if has_room else candidates:
            cluster.put_pod(each)
        return _Option(self._meter.of(victims), victims) if has_room else None

    async def _from_scratch(self, pods: Sequence[Pod], search: Search) -> bool:
        """Members of different sizes may fit only in an order that a search finds."""
        attempt = self._attempt
        attempt.undo(0)
        if not self._members.order_matters(pods):
            return False
        for name in self._candidates(pods):
            await attempt.time_slice.yield_if_spent()
            if len(attempt.victims) < _MOST_CLEARED:
                self._take_away(self._evictable(name))
        return await search.place(attempt, pods)

    async def _spare_whom_possible(self, pods: Sequence[Pod]) -> None:
        attempt, by_key = self._attempt, {pod.key: pod for pod in pods}
        on_node: defaultdict[str, list[Pod]] = defaultdict(list)
        for hold in attempt.holds:
            on_node[hold.pod.node_name].append(by_key[hold.pod.key])
        candidates, attempt.victims = attempt.victims, []
        for each in HarmMeter(attempt.profile, self._before).dearest_first(candidates):
            await attempt.time_slice.yield_if_spent()
            attempt.cluster.put_pod(each)
            if not all(attempt.fits(pod, each.node_name) for pod in on_node[each.node_name]):
                self._take_away([each])

    def _evictable(self, name: str) -> list[Pod]:
        cluster = self._attempt.cluster
        pods = node.pods if (node := cluster.node(name)) else ()
        return [p for p in pods if p.key not in cluster.holds and self._victimhood.allows(p)]

    def _take_away(self, victims: Sequence[Pod]) -> None:
        for each in victims:
            self._attempt.cluster.remove_pod(each.key)
        self._attempt.victims += victims
