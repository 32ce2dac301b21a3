"""A plan for a gang: a node for each of enough members, within one domain, or else none."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from types import MappingProxyType

import numpy as np

from moorage.cluster.holds import Hold
from moorage.cluster.state import Cluster
from moorage.framework.gangs.attempt import Attempt, Vetoes
from moorage.framework.gangs.eviction import Eviction, Victimhood
from moorage.framework.gangs.harm import HarmMeter
from moorage.framework.gangs.members import Members
from moorage.framework.gangs.search import Search
from moorage.framework.profile import Profile
from moorage.kube.selector_text import selector_text
from moorage.sdk import Mask, Nodes, Pod, Selector

_DOMAINS_COMPARED = 8
_ANYWHERE = Selector()
_NO_VETOES: Vetoes = MappingProxyType({})


@dataclass(slots=True)
class Plan:
    """Where some members go, in the order in which they pass. With none, it says what is short."""

    pods: list[Pod] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)
    """One for each of `pods`."""
    domain: Selector = _ANYWHERE
    victims: list[Pod] = field(default_factory=list)
    shortage: str = ""
    """In words, why there is no plan or why it leaves members out."""

    def __bool__(self) -> bool:
        return bool(self.holds)

    def checked(self, profile: Profile, cluster: Cluster) -> "Plan":
        """Return this plan as it holds in another state, or an empty one if it does not."""
        names = [hold.pod.node_name for hold in self.holds]
        nodes = filter(None, map(cluster.node, names))
        holds = holds_for(profile, cluster, list(zip(self.pods, names, strict=True)), self.victims)
        if not (holds and all(self.domain.matches(node.labels) for node in nodes)):
            return Plan()
        return Plan(self.pods, holds, self.domain, self.victims, self.shortage)


def holds_for(
    profile: Profile,
    cluster: Cluster,
    assignment: Sequence[tuple[Pod, str]],
    victims: Sequence[Pod] = (),
) -> list[Hold]:
    """Return a hold for each pod on its node if all pass in turn, or else none.

    Their own holds and nominations do not count against them, and nor do the victims.
    """
    attempt = Attempt(profile, cluster, _ANYWHERE, _NO_VETOES)
    for each in (*victims, *(pod for pod, _ in assignment)):
        attempt.cluster.remove_pod(each.key, each.uid)
    return attempt.holds if all(attempt.put(pod, name) for pod, name in assignment) else []


class Planner:
    """Plans some pending members of one gang, on a fork of the state as it was given."""

    def __init__(
        self,
        profile: Profile,
        cluster: Cluster,
        pods: Sequence[Pod],
        placed: Sequence[Pod],
        vetoes: Vetoes = _NO_VETOES,
    ) -> None:
        """`placed` are the members that have a node already."""
        assert profile.grouping
        self._profile, self._grouping, self._cluster = profile, profile.grouping, cluster.fork()
        self._members, self._placed, self._vetoes = Members(pods), placed, vetoes
        self._search = Search(self._members)
        for pod in pods:  # Their own nominations must not count against them.
            self._cluster.remove_pod(pod.key)

    @property
    def cut_short(self) -> bool:
        """Whether a search gave up, so that there may be a plan which it did not find."""
        return self._search.cut_short

    async def plan(self, needed: int) -> Plan:
        """Place every member if one domain has the room, or else at least `needed` of them."""
        members, nearest = await self._surveyed(), None
        nodes = self._nodes(list(members.passing.values()))
        for wanted in dict.fromkeys((len(members.pods), max(needed, 1))):
            core = members.easiest(wanted)
            for domain in self._grouping.domains(core, nodes, self._placed):
                attempt = self._attempt(domain)
                await attempt.put_in_turn(members.pods, wanted)
                if len(attempt.holds) >= wanted:
                    return self._plan_of(attempt)
                if not nearest or len(attempt.holds) > len(nearest.holds):
                    nearest = attempt
                if await self._search.place(attempt := self._attempt(domain), core):
                    rest = set(members.pods) - set(core)
                    await attempt.put_in_turn([pod for pod in members.pods if pod in rest])
                    return self._plan_of(attempt)
        return Plan(shortage=self._shortage(nearest, max(needed, 1)))

    async def plan_preempting(self, needed: int) -> Plan:
        """Like `plan_evicting`, with the pods that every member outranks as possible victims."""
        pods, fellows = self._members.pods, {pod.key for pod in self._placed}
        priority = min(pod.priority for pod in pods)
        if any(pod.spec.get("preemptionPolicy") == "Never" for pod in pods):
            return Plan()
        lower = Victimhood(lambda pod: pod.priority < priority and pod.key not in fellows)
        return await self.plan_evicting(needed, lower)

    async def plan_evicting(self, needed: int, victimhood: Victimhood) -> Plan:
        """Place just `needed` members at the least harm to others, or return an empty plan."""
        members, plans = await self._surveyed(), list[Plan]()
        nodes = self._nodes([*members.passing.values(), *members.hopeful.values()])
        core = members.easiest(needed)
        for domain in self._grouping.domains(core, nodes, self._placed):
            attempt = self._attempt(domain)
            if await Eviction(attempt, self._cluster, members, victimhood).place(
                core, self._search
            ):
                # A pod that was spared on one node may stand in the way on another.
                plans += filter(
                    None, [self._plan_of(attempt).checked(self._profile, self._cluster)]
                )
            if len(plans) == _DOMAINS_COMPARED:
                break
        meter = HarmMeter(self._profile, self._cluster)
        return min(plans, key=lambda plan: meter.of(plan.victims), default=Plan())

    async def _surveyed(self) -> Members:
        if not self._members.shape:
            await self._members.survey(self._attempt(_ANYWHERE))
        return self._members

    def _attempt(self, domain: Selector) -> Attempt:
        return Attempt(self._profile, self._cluster, domain, self._vetoes)

    def _nodes(self, masks: list[Mask]) -> Nodes:
        return Nodes(self._cluster).where(np.logical_or.reduce(masks))

    def _plan_of(self, attempt: Attempt) -> Plan:
        by_key = {pod.key: pod for pod in self._members.pods}
        pods = [by_key[hold.pod.key] for hold in attempt.holds]
        return Plan(pods, attempt.holds, attempt.domain, attempt.victims, attempt.refusal)

    def _shortage(self, nearest: Attempt | None, wanted: int) -> str:
        if nearest:
            where = f" in {text}" if (text := selector_text(nearest.domain)) else ""
            return f"{len(nearest.holds)} of {wanted} found a node{where}; {nearest.refusal}"
        attempt, first = self._attempt(_ANYWHERE), self._members.pods[0]
        if attempt.put_best(first, attempt.filter(first)):
            return "the nodes that have room are in no domain that it may use"
        return f"0 of {wanted} found a node; {attempt.refusal}"
