"""One pod of a batch and where it goes, and the rules that apply to a batch as a whole."""

from dataclasses import dataclass

from moorage.cluster.holds import Hold
from moorage.cluster.state import Cluster
from moorage.config.resolve import DEFAULT_NAME
from moorage.errors import PluginError
from moorage.framework.cycle import Decision, decide, warnings_for
from moorage.framework.history import BEST, DecisionRecord, TopNodes
from moorage.framework.profile import Profile, Profiles
from moorage.sdk import Json, Pod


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
    warnings: tuple[str, ...] = ()
    record: DecisionRecord | None = None
    is_recorded: bool = False
    """Whether deciding leaves a `record`, as it must for a commit."""

    def decide(self, cluster: Cluster) -> Decision:
        """Run the scheduling cycle, and take its node, or its reason for none."""
        pod, profile = self.pod, self.profile
        decision = decide(profile, cluster, pod, BEST if self.is_recorded else 1)
        self.node, self.score = decision.node.name if decision.node else None, decision.score
        self.hold, self.message = None, "" if decision.node else decision.filtered.message()
        self.warnings += tuple(warnings_for(profile, decision.filtered.state, pod))
        profile.count_refusals(decision.filtered.rejections)
        if self.is_recorded:
            self.record = DecisionRecord.of("commit", pod, profile, decision.filtered)
            if decision.scored:
                self.record.best = TopNodes.of(decision.scored, decision.top)
        return decision

    def unplace(self, message: str) -> None:
        """Take the pod's node away again, for this reason."""
        self.node, self.hold, self.score, self.message = None, None, None, message

    def as_json(self) -> Json:
        """Return the pod's row in the answer of `/v1/placements`."""
        return {
            "pod": self.pod.key,
            "node": self.node,
            "score": self.score,
            "message": self.message,
            "annotations": dict(self.hold.annotations) if self.hold else {},
        }


def placement_for(
    pod: Pod, profiles: Profiles, name: str | None, *, is_recorded: bool = False
) -> Placement:
    """Return an undecided placement under the profile named, else under the pod's own."""
    placement = Placement(pod, profiles.named(name, spec := pod.spec), is_recorded=is_recorded)
    wanted = spec.get("schedulerName") or DEFAULT_NAME
    if name is None and wanted not in (DEFAULT_NAME, placement.profile.name):
        warning = f'no profile has the schedulerName "{wanted}", so the first was used'
        placement.warnings = (warning,)
    return placement


def in_queue_order(placements: list[Placement]) -> list[Placement]:
    """Return a batch in the order that the queueSort plugin gives it."""
    if len(placements) < 2 or not (sorters := placements[0].profile.queue_sort):
        return placements
    sorter = sorters[0]  # Every profile has the same one.
    try:
        return sorted(placements, key=lambda placement: sorter.run(placement.pod))
    except (TypeError, ValueError) as error:
        raise PluginError(sorter.plugin, sorter.point, "gave keys that cannot be sorted") from error


def unplace_unless_all_fit(placements: list[Placement]) -> bool:
    """Apply allOrNothing, and return whether any pod has no node."""
    unfit = next((placement for placement in placements if not placement.node), None)
    for placement in placements if unfit else ():
        if placement.node and unfit:
            placement.unplace(f"not placed: allOrNothing is set, and {unfit.pod.key} has no node")
    return unfit is not None
