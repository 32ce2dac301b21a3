"""Placing a batch pod by pod, each seeing the ones before it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from moorage.cluster.state import Cluster
from moorage.errors import PluginError
from moorage.framework.cycle import Decision, annotations_for, decide, warnings_for
from moorage.framework.history import BEST, Leaders, Record
from moorage.framework.pacing import Pace
from moorage.framework.profile import Profile, Profiles
from moorage.sdk import Json, Pod
from moorage.simulation.admission import Batch

Progress = Callable[[int, int], None]
"""Told how many pods are done, and of how many."""


@dataclass(slots=True)
class Placement:
    pod: Pod
    profile: Profile
    node: str | None = None
    score: int | None = None
    message: str = ""
    annotations: dict[str, str] = field(default_factory=dict)
    record: Record | None = None

    def decide(self, cluster: Cluster, batch: Batch, *, recorded: bool) -> Decision:
        decision = decide(self.profile, cluster, self.pod, BEST if recorded else 1)
        self.node, self.score = decision.node.name if decision.node else None, decision.score
        self.message = "" if decision.node else decision.filtered.message()
        self.profile.count_refusals(decision.filtered.rejections)
        for warning in warnings_for(self.profile, decision.filtered.state, self.pod):
            batch.warnings[warning] = None
        if recorded:
            self.record = Record.of("commit", self.pod, self.profile, decision.filtered)
            if decision.scored:
                self.record.best = Leaders.of(decision.scored, decision.top)
        return decision

    def withdraw(self, message: str) -> None:
        self.node, self.score, self.message, self.annotations = None, None, message, {}

    def as_json(self) -> Json:
        return {
            "pod": self.pod.key,
            "node": self.node,
            "score": self.score,
            "message": self.message,
            "annotations": self.annotations,
        }


def placements_for(pods: list[Pod], profiles: Profiles, name: str | None) -> list[Placement]:
    return [Placement(pod, profiles.select(name, pod)) for pod in pods]


def in_queue_order(placements: list[Placement]) -> list[Placement]:
    if len(placements) < 2 or not (sorters := placements[0].profile.queue_sort):
        return placements
    sorter = sorters[0]  # Every profile has the same one.
    try:
        return sorted(placements, key=lambda placement: sorter.run(placement.pod))
    except (TypeError, ValueError) as error:
        raise PluginError(sorter.plugin, sorter.point, "gave keys that cannot be sorted") from error


async def plan(
    queue: list[Placement],
    cluster: Cluster,
    batch: Batch,
    *,
    recorded: bool = False,
    progress: Progress | None = None,
) -> None:
    """With more than one pod this changes `cluster`, which must then be a fork."""
    pace = Pace()
    for done, placement in enumerate(queue, 1):
        await pace.keep()
        filtered, _, node, *_ = placement.decide(cluster, batch, recorded=recorded)
        if node:
            pod = placement.pod
            placement.annotations = annotations_for(placement.profile, filtered.state, pod, node)
            if done < len(queue):
                cluster.remove_pod(pod.key)
                cluster.put_pod(pod.on(node.name, placement.annotations))
        if progress:
            progress(done, len(queue))


def withdraw_unless_all_fit(placements: list[Placement]) -> bool:
    """Apply allOrNothing, and return whether it took anything back."""
    unfit = next((placement for placement in placements if not placement.node), None)
    for placement in placements if unfit else ():
        if placement.node and unfit:
            placement.withdraw(f"not placed: allOrNothing is set, and {unfit.pod.key} has no node")
    return unfit is not None
