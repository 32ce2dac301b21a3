"""One pod of a batch and where it goes, and the rules that apply to a batch as a whole."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from moorage.cluster.holds import Hold
from moorage.cluster.state import Cluster
from moorage.config.resolve import DEFAULT_NAME
from moorage.errors import PluginError
from moorage.framework.cycle import Decision, choose, filter_nodes, warnings_for
from moorage.framework.detail import detail_of
from moorage.framework.external_data import LOOKUPS_AT_ONCE, look_up
from moorage.framework.gangs.attempt import rows_in
from moorage.framework.history import BEST, DecisionRecord, TopNodes
from moorage.framework.profile import Profile, Profiles
from moorage.kube.resource_claims import devices_of
from moorage.sdk import Json, Pod, Selector

Progress: TypeAlias = Callable[[int, int], None]
"""Told how many pods are done, and of how many."""


class Quorum(NamedTuple):
    """What a gang's plan asks of the members that it placed, should one be decided again."""

    gang: str
    needed: int
    """How many of them must be bound, or else none."""
    domain: Selector


@dataclass(slots=True, eq=False)
class Placement:
    """A pod, the profile that judges it, and its node once it has one."""

    pod: Pod
    profile: Profile
    node: str | None = None
    hold: Hold | None = None
    """The pod on that node, with what plugins chose for it there."""
    score: int | None = None
    message: str = ""
    detail: str = ""
    workload: str = ""
    """The `Kind/namespace/name` of its top owner."""
    warnings: tuple[str, ...] = ()
    record: DecisionRecord | None = None
    is_recorded: bool = False
    """Whether deciding leaves a `record`, as it must for a commit."""
    quorum: Quorum | None = None
    lease_seconds: float = 0

    def decide(self, cluster: Cluster) -> Decision:
        """Run the scheduling cycle, and take its node, or its reason for none."""
        rows = rows_in(self.quorum.domain, cluster) if self.quorum else None
        filtered = filter_nodes(self.profile, cluster, self.pod, rows)
        decision = choose(self.profile, self.pod, filtered, BEST if self.is_recorded else 1)
        self.take(decision)
        return decision

    def take(self, decision: Decision, refused_alike: "Placement | None" = None) -> None:
        """Take a decision's node, or its reason for none, which `refused_alike` has worded."""
        pod, profile = self.pod, self.profile
        self.node, self.score = decision.node.name if decision.node else None, decision.score
        self.hold, self.message, self.detail = None, "", ""
        if refused_alike:
            self.message, self.detail = refused_alike.message, refused_alike.detail
        elif not decision.node:
            self.message = decision.filtered.message()
            self.detail = detail_of(profile, pod, decision.filtered)
        self.warnings += tuple(warnings_for(profile, decision.filtered.state, pod))
        profile.count_refusals(decision.filtered.rejections)
        if self.is_recorded:
            self.record = DecisionRecord.of("commit", pod, profile, decision.filtered)
            if decision.scored:
                self.record.best = TopNodes.of(decision.scored, decision.top)

    def unplace(self, message: str) -> None:
        """Take the pod's node away again, for this reason."""
        self.node, self.hold, self.score, self.message, self.detail = None, None, None, message, ""

    def as_json(self) -> Json:
        """Return the pod's row in the answer of `/v1/placements`."""
        return {
            "pod": self.pod.key,
            "node": self.node,
            "score": self.score,
            "message": self.message,
            "annotations": dict(self.hold.annotations) if self.hold else {},
            "devices": devices_of(self.hold.objects) if self.hold and self.hold.objects else [],
            "detail": self.detail,
            "workload": self.workload,
        }


def profile_for(pod: Pod, profiles: Profiles, name: str | None) -> tuple[Profile, tuple[str, ...]]:
    """Return the profile named, else the pod's own, with a warning if it has none."""
    profile = profiles.named(name, spec := pod.spec)
    wanted = spec.get("schedulerName") or DEFAULT_NAME
    if name is None and wanted not in (DEFAULT_NAME, profile.name):
        return profile, (f'no profile has the schedulerName "{wanted}", so the first was used',)
    return profile, ()


def in_queue_order(placements: list[Placement]) -> list[Placement]:
    """Return a batch in the order that the queueSort plugin gives it."""
    if len(placements) < 2 or not (sorters := placements[0].profile.queue_sort):
        return placements
    sorter = sorters[0]  # Every profile has the same one.
    try:
        return sorted(placements, key=lambda placement: sorter.run(placement.pod))
    except (TypeError, ValueError) as error:
        raise unsortable(placements[0]) from error


def unsortable(placement: Placement) -> PluginError:
    """Return the error for a queueSort plugin whose keys cannot be compared."""
    sorter = placement.profile.queue_sort[0]
    return PluginError(sorter.plugin, sorter.point, "gave keys that cannot be sorted")


def unplace_unless_all_fit(placements: list[Placement]) -> bool:
    """Apply allOrNothing, and return whether any pod has no node."""
    unfit = next((placement for placement in placements if not placement.node), None)
    for placement in placements if unfit else ():
        if placement.node and unfit:
            placement.unplace(f"not placed: allOrNothing is set, and {unfit.pod.key} has no node")
    return unfit is not None


async def look_up_all(placements: Iterable[Placement]) -> None:
    """Run the lookups of a batch's pods, a few pods at a time."""
    waiting = [each for each in placements if each.profile.lookups]
    for start in range(0, len(waiting), LOOKUPS_AT_ONCE):
        some = waiting[start : start + LOOKUPS_AT_ONCE]
        await asyncio.gather(*(look_up(each.profile.lookups, each.pod) for each in some))
