"""Finds or makes the controller of each workload that a request touches, and runs them."""

from collections.abc import Collection, Iterable

from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.compact import without
from moorage.kube.pod import Pod
from moorage.kube.selectors import Selector
from moorage.kube.stored_workloads import StoredWorkload
from moorage.simulation.api_server import ApiServer
from moorage.simulation.controllers.base import Controller, Loss, Situation
from moorage.simulation.controllers.daemon_set import DaemonSet
from moorage.simulation.controllers.deployment import Deployment
from moorage.simulation.controllers.job import Job
from moorage.simulation.controllers.owners import KINDS, Owners
from moorage.simulation.controllers.replica_set import ReplicaSet
from moorage.simulation.controllers.stateful_set import StatefulSet
from moorage.simulation.controllers.unmanaged import BarePod, Inferred
from moorage.simulation.member import Member
from moorage.simulation.template import Ref, Template, selector_of

CONTROLLERS: dict[str, type[Controller]] = {
    "Deployment": Deployment,
    "ReplicaSet": ReplicaSet,
    "ReplicationController": ReplicaSet,
    "StatefulSet": StatefulSet,
    "DaemonSet": DaemonSet,
    "Job": Job,
    "CronJob": Job,
}


class ControllerManager:
    """A workload gets its controller when it is first needed. The others are taken as settled."""

    def __init__(self, api: ApiServer) -> None:
        self._api, self.owners = api, Owners(api)
        self.involved: dict[Controller, None] = {}
        """Those that the answer must tell of, in the order that they came."""
        self.inferred: dict[Ref, None] = {}
        """The owners that the state lacks, and that had to be guessed at from their pods."""
        self._by_ref: dict[Ref, Controller] = {}
        self._installed: dict[Ref, list[Controller]] = {}
        """What the request has applied, by highest owner. Some may have been dismissed since."""
        self._taken_over: set[Ref] = set()
        self._due: dict[Controller, None] = {}
        self._refused: dict[str, dict[Controller, None]] = {}
        self._searched: set[str] = set()

    def of(self, member: Member) -> Controller:
        """Return the controller of a pod."""
        if not member.controller:
            controller = self.load(self.owners.controller_of(member.pod), member.pod)
            if not member.controller:  # Its owner's selector no longer matches it.
                ref = Ref("Pod", member.pod.namespace, member.pod.name)
                controller = BarePod(self._api, Situation(ref, {}, members=[member]))
            return controller
        return member.controller

    def wake(self, member: Member) -> None:
        """Let a pod's controller act on its having got a node."""
        if member.node in self._api.added:
            self._involve(self.of(member))
        if member.controller or member.pod.owner:
            self._due[self.of(member)] = None

    def involve(self, member: Member) -> Controller:
        """Give a row in the answer to the workload of a pod that is to leave its node."""
        self._involve(controller := self.of(member))
        controller.is_displaced = True
        return controller

    def remove(self, member: Member, how: Loss, where: str) -> None:
        """Delete a running pod against its controller's will."""
        controller = self.involve(member)
        self._api.delete_pod(member)
        controller.lose(member, how, where)
        self._due[controller] = None

    def install(self, controller: Controller, replacing: Iterable[Controller] = ()) -> None:
        """Run the controller of a workload that the request applies."""
        for each in replacing:
            self.dismiss(each)
        controller.is_applied = True
        self._by_ref[controller.ref] = controller
        self._installed.setdefault(controller.top, []).append(controller)
        self._involve(controller)

    def report(self, controller: Controller) -> None:
        """Give a row to an object that has no effect, and leave its workload as it is."""
        controller.is_applied = True
        self.involved[controller] = None

    def dismiss(self, controller: Controller) -> None:
        """Stop a controller whose pods another has taken over."""
        for each in (self.involved, self._due, self._refused.get(controller.ref.namespace, {})):
            each.pop(controller, None)
        self._by_ref.pop(controller.ref, None)

    async def take_over(self, top: Ref) -> list[Controller]:
        """Stop and return the controllers under an owner, whose pods the caller sees to."""
        found = [each for each in self._installed.pop(top, ()) if each in self.involved]
        if top not in self._taken_over:
            self._taken_over.add(top)
            for ref in (await self.owners.by_top(top.namespace)).get(top, ()):
                await self._api.time_slice.yield_if_spent()
                found.append(self.load(ref, self.owners.in_namespace(top.namespace)[ref][0]))
        for each in found:
            self.dismiss(each)
            self.inferred.pop(each.ref, None)
        return list(dict.fromkeys(found))

    def loaded(self, ref: Ref) -> Controller | None:
        """Return a workload's controller, if it has been needed yet."""
        return self._by_ref.get(ref)

    def load(self, ref: Ref, pod: Pod | None = None) -> Controller:
        """Return the controller of a workload in the state, of which `pod` is one."""
        if not (controller := self._by_ref.get(ref)):
            controller = self._by_ref[ref] = self._from_state(ref, pod)
            first = next((each.pod for each in controller.members), pod)
            controller.top = self.owners.top_of(ref, first)
        return controller

    def situation(self, ref: Ref, spec: Json, selector: Selector | None) -> Situation:
        """Return what a workload's next controller starts from."""
        situation = Situation(ref, spec, self.stored(ref))
        if previous := self._by_ref.get(ref):
            situation.members, situation.terminating = list(previous.members), previous.terminating
            situation.is_fresh = False
            return situation
        for pod in self.owners.pods_of(ref, selector):
            if pod.terminating:
                situation.terminating.append(pod)
            elif self._api.has_pod(pod.key) and not (member := self._api.member(pod)).controller:
                situation.members.append(member)
        return situation

    def stored(self, ref: Ref) -> StoredWorkload | None:
        """Return a workload as the state has it."""
        kind = None if ref.is_custom else KINDS.get(ref.kind)
        return self._api.stored(kind, ref.key) if kind else None

    async def extend_to(self, nodes: Collection[str]) -> None:
        """Let every DaemonSet see these new nodes."""
        start = self._api.sandbox.start
        self._api.added.update(nodes)
        found: dict[Ref, Pod | None] = dict.fromkeys(
            _refs(kinds.DAEMON_SET, start.all(kinds.DAEMON_SET))
        )
        for pod in start.pods.values():
            if pod.owner and pod.owner.kind == "DaemonSet" and pod.owner.name:
                found[self.owners.controller_of(pod)] = pod
        found |= dict.fromkeys(ref for ref, each in self._by_ref.items() if each.follows_nodes)
        for ref in sorted(found):
            await self._api.time_slice.yield_if_spent()
            if isinstance(controller := self.load(ref, found[ref]), DaemonSet):
                await controller.survey()
                await controller.look_at_nodes()
                if controller.has_pod_for(nodes):
                    self._involve(controller)

    async def sync(self) -> bool:
        """Run the controllers that have something new to act on, and return whether any had."""
        has_run = False
        if self._api.new_classes:
            await self._wake_users_of_new_classes()
        while await self._wake_refused() or self._due:
            due, self._due, has_run = self._due, {}, True
            for controller in due:
                await self._api.time_slice.yield_if_spent()
                controller.refusal = ""
                await controller.sync()
                if controller.refusal and not isinstance(controller, BarePod):
                    self._refused.setdefault(controller.ref.namespace, {})[controller] = None
        return has_run

    def _involve(self, controller: Controller) -> None:
        if controller not in self.involved:
            self.involved[controller] = self._due[controller] = None
            if not controller.follows_nodes:
                self._api.foreseen.add(max(controller.wanted - len(controller.members), 0))
            waiting = (each.pod for each in controller.members if not (each.node or each.template))
            self._api.queue.arrived += self._api.claim_for_queue(waiting)

    async def _wake_refused(self) -> bool:
        """Where admission has eased, the workloads that were short of pods try again."""
        api = self._api
        namespaces, api.loosened = sorted(api.loosened), set()
        for namespace in namespaces:
            await api.time_slice.yield_if_spent()
            self._due |= self._refused.pop(namespace, {})
            if namespace not in self._searched:
                self._searched.add(namespace)
                for ref in self._stored_in(namespace):
                    await api.time_slice.yield_if_spent()
                    if self.stored(ref):
                        self._due[self.load(ref)] = None
        return bool(self._due)

    async def _wake_users_of_new_classes(self) -> None:
        classes, self._api.new_classes = self._api.new_classes, set()
        for ref in self._stored_in(None):
            await self._api.time_slice.yield_if_spent()
            spec = stored.spec["template"]["spec"] if (stored := self.stored(ref)) else {}
            if any(spec.get(field) == name for field, name in classes):
                self._due[self.load(ref)] = None

    def _stored_in(self, namespace: str | None) -> list[Ref]:
        refs, start = [], self._api.sandbox.start
        for kind in kinds.CONTROLLERS:
            objects = start.find(kind, _namespace_of, namespace) if namespace else start.all(kind)
            if kind is kinds.REPLICA_SET:
                objects = [each for each in objects if not each["metadata"].get("ownerReferences")]
            refs += sorted(_refs(kind, objects))
        # Whoever took over an owner makes its pods, which its Jobs must not make again.
        return [ref for ref in refs if self.owners.top_of(ref, None) not in self._taken_over]

    def _from_state(self, ref: Ref, pod: Pod | None) -> Controller:
        api = self._api
        if stored := self.stored(ref):
            situation = self.situation(ref, stored.spec, selector_of(ref.kind, stored.spec))
            return CONTROLLERS[ref.kind](api, situation)
        if ref.kind == "Pod" and not ref.is_custom:
            alone = Situation(ref, {}, members=[api.member(pod)] if pod else [])
            if not (pod and pod.spec_hash):
                return BarePod(api, alone)
            api.warnings.append(
                "pods that were committed to Moorage are placed again in this answer, "
                "but nothing moves them unless their caller commits them anew"
            )
            return Inferred(api, alone)
        situation = self.situation(ref, {}, None)
        self.inferred[ref] = None
        if ref.kind == "DaemonSet" and not ref.is_custom and situation.members:
            situation.spec = {"template": _daemon_template(situation.members[0].pod)}
            return DaemonSet(api, situation, self._api.added)
        return Inferred(api, situation)


def _daemon_template(pod: Pod) -> Json:
    """Each pod of a DaemonSet has lost the template's node affinity to one for its own node."""
    manifest = Template.like(pod).manifest
    affinity = without(manifest["spec"].get("affinity") or {}, frozenset(["nodeAffinity"]))
    return manifest | {"spec": manifest["spec"] | {"affinity": affinity}}


def _refs(kind: kinds.Kind, objects: Iterable[Json]) -> list[Ref]:
    living = (each["metadata"] for each in objects)
    return [
        Ref(kind.name, each["namespace"], each["name"])
        for each in living
        if not each.get("deletionTimestamp")
    ]


def _namespace_of(manifest: Json) -> object:
    return manifest["metadata"]["namespace"]
