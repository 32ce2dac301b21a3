"""ReplicaSets and ReplicationControllers: so many pods of one template."""

import heapq
import time
from collections import Counter
from collections.abc import Iterable

from moorage.kube.names import label_integer
from moorage.simulation.api_server import ApiServer
from moorage.simulation.controllers.base import Controller, Loss, Situation
from moorage.simulation.member import Member
from moorage.simulation.template import Template
from moorage.simulation.workloads import replicas_of

_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_Standing = tuple[int, tuple[int, str, int]]


class Replicas:
    """Some of a controller's pods, kept at a count."""

    def __init__(
        self, controller: Controller, template: Template | None, members: Iterable[Member] = ()
    ) -> None:
        """Without a template, a lost pod's replacement is made like it."""
        self._controller, self.template = controller, template
        self.members = dict.fromkeys(members)
        self.count = len(self.members)
        self._standing: dict[Member, _Standing] = {}

    @property
    def available(self) -> int:
        """How many of the pods are ready."""
        return sum(member.is_ready for member in self.members)

    def discard(self, member: Member) -> None:
        """Forget a pod that is gone, if it was one of these."""
        if member in self.members:
            del self.members[member]
            self.template = self.template or Template.like(member.pod)

    async def sync(self) -> None:
        """Create or delete pods to reach the count."""
        controller = self._controller
        while self.template and len(self.members) < self.count:
            if not (member := await controller.create(self.template)):
                break
            self.members[member] = None
        if (surplus := len(self.members) - self.count) > 0:
            for member in self._least_wanted(surplus):
                del self.members[member]
                await controller.delete(member)

    def _least_wanted(self, how_many: int) -> list[Member]:
        """The pods that have come least far go first, then the crowded ones, then the newest."""
        if how_many == len(self.members):
            return list(self.members)
        related = self._controller.members if self._controller.thins_crowded_nodes else ()
        neighbours, now = Counter(member.node for member in related), time.time()
        for member in self.members.keys() - self._standing.keys():
            self._standing[member] = _standing(member, now)

        def worth(member: Member) -> tuple[object, ...]:
            cost, seniority = self._standing[member]
            crowd = neighbours.get(member.node, 0)
            return member.node is not None, member.is_ready, cost, -crowd, seniority

        return heapq.nsmallest(how_many, self.members, key=worth)


def _standing(member: Member, now: float) -> _Standing:
    """Ages within one power of two count as equal, and then the lower UID goes first."""
    pod = member.pod
    cost = label_integer(pod.annotations.get(_DELETION_COST, "")) or 0
    nanoseconds = int(max(now - pod.placed_at, 0) * 1e9) if pod.node_name else 0
    return cost, (nanoseconds.bit_length(), pod.uid, -member.arrival)


class ReplicaSet(Controller):
    """It makes new pods from its newest template, and never replaces those that run."""

    def __init__(self, api: ApiServer, situation: Situation) -> None:
        super().__init__(api, situation)
        self._replicas = Replicas(self, self.template_with({}), self.members)

    @property
    def wanted(self) -> int:
        """Its replicas."""
        return replicas_of(self.spec)

    async def sync(self) -> None:
        """Reach its replicas."""
        self._replicas.count = self.wanted
        await self._replicas.sync()

    def lose(self, member: Member, how: Loss, where: str) -> None:
        """Leave a gap for the next sync to fill."""
        super().lose(member, how, where)
        self._replicas.discard(member)
