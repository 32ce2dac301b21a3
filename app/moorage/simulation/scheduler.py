"""A simulation's kube-scheduler: it places the pending pods, and preempts for them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from moorage.cluster.nodes import Nodes
from moorage.framework.cycle import Filtered
from moorage.framework.preemption import Preemption
from moorage.kube.node import Node
from moorage.kube.pod import Pod
from moorage.simulation.api_server import ApiServer
from moorage.simulation.budgets import refresh_statuses
from moorage.simulation.controllers.base import Loss
from moorage.simulation.controllers.manager import ControllerManager
from moorage.simulation.devices import idle_claim
from moorage.simulation.member import Member
from moorage.simulation.nodes import terminating
from moorage.simulation.placement import Progress, look_up_all

_NO_POD = 2**31


class Scheduler:
    """Works through the API server's queue, which starts with the pods that were pending."""

    def __init__(self, api: ApiServer, controllers: ControllerManager) -> None:
        self._api, self._controllers, self._queue = api, controllers, api.queue
        self._done = 0
        self._version = -1
        """The cluster's version when the first of the parked pods was last tried."""
        self._has_started = self._has_woken = False
        self.preempted: dict[str, None] = {}
        """The keys of the victims."""
        self._leaving: set[str] = set()
        """The keys under which victims keep their room while the rest of the queue is tried."""
        self._nominees: dict[Member, list[Pod]] = {}
        """The pods that have just preempted, each with its victims."""

    async def run(self, progress: Progress | None) -> bool:
        """Try the pods that are due, until one preempts. Return whether anything happened."""
        self._take_in_pending()
        queue, sandbox = self._queue, self._api.sandbox
        if queue.has_parked and self._version != sandbox.cluster.version:
            self._version = sandbox.cluster.version
            queue.retry_parked()
        if not queue:
            return self._let_victims_go()
        if len(queue) > 1:
            sandbox.writable()  # Others run in between, and must not change what these see.
        if self._api.profiles.has_lookups:
            await look_up_all(queue.arrived)
        queue.order()
        while member := queue.pop():
            await self._api.time_slice.yield_if_spent()
            has_preempted = await self._schedule(member)
            if progress:
                self._done += 1
                progress(self._done, self._done + len(queue))
            if has_preempted:  # The victims' replacements may outrank those that still wait.
                break
        return True

    async def _schedule(self, member: Member) -> bool:
        """Place or park a pod, and return whether others must first go for it."""
        sandbox = self._api.sandbox
        if member in self._nominees:
            with self._without(self._nominees.pop(member)):
                sandbox.place(member)
        else:
            filtered = sandbox.place(member).filtered
            while not member.node and (freed := idle_claim(member.pod, sandbox.cluster)):
                sandbox.writable().put(freed)
                filtered = sandbox.place(member).filtered
            if not member.node and (victims := await self._victims(member, filtered)):
                # It queues again, since a pod that outranks it does not respect its nomination.
                self._nominees[member] = [self._evict(each, member) for each in victims]
                self._queue.arrived.append(member)
                return True
        if member.node:
            self._queue.remove(member)
            self._api.stirred.add(member.pod.namespace)
            self._controllers.wake(member)
        else:
            if not self._queue.has_parked:
                self._version = sandbox.cluster.version
            self._queue.park(member)
        return False

    def _evict(self, victim: Pod, preemptor: Member) -> Pod:
        """A victim takes a while to end, so return the terminating pod that keeps its room."""
        if victim.key not in self._leaving:
            self._controllers.remove(self._api.member(victim), Loss.PREEMPTED, preemptor.pod.key)
            self.preempted[victim.key] = None
            victim = terminating(victim, f"{victim.name}%{len(self._leaving)}")
            self._leaving.add(victim.key)
            self._api.sandbox.writable().put_pod(victim)
        return victim

    @contextmanager
    def _without(self, victims: list[Pod]) -> Iterator[None]:
        for each in victims:
            self._api.sandbox.writable().remove_pod(each.key)
        yield
        for each in victims:
            self._api.sandbox.writable().put_pod(each)

    def _let_victims_go(self) -> bool:
        leaving, self._leaving = self._leaving, set()
        for key in sorted(leaving):
            self._api.sandbox.writable().remove_pod(key)
        return bool(leaving)

    async def _victims(self, member: Member, filtered: Filtered) -> list[Pod]:
        pod, profile, api = member.pod, member.profile, self._api
        hopeful = [each.at for each in filtered.rejections if each.resolvable]
        if not (hopeful and profile.post_filter) or pod.node_name:
            return []
        nodes, rows = Nodes(api.sandbox.cluster), np.concatenate(hopeful)
        rows = rows[
            nodes.column(_lowest_priority, _lowest_priority, pods=True)[rows] < pod.priority
        ]
        if not len(rows):
            return []
        names, cluster = sorted(nodes.names_at(rows)), api.sandbox.writable()
        await refresh_statuses(api, self._controllers)
        trial = Preemption(profile, cluster, pod, names)
        nomination = await trial.nominate(filtered.state)
        if trial.cut_short:
            api.warnings.append("preemption ran out of time before it had tried every node")
        if not nomination:
            return []
        if any(each.terminating and each.key not in self._leaving for each in nomination.victims):
            member.detail = "it waits for terminating pods to leave"
            return []
        return list(nomination.victims)

    def _take_in_pending(self) -> None:
        """A pod that was parked is tried only once something could have helped it."""
        if not self._has_started:
            self._has_started = True
            self._queue.arrived += self._pending(lambda pod: not pod.is_parked)
        if self._api.has_made_room and not self._has_woken:
            self._has_woken, self._version = True, -1
            for member in self._pending(lambda pod: pod.is_parked):
                if member.profile.lookups:
                    self._queue.arrived.append(member)
                else:
                    self._queue.park(member)

    def _pending(self, is_wanted: Callable[[Pod], bool]) -> list[Member]:
        pods = filter(is_wanted, self._api.sandbox.objects.pending.values())
        return self._api.claim_for_queue(pods)


def _lowest_priority(node: Node) -> int:
    return min((pod.priority for pod in node.pods), default=_NO_POD)
