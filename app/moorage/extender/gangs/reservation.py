"""Keeping freed room for the first gang in line, so that small pods cannot starve it."""

import math
import time

from moorage.binding.binder import Binder
from moorage.cluster.columns import Rows
from moorage.cluster.holds import Hold
from moorage.cluster.state import Cluster
from moorage.extender.gangs.gang import Gang
from moorage.framework.cycle import choose, filter_nodes
from moorage.framework.gangs.eviction import Victimhood
from moorage.framework.gangs.planner import Planner
from moorage.framework.profile import Profile
from moorage.sdk import Pod
from moorage.simulation.admission.classes import JUST_NOW
from moorage.simulation.nodes import belongs_to_its_node

RENEW_SECONDS = 5.0

_TAKING_ROOM = ("containers", "initContainers", "overhead", "resources", "priority")


class Reservation:
    """Placeholders on the nodes that a gang would get if the pods there ended. Nothing is evicted.

    They overfill those nodes, so that no other pod passes until the gang has its room.
    """

    def __init__(self, cluster: Cluster, binder: Binder) -> None:
        self._cluster, self._binder = cluster, binder
        self.gang: Gang | None = None
        self.holds: list[Hold] = []
        self._renewed_at = -math.inf
        self._hopeless: dict[str, float] = {}

    def lifted(self) -> Cluster:
        """Return a fork of the state without the placeholders."""
        fork = self._cluster.fork()
        for hold in self.holds:
            fork.release(hold)
        return fork

    async def renew(self, gang: Gang, moment: Cluster) -> bool:
        """Reserve for a gang, in `moment` too. Return False if waiting could not help it."""
        now = time.monotonic()
        self._hopeless = {key: at for key, at in self._hopeless.items() if now - at < RENEW_SECONDS}
        is_fresh = gang is self.gang and now - self._renewed_at < RENEW_SECONDS
        if not (is_fresh or gang.key in self._hopeless):
            await self._plan(gang, moment)
        for hold in self.holds if gang is self.gang else ():
            moment.hold(hold)
        return gang is self.gang

    def make_way(self, profile: Profile, pod: Pod, rows: Rows) -> bool:
        """Give up one node to a pod that outranks the gang. Return whether that lets it in."""
        if not self.holds or pod.priority <= max(hold.pod.priority for hold in self.holds):
            return False
        if node := choose(profile, pod, filter_nodes(profile, self.lifted(), pod, rows), 1).node:
            self.give_up({node.name})
        return node is not None

    def give_up(self, nodes: set[str]) -> None:
        """Release some nodes, for long enough that the pods which get them can be bound."""
        for hold in self.holds:
            if hold.pod.node_name in nodes:
                self._binder.forget(hold.pod.key)
                self._renewed_at = time.monotonic()
        self.holds = [hold for hold in self.holds if hold.pod.node_name not in nodes]

    def end(self) -> None:
        """Release everything."""
        self.give_up({hold.pod.node_name for hold in self.holds})
        self.gang = None

    async def _plan(self, gang: Gang, moment: Cluster) -> None:
        # A placeholder beside a held pod would make that pod's bind fail.
        busy = frozenset(pod.node_name for pod in map(moment.pod, moment.holds) if pod)
        pods, vetoes = gang.candidates(trusting=False), gang.vetoes()
        vetoes = {pod.key: busy | vetoes.get(pod.key, busy) for pod in pods}
        fellows = {pod.key for pod in gang.placed}
        passing = Victimhood(
            lambda pod: pod.key not in fellows and not belongs_to_its_node(pod),
            through_scheduler=False,
        )
        planner = Planner(gang.profile, moment, pods, gang.placed, vetoes)
        if plan := await planner.plan_evicting(gang.needed, passing):
            self.end()
            self.gang, self.holds = gang, [_placeholder(hold.pod) for hold in plan.holds]
            self._binder.assume(self.holds)
            self._renewed_at = time.monotonic()
        else:
            self._hopeless[gang.key] = time.monotonic()
            if gang is self.gang and not busy:
                self.end()


def _placeholder(member: Pod) -> Hold:
    """It takes the member's room. As it is terminating, no what-if counts on it or moves it."""
    metadata = {"name": f"{member.name}%reserved", "namespace": member.namespace}
    spec = {field: value for field, value in member.spec.items() if field in _TAKING_ROOM}
    pod = Pod({"metadata": metadata | {"deletionTimestamp": JUST_NOW}, "spec": spec})
    return Hold(pod.on(member.node_name))
