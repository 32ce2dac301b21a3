"""The headroom plan: how many more copies of a pod fit?"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from moorage.documents.faults import Json, invalid
from moorage.kube.templates import REVISION_LABELS
from moorage.placement.plans.trials import Trials
from moorage.placement.usage import usage_change
from moorage.simulation.admission import Refused
from moorage.simulation.gangs import GangTurn, gang_key
from moorage.simulation.limits import MAX_PODS
from moorage.simulation.member import Member
from moorage.simulation.outcome import WorkloadOutcome
from moorage.simulation.placement import look_up_all
from moorage.simulation.scheduler import node_name_problem
from moorage.simulation.simulation import Simulation
from moorage.simulation.template import Template
from moorage.simulation.workloads import Workload


async def headroom(trials: Trials) -> Json:
    """Add copies of the request's one pod until one is refused. Nothing is preempted for them."""
    workload = _subject(trials.spec.workloads)
    start = await trials.settle(replace(trials.spec, workloads=[]), trials.simulation())
    copies = _Copies(workload, start.simulation)
    if unfit := next((row for row in start.outcome.workloads.values() if not row.fits), None):
        why = f"the starting point does not fit: {unfit.workload}: {unfit.as_json()['message']}"
        copies.refusal.add_reason(why)
    else:
        await copies.add_singly()
    if copies.placed and gang_key(copies.placed[0]):
        copies = await (_as_an_ordered_gang if _is_ordered(workload) else _as_a_gang)(
            trials, copies
        )
    simulation, last = copies.simulation, copies.placed[-1:]
    warnings = (
        *trials.spec.warnings,
        *start.outcome.warnings,
        *simulation.warnings([workload.ref.namespace]),
        *(text for each in last for text in each.warnings),
    )
    return {
        "replicas": len(copies.placed),
        "message": "; ".join(copies.refusal.reasons),
        "usage": usage_change(simulation),
        "warnings": list(dict.fromkeys(warnings)),
    }


class _Copies:
    """The copies of a workload's pod that have been added to one simulation."""

    def __init__(self, workload: Workload, simulation: Simulation) -> None:
        self.workload, self.simulation, self._api = workload, simulation, simulation.api
        self._template = self._of_running_revision(workload.copies[0].template)
        self._names = self._free_names()
        self.placed: list[Member] = []
        self.refusal = WorkloadOutcome(str(workload.ref))
        """Why there are no more."""

    async def add_singly(self) -> None:
        """Add as many as fit, whether or not they are a gang."""
        api = self._api
        try:
            api.admission.validate(self.workload, api.sandbox.objects)
            while len(self.placed) < MAX_PODS:
                member = await self._create()
                if problem := node_name_problem(member.pod, api.sandbox.cluster):
                    return self.refusal.add_reason(problem)
                api.sandbox.place(member)
                if not member.node:
                    return self.refusal.add_reason(member.message, member.detail)
                api.attachments.note(member.pod, member.node, api.sandbox.objects)
                self.placed.append(member)
            self.refusal.add_reason(f"more may fit, but counting stops at {MAX_PODS:,}")
        except Refused as refused:
            self.refusal.add_reason(str(refused))

    async def add_together(self, size: int) -> bool:
        """Add so many as one gang. Return whether they lacked nothing but more members."""
        members, api = [await self._create() for _ in range(size)], self._api
        turn = GangTurn(gang_key(members[0]) or "", members[0].profile, members, api.sandbox, [])
        await turn.place(await turn.plan())
        self.placed += (each for each in members if each.node)
        if waiting := next((each for each in members if not each.node), None):
            self.refusal.add_reason(waiting.message, waiting.detail)
        return not waiting or turn.lacks_members

    async def add_in_order(self, most: int) -> None:
        """Add members of a gang as an ordered StatefulSet does, each once the last one runs."""
        for size in range(1, most + 1):
            await self.add_together(1)
            if len(self.placed) < size:
                return

    async def _create(self) -> Member:
        refusals = self.workload.pod_refusals
        member = await self._api.create_pod(self._template, next(self._names), faults=refusals)
        if member.profile.lookups:
            await look_up_all([member])
        return member

    def _free_names(self) -> Iterator[str]:
        """A StatefulSet's next pods get its next ordinals, and so any claims that those have."""
        ordinals = self.workload.copies[0].ordinals
        names = map(self._template.name_for, count(ordinals.start if ordinals is not None else 0))
        return (n for n in names if not self._api.has_pod(f"{self._template.namespace}/{n}"))

    def _of_running_revision(self, template: Template) -> Template:
        """More replicas have the hash of those that run, by which spread rules may count them."""
        metadata = template.manifest["metadata"]
        for pod in self.simulation.pods_of(self.workload.ref):
            hashes = {key: pod.labels[key] for key in REVISION_LABELS if key in pod.labels}
            metadata = metadata | {"labels": metadata["labels"] | hashes}
            return replace(template, manifest=template.manifest | {"metadata": metadata})
        return template


async def _as_a_gang(trials: Trials, singly: _Copies) -> _Copies:
    """Find by bisection the most that fit together, which is no more than fit singly."""

    async def attempt(size: int) -> tuple[_Copies, bool]:
        copies = await _afresh(trials, singly.workload)
        return copies, await copies.add_together(size)

    low, high, best, refusal = 0, len(singly.placed), None, singly.refusal
    while low < high:
        copies, has_room = await attempt(size := (low + high + 1) // 2)
        if has_room:
            low, best = size, copies
        else:
            high, refusal = size - 1, copies.refusal
    best = best or copies
    best.placed = best.placed[:low]
    best.refusal.reasons |= refusal.reasons
    return best


async def _as_an_ordered_gang(trials: Trials, singly: _Copies) -> _Copies:
    copies = await _afresh(trials, singly.workload)
    await copies.add_in_order(len(singly.placed))
    if not copies.refusal.reasons:
        copies.refusal = singly.refusal
    return copies


async def _afresh(trials: Trials, workload: Workload) -> _Copies:
    start = await trials.settle(replace(trials.spec, workloads=[]), trials.simulation())
    return _Copies(workload, start.simulation)


def _is_ordered(workload: Workload) -> bool:
    is_stateful = workload.ref.kind == "StatefulSet" and not workload.operator
    return is_stateful and workload.manifest["spec"].get("podManagementPolicy") != "Parallel"


def _subject(workloads: list[Workload]) -> Workload:
    if len(workloads) != 1:
        raise invalid(f"must hold one pod or workload to count, not {len(workloads)}", "pods")
    [workload] = workloads
    if workload.unknown:
        raise invalid(f"{workload.ref} cannot be counted: {workload.unknown}", "pods")
    if workload.is_daemon_set:
        raise invalid(f"{workload.ref} has one pod for each node, so ask a what-if", "pods")
    if (templates := len(workload.copies)) != 1:
        raise invalid(f"{workload.ref} has {templates} pod templates; send one as a Pod", "pods")
    return workload
