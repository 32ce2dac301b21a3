"""DaemonSets: a pod for each node that they select and tolerate."""

from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice

from moorage.cluster.nodes import Nodes
from moorage.documents.faults import Json
from moorage.kube.names import LONGEST_LABEL
from moorage.kube.pod import Constraints, Pod
from moorage.kube.quantity import share_of
from moorage.kube.taints import repel
from moorage.simulation.api_server import FIRST_IN_LINE, ApiServer
from moorage.simulation.controllers.base import Controller, Loss, Situation
from moorage.simulation.member import Member
from moorage.simulation.template import Template, revision_hash

_HASH = "controller-revision-hash"
_TOLERATED = (
    *((condition, "NoExecute") for condition in ("not-ready", "unreachable")),
    *((f"{resource}-pressure", "NoSchedule") for resource in ("disk", "memory", "pid")),
    ("unschedulable", "NoSchedule"),
)


class DaemonSet(Controller):
    """It makes a pod for each node, and updates them as maxUnavailable or maxSurge allows."""

    can_scale = False
    follows_nodes = True

    def __init__(
        self, api: ApiServer, situation: Situation, only: Collection[str] | None = None
    ) -> None:
        """With `only`, its template is a guess: it keeps its pods, and adds to those nodes."""
        super().__init__(api, situation)
        self._only = only
        self._new: dict[str, Member] = {}
        self._old: dict[str, Member] = {}
        self._nodes: dict[str, None] = {}
        """Those that should have a pod."""
        self._unready: dict[str, None] = {}
        """Those where its next pod is missing, or was not ready when last seen."""
        self._down = 0
        """How many other nodes keep a pod that is not ready, and never will be."""
        self._must_look = True
        self._survey: tuple[set[str], set[str]] | None = None
        self._foreseen = 0
        for member in self.members:
            is_new = only is not None or self.is_up_to_date(member)
            (self._new if is_new else self._old)[node_of(member)] = member

    @property
    def wanted(self) -> int:
        """How many nodes it selects and tolerates, failed ones apart."""
        return len(self._nodes)

    def up_to_date(self) -> list[Member]:
        """Return the new pods of the nodes that should have one."""
        return [self._new[name] for name in self._nodes if name in self._new]

    def names_of_missing(self, how_many: int) -> Iterator[str]:
        """Yield a name for each node that has no up-to-date pod."""
        return (self._name(node) for node in self._nodes if node not in self._new)

    def holdup(self) -> str:
        """Say why old pods remain."""
        if not self._old:
            return ""
        if self._strategy.get("type") == "OnDelete":
            return "its strategy is OnDelete, so pods keep their old template until deleted"
        down = f", and {self._down} on unreachable nodes count as unavailable" * bool(self._down)
        return f"the rollout is stuck with {len(self._old)} old pod(s) left{down}"

    def lose(self, member: Member, how: Loss, where: str) -> None:
        """Leave a gap for the next sync to fill."""
        super().lose(member, how, where)
        node = member.node or ""
        for pods in (self._new, self._old):
            if pods.get(node) is member:
                del pods[node]
        if node in self._nodes:
            self._unready[node] = None

    def has_pod_for(self, nodes: Collection[str]) -> bool:
        """Whether one of these nodes should have a pod."""
        return not self._nodes.keys().isdisjoint(nodes)

    async def sync(self) -> None:
        """Give each node its pod, then take the next step of an update."""
        if self._must_look:
            await self.look_at_nodes()
        await self._fill()
        if self._old and self._strategy.get("type") != "OnDelete":
            await self._update()

    def revision_of(self, pod: Pod) -> str | None:
        """Return the stored template's fingerprint, if the pod's label says that it has it."""
        annotations = (self.stored and self.stored.metadata.get("annotations")) or {}
        newest = annotations.get("deprecated.daemonset.template.generation")
        if not (newest and (label := pod.labels.get("pod-template-generation"))):
            return None
        if label == newest:
            return self.stored_revision
        # After a rollback, a pod of an earlier generation may have the newest template.
        return None if self.likeness_of(pod).to_new else ""

    async def survey(self) -> tuple[set[str], set[str]]:
        """Return the nodes that should have a pod and those that may keep one, for the next look.

        It raises InvalidInput if that makes too many pods for one request.
        """
        template = self._template.manifest
        wishes = Constraints.parse(template["spec"], template["metadata"].get("labels") or {})
        nodes = Nodes(self.api.sandbox.writable())
        mask = nodes.matching(wishes.node_selector)
        if (required := wishes.node_affinity.required) is not None:
            mask &= nodes.matching_any(required)
        if name := template["spec"].get("nodeName"):
            mask &= nodes.named(name)
        should_run, may_stay = set(), set(self.api.failed)
        for node in nodes.where(mask):
            await self.api.time_slice.yield_if_spent()
            if not (node.taints and repel(node.taints, wishes.tolerations)):
                should_run.add(node.name)
                may_stay.add(node.name)
            elif not repel((t for t in node.taints if t.effect == "NoExecute"), wishes.tolerations):
                may_stay.add(node.name)
        if self._only is not None:
            should_run = should_run.intersection(self._only).union(self._new)
            may_stay = may_stay.union(self._new)
        more = max(len(should_run.difference(self._new, self.api.failed)) - self._foreseen, 0)
        self.api.foreseen.add(more, more * self._template.claim_count, more * self._template.size)
        self._foreseen, self._survey = self._foreseen + more, (should_run, may_stay)
        return self._survey

    async def look_at_nodes(self) -> None:
        """Work out which nodes should have a pod, and delete the pods of those that must not."""
        should_run, may_stay = self._survey or await self.survey()
        self._must_look, self._survey = False, None
        self._nodes = dict.fromkeys(sorted(should_run - self.api.failed))
        self._unready = self._nodes.copy()
        for pods in (self._new, self._old):
            for name in sorted(pods.keys() - may_stay):
                await self.delete(pods.pop(name))
        staying = (*self._new.values(), *self._old.values())
        down = {each.node for each in staying if each.node in self.api.failed or not each.is_ready}
        down.update(pod.node_name for pod in self.terminating if pod.is_unready)
        self._down = len(down.difference(self._nodes, (None, "")))
        self._old = {name: self._old[name] for name in self._nodes if name in self._old}

    async def _fill(self) -> None:
        for node in list(self._unready):
            if member := self._new.get(node):
                if member.is_ready:
                    del self._unready[node]
                    if node in self._old:
                        await self.delete(self._old.pop(node))
            elif node in self._old:
                del self._unready[node]
            else:
                await self._start_on(node)

    async def _update(self) -> None:
        rolling = self._strategy.get("rollingUpdate") or {}
        surge = share_of(self.wanted, rolling.get("maxSurge") or 0, round_up=True)
        given = rolling.get("maxUnavailable")
        most = surge or share_of(self.wanted, 1 if given is None else given, round_up=True) or 1
        for node in [node for node, each in self._old.items() if not each.is_ready]:
            if node not in self._new:
                await self._replace(node, surges=bool(surge))
        busy = len(self._unready) + self._down
        if surge:
            busy = sum(node in self._old for node in self._unready)
        untouched = (node for node in self._old if node not in self._new)
        for node in list(islice(untouched, max(most - busy, 0))):
            await self._replace(node, surges=bool(surge))

    async def _replace(self, node: str, *, surges: bool) -> None:
        if not surges:
            await self.delete(self._old.pop(node))
        self._unready[node] = None
        await self._start_on(node)

    async def _start_on(self, node: str) -> None:
        if member := await self.create(self._template, self._name(node), node):
            self._new[node] = member
            if node in self.api.added:  # Only pods that are waiting already can beat it there.
                member.arrival = FIRST_IN_LINE

    def _name(self, node: str) -> str:
        name = f"{self.ref.name}-{node}"
        key = f"{self.ref.namespace}/{name}"
        is_usable = len(name) <= LONGEST_LABEL and key not in self.api.reserved
        return name if is_usable and not self.api.has_pod(key) else self.free_name(self._template)

    @property
    def _strategy(self) -> Json:
        return self.spec.get("updateStrategy") or {}

    @cached_property
    def _template(self) -> Template:
        known = next((each.pod.labels.get(_HASH) for each in self._new.values()), None)
        template = self.template_with({_HASH: known or revision_hash(self.spec)})
        template.is_admitted = self._only is not None
        spec = template.manifest["spec"]
        tolerated = [
            *_TOLERATED,
            *[("network-unavailable", "NoSchedule")] * bool(spec.get("hostNetwork")),
        ]
        spec["tolerations"] = (spec.get("tolerations") or []) + [
            {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": effect}
            for key, effect in tolerated
        ]
        return template


def node_of(member: Member) -> str:
    """Return the node that a DaemonSet's pod is on, or is meant for."""
    return member.node or _target_of(member.pod)


def _target_of(pod: Pod) -> str:
    """Return the node that a pending pod of a DaemonSet is meant for."""
    terms = pod.constraints.node_affinity.required or ()
    return next((each.values[0] for term in terms for each in term.fields.requirements), "")
