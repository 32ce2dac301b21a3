"""What evicting some pods would cost, running gangs included."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from moorage.cluster.state import Cluster
from moorage.framework.preemption import Preemption, budgets_of
from moorage.framework.profile import Profile
from moorage.sdk import CycleState, Nomination, Pod

_NOBODY = -(2**31) - 1


class Harm(NamedTuple):
    """The cost of some evictions. The smaller of two is the better."""

    budget_violations: int
    broken_gangs: int
    highest_priority: int
    victims: int


class HarmMeter:
    """Weighs victims against the state before any eviction, and those chosen so far."""

    def __init__(self, profile: Profile, cluster: Cluster) -> None:
        self._grouping, self._cluster = profile.grouping, cluster
        self._gang_of: dict[str, str | None] = {}
        self._spare: dict[str, int] = {}
        self._spent: Counter[str] = Counter()
        self._lost: Counter[str | None] = Counter()

    def of(self, victims: Iterable[Pod]) -> Harm:
        """Return what these would add. A pod that is terminating anyway costs nothing."""
        victims = [each for each in victims if not each.terminating]
        spent, violations = Counter[str](), 0
        for victim in victims:
            budgets = list(budgets_of(self._cluster, victim))
            spent.update(key for key, _ in budgets)
            violations += any(self._spent[k] + spent[k] > allowed for k, allowed in budgets)
        broken = sum(
            0 <= self._spare[gang] - self._lost[gang] < count
            for gang, count in Counter(map(self._gang, victims)).items()
            if gang
        )
        highest = max((each.priority for each in victims), default=_NOBODY)
        return Harm(violations, broken, highest, len(victims))

    def choose(self, victims: Sequence[Pod]) -> None:
        """Count these as evicted from now on."""
        for victim in victims:
            if not victim.terminating:
                self._spent.update(key for key, _ in budgets_of(self._cluster, victim))
                self._lost[self._gang(victim)] += 1

    def dearest_first(self, pods: Iterable[Pod]) -> list[Pod]:
        """Return pods in the order in which to spare them."""
        by_age = sorted(pods, key=lambda pod: (pod.started, pod.key))
        return sorted(by_age, key=lambda pod: self.of([pod]), reverse=True)

    def _gang(self, pod: Pod) -> str | None:
        """Return a pod's gang, having noted how many members that can lose and still run."""
        if not (grouping := self._grouping):
            return None
        if pod.key not in self._gang_of:
            gang = self._gang_of[pod.key] = grouping.key_of(pod)
            if gang and gang not in self._spare:
                minimum = grouping.min_members(self._cluster, [pod])
                placed = len(grouping.placed(self._cluster, gang))
                # One that is below its minimum may be so because members have finished.
                self._spare[gang] = max(placed - minimum, 0) if isinstance(minimum, int) else 0
        return self._gang_of[pod.key]


async def nominate_sparing_gangs(
    trial: Preemption, profile: Profile, state: CycleState
) -> Nomination | None:
    """Preempt for a single pod, and break a gang only if all else is worse for budgets."""
    nomination = await trial.nominate(state)
    if not (nomination and profile.grouping):
        return nomination
    await profile.grouping.catch_up(trial.cluster)
    meter = HarmMeter(profile, trial.cluster)
    if not meter.of(nomination.victims).broken_gangs:
        return nomination
    trial.accepts = lambda victims: not meter.of(victims).broken_gangs
    other = await trial.nominate(state)
    is_better = other and other.budget_violations <= nomination.budget_violations
    return other if is_better else nomination
