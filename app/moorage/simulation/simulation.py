"""A cluster that can be changed and scheduled on without touching the real state."""

import asyncio
import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Self, TypeAlias

from moorage.cluster.holds import Hold
from moorage.cluster.state import Cluster
from moorage.framework.cycle import hold_for
from moorage.framework.external_data import LOOKUPS_AT_ONCE, look_up
from moorage.framework.pacing import TimeSlice
from moorage.framework.profile import Profiles
from moorage.kube.manifests import Resource
from moorage.sdk import Node, Pod
from moorage.simulation.admission import admit
from moorage.simulation.placement import Placement, in_queue_order, placement_for
from moorage.simulation.workloads import Template

Progress: TypeAlias = Callable[[int, int], None]
"""Told how many pods are done, and of how many."""


class Simulation:
    """A what-if: apply manifests, drain or add nodes, and schedule the pods that are pending.

    It reads the cluster that it was given, and forks it at the first change. So a question about
    one plain pod costs no fork.
    """

    def __init__(self, cluster: Cluster, profiles: Profiles, profile: str | None = None) -> None:
        """`profile` names the one to use for every pod, in place of each pod's own."""
        self.profiles, self.profile = profiles, profile
        self.pending: list[Placement] = []
        self.warnings: list[str] = []
        self._cluster, self._is_forked = cluster, False
        self._last_placed: Hold | None = None
        """It is put in the cluster only when something comes after it."""

    @property
    def cluster(self) -> Cluster:
        """The state as the simulation has left it so far. It is for reading."""
        return self._writable() if self._last_placed else self._cluster

    def fork(self) -> Self:
        """Return an independent copy. From here on neither sees the real state change."""
        cluster, twin = self._writable().fork(), copy.copy(self)
        twin._cluster, twin.warnings = cluster, self.warnings.copy()
        twin.pending = [replace(each) for each in self.pending]
        return twin

    async def apply(self, templates: Sequence[Template], objects: list[Resource]) -> None:
        """Admit workloads and other objects as the API server would. Their pods become pending."""
        batch = await admit(templates, objects, self.cluster)
        self.warnings += batch.warnings
        await self.add(chain(*batch.new_to(self.cluster)))
        self._make_pending(batch.pods)

    async def add(self, objects: Iterable[Node | Resource]) -> None:
        """Add or replace nodes and other objects, as they are."""
        time_slice = TimeSlice()
        for each in objects:
            self._writable().put(each)
            await time_slice.yield_if_spent()

    async def drain(self, names: Iterable[str]) -> None:
        """Remove nodes. Those of their pods that would be made again become pending."""
        asked, time_slice = {each.pod.key for each in self.pending}, TimeSlice()
        for name in names:
            cluster = self._writable()
            node = cluster.node(name)
            pods = sorted(node.pods, key=lambda pod: pod.key) if node else []
            for pod in pods:
                cluster.remove_pod(pod.key)
            cluster.remove_node(name)
            self._make_pending(p.on("") for p in pods if _is_made_again(p) and p.key not in asked)
            await time_slice.yield_if_spent()

    async def schedule(self, progress: Progress | None = None) -> list[Placement]:
        """Decide each pending pod in queue order, and return them in the order that they came."""
        placements, self.pending = self.pending, []
        if self.profiles.has_lookups:
            await look_up_all(placements)
        await self.place(in_queue_order(placements), progress)
        return placements

    async def place(self, queue: Sequence[Placement], progress: Progress | None = None) -> None:
        """Decide these pods one after another, each seeing the ones before it."""
        time_slice = TimeSlice()
        for done, each in enumerate(queue, 1):
            await time_slice.yield_if_spent()
            cluster = self._writable() if len(queue) > 1 else self.cluster
            filtered, _, node, *_ = each.decide(cluster)
            if node:
                each.hold = hold_for(each.profile, cluster, filtered.state, each.pod, node)
                self._last_placed = each.hold
            if progress:
                progress(done, len(queue))

    def _make_pending(self, pods: Iterable[Pod]) -> None:
        self.pending += (placement_for(pod, self.profiles, self.profile) for pod in pods)

    def _writable(self) -> Cluster:
        if not self._is_forked:
            self._cluster, self._is_forked = self._cluster.fork(), True
        if hold := self._last_placed:
            self._last_placed = None
            self._cluster.hold(hold)
            self._cluster.settle(hold)
        return self._cluster


async def look_up_all(placements: Iterable[Placement]) -> None:
    """Run the lookups of a batch's pods, a few pods at a time."""
    waiting = [each for each in placements if each.profile.lookups]
    for start in range(0, len(waiting), LOOKUPS_AT_ONCE):
        some = waiting[start : start + LOOKUPS_AT_ONCE]
        await asyncio.gather(*(look_up(each.profile.lookups, each.pod) for each in some))


def _is_made_again(pod: Pod) -> bool:
    is_daemon = (pod.controller or {}).get("kind") == "DaemonSet"
    return not (pod.terminating or is_daemon or "kubernetes.io/config.mirror" in pod.annotations)
