"""The scheduling cycle for replicas, which asks a plugin again only where its answer can differ.

A plugin says how far that is with `replica_scope`. One that says nothing runs for every pod.
"""

from collections import deque
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from moorage.cluster.columns import every
from moorage.cluster.state import Cluster
from moorage.framework.adapters import Rejection
from moorage.framework.cycle import (
    Decision,
    Filtered,
    decide,
    respect_nominations,
    run_filters,
    run_pre_filters,
    run_scorers,
    score_nodes,
)
from moorage.framework.hook import Hook, HookStats
from moorage.framework.node_answers import Asked, NodeAnswers
from moorage.framework.profile import Profile
from moorage.sdk import SKIP, CycleState, Ints, Mask, Nodes, Pod, ReplicaScope

_MOST_WORKLOADS = 8
_LEAST_REPLICAS = 3  # Keeping answers costs more than it saves, if fewer pods use them.
# Spreading over zones goes round a few sets of feasible nodes. This is their size together.
_MOST_FEASIBLE = 2**18


class ReplicaScheduler:
    """Decides pods as `cycle.decide` does, and sooner for those that are like earlier ones.

    The cluster may change in any way between calls. It keeps its last few workloads' answers.
    """

    def __init__(self) -> None:
        self._workloads: deque[_Workload] = deque(maxlen=_MOST_WORKLOADS)

    def decide(self, profile: Profile, cluster: Cluster, pod: Pod, to_come: int = 0) -> Decision:
        """Return a pod's node and score, or why it has none.

        `to_come` is how many more of its replicas are known to wait. It changes only the speed.
        A decision with a node may lack `scored`, and the reasons of its rejections. A refusal that
        repeats is the same object.
        """
        for workload in self._workloads:
            if workload.profile is profile and pod.is_like(workload.first):
                return workload.decide(cluster, pod, to_come)
        if not pod.is_like(pod):  # Only a replica is.
            return decide(profile, cluster, pod)
        self._workloads.appendleft(workload := _Workload(profile, pod))
        return workload.decide(cluster, pod, to_come)


class _Workload:
    """The replicas of one prototype under one profile."""

    def __init__(self, profile: Profile, first: Pod) -> None:
        self.profile, self.first = profile, first
        self._count = 0
        self._cycle: _ShortCycle | None = None
        self._refusal: tuple[object, Decision] | None = None

    def decide(self, cluster: Cluster, pod: Pod, to_come: int) -> Decision:
        if self._cycle and not self._cycle.answers.catch_up(cluster):
            self._cycle, self._refusal, self._count = None, None, 0
        self._count += 1
        known = cluster.pod(pod.key)
        is_few = not self._cycle and self._count + to_come < _LEAST_REPLICAS
        if is_few or (known and known.node_name) or not cluster.table.nodes:
            return decide(self.profile, cluster, pod)
        if self._refusal and self._refusal[0] == _circumstances(cluster, pod):
            return self._refusal[1]
        if not self._cycle:
            self._cycle = _ShortCycle(self.profile, cluster, pod)
        # If none is known to wait, as in a rollout, guess that half of them have come.
        decision = self._cycle.decide(cluster, pod, to_come or self._count)
        repeats = not decision.node and self._cycle.is_declared and not cluster.nominated
        self._refusal = (_circumstances(cluster, pod), decision) if repeats else None
        return decision


def _circumstances(cluster: Cluster, pod: Pod) -> object:
    """Return all that can make a difference between two replicas to a plugin with a scope."""
    return cluster, cluster.version, bool(cluster.nominated), pod.labels, pod.claims


class _Feasible(NamedTuple):
    """Some nodes that passed, with what stays the same for as long as just those pass."""

    nodes: Nodes
    merit: Ints
    """The scores that were normalized over them, times the number of nodes, less name ranks."""


class _ShortCycle:
    """A profile's cycle for one workload, in which kept answers stand in for some plugins."""

    def __init__(self, profile: Profile, cluster: Cluster, pod: Pod) -> None:
        self._profile = profile
        scopes = {hook.plugin: hook.run(pod) for hook in profile.replica_scope}
        filtering: tuple[Hook[..., Any], ...] = (
            *profile.pre_enqueue,
            *profile.pre_filter,
            *profile.filter,
        )
        self.is_declared = all(scopes.get(hook.plugin) for hook in filtering)
        """Whether every plugin that can refuse the pod has a scope."""
        kept = {name for name, scope in scopes.items() if scope not in (None, ReplicaScope.CLUSTER)}
        changing = {name for name in kept if scopes[name] is ReplicaScope.REQUESTS}

        state, nodes = CycleState(cluster, pod), Nodes(cluster)
        kept -= {h.plugin for h in profile.pre_enqueue if h.plugin in kept and h.run(pod)}
        before = {h.plugin: h.run(state, pod, nodes) for h in _of(kept, profile.pre_filter)}
        kept -= {name for name, result in before.items() if result not in (None, SKIP)}
        filters = [h for h in _of(kept, profile.filter) if before.get(h.plugin) is not SKIP]
        before = {h.plugin: h.run(state, pod, nodes) for h in _of(kept, profile.pre_score)}
        scorers = [h for h in _of(kept, profile.score) if before.get(h.plugin) is not SKIP]
        # A normalized score depends on which other nodes passed.
        relative = {name for name in kept if hasattr(profile.plugins[name], "normalize_score")}
        absolute = [hook for hook in scorers if hook.plugin not in relative]

        self._saved: dict[Hashable, Any] = dict(state)
        self._filters = {hook.plugin: hook for hook in filters}
        by_scope = [Asked(_of(n, filters), _of(n, absolute)) for n in (kept - changing, changing)]
        self._weights = {name: each * len(nodes) for name, each in profile.resolved.weights.items()}
        """Times the number of nodes, which leaves room below a point to rank equals by name."""
        self.answers = NodeAnswers(cluster, pod, self._saved, self._weights, *by_scope)
        self._relative = profile.with_hooks(pre_score=[], score=_of(relative - changing, scorers))
        self._feasible: dict[bytes, _Feasible] = {}
        others = profile.plugins.keys() - kept
        self._nodes = nodes
        self._other_filters = {hook.plugin for hook in _of(others, profile.filter)}
        self._unopposed: tuple[int, Filtered] | None = None
        """The last result in which no other plugin had a say, with the answers' revision then."""
        self._rest = profile.with_hooks(
            pre_enqueue=_of(others, profile.pre_enqueue),
            pre_filter=_of(others, profile.pre_filter),
            filter=[
                _stand_in(hook, self.answers.refusing[hook.plugin]) if name in kept else hook
                for hook in profile.filter
                if (name := hook.plugin) in others or name in self.answers.refusing
            ],
            pre_score=_of(others, profile.pre_score),
            score=_of(others, profile.score) + _of(relative & changing, scorers),
        )

    def decide(self, cluster: Cluster, pod: Pod, to_come: int) -> Decision:
        filtered = self._filter(cluster, pod)
        if cluster.nominated or not filtered.count_passing():
            filtered.rejections = [
                part for each in filtered.rejections for part in self._reasoned(each, filtered, pod)
            ]
            respect_nominations(self._profile, cluster, pod, filtered)
            if not filtered.count_passing():
                return Decision(filtered)
        nodes, fixed = self._feasible_of(filtered, pod)
        merit = nodes.take(self.answers.scores) + fixed
        for plugin, scores in run_scorers(self._rest, filtered.state, pod, nodes):
            merit += scores * self._weights[plugin]
        best = int(merit.argmax())
        self.answers.note_ranking(nodes, merit, best, to_come)
        return Decision(filtered, None, nodes[best], -(-merit.item(best) // len(self._nodes)))

    def _filter(self, cluster: Cluster, pod: Pod) -> Filtered:
        state = CycleState(cluster, pod)
        state.update(self._saved)
        filtered = Filtered(state, self._nodes, every(len(self._nodes)), [])
        skipped = run_pre_filters(self._rest, pod, filtered)
        is_unopposed = not (
            filtered.rejections or cluster.nominated or self._other_filters - skipped
        )
        if is_unopposed and self._unopposed and self._unopposed[0] == self.answers.revision:
            last = self._unopposed[1]
            return Filtered(state, self._nodes, last.passing, last.rejections)
        run_filters(self._rest, pod, filtered, skipped)
        if is_unopposed:
            self._unopposed = self.answers.revision, filtered
        return filtered

    def _feasible_of(self, filtered: Filtered, pod: Pod) -> _Feasible:
        key = filtered.passing.tobytes()
        if not (feasible := self._feasible.get(key)):
            nodes = filtered.nodes.where(filtered.passing)
            merit = score_nodes(self._relative, filtered.state, pod, nodes).totals
            merit *= len(filtered.passing)
            merit -= nodes.name_ranks()
            if len(self._feasible) * (len(key) + 256) > _MOST_FEASIBLE:
                self._feasible.clear()
            feasible = self._feasible[key] = _Feasible(nodes, merit)
        return feasible

    def _reasoned(self, rejection: Rejection, filtered: Filtered, pod: Pod) -> Sequence[Rejection]:
        """Ask a plugin why it refuses some nodes, if only the fact that it does was kept."""
        if rejection.reasons:
            return [rejection]
        refused = np.zeros(len(filtered.passing), bool)
        refused[rejection.at] = True
        hook: Hook[..., Sequence[Rejection]] = self._filters[rejection.plugin]
        return hook.run(filtered.state, pod, filtered.nodes, refused)


def _of(plugins: set[str], hooks: Sequence[Hook[..., Any]]) -> list[Hook[..., Any]]:
    return [hook for hook in hooks if hook.plugin in plugins]


def _stand_in(hook: Hook[..., Any], refusing: Mask) -> Hook[..., Any]:
    """Return a filter that refuses the nodes that a mask flags at the time, and gives no reason."""

    def replay(state: CycleState, pod: Pod, nodes: Nodes, open_: Mask) -> list[Rejection]:
        at = (refusing & open_).nonzero()[0]
        return [Rejection(hook.plugin, (), True, at)] if len(at) else []

    return Hook(hook.plugin, hook.point, replay, None, HookStats())
