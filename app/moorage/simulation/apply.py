"""`kubectl apply` of pods and workloads: what exists already is changed, and not made twice."""

from collections.abc import Sequence

from moorage.documents.faults import Json, invalid
from moorage.kube import kinds
from moorage.kube.apply import fields_of, merged
from moorage.kube.compact import without
from moorage.kube.pod import Pod
from moorage.kube.templates import fingerprint, is_made_from, redacted
from moorage.kube.validation import omissions, update_refusals
from moorage.simulation import blind_spots
from moorage.simulation.admission import Refused
from moorage.simulation.admission.charges import object_charge
from moorage.simulation.api_server import ApiServer
from moorage.simulation.apply_operators import apply_operators_object
from moorage.simulation.controllers.base import Situation
from moorage.simulation.controllers.daemon_set import DaemonSet
from moorage.simulation.controllers.manager import CONTROLLERS, ControllerManager
from moorage.simulation.controllers.owners import KINDS
from moorage.simulation.controllers.unmanaged import BarePod, Rejected
from moorage.simulation.history import pruned_jobs
from moorage.simulation.template import Ref, selector_of
from moorage.simulation.workloads import Workload

_MUTABLE_IN_POD = frozenset(("tolerations", "activeDeadlineSeconds", "schedulingGates"))


class Applier:
    """Turns each workload of a request into a controller."""

    def __init__(self, api: ApiServer, controllers: ControllerManager) -> None:
        self._api, self._controllers = api, controllers
        self._applied: dict[Ref, tuple[Json, Json]] = {}
        """For what this request has applied: the spec that resulted, and the one as sent."""
        self._last_numbers: dict[Ref, int] = {}

    async def apply(self, workloads: Sequence[Workload]) -> None:
        """Apply the workloads in order. Their controllers have yet to run."""
        api = self._api
        for each in workloads:
            if each.is_pod and each.ref.key in api.reserved:
                raise invalid(f"{each.ref.key} is there twice; each pod needs its own name", "pods")
            if each.is_pod:
                api.reserved.add(each.ref.key)
            elif each.ref.kind == "StatefulSet":
                api.stateful.add(each.ref.key)
        for each in workloads:
            await api.time_slice.yield_if_spent()
            try:
                await self._apply(each)
            except Refused as refused:
                wanted = sum(copies.size for copies in each.copies)
                self.reject(each.ref, wanted, str(refused))

    def reject(self, ref: Ref, wanted: int, reason: str) -> None:
        """Give a row in the answer to an object that has no effect."""
        self._controllers.report(Rejected(self._api, Situation(ref, {}), wanted, reason))

    async def _apply(self, workload: Workload) -> None:
        if workload.unknown:
            raise Refused(workload.unknown)
        is_update = workload.is_named and self._controllers.stored(workload.ref) is not None
        self._api.admission.validate(workload, self._api.sandbox.objects, is_update=is_update)
        await self._api.quotas.add_up(workload.ref.namespace)
        if workload.is_pod:
            self._apply_pod(workload)
        elif workload.operator:
            await apply_operators_object(workload, workload.operator, self._api, self._controllers)
        elif workload.ref.kind == "CronJob":
            await self._apply_cron_job(workload)
        else:
            await self._apply_built_in(workload)

    def _apply_pod(self, workload: Workload) -> None:
        api, ref = self._api, workload.ref
        if not (known := api.sandbox.objects.pod(ref.key)):
            self._controllers.install(BarePod(api, Situation(ref, {}), workload))
            return
        member = api.member(known)
        if known.uid and known.node_name and not known.terminating and not known.spec_hash:
            if not _may_become(known, workload.manifest):
                why = "pod updates may not change fields other than its images and tolerations"
                raise Refused(f'Pod "{ref.name}" is invalid: spec: Forbidden: {why}')
            if known.owner:
                self._controllers.involve(member)
            else:
                previous = [member.controller] if member.controller else []
                self._controllers.install(
                    BarePod(api, Situation(ref, {}, members=[member])), previous
                )
            return
        # What is pending or was committed is asked about anew, as if it had left.
        if member.controller:
            self._controllers.dismiss(member.controller)
        api.delete_pod(member)
        self._controllers.install(BarePod(api, Situation(ref, {}), workload))

    async def _apply_built_in(self, workload: Workload) -> None:
        controllers, ref = self._controllers, workload.ref
        if not workload.is_named:  # It is a new one each time.
            ref = self._unused(ref)
        sent, stored = workload.manifest["spec"], controllers.stored(ref)
        spec = sent
        if earlier := self._applied.get(ref):
            spec = self._changed(workload, earlier[0], fields_of(earlier[1]))
        elif stored:
            spec = self._changed(workload, stored.spec, stored.applied)
        situation = controllers.situation(ref, spec, selector_of(ref.kind, spec))
        if not (stored or earlier):
            if not situation.members:
                self._api.quotas.take_object(KINDS[ref.kind], {"metadata": ref._asdict()})
            elif any(member.pod.owner for member in situation.members):
                controllers.inferred[ref] = None
                if (
                    spec.get("replicas") is None
                ):  # Then something else, like an autoscaler, sets it.
                    situation.spec = spec | {"replicas": len(situation.members)}
        self._applied[ref] = situation.spec, sent
        previous = controllers.loaded(ref)
        await situation.compare_pods(self._api.time_slice)
        controller = CONTROLLERS[ref.kind](self._api, situation)
        controller.top = controllers.owners.top_of(ref, None)
        controllers.install(controller, [previous] if previous else [])
        if ref.kind == "Job":
            self._api.warnings += blind_spots.idle_job(ref, spec)
        elif isinstance(controller, DaemonSet):
            await controller.survey()

    def _changed(self, workload: Workload, live: Json, applied_before: Json | None) -> Json:
        ref, sent = workload.ref, workload.manifest["spec"]
        spec: Json = merged(live, sent, applied_before)
        old, new = (
            {"spec": each | {"template": redacted(each["template"])}} for each in (live, spec)
        )
        if faults := update_refusals(old, new | {"kind": ref.kind}):
            raise Refused(f'{ref.kind} "{ref.name}" is invalid: {"; ".join(map(str, faults))}')
        if workload.omissions:  # The merge may have kept what it leaves out.
            self._api.admission.warn_of(ref.kind, ref.name, omissions(ref.kind, spec))
        if applied_before is None and ref.kind != "Job":
            kept = without(spec["template"], frozenset(["metadata"]))
            if fingerprint(kept) != fingerprint(without(sent["template"], frozenset(["metadata"]))):
                self._api.warnings.append(
                    f"{ref} was not made by kubectl apply, so it keeps the fields of its template "
                    "that this manifest leaves out; set one to null to remove it"
                )
        return spec

    async def _apply_cron_job(self, workload: Workload) -> None:
        """One run starts. Unless runs may overlap, it does so once the present ones are gone."""
        controllers, ref = self._controllers, workload.ref
        (run,) = workload.copies
        spec, quotas = workload.manifest["spec"], self._api.quotas
        policy = spec.get("concurrencyPolicy")
        if not run.spec.get("suspend"):
            ending = await controllers.take_over(ref) if policy in ("Forbid", "Replace") else []
            for earlier in ending:
                for member in list(earlier.members):
                    await earlier.delete(member)
            if quotas.bounds(ref.namespace):
                replaced = len(ending) if policy == "Replace" else 0
                pruned = pruned_jobs(self._api, ref, spec, finishing=len(ending) - replaced)
                for _ in range(replaced + pruned):
                    quotas.free(ref.namespace, object_charge(kinds.JOB, {}))
            quotas.take_object(kinds.JOB, {"metadata": ref._asdict()})
        self._api.warnings += blind_spots.idle_job(ref, run.spec)
        previous = controllers.loaded(ref)
        job = CONTROLLERS[ref.kind](self._api, Situation(ref, run.spec))
        controllers.install(job, [previous] if previous else [])

    def _unused(self, ref: Ref) -> Ref:
        asked, name, number = ref, ref.name.rstrip("-."), self._last_numbers.get(ref, 0)
        while (ref := ref._replace(name=name + f"-{number}" * bool(number))) in self._applied or (
            self._controllers.stored(ref)
        ):
            number += 1
        self._last_numbers[asked] = number
        return ref


def _may_become(pod: Pod, manifest: Json) -> bool:
    """Whether applying a manifest over a running pod changes only what may change."""
    spec = without(manifest["spec"], _MUTABLE_IN_POD)
    for field in filter(spec.get, ("containers", "initContainers")):
        spec[field] = [
            without(each, frozenset(("image", "imagePullPolicy"))) for each in spec[field]
        ]
    return is_made_from(pod.manifest, {"spec": spec})
