"""The verbs of a profile that has a group plugin."""

from dataclasses import replace

import numpy as np

from moorage.cluster.columns import Rows
from moorage.cluster.state import Cluster
from moorage.errors import BindRefused, SchedulingError
from moorage.extender.candidates import CandidateRows, Candidates, lasting
from moorage.extender.gangs.coordinator import Coordinator
from moorage.extender.gangs.gang import Gang
from moorage.extender.gangs.offers import Offers
from moorage.extender.gangs.seating import may_start, take_seat
from moorage.extender.modes import Advise, FilterResult, Victims, VictimsByNode
from moorage.framework.cycle import Filtered
from moorage.framework.gangs import causes
from moorage.framework.gangs.harm import HarmMeter
from moorage.framework.gangs.shape import Shape
from moorage.framework.history import DecisionRecord, History
from moorage.framework.profile import Profile
from moorage.sdk import CycleState, Ints, Nodes, Pod, Refusal

PLAN_SECONDS = 2.0
"""How long a call waits for a gang's first plan. Every other pod queues behind that call."""

_PARTIAL_SECONDS = 0.25


class WithGangs:
    """Answers for the members of gangs from their plans, and leaves other pods to a mode."""

    enforces = True

    def __init__(
        self,
        plain: Advise,
        cluster: Cluster,
        coordinator: Coordinator,
        history: History,
    ) -> None:
        self._plain, self._cluster, self._coordinator = plain, cluster, coordinator
        self._history = history

    async def filter(self, profile: Profile, pod: Pod, nodes: Candidates) -> FilterResult:
        """Pass a member's held node alone, or no node until its whole gang can start."""
        if begun := self._coordinator.taken_over(pod.spec.get("schedulerName")):
            nodes = lasting(nodes)
            await self._coordinator.plan_now(begun[-1], PLAN_SECONDS)
        try:
            if key := _key_of(profile, pod):
                return await self._filter_member(profile, key, pod, nodes)
        except SchedulingError as error:
            record = DecisionRecord.of("extender", pod, profile)
            self._history.add(replace(record, error=str(error)))
            raise
        if partial := self._coordinator.partial_gang_due():
            nodes = lasting(nodes)
            await self._coordinator.plan_now(partial, _PARTIAL_SECONDS)
        result = await self._plain.filter(profile, pod, nodes)
        if not result.record.feasible:
            rows = self._known_rows(result.found)
            if self._coordinator.reservation.make_way(profile, pod, rows):
                return await self._plain.filter(profile, pod, lasting(result.found))
        return result

    async def prioritize(
        self, profile: Profile, pod: Pod, nodes: Candidates
    ) -> tuple[CandidateRows, Ints]:
        """Score as for any pod. A member has one node, so kube-scheduler does not ask."""
        return await self._plain.prioritize(profile, pod, nodes)

    async def preempt(self, profile: Profile, pod: Pod, proposed: VictimsByNode) -> VictimsByNode:
        """Evict for a member only by its gang's plan, and for others outside gangs if possible."""
        assert profile.grouping
        self._coordinator.health().require_ready()
        await profile.grouping.catch_up(self._cluster)
        if not (key := _key_of(profile, pod)):
            return self._sparing_gangs(profile, await self._plain.preempt(profile, pod, proposed))
        gang = self._meet(profile, key, pod, Shape.of(pod))
        if not gang.may_preempt:
            gang.may_preempt, gang.has_failed = True, False
        if self._is_worth_a_wait(gang, pod):
            await self._coordinator.plan_now(gang, PLAN_SECONDS)
        if not (seat := gang.seats.get(pod.key)):
            return {}
        gang.count_members()
        victims = [each for each in gang.victims.get(seat.node, ()) if not each.terminating]
        violations = HarmMeter(profile, self._cluster).of(victims).budget_violations
        return {seat.node: Victims([each.uid for each in victims], violations)} if victims else {}

    async def bind(self, profile: Profile, pod: Pod, node_name: str, deadline: float) -> None:
        """Bind a member only to the node that filter gave it. It waits for no other member."""
        key, known = _key_of(profile, pod), self._cluster.pod(pod.key)
        gang = self._coordinator.gangs.get(key) if key else None
        seat = gang.seats.get(pod.key) if gang else None
        is_repeat = not seat and known and known.node_name and known.is_same(pod)
        if not key or is_repeat:
            return await self._plain.bind(profile, pod, node_name, deadline)
        if not (gang and seat and seat.is_answered and seat.node == node_name):
            raise BindRefused(causes.worded(key, "that node is not held for the pod"))
        del gang.seats[pod.key]  # The binder takes the hold over.
        try:
            return await self._plain.bind(profile, pod, node_name, deadline)
        except BaseException:
            seat.is_answered = False
            seat.refused_on.add(node_name)
            # If its members were deleted meanwhile, nobody watches over the earlier Gang any more.
            gang = self._coordinator.gang(key, profile)
            gang.reseat([seat], [seat.hold])
            gang.count_members()
            raise

    async def _filter_member(
        self, profile: Profile, key: str, pod: Pod, nodes: Candidates
    ) -> FilterResult:
        found = await self._plain.find(profile, pod, nodes)
        gang = self._meet(profile, key, pod, shape := Shape.of(pod))
        is_whole = not (pod.nominated_node_name and len(found.rows) == 1)
        offers = gang.offers[shape]
        offers.note(self._known_rows(found), self._cluster, is_whole=is_whole)
        if pod.key not in gang.seats:
            if is_whole and offers.find_vetoes(profile, self._cluster, pod):
                gang.planned_for = None
            if self._is_worth_a_wait(gang, pod):
                nodes = lasting(nodes)
                await self._coordinator.plan_now(gang, PLAN_SECONDS)
                found = await self._plain.find(profile, pod, nodes)
                offers = gang.offers.setdefault(shape, offers)
                offers.note(self._known_rows(found), self._cluster, is_whole=is_whole)
        node_name = self._node_for(gang, pod, found, is_whole=is_whole)
        return self._answer(gang, pod, found, node_name)

    def _meet(self, profile: Profile, key: str, pod: Pod, shape: Shape) -> Gang:
        """Note that kube-scheduler has brought a member, and so would bring any like it."""
        gang = self._coordinator.gang(key, profile)
        if shape not in gang.offers:
            gang.offers[shape], gang.planned_for, gang.has_failed = Offers(), None, False
        if not self._cluster.is_attached:
            gang.unwatched[pod.key] = Pod(pod.manifest)
        return gang

    def _is_worth_a_wait(self, gang: Gang, pod: Pod) -> bool:
        """Whether a plan may be about to succeed. It takes no longer for a larger gang."""
        cluster = self._cluster
        if (known := cluster.pod(pod.key)) and known.node_name:
            return False
        minimum = gang.grouping.min_members(cluster, [pod])
        watched = gang.grouping.index(cluster).members(gang.key)
        if isinstance(minimum, Refusal):
            gang.wait(minimum.reason)
            return False
        is_complete = len(watched) + len(gang.unwatched) + gang.succeeded >= minimum
        is_news = gang.planned_for is None or pod.key not in gang.pending_keys
        return is_complete and is_news and not gang.has_failed

    def _node_for(self, gang: Gang, pod: Pod, found: CandidateRows, *, is_whole: bool) -> str:
        cluster = self._cluster
        if not gang.has_started and gang.seats:
            gang.count_members()
        if not (seat := gang.seats.get(pod.key)):
            known = cluster.pod(pod.key)  # Its Binding may be in doubt, and then it must stay.
            return known.node_name if known and known.is_same(pod) else ""
        seat.is_answered = False
        is_held = cluster.is_held(seat.hold) and cluster.node(seat.node) and seat.pod.is_same(pod)
        if not is_held or seat.node in gang.victims:
            return ""
        if not gang.has_started and (
            gang.victims
            or gang.is_domain_in_doubt
            or not may_start(gang, seat, pod, cluster, is_whole=is_whole)
        ):
            return ""
        offered = np.zeros(len(cluster.table.nodes), bool)
        offered[self._known_rows(found)] = True
        return seat.node if take_seat(gang, seat, offered, cluster) else ""

    def _answer(self, gang: Gang, pod: Pod, found: CandidateRows, node_name: str) -> FilterResult:
        profile, nodes = gang.profile, Nodes(found.cluster, found.rows)
        filtered = Filtered(CycleState(found.cluster, pod), nodes, nodes.named(node_name), [])
        self._plain.refused_binds.refuse_once(pod, filtered)
        if filtered.passing.any():
            record = DecisionRecord.of("extender", pod, profile)
            record.offered, record.feasible = len(nodes), 1
            gang.told.pop(pod.key, None)
        else:
            cause = gang.cause_for(pod)
            filtered.rejections.clear()
            filtered.refuse(
                gang.grouping.name, causes.worded(gang.key, cause), np.arange(len(nodes))
            )
            record = DecisionRecord.of("extender", pod, profile, filtered)
            profile.count_refusals(filtered.rejections)
            gang.told[pod.key] = cause
        return FilterResult(found, filtered, self._history.add(record))

    def _sparing_gangs(self, profile: Profile, kept: VictimsByNode) -> VictimsByNode:
        """Drop the nodes whose victims would break a gang, unless that costs more budgets."""
        meter, harm = HarmMeter(profile, self._cluster), {}
        for name, (uids, violations) in kept.items():
            pods = node.pods if (node := self._cluster.node(name)) else ()
            harm[name] = violations, bool(meter.of(p for p in pods if p.uid in uids).broken_gangs)
        if min(harm.values(), default=(0, True))[1]:
            return kept
        return {name: victims for name, victims in kept.items() if not harm[name][1]}

    def _known_rows(self, found: CandidateRows) -> Rows:
        """Whole nodes are judged on a fork, which may have some that the state lacks."""
        return found.rows[found.rows < len(self._cluster.table.nodes)]


def _key_of(profile: Profile, pod: Pod) -> str | None:
    assert profile.grouping
    return profile.grouping.key_of(pod)
