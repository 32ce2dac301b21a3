"""How each workload fared once a simulation has settled."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from moorage.documents.faults import Json
from moorage.framework.pacing import TimeSlice
from moorage.simulation.controllers.base import Controller
from moorage.simulation.limits import MAX_PODS_MADE, Expansion
from moorage.simulation.member import Member
from moorage.simulation.placement import Placement

ALREADY_RUNNING = "already running"


@dataclass(slots=True)
class WorkloadOutcome:
    """One top owner's row in the answer."""

    workload: str
    wanted: int = 0
    running: int = 0
    reasons: dict[str, None] = field(default_factory=dict)
    is_blocked: bool = False

    @property
    def fits(self) -> bool:
        """Whether it runs all that it wants, and nothing about it is stuck."""
        return self.running >= self.wanted and not self.is_blocked

    def add_reason(self, message: str, detail: str = "") -> None:
        """Note one thing that stops its pods."""
        if message:
            self.reasons[f"{message.rstrip('.')} ({detail})" if detail else message] = None

    def as_json(self) -> Json:
        """Return its entry in `workloads`."""
        message = "" if self.fits else "; ".join(self.reasons)
        counts = {"wanted": self.wanted, "running": self.running}
        return {"workload": self.workload, **counts, "message": message}


@dataclass(slots=True)
class Outcome:
    """The rows of an answer: one for each workload, and one for each pod that matters."""

    workloads: dict[str, WorkloadOutcome] = field(default_factory=dict)
    placements: list[Json] = field(default_factory=list)
    warnings: dict[str, None] = field(default_factory=dict)

    @property
    def fits(self) -> bool:
        """Whether every workload does."""
        return all(each.fits for each in self.workloads.values())

    @property
    def shortfall(self) -> int:
        """How many pods would not run, or workloads are blocked. It is 0 if all fits."""
        return sum(max(row.wanted - row.running, not row.fits) for row in self.workloads.values())

    def row(self, workload: str) -> WorkloadOutcome:
        """Return a workload's row, adding it if need be."""
        if not (row := self.workloads.get(workload)):
            row = self.workloads[workload] = WorkloadOutcome(workload)
        return row

    def add(self, placement: Placement) -> Json:
        """Add a pod's row, and return it."""
        self.placements.append(row := placement.as_json())
        if placement.warnings:
            self.warnings |= dict.fromkeys(placement.warnings)
        return row

    def withdraw_unless_all_fit(self) -> None:
        """Apply allOrNothing to a what-if: the pods that it placed have no node after all."""
        if not (unfit := next((row for row in self.workloads.values() if not row.fits), None)):
            return
        cause = next((f"{r['pod']} has no node" for r in self.placements if not r["node"]), None)
        message = f"not placed: allOrNothing is set, and {cause or f'{unfit.workload} is blocked'}"
        for row in self.placements:
            if row["node"] and row["message"] != ALREADY_RUNNING:
                row |= {"node": None, "score": None, "message": message}
                row |= {"annotations": {}, "devices": []}
                workload = self.workloads[row["workload"]]
                workload.running -= 1
                if not workload.reasons:
                    workload.add_reason(message)


async def outcome_of(controllers: Iterable[Controller], leaving: Collection[str]) -> Outcome:
    """Count the pods of these controllers. Those on the `leaving` nodes do not run."""
    outcome, expansion, time_slice = Outcome(), Expansion(MAX_PODS_MADE), TimeSlice()
    for controller in sorted(controllers, key=lambda each: not each.is_applied):
        row, members = outcome.row(str(controller.top)), controller.up_to_date()
        expansion.add(
            controller.wanted if controller.is_applied else controller.wanted - len(members)
        )
        row.wanted += controller.wanted
        row.is_blocked |= controller.is_blocked
        stranded = set() if controller.follows_nodes else _stranded(controller, leaving, row)
        waiting = None
        for member in members:
            await time_slice.yield_if_spent()
            runs = member.node is not None and member not in stranded
            row.running += runs
            if not (member.node or waiting):
                waiting = member
            has_moved = controller.is_displaced and not member.was_running
            if controller.is_applied or has_moved or not runs:
                _add_pod(outcome, member, row.workload, runs=runs)
        if waiting:
            row.add_reason(waiting.message, waiting.detail)
        row.add_reason(controller.refusal)
        row.add_reason(holdup := controller.holdup())
        if (missing := controller.wanted - len(members)) > 0:
            for name in controller.names_of_missing(missing):
                await time_slice.yield_if_spent()
                key, message = f"{controller.ref.namespace}/{name}", controller.refusal or holdup
                outcome.placements.append(_never_made(key, message, row.workload))
    return outcome


def _stranded(
    controller: Controller, leaving: Collection[str], row: WorkloadOutcome
) -> set[Member]:
    """Return a controller's pods, of any revision, that are on a node which is to go."""
    found = [each for each in controller.members if each.node in leaving] if leaving else []
    for member in found:
        member.message = member.message or f"it is on {member.node}, whose taints it tolerates"
    if found:
        row.is_blocked = True
        row.add_reason(f"{len(found)} pod(s) stay behind: {found[0].message}", found[0].detail)
    return set(found)


def _add_pod(outcome: Outcome, member: Member, workload: str, *, runs: bool) -> None:
    member.workload = workload
    row = outcome.add(member)
    if not runs:
        row["node"] = row["score"] = None
    elif member.was_running:
        row["message"] = ALREADY_RUNNING


def _never_made(key: str, message: str, workload: str) -> Json:
    unplaced: Json = {"node": None, "score": None, "message": message, "annotations": {}}
    return {"pod": key, **unplaced, "devices": [], "detail": "", "workload": workload}
