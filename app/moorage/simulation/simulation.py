"""A what-if: change a cluster as kubectl would, and let it settle."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from types import MappingProxyType

from moorage.cluster.state import Cluster
from moorage.documents.faults import Json
from moorage.framework.profile import Profiles
from moorage.kube.kinds import DEVICES, Kind, unserved
from moorage.kube.manifests import Resource
from moorage.kube.node import Node
from moorage.kube.node_health import by_its_conditions
from moorage.kube.pod import Pod
from moorage.kube.templates import is_made_from
from moorage.simulation import blind_spots, nodes
from moorage.simulation.api_server import ApiServer
from moorage.simulation.apply import Applier
from moorage.simulation.controllers.base import Controller, Loss
from moorage.simulation.controllers.manager import ControllerManager
from moorage.simulation.drain import Drain
from moorage.simulation.member import Member
from moorage.simulation.outcome import Outcome, outcome_of
from moorage.simulation.placement import Progress
from moorage.simulation.sandbox import Sandbox
from moorage.simulation.scheduler import Scheduler
from moorage.simulation.search.assignment import Assignment
from moorage.simulation.template import Ref
from moorage.simulation.workloads import Copies, Workload

_NOTHING: Mapping[Kind, str] = MappingProxyType({})


class Simulation:
    """An API server, controllers and a scheduler, which take turns on a fork of a cluster."""

    def __init__(
        self,
        cluster: Cluster,
        profiles: Profiles,
        profile: str | None = None,
        lacking: Mapping[Kind, str] = _NOTHING,
        assignment: Assignment | None = None,
    ) -> None:
        """`profile` names the one to use for every pod, in place of each pod's own.

        `lacking` has the kinds that could not be read into the cluster, each with the reason.
        An `assignment` proposes nodes, in place of the scorers.
        """
        self.api = ApiServer(Sandbox(cluster), profiles, profile, lacking)
        self._lacking = lacking
        self._controllers = ControllerManager(self.api)
        self._applier = Applier(self.api, self._controllers)
        self._scheduler = Scheduler(self.api, self._controllers, assignment)
        self._drain = Drain(self.api, self._controllers)
        self._cordoned: set[str] = set()

    @property
    def cluster(self) -> Cluster:
        """The state as the simulation has left it so far. It is for reading."""
        return self.api.sandbox.cluster

    @property
    def involved(self) -> Collection[Controller]:
        """The controllers of the workloads that the answer tells of."""
        return self._controllers.involved

    @property
    def leaving(self) -> set[str]:
        """The names of the nodes that are drained or have failed."""
        return self._cordoned | self.api.failed

    @property
    def preempted(self) -> Collection[str]:
        """The keys of the pods that were preempted."""
        return self._scheduler.preempted

    def waiting(self) -> list[Member]:
        """Return the pods that it has met and that have no node, whoever they belong to."""
        return [each for each in self.api.members if not each.node]

    def pods_of(self, ref: Ref) -> list[Pod]:
        """Return the up-to-date pods of a workload that the state has."""
        members = self._controllers.load(ref).up_to_date() if self._controllers.stored(ref) else ()
        return [each.pod for each in members]

    def report_pending(self) -> None:
        """Have the answer tell of the pods that were pending, unless another scheduler has them."""
        for pod in list(self.api.sandbox.writable().pending.values()):
            if not pod.terminating and self.api.schedules(pod):
                self._controllers.involve(self.api.member(pod))

    def ignore_pending(self) -> None:
        """Keep the pods that were pending from being scheduled."""
        self.api.claim_for_queue(self.api.sandbox.objects.pending.values())

    def again(
        self, profiles: Profiles, profile: str | None = None, assignment: Assignment | None = None
    ) -> "Simulation":
        """Return a new simulation that starts from the same moment as this one did."""
        self.api.sandbox.writable()
        return Simulation(self.api.sandbox.start, profiles, profile, self._lacking, assignment)

    async def apply(self, workloads: Sequence[Workload], objects: Sequence[Resource] = ()) -> None:
        """Create or change objects, and then pods and workloads."""
        if not (len(workloads) == 1 and workloads[0].is_pod):
            self.api.sandbox.writable()  # Others run meanwhile, and must not change what it sees.
        if objects:
            self.api.warnings += blind_spots.device_evictions(objects)
            for (kind, manifest), reason in await self.api.apply(objects):
                metadata = manifest["metadata"]
                self._applier.reject(
                    Ref(kind.name, metadata.get("namespace", ""), metadata["name"]), 0, reason
                )
        await self._applier.apply(workloads)

    async def first_pod(
        self, workload: Workload, copies: Copies, objects: Sequence[Resource]
    ) -> Member:
        """Admit one pod of a workload, or raise Refused. No controller runs."""
        api, name = self.api, copies.first_name
        api.warnings += (reason for _, reason in await api.apply(objects))
        api.admission.validate(workload, api.sandbox.objects)
        # What runs already is asked about as if it had left, so it has its share of the quota.
        key = f"{workload.ref.namespace}/{name or workload.ref.name}"
        api.quotas.is_enforced = not (api.has_pod(key) or self._controllers.stored(workload.ref))
        if workload.is_pod and _is_copy(workload.manifest, api.sandbox.objects.pod(key)):
            api.take_as_admitted(copies.template)
        return await api.create_pod(copies.template, name, faults=workload.pod_refusals)

    async def add_nodes(self, added: Sequence[Node]) -> None:
        """Add or replace nodes. They get their kubelet's labels, and their DaemonSets' pods."""
        await self.register(added)
        self.api.has_made_room = True
        await self._controllers.extend_to({node.name for node in added})

    async def register(self, added: Sequence[Node]) -> None:
        """Add or replace nodes as `add_nodes` does, but have no controller act on that."""
        api, cluster = self.api, self.api.sandbox.writable()
        for node in nodes.joining(added, cluster, api.warnings):
            await api.time_slice.yield_if_spent()
            cluster.put_node(by_its_conditions(node))
            self._cordoned.discard(node.name)

    async def cordon(self, names: Iterable[str]) -> None:
        """Keep new pods off these nodes."""
        cluster = self.api.sandbox.writable()
        for node in filter(None, map(cluster.node, names)):
            await self.api.time_slice.yield_if_spent()
            cluster.put_node(nodes.cordoned(node))
            self._cordoned.add(node.name)

    async def evict_from(self, names: Iterable[str]) -> None:
        """Have the pods that are now on these nodes evicted, as their budgets allow."""
        await self._drain.start(names)

    async def fail(self, names: Collection[str]) -> None:
        """Let nodes die. Their pods stay on them as terminating, and no budget applies."""
        api, cluster = self.api, self.api.sandbox.writable()
        api.failed.update(names)
        for node in filter(None, map(cluster.node, names)):
            cluster.put_node(nodes.unreachable(node))
            for pod in sorted(node.pods, key=lambda pod: pod.key):
                await api.time_slice.yield_if_spent()
                if not nodes.must_move(pod):
                    continue
                controller = self._controllers.involve(member := api.member(pod))
                if nodes.outlasts_its_node(pod):
                    continue
                await api.quotas.add_up(pod.namespace)
                self._controllers.remove(member, Loss.FAILED, node.name)
                # Under another name, so that its replacement can have this one.
                cluster.put_pod(remains := nodes.terminating(pod, f"{pod.name}%lost"))
                controller.terminating.append(pod if controller.keeps_names else remains)

    async def settle(self, progress: Progress | None = None) -> None:
        """Let the controllers, the drain and the scheduler act until none has more to do."""
        is_moving = True
        while is_moving:
            is_moving = await self._controllers.sync()
            if await self._drain.evict():
                is_moving = await self._controllers.sync()
            is_moving |= await self._scheduler.run(progress)
        self.api.queue.share_refusals()

    async def outcome(self) -> Outcome:
        """Return how the workloads that were applied, displaced or extended have fared."""
        involved = self._controllers.involved
        outcome = await outcome_of(involved, self.leaving)
        guessed = [each.ref for each in involved if each.ref in self._controllers.inferred]
        namespaces = dict.fromkeys(each.ref.namespace for each in involved)
        idle = [e.ref for e in involved if e.follows_nodes and e.is_applied and not e.wanted]
        failed = self.api.failed if any(each.is_displaced for each in involved) else ()
        warnings = (
            *self.warnings(namespaces),
            *blind_spots.idle_daemon_sets(idle),
            *blind_spots.stalled_evictions(self.api.sandbox.objects, failed),
            *blind_spots.guessed_owners(guessed, is_dump=not self.api.sandbox.start.is_attached),
            *blind_spots.preemptions(list(self.preempted)),
        )
        outcome.warnings = dict.fromkeys(warnings) | outcome.warnings
        return outcome

    def warnings(self, namespaces: Iterable[str]) -> list[str]:
        """Return what the person asking should know, if new pods go in these namespaces."""
        sandbox = self.api.sandbox
        lacking = {kind: why for kind, why in self._lacking.items() if self._misses(kind, why)}
        return [
            *self.api.warnings,
            *blind_spots.missing_kinds(sandbox.start, lacking),
            *(blind_spots.missing_claims(sandbox.start) if self.api.has_claim_users else ()),
            *blind_spots.unseen_admission(namespaces, sandbox.objects),
        ]

    def _misses(self, kind: Kind, why: str) -> bool:
        """Whether the answer may be wrong for the lack of a kind."""
        if kind not in DEVICES or self.api.has_claim_users:
            return True
        # The older versions of the API come with no extended resources that classes back.
        return self.api.has_device_users and why != unserved(kind)


def _is_copy(manifest: Json, stored: Pod | None) -> bool:
    """Whether a manifest is a stored pod's, as `kubectl get` gives it."""
    if not (stored and stored.uid and stored.uid == manifest["metadata"].get("uid")):
        return False
    return is_made_from(stored.manifest, manifest)
