"""Gangs in a what-if or a commit: the pending members are planned together, as when attached."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from moorage.framework.gangs import causes
from moorage.framework.gangs.planner import Plan, Planner
from moorage.framework.pacing import TimeSlice
from moorage.framework.profile import Profile
from moorage.sdk import CycleState, Refusal
from moorage.simulation.placement import Placement, Quorum
from moorage.simulation.sandbox import Sandbox

P = TypeVar("P", bound=Placement)


@dataclass(slots=True)
class GangTurn:
    """One try at the pending members of one gang."""

    key: str
    profile: Profile
    pending: Sequence[Placement]
    sandbox: Sandbox
    warnings: list[str]
    _needed: int = 0
    _cause: str = causes.INCOMPLETE

    async def plan(self) -> Plan:
        """Plan on free room. If that gives nothing, `place` will say why."""
        grouping, cluster = self.profile.grouping, self.sandbox.writable()
        assert grouping
        await grouping.catch_up(cluster)
        pods, placed = [each.pod for each in self.pending], grouping.placed(cluster, self.key)
        if isinstance(minimum := grouping.min_members(cluster, pods), Refusal):
            self._cause = minimum.reason
            return Plan()
        self._needed = minimum - len(placed)
        if len(pods) < self._needed:
            return Plan(shortage=f"{len(pods) + len(placed)} of the {minimum} members exist")
        planner = Planner(self.profile, cluster, pods, placed)
        plan = await planner.plan(self._needed)
        self._cause = causes.NO_ROOM if self._needed > 0 else causes.NO_SPARE_ROOM
        if not plan and planner.cut_short:
            self.warnings.append(
                causes.worded(self.key, "the search gave up, so there may be a way to place it")
            )
        return plan

    @property
    def could_preempt(self) -> bool:
        """Whether evicting pods is worth a try, now that `plan` has given nothing."""
        return self._cause == causes.NO_ROOM and bool(self.profile.post_filter)

    @property
    def lacks_members(self) -> bool:
        """Whether `plan` gave nothing only because too few members exist."""
        return self._cause == causes.INCOMPLETE

    async def plan_preempting(self) -> Plan:
        """Plan just the minimum, with victims."""
        grouping, cluster = self.profile.grouping, self.sandbox.writable()
        assert grouping
        pods, placed = [each.pod for each in self.pending], grouping.placed(cluster, self.key)
        return await Planner(self.profile, cluster, pods, placed).plan_preempting(self._needed)

    async def place(self, plan: Plan) -> list[Placement]:
        """Give some members their nodes, and return those. Any victims must be gone by now."""
        waiting = {each.pod.key: each for each in self.pending}
        quorum = Quorum(self.key, self._needed, plan.domain)
        time_slice, placed = TimeSlice(), [waiting[pod.key] for pod in plan.pods]
        for pod in plan.pods:  # A fellow's nomination must not count against a member.
            self.sandbox.writable().remove_pod(pod.key)
        for hold in plan.holds:
            await time_slice.yield_if_spent()
            (placement := waiting.pop(hold.pod.key)).quorum = quorum
            self.sandbox.place_on(placement, hold.pod.node_name)
        cause = causes.NO_SPARE_ROOM if plan else self._cause
        for placement in waiting.values():
            placement.unplace(causes.worded(self.key, cause))
            placement.detail = plan.shortage
        if not plan:  # No member gets a decision, which would have brought the plugin's warning.
            assert self.profile.grouping
            state = CycleState(self.sandbox.cluster, pod := self.pending[0].pod)
            own = (h for h in self.profile.warning if h.plugin == self.profile.grouping.name)
            self.warnings += filter(None, (hook.run(state, pod) for hook in own))
        return placed


def by_gang(placements: Iterable[P]) -> dict[str, list[P]]:
    """Return those of some pods that are members of a gang, by its key."""
    gangs: dict[str, list[P]] = {}
    for each in placements:
        if key := gang_key(each):
            gangs.setdefault(key, []).append(each)
    return gangs


def gang_key(placement: Placement) -> str | None:
    """Return the key of a pod's gang, if its profile has a group plugin that names one."""
    grouping = placement.profile.grouping
    return grouping.key_of(placement.pod) if grouping else None
