"""The NodeResourcesBalancedAllocation plugin, and its measure of balance."""

from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator

from moorage.sdk import (
    MAX_SCORE,
    SKIP,
    CycleState,
    Ints,
    Mask,
    Nodes,
    Plugin,
    PluginArgs,
    Pod,
    ReplicaScope,
    Skip,
)
from moorage_plugins.node_resources.room import Amounts
from moorage_plugins.node_resources.usage import CPU_AND_MEMORY, Resource, Resources, Scoring, Usage

_HALF = MAX_SCORE // 2


def _each_once(resources: list[Resource]) -> list[Resource]:
    names = [resource.name for resource in resources]
    for resource in resources:
        if names.count(resource.name) > 1:
            raise ValueError(f'"{resource.name}" appears twice; keep one')
        if resource.weight != 1:
            raise ValueError(f'the weight of "{resource.name}" must be 1, not {resource.weight}')
    return resources


class NodeResourcesBalancedAllocation(Plugin):
    """Prefers nodes whose resources would be about equally full."""

    class Args(PluginArgs):
        resources: Annotated[Resources, AfterValidator(_each_once)] = CPU_AND_MEMORY

    args: Args

    def __init__(self, args: Args) -> None:
        super().__init__(args)
        self.names = [resource.name for resource in args.resources]
        self.scoring = Scoring(_balance, args.resources, self.features, assuming=False)

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.CLUSTER if self.scoring.counts_devices(pod) else ReplicaScope.REQUESTS

    def pre_score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | None:
        return None if self._concerns(pod) else SKIP

    def score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        if not self._concerns(pod):
            return np.zeros(len(nodes), np.int64)
        scores = self.scoring.scores(pod, nodes)
        if self.features.balance_scores_change:
            # Both lie between 50 and 100, and so does the result. No change at all scores 75.
            gain = scores - self.scoring.scores(pod, nodes, placed=False)
            scores = _HALF + (_HALF + gain) // 2
        return scores

    def _concerns(self, pod: Pod) -> bool:
        # Best-effort pods change no balance, so they would all pick the same node.
        return any(map(pod.requests.get, self.names))


def _balance(usage: Usage) -> Ints:
    """Return 100 less the standard deviation of fullness, over the resources each node has."""
    used = np.subtract(usage.capacity, usage.spare, out=usage.spare)
    fractions = used.astype(float, copy=False)
    fractions /= usage.capacity
    if len(fractions) == 2 and usage.present is None:
        # The deviation is half the gap. Halving is exact, so it can wait for the last step.
        evenness = fractions[0]
        evenness -= fractions[1]
        np.subtract(2.0, np.abs(evenness, out=evenness), out=evenness)
        evenness *= MAX_SCORE / 2
    else:
        present = np.ones(fractions.shape, bool) if usage.present is None else usage.present
        evenness = (1 - _deviation(fractions, present)) * MAX_SCORE
    scores: Ints = evenness.astype(np.int64)
    return scores


def _deviation(fractions: Amounts, present: Mask) -> Any:
    count = present.sum(0)
    # One resource at a time: NumPy's own sums may add in another order, and so round differently.
    mean = sum(fractions * present) / np.maximum(count, 1)
    squares = sum((fractions - mean) ** 2 * present)
    gap = fractions.max(0, initial=0, where=present) - fractions.min(0, initial=1, where=present)
    # For two the closed form rounds differently, and it is the one that kube-scheduler uses.
    return np.where(count == 2, gap / 2, np.sqrt(squares / np.maximum(count, 1)))
