"""Admission for a commit: a request's pods and objects, as they would be stored."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from moorage.cluster.state import Cluster
from moorage.documents.faults import Json, invalid
from moorage.errors import Conflict
from moorage.framework.pacing import TimeSlice
from moorage.framework.profile import Profiles
from moorage.kube import kinds
from moorage.kube.manifests import Resource
from moorage.kube.pod import Pod
from moorage.kube.resource_claims import pod_claims
from moorage.kube.templates import digest
from moorage.kube.validation import is_changed_by, object_update_refusals
from moorage.simulation.admission import Admission, Refused
from moorage.simulation.admission.classes import JUST_NOW
from moorage.simulation.admission.quota import Quotas, quotas_in
from moorage.simulation.devices import charge_with_claims
from moorage.simulation.gangs import GangTurn, by_gang
from moorage.simulation.limits import check_rules
from moorage.simulation.outcome import Outcome
from moorage.simulation.placement import Placement, Progress, profile_for
from moorage.simulation.sandbox import Sandbox
from moorage.simulation.search.assignment import Assignment
from moorage.simulation.template import WHOLE_CLAIM
from moorage.simulation.workloads import Copies, Workload

_NEED_A_CONTROLLER = ("DaemonSet", "CronJob")
_NO_CONTROLLER = "a commit runs no controller"


@dataclass(slots=True)
class Batch:
    """The pods and objects that a commit would create."""

    placements: list[Placement] = field(default_factory=list)
    """Undecided, and with a message if admission refuses the pod."""
    workloads: list[str] = field(default_factory=list)
    """The `Kind/namespace/name` of each, with or without pods."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The workloads whose pods cannot be committed, each with the reason."""
    sent: list[Resource] = field(default_factory=list)
    """The objects that came among the pods."""
    made: dict[str, list[Resource]] = field(default_factory=dict)
    """By the key of each pod, the claims that controllers would make for it."""
    warnings: list[str] = field(default_factory=list)
    is_refused: bool = False
    """Whether admission refuses one of its pods, however much room there is."""

    async def new_to(self, cluster: Cluster) -> tuple[list[Resource], list[Resource]]:
        """Return `sent` and `made` without repeats, and without what the cluster has stored."""
        seen, time_slice = set[tuple[str, str]](), TimeSlice()
        sent, made = _new(self.sent, cluster, seen), []
        for claims in self.made.values():
            await time_slice.yield_if_spent()
            made += _new(claims, cluster, seen)
        return sent, made

    def namespaces_with_quotas(self, cluster: Cluster) -> set[str]:
        """Return those of the pods' namespaces that have a ResourceQuota, or are sent one."""
        sent = {
            each.manifest["metadata"]["namespace"]
            for each in self.sent
            if each.kind.resource == kinds.RESOURCE_QUOTA.resource
        }
        namespaces = {each.pod.namespace for each in self.placements}
        return {each for each in namespaces if each in sent or quotas_in(each, cluster)}

    async def sandbox_of(self, cluster: Cluster) -> Sandbox:
        """Return a fork of the state that has the batch's new objects."""
        sent, made = await self.new_to(cluster)
        sandbox = await _with(sent + made, cluster)
        sandbox.writable()
        return sandbox

    async def rehearse(
        self,
        queue: list[Placement],
        cluster: Cluster,
        progress: Progress | None,
        assignment: Assignment | None = None,
    ) -> list[Placement]:
        """Decide these pods in turn on a fork, and return those that get a node, in turn."""
        sandbox, time_slice = await self.sandbox_of(cluster), TimeSlice()
        in_order: list[Placement] = []
        gangs = by_gang(queue)
        leads = {members[0]: key for key, members in gangs.items()}
        in_gangs = set(chain(*gangs.values()))
        waiting, done = deque(queue), 0
        while waiting:
            await time_slice.yield_if_spent()
            each, done = waiting.popleft(), done + 1
            if key := leads.get(each):
                turn = GangTurn(key, each.profile, gangs[key], sandbox, self.warnings)
                in_order += await turn.place(await turn.plan())
            elif each in in_gangs:
                pass
            elif assignment and assignment.offer(each, sandbox):
                (in_order if each.node else waiting).append(each)
            else:
                sandbox.place(each)
                in_order.append(each)
            if progress:
                progress(done, done + len(waiting))
        return [each for each in in_order if each.node]

    async def outcome(self) -> Outcome:
        """Return the rows of the answer, once the pods have been decided."""
        outcome, time_slice = Outcome(warnings=dict.fromkeys(self.warnings)), TimeSlice()
        for workload in self.workloads:
            outcome.row(workload)
        for each in self.placements:
            await time_slice.yield_if_spent()
            outcome.add(each)
            row = outcome.row(each.workload)
            row.wanted, row.running = row.wanted + 1, row.running + bool(each.node)
            if not (each.node or row.reasons):
                row.add_reason(each.message, each.detail)
        for workload, reason in self.left_out.items():
            row = outcome.row(workload)
            row.is_blocked = True
            row.add_reason(reason)
        return outcome

    async def within_quotas(self, queue: list[Placement], cluster: Cluster) -> list[Placement]:
        """Return the pods that their quotas have room for, and tell the others why not."""
        sent = _new(self.sent, cluster, set())
        sandbox = await _with(sent, cluster)
        quotas, admitted, time_slice = Quotas(sandbox), [], TimeSlice()
        unused = {(each.kind.resource, each.key): each for each in sent}
        for each in queue:
            await time_slice.yield_if_spent()
            await quotas.add_up((pod := each.pod).namespace)
            named = [(WHOLE_CLAIM.resource, claim.key) for claim in pod.claims]
            named += [(kinds.RESOURCE_CLAIM.resource, claim.key) for claim in pod_claims(pod)]
            claims = [unused.pop(name) for name in named if name in unused]
            try:
                for claim in claims + _new(self.made.get(pod.key, ()), cluster, set()):
                    quotas.take_object(*claim)
                charge_with_claims(pod, pod.spec_hash, sandbox.objects, quotas)
                admitted.append(each)
            except Refused as refused:
                each.unplace(str(refused))
        return admitted


async def admit(
    workloads: Sequence[Workload],
    sent: list[Resource],
    cluster: Cluster,
    profiles: Profiles,
    profile: str | None,
) -> Batch:
    """Expand and admit the workloads of a commit. Each pod has a hash of its spec as asked."""
    batch, keys, time_slice = Batch(), set[str](), TimeSlice()
    admission = Admission(cluster, batch.warnings, is_strict=False)
    batch.warnings += _unheeded_changes(sent, cluster, profiles)
    cluster = (await _with(_new(sent, cluster, set()), cluster)).cluster
    check_rules_together(sent, cluster, "pods")
    for each in sent:
        try:
            is_claim = each.kind.resource == WHOLE_CLAIM.resource
            manifest = admission.claim(each.manifest, cluster) if is_claim else each.manifest
            batch.sent.append(Resource(each.kind, manifest))
        except Refused as refused:
            batch.warnings.append(str(refused))
    for workload in workloads:
        await time_slice.yield_if_spent()  # A workload may have no replicas.
        ref = workload.ref
        if workload.unknown or (ref.kind in _NEED_A_CONTROLLER and not ref.is_custom):
            batch.left_out[str(ref)] = workload.unknown or _NO_CONTROLLER
            if not workload.unknown:
                batch.warnings.append(f"the pods of {ref} were not placed: {_NO_CONTROLLER}")
            continue
        batch.workloads.append(str(ref))
        for copies in workload.copies:
            template = copies.template
            admitted, refusal = _admitted(workload, copies, admission, cluster)
            admitted.spec_hash = digest(template.manifest["spec"])
            for name in copies.names():
                await time_slice.yield_if_spent()
                pod, claims = template.pod_from(admitted, name)
                if pod.key in keys:
                    raise invalid(f"{pod.key} is there twice; each pod needs its own name", "pods")
                keys.add(pod.key)
                chosen, warnings = profile_for(pod, profiles, profile)
                placement = Placement(pod, chosen, warnings=warnings, is_recorded=True)
                placement.workload, placement.message = str(ref), refusal
                batch.placements.append(placement)
                try:
                    batch.made[pod.key] = [_claim(each, admission, cluster) for each in claims]
                except Refused as refused:
                    placement.unplace(str(refused))
                batch.is_refused |= bool(placement.message)
    return batch


def _unheeded_changes(sent: list[Resource], cluster: Cluster, profiles: Profiles) -> Iterator[str]:
    """A commit changes no stored object, and must not go by an old claim or an old minimum."""
    groupings = filter(None, (profile.grouping for profile in profiles.with_gangs))
    of_gangs = {kind.resource for each in groupings for kind in each.plugin.watches}
    for each in sent:
        if stored := cluster.stored(each.kind, each.key):
            what = f"{each.kind.name} {each.key} is stored with other content"
            if each.kind.name.startswith("ResourceClaim") and object_update_refusals(
                stored, each.manifest
            ):
                raise Conflict(f"{what}, which cannot change; send it under another name")
            if is_changed_by(stored, each.manifest):
                if each.kind.resource in of_gangs:
                    raise Conflict(f"{what}, which a commit cannot change; use another name")
                yield f"{what}, which a commit does not change, so the stored one was used"


def check_rules_together(sent: list[Resource], cluster: Cluster, field: str) -> None:
    """Hold new quotas and LimitRanges to the limits, with the others in a state that has them."""
    for kind in (kinds.RESOURCE_QUOTA, kinds.LIMIT_RANGE):
        own = (each.manifest for each in sent if each.kind.resource == kind.resource)
        if namespaces := {each["metadata"]["namespace"] for each in own}:
            there = (e for e in cluster.all(kind) if e["metadata"]["namespace"] in namespaces)
            check_rules((Resource(kind, each) for each in there), field)


def _admitted(
    workload: Workload, copies: Copies, admission: Admission, cluster: Cluster
) -> tuple[Pod, str]:
    """Return the pod as it would be stored, or else as it was asked for with the refusal."""
    try:
        admission.validate(workload, cluster)
        return admission.pod(copies.template, cluster, workload.pod_refusals), ""
    except Refused as refused:
        return Pod(copies.template.manifest), str(refused)


def _claim(manifest: Json, admission: Admission, cluster: Cluster) -> Resource:
    return Resource(WHOLE_CLAIM, admission.claim(WHOLE_CLAIM.parse(manifest), cluster))


def _new(
    objects: Iterable[Resource], cluster: Cluster, seen: set[tuple[str, str]]
) -> list[Resource]:
    new = []
    for each in objects:
        if (name := (each.kind.resource, each.key)) not in seen:
            seen.add(name)
            if not cluster.stored(each.kind, name[1]):
                new.append(each)
    return new


async def _with(objects: list[Resource], cluster: Cluster) -> Sandbox:
    sandbox, time_slice = Sandbox(cluster), TimeSlice()
    for kind, manifest in objects:
        metadata = manifest["metadata"] | {"creationTimestamp": JUST_NOW}
        sandbox.writable().put(Resource(kind, manifest | {"metadata": metadata}))
        await time_slice.yield_if_spent()
    return sandbox
