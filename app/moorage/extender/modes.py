"""How a profile answers the verbs: `advise`, or `decide`. The third mode is in shadow.py."""

from dataclasses import replace
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from moorage.binding.binder import Binder
from moorage.cluster.state import Cluster
from moorage.errors import BindRefused, PluginError, SchedulingError
from moorage.extender.candidates import CandidateFinder, CandidateRows, Candidates, lasting, rows_of
from moorage.extender.refused_binds import RefusedBinds
from moorage.extender.waker import Waker
from moorage.framework.cycle import Filtered, choose, filter_nodes, hold_for, score_alone
from moorage.framework.external_data import look_up
from moorage.framework.history import BEST, DecisionRecord, History, TopNodes
from moorage.framework.preemption import Preemption
from moorage.framework.profile import Profile
from moorage.sdk import Ints, Nodes, Pod
from moorage.simulation.placement import Placement

ASSUME_SECONDS = 5.0
"""How long `decide` mode holds a pod's node for a bind that may never come."""

_NODES_RECHECKED = 50


class Victims(NamedTuple):
    """The pods that a preemption would evict from one node."""

    uids: list[str]
    budget_violations: int


VictimsByNode: TypeAlias = dict[str, Victims]


class FilterResult(NamedTuple):
    """What filter found, and the record that was kept of it."""

    found: CandidateRows
    filtered: Filtered
    record: DecisionRecord


class Mode(Protocol):
    """One way to answer the four verbs. Each raises SchedulingError if it cannot."""

    enforces: bool
    """Whether its answers can keep a pod from a node."""

    async def filter(self, profile: Profile, pod: Pod, nodes: Candidates) -> FilterResult:
        """Return which of the offered nodes can take the pod."""

    async def prioritize(
        self, profile: Profile, pod: Pod, nodes: Candidates
    ) -> tuple[CandidateRows, Ints]:
        """Return a score for each known node, from 0 for the worst to `maxScore` for the best."""

    async def preempt(self, profile: Profile, pod: Pod, proposed: VictimsByNode) -> VictimsByNode:
        """Keep the nodes where the pod would pass, with any further victims that this takes."""

    async def bind(self, profile: Profile, pod: Pod, node_name: str, deadline: float) -> None:
        """Bind the pod to the node, answering by the deadline."""


class Advise:
    """Filters and scores, and leaves the choice to kube-scheduler. Only bind holds anything."""

    enforces = True

    def __init__(
        self,
        cluster: Cluster,
        finder: CandidateFinder,
        binder: Binder,
        history: History,
        waker: Waker | None,
    ) -> None:
        self._cluster, self._finder, self._binder = cluster, finder, binder
        self._history, self._waker = history, waker
        self.refused_binds = RefusedBinds()

    async def filter(self, profile: Profile, pod: Pod, nodes: Candidates) -> FilterResult:
        """Pass every node that the profile's filters pass, and park a pod that has none."""
        try:
            found = await self.find(profile, pod, nodes)
            self._binder.forget(pod.key)
            filtered = filter_nodes(profile, found.cluster, pod, found.rows)
            self.refused_binds.refuse_once(pod, filtered)
            record = DecisionRecord.of("extender", pod, profile, filtered)
            self._narrow(profile, pod, FilterResult(found, filtered, record))
        except SchedulingError as error:
            record = DecisionRecord.of("extender", pod, profile)
            self._history.add(replace(record, error=str(error)))
            raise
        self._history.add(record)
        profile.count_refusals(filtered.rejections)
        if self._waker is not None:
            if record.feasible:
                self._waker.forget(pod)
            else:
                self._waker.park(pod, profile.name, filtered.nodes)
        return FilterResult(found, filtered, record)

    async def prioritize(
        self, profile: Profile, pod: Pod, nodes: Candidates
    ) -> tuple[CandidateRows, Ints]:
        """Score the nodes, and stretch the totals over 0 to `maxScore`."""
        found = await self.find(profile, pod, nodes)
        if not len(found.rows):
            return found, np.zeros(0, np.int64)
        record = self._history.attempt(pod, profile, len(found.rows))
        try:
            scored = score_alone(profile, found.cluster, pod, found.rows)
        except SchedulingError as error:
            record.error = str(error)
            raise
        top, totals = scored.top(BEST), scored.totals
        record.best = TopNodes.of(scored, top)
        scores = totals - totals[totals.argmin()]
        span = max(scores.item(top[0]), 1)
        scores *= profile.settings.max_score
        scores //= span
        return found, scores

    async def preempt(self, profile: Profile, pod: Pod, proposed: VictimsByNode) -> VictimsByNode:
        """Try each proposal on a fork, and park a pod for which none is enough."""
        found = await self.find(profile, pod, list(proposed))
        preemption, kept = Preemption(profile, found.cluster, pod, proposed), {}
        for node in preemption.nodes:
            uids, reported = proposed[node.name]
            resident = {each.uid: each for each in node.pods}
            uids = [u for u in uids if u not in resident or resident[u].priority < pod.priority]
            chosen = [resident[uid] for uid in uids if uid in resident]
            added = await preemption.complete(node, chosen)
            # A node without victims would make kube-scheduler give up on all of them.
            if added is not None and (uids or added):
                # kube-scheduler may know of budgets or victims that Moorage does not.
                unseen = max(reported - len(preemption.violating(chosen)), 0)
                violations = unseen + len(preemption.violating(chosen + added))
                kept[node.name] = Victims(uids + [each.uid for each in added], violations)
        if proposed and not kept and self._waker is not None:
            # Filter was not called, so nothing else would wake the pod.
            some = preemption.nodes[:_NODES_RECHECKED]
            victims = [p.key for n in some for p in n.pods if p.uid in proposed[n.name].uids]
            found = rows_of([node.name for node in some], self._cluster)
            self._waker.park(pod, profile.name, Nodes(found.cluster, found.rows), victims)
        return kept

    async def bind(self, profile: Profile, pod: Pod, node_name: str, deadline: float) -> None:
        """Run the binding cycle, and note its outcome in the pod's record."""
        await self._finder.find([node_name])
        record = self._history.attempt(pod, profile, 1)
        try:
            await look_up(profile.lookups, pod, deadline)
            await self._binder.bind_one(Placement(pod, profile, node_name), deadline)
        except SchedulingError as error:
            record.bind = (node_name[:253], str(error))
            if isinstance(error, BindRefused | PluginError):
                self.refused_binds.note(pod, node_name)
            raise
        record.bind = (node_name, None)

    async def find(self, profile: Profile, pod: Pod, nodes: Candidates) -> CandidateRows:
        """Run a pod's lookups, and return the rows of the nodes that it is offered."""
        if profile.lookups:
            nodes = lasting(nodes)
            await look_up(profile.lookups, pod)
        return await self._finder.find(nodes)

    def _narrow(self, profile: Profile, pod: Pod, result: FilterResult) -> None:
        """Pass fewer of the nodes than the filters did. Advice passes them all."""


class Decide(Advise):
    """Passes only the best node, which kube-scheduler must then take, and holds it meanwhile."""

    def _narrow(self, profile: Profile, pod: Pod, result: FilterResult) -> None:
        found, filtered, record = result
        _, scored, node, _, top = choose(profile, pod, filtered, BEST)
        if scored and node:
            record.best = TopNodes.of(scored, top)
            at = filtered.passing.nonzero()[0][top[0]]
            filtered.passing = np.arange(len(filtered.passing)) == at
            if self._cluster.node(node.name):
                hold = hold_for(profile, found.cluster, filtered.state, pod, node)
                self._binder.assume([hold], ASSUME_SECONDS)
