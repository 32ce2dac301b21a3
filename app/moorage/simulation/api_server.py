"""A simulation's API server: all that is created or deleted passes through here."""

from collections.abc import Collection, Iterable, Sequence
from itertools import count

from moorage.config.resolve import DEFAULT_NAME
from moorage.documents.faults import Fault, Json
from moorage.framework.pacing import TimeSlice
from moorage.framework.profile import Profile, Profiles
from moorage.kube import kinds
from moorage.kube.affinity import REQUIRED
from moorage.kube.apply import as_applied, last_applied, merged
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Resource
from moorage.kube.pod import Pod
from moorage.kube.resource_claims import may_use_devices
from moorage.kube.stored_workloads import StoredWorkload
from moorage.kube.validation import claim_omissions, object_update_refusals
from moorage.simulation.admission import Admission, Refused
from moorage.simulation.admission.charges import object_charge
from moorage.simulation.admission.classes import JUST_NOW
from moorage.simulation.admission.quota import Quotas
from moorage.simulation.attachments import Attachments
from moorage.simulation.devices import charge_with_claims, release_claims
from moorage.simulation.limits import MAX_PODS_MADE, Expansion
from moorage.simulation.member import Member
from moorage.simulation.placement import profile_for
from moorage.simulation.queue import SchedulingQueue
from moorage.simulation.sandbox import Sandbox
from moorage.simulation.template import WHOLE_CLAIM, Template
from moorage.simulation.volumes import VolumeController, storage_class_of

# Once one of these exists, applying it changes its metadata and these fields at most.
_MUTABLE_FIELDS: dict[str, tuple[str, ...]] = {
    kinds.PRIORITY_CLASS.resource: ("globalDefault",),
    kinds.STORAGE_CLASS.resource: (),
    kinds.CLAIM.resource: (),
    kinds.VOLUME.resource: (),
    kinds.RESOURCE_CLAIM.resource: (),
    kinds.CLAIM_TEMPLATE.resource: (),
}
_CLASS_FIELDS = {
    kinds.PRIORITY_CLASS.resource: "priorityClassName",
    kinds.RUNTIME_CLASS.resource: "runtimeClassName",
}
_FAR_FUTURE = 2**40
FIRST_IN_LINE = -1
"""An arrival before the other new pods', but after those of the pods that were pending."""
_COUNTED = (kinds.CLAIM.resource, kinds.SERVICE.resource, kinds.RESOURCE_CLAIM.resource)
_STORAGE = (kinds.VOLUME.resource, kinds.STORAGE_CLASS.resource)
_REPLICATING = ("ReplicaSet", "ReplicationController", "Job")


class ApiServer:
    """Admits objects into a sandbox, and keeps track of the pods that come and go."""

    def __init__(
        self, sandbox: Sandbox, profiles: Profiles, profile: str | None, lacking: Collection[Kind]
    ) -> None:
        self.sandbox, self.profiles, self._profile = sandbox, profiles, profile
        self.warnings: list[str] = []
        self.admission = Admission(sandbox.start, self.warnings, lacking)
        self.quotas = Quotas(sandbox)
        self.queue = SchedulingQueue()
        self.time_slice = TimeSlice()
        self.has_made_room = False
        """Whether something happened that could help a pod which was parked before."""
        self.has_device_users = False
        """Whether it has made a pod that may need devices."""
        self.has_claim_users = False
        """Whether one of those has `resourceClaims`, and not just extended resources."""
        self.loosened: set[str] = set()
        """The namespaces where admission may now take a pod that it refused."""
        self.new_classes: set[tuple[str, str]] = set()
        """The classes that have just been made, each as a pod's field and its value."""
        self.stirred: set[str] = set()
        """The namespaces whose disruption budgets have a stale status."""
        self.added: set[str] = set()
        """The names of the nodes that have joined."""
        self.attachments = Attachments(self.warnings, self.added)
        self.failed: set[str] = set()
        """The names of the nodes that have died."""
        self.reserved: set[str] = set()
        """The keys of the request's bare pods, which no controller may take."""
        self.stateful: set[str] = set()
        """The keys of the request's StatefulSets, whose pods' names are fixed."""
        self.foreseen = Expansion(MAX_PODS_MADE)
        """What controllers are about to make, so that too much is refused before any is made."""
        self._queued: set[str] = set()
        self._stored: dict[tuple[str, str], StoredWorkload | None] = {}
        self._volumes = VolumeController(sandbox, self.warnings)
        self._members: dict[str, Member] = {}
        self._admitted: dict[Template, Pod | Refused] = {}
        self._expansion, self._arrivals = Expansion(MAX_PODS_MADE), count()

    @property
    def members(self) -> Collection[Member]:
        """The pods that it has made or looked at, and that still exist."""
        return self._members.values()

    def profile_of(self, pod: Pod) -> Profile:
        """Return the profile that would judge a new pod."""
        return profile_for(pod, self.profiles, self._profile)[0]

    def member(self, pod: Pod) -> Member:
        """Return the member for a pod of the cluster."""
        if not (member := self._members.get(pod.key)):
            profile = self.profiles.select(self._profile, None if pod.node_name else pod)
            member = self._members[pod.key] = Member(pod, profile, pod.node_name or None)
            if pod.owner and pod.owner.kind in _REPLICATING and not pod.claims:
                member.shape = pod.namespace, pod.owner
        return member

    def has_pod(self, key: str) -> bool:
        """Whether a pod of this `namespace/name` exists."""
        return key in self._members or self.sandbox.objects.pod(key) is not None

    def stored(self, kind: Kind, key: str) -> StoredWorkload | None:
        """Return a workload as it was before the request."""
        if (kind.name, key) not in self._stored:
            kept = self.sandbox.start.get(kind, key)
            self._stored[kind.name, key] = StoredWorkload.of(kept, self.warnings.append)
        return self._stored[kind.name, key]

    def schedules(self, pod: Pod) -> bool:
        """Whether a pending pod's scheduler is one that is simulated."""
        name = pod.spec.get("schedulerName") or DEFAULT_NAME
        return name == DEFAULT_NAME or name in self.profiles

    def claim_for_queue(self, pods: Iterable[Pod]) -> list[Member]:
        """Return those of the state's pending pods that have yet to be queued, oldest first."""
        members = []
        for pod in pods:
            if pod.key in self._queued or pod.terminating:
                continue
            self._queued.add(pod.key)
            member = self.member(pod)
            if self.schedules(pod):
                # Before all that a simulation makes, whatever the date.
                member.arrival = int(pod.created) - _FAR_FUTURE
                members.append(member)
            else:
                name = pod.spec["schedulerName"]
                member.message = f'it waits for the scheduler "{name}", which is not simulated'
        return sorted(members, key=lambda member: (member.arrival, member.pod.key))

    async def create_pod(
        self,
        template: Template,
        name: str | None = None,
        node: str | None = None,
        faults: list[Fault] | None = None,
    ) -> Member:
        """Make a pending pod and its claims, or raise Refused. With a `node`, it must go there."""
        await self.time_slice.yield_if_spent()
        await self.quotas.add_up(template.namespace)
        pod, claims = template.pod_from(self._admit(template, faults), name)
        self._expansion.add(1, len(claims), template.size if name else 0)
        for claim in claims:
            if not self.sandbox.objects.get(kinds.CLAIM, kinds.CLAIM.key(claim)):
                await self.time_slice.yield_if_spent()
                self._create(Resource(WHOLE_CLAIM, WHOLE_CLAIM.parse(claim)))
        if may_use_devices(pod):
            self.has_device_users = True
            self.has_claim_users |= bool(pod.spec.get("resourceClaims"))
            charge_with_claims(pod, template, self.sandbox.objects, self.quotas)
        else:
            self.quotas.take_pod(pod, template)
        pod = _pinned(pod, node) if node else pod
        profile, warnings = profile_for(pod, self.profiles, self._profile)
        member = self._members[pod.key] = Member(pod, profile, warnings=warnings)
        member.template, member.arrival = template, next(self._arrivals)
        if not (node or claims or template.stateful_claims is not None):
            member.shape = template
        self.queue.arrived.append(member)
        return member

    def take_as_admitted(self, template: Template) -> None:
        """Spare the manifest of a pod that exists the rules which came after it."""
        self._admitted[template] = Pod(template.manifest)

    def delete_pod(self, member: Member) -> None:
        """Remove a pod at once, with its ephemeral claims."""
        cluster, key, namespace = self.sandbox.writable(), member.pod.key, member.pod.namespace
        self.quotas.free(namespace, member.pod, member.template)
        has_ended = member.node not in self.failed  # No kubelet there will confirm its end.
        if not has_ended:
            self.quotas.keep_object_of(member.pod, member.template)
        if (stored := cluster.pod(key)) and stored.claims:
            self._volumes.keep_choices_of(stored)
        if may_use_devices(member.pod):
            release_claims(stored or member.pod, cluster, self.quotas, has_ended=has_ended)
        for claim in member.pod.claims:
            if claim.ephemeral and (found := cluster.get(kinds.CLAIM, claim.key)):
                if has_ended:
                    self.quotas.free(namespace, object_charge(kinds.CLAIM, found))
                cluster.remove(kinds.CLAIM, claim.key)
        cluster.remove_pod(key)
        del self._members[key]
        member.is_gone = True
        self.queue.remove(member)
        self.has_made_room |= member.node is not None
        self.stirred.add(namespace)
        if self.quotas.bounds(namespace):
            self.loosened.add(namespace)

    async def apply(self, objects: Sequence[Resource]) -> list[tuple[Resource, str]]:
        """Create or change objects that make no pods. Return those refused, with the reasons."""
        refusals = []
        self._admitted.clear()
        # What a claim is admitted under, or bound to, comes first whatever the file's order.
        for each in sorted(objects, key=_turn):
            await self.time_slice.yield_if_spent()
            try:
                self._apply(each)
            except Refused as refused:
                refusals.append((each, str(refused)))
        if any(each.kind.resource in _STORAGE for each in objects):
            self._volumes.volumes_changed()
            for claim in sorted(self.sandbox.objects.all(kinds.CLAIM), key=kinds.CLAIM.key):
                await self.time_slice.yield_if_spent()
                self._bind_waiting(claim)
        return refusals

    def _apply(self, applied: Resource) -> None:
        cluster, (kind, manifest) = self.sandbox.writable(), applied
        if kind.resource == kinds.RESOURCE_QUOTA.resource:
            manifest = as_applied(manifest)
        if live := cluster.get(kind, applied.key):
            if faults := "; ".join(map(str, object_update_refusals(live, manifest))):
                raise Refused(f'{kind.name} "{manifest["metadata"]["name"]}" is invalid: {faults}')
            if kind.resource == kinds.RESOURCE_QUOTA.resource:
                manifest = self._merged_quota(live, manifest)
            elif kind.resource == kinds.SERVICE.resource:
                self.quotas.take_growth(kind, live, manifest)
            cluster.put(Resource(kind, _updated(kind, live, manifest)))
        else:
            if kind.resource == kinds.CLAIM.resource:
                name = manifest["metadata"]["name"]
                self.admission.warn_of(kind.name, name, claim_omissions(manifest))
            self._create(Resource(kind, manifest))
            if field := _CLASS_FIELDS.get(kind.resource):
                self.new_classes.add((field, applied.key))
        self.has_made_room = True
        if kind.resource in (kinds.RESOURCE_QUOTA.resource, kinds.LIMIT_RANGE.resource):
            self.loosened.add(manifest["metadata"]["namespace"])
        elif kind.resource == kinds.DISRUPTION_BUDGET.resource:
            self.stirred.add(manifest["metadata"]["namespace"])

    def _merged_quota(self, live: Json, applied: Json) -> Json:
        sent, before = applied.get("spec") or {}, last_applied(live["metadata"])
        spec = merged(live.get("spec") or {}, sent, before)
        if kept := sorted((spec.get("hard") or {}).keys() - (sent.get("hard") or {}).keys()):
            self.warnings.append(
                f"the ResourceQuota {kinds.RESOURCE_QUOTA.key(live)} keeps its limit on "
                f"{', '.join(kept)}, since kubectl apply did not set that; use kubectl replace"
            )
        return applied | {"spec": spec}

    def _create(self, new: Resource) -> None:
        cluster, (kind, manifest) = self.sandbox.writable(), new
        manifest = manifest | {"metadata": manifest["metadata"] | {"creationTimestamp": JUST_NOW}}
        is_claim = kind.resource == kinds.CLAIM.resource
        if kind.resource in (kinds.RESOURCE_CLAIM.resource, kinds.CLAIM_TEMPLATE.resource):
            manifest = self.admission.resource_claim(kind, manifest, cluster)
        if kind.resource in _COUNTED:
            self.admission.require_namespace(manifest["metadata"]["namespace"], cluster)
            manifest = self.admission.claim(manifest, cluster) if is_claim else manifest
            self.quotas.take_object(kind, manifest)
        cluster.put(Resource(kind, manifest))
        if is_claim:
            self._volumes.bind(manifest, is_new=True)

    def _bind_waiting(self, claim: Json) -> None:
        """A claim with no class gets the default one as soon as there is one."""
        had_class = storage_class_of(claim, self.sandbox.start)
        if claim["spec"].get("storageClassName") is None and not claim["spec"].get("volumeName"):
            claim = self.admission.with_default_class(claim, self.sandbox.objects)
            self.sandbox.writable().put(Resource(kinds.CLAIM, claim))
        self._volumes.bind(claim, is_new=not had_class)

    def _admit(self, template: Template, faults: list[Fault] | None) -> Pod:
        if (admitted := self._admitted.get(template)) is None:
            try:
                admitted = self.admission.pod(template, self.sandbox.objects, faults)
            except Refused as refused:
                admitted = refused
            self._admitted[template] = admitted
        if isinstance(admitted, Refused):
            raise Refused(str(admitted))
        return admitted


def _turn(applied: Resource) -> tuple[bool, bool]:
    return applied.kind.resource in _COUNTED, applied.kind.namespaced


def _updated(kind: Kind, live: Json, applied: Json) -> Json:
    metadata = applied["metadata"] | live["metadata"]
    for field in ("labels", "annotations"):
        metadata[field] = (live["metadata"].get(field) or {}) | (
            applied["metadata"].get(field) or {}
        )
    if (mutable := _MUTABLE_FIELDS.get(kind.resource)) is not None:
        changed = live | {field: applied.get(field) for field in mutable}
    else:
        changed = applied | {"status": live.get("status")}
    return changed | {"metadata": metadata}


def _pinned(pod: Pod, node: str) -> Pod:
    """A DaemonSet's pod goes through the scheduler, with an affinity for its one node."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    affinity = pod.spec.get("affinity") or {}
    to_nodes = (affinity.get("nodeAffinity") or {}) | {REQUIRED: {"nodeSelectorTerms": [term]}}
    spec = pod.spec | {"affinity": affinity | {"nodeAffinity": to_nodes}}
    return Pod(pod.manifest | {"spec": spec})
