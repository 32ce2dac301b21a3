"""Finding the pods whose eviction would let another one in. It all happens on a fork."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, combinations, islice

from moorage.cluster.selector_index import SelectorIndex
from moorage.cluster.state import Cluster
from moorage.framework.cycle import filter_one
from moorage.framework.pacing import deadline_in
from moorage.framework.profile import Profile
from moorage.kube import kinds
from moorage.sdk import CycleState, Json, Node, Nomination, Pod, Selector

SEARCH_SECONDS = 3.0
"""After this, nodes not yet tried count as having no room; kube-scheduler waits for 5."""

_MOST_SUBSETS = 64


class Preemption:
    """A search for victims on behalf of one pod. Plugins know it as the SDK's `Trial`."""

    def __init__(self, profile: Profile, cluster: Cluster, pod: Pod, names: Iterable[str]) -> None:
        self._profile, self._pod = profile, pod
        self.cluster = cluster.fork()
        self.cluster.remove_pod(pod.key)
        self.nodes = [node for name in names if (node := self.cluster.node(name))]
        self.cut_short = False
        self._held = set(cluster.holds)
        self.accepts: Callable[[Sequence[Pod]], bool] = bool
        """Whether `make_room` may offer these victims."""
        self._until = time.monotonic() + SEARCH_SECONDS

    async def nominate(self, state: CycleState) -> Nomination | None:
        """Run the postFilter plugins, and return the first one's answer that has any."""
        state.cluster, until = self.cluster, deadline_in()  # The live one changes meanwhile.
        for hook in self._profile.post_filter:
            if nomination := await hook.wait(until, state, self._pod, self):
                return nomination
        return None

    async def make_room(self, node: Node) -> Nomination | None:
        """Choose victims as kube-scheduler's DefaultPreemption does."""
        lower = [each for each in node.pods if each.priority < self._pod.priority]
        if not lower or not await self._has_time():
            return None
        victims = self._spare_whom_possible(node, lower, [])
        if not (victims and self.accepts(victims)):
            return None
        return Nomination(node.name, tuple(victims), len(self.violating(victims)))

    async def complete(self, node: Node, chosen: Sequence[Pod]) -> list[Pod] | None:
        """Return the fewest victims to add to those chosen, or None if no number is enough."""
        if not await self._has_time():
            return None
        with self._without(each for each in node.pods if each in chosen):
            if self._fits(node):
                return []
            # kube-scheduler gives up on every node if it does not find a victim by its UID.
            others = [
                each
                for each in node.pods
                if each.priority < self._pod.priority
                and each.uid
                and each not in chosen
                and each.key not in self._held
            ]
            enough = self._spare_whom_possible(node, others, chosen)
            return enough and self._fewer(node, others, chosen, enough)

    def violating(self, victims: Iterable[Pod]) -> list[Pod]:
        """Return those whose eviction, in this order, would break a disruption budget."""
        spent: Counter[str] = Counter()
        breaking = []
        for victim in victims:
            budgets = list(budgets_of(self.cluster, victim))
            spent.update(key for key, _ in budgets)
            if any(spent[key] > allowed for key, allowed in budgets):
                breaking.append(victim)
        return breaking

    def _spare_whom_possible(
        self, node: Node, candidates: list[Pod], chosen: Sequence[Pod]
    ) -> list[Pod] | None:
        """Take all candidates away, then bring back each one that still leaves room."""
        with self._without(candidates):
            if not self._fits(node):
                return None
            ranked = sorted(candidates, key=_importance)
            protected = self.violating([*chosen, *ranked])
            victims = []
            for candidate in sorted(ranked, key=lambda each: each not in protected):
                self.cluster.put_pod(candidate)
                if not self._fits(node):
                    self.cluster.remove_pod(candidate.key)
                    victims.append(candidate)
        return sorted(victims, key=_importance)

    def _fewer(
        self, node: Node, candidates: list[Pod], chosen: Sequence[Pod], enough: list[Pod]
    ) -> list[Pod]:
        """Sparing one by one can keep a large pod at the cost of several small ones."""
        broken = len(self.violating([*chosen, *enough]))
        ranked = sorted(candidates, key=_importance, reverse=True)
        subsets = chain.from_iterable(combinations(ranked, n) for n in range(1, len(enough)))
        for subset in islice(subsets, _MOST_SUBSETS + len(ranked)):
            if len(self.violating([*chosen, *subset])) <= broken:
                with self._without(subset):
                    if self._fits(node):
                        return list(subset)
        return enough

    def _fits(self, node: Node) -> bool:
        return bool(filter_one(self._profile, self.cluster, self._pod, node.name).passing[0])

    @contextmanager
    def _without(self, pods: Iterable[Pod]) -> Iterator[None]:
        away = list(pods)
        for each in away:
            self.cluster.remove_pod(each.key)
        try:
            yield
        finally:
            for each in away:
                self.cluster.put_pod(each)

    async def _has_time(self) -> bool:
        self.cut_short = self.cut_short or time.monotonic() > self._until
        if not self.cut_short:
            await asyncio.sleep(0)
        return not self.cut_short


def budgets_of(cluster: Cluster, pod: Pod) -> Iterator[tuple[str, int]]:
    """Yield the key of each disruption budget that covers a pod, and how many it lets go."""
    index = cluster.derived(kinds.DISRUPTION_BUDGET, _budget_index).get(pod.namespace)
    for key in index.matching(pod.labels) if index and pod.labels else ():
        status = (cluster.get(kinds.DISRUPTION_BUDGET, key) or {}).get("status") or {}
        if pod.name not in (status.get("disruptedPods") or ()):  # Or it is counted already.
            yield key, status.get("disruptionsAllowed") or 0


def lowest_priority(node: Node) -> int:
    """Return the lowest priority among a node's pods, or one above any if it has none."""
    return min((pod.priority for pod in node.pods), default=2**31)


def _importance(pod: Pod) -> tuple[int, float, str]:
    return -pod.priority, pod.started, pod.key


def _budget_index(budgets: Iterable[Json]) -> dict[str, SelectorIndex[str]]:
    return SelectorIndex.by_namespace(
        (each["metadata"]["namespace"], selector, kinds.DISRUPTION_BUDGET.key(each))
        for each in budgets
        # To the scheduler, an empty selector protects nothing.
        if (selector := Selector.parse((each.get("spec") or {}).get("selector"))).requirements
    )
