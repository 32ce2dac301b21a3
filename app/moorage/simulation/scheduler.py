"""A simulation's kube-scheduler: it places the pending pods, and preempts for them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from moorage.cluster.nodes import Nodes
from moorage.cluster.state import Cluster
from moorage.framework.cycle import Filtered
from moorage.framework.gangs.harm import nominate_sparing_gangs
from moorage.framework.preemption import Preemption, lowest_priority
from moorage.kube.pod import Pod
from moorage.simulation.api_server import ApiServer
from moorage.simulation.budgets import refresh_statuses
from moorage.simulation.controllers.base import Loss
from moorage.simulation.controllers.manager import ControllerManager
from moorage.simulation.devices import idle_claim, unallocated_claim
from moorage.simulation.gangs import GangTurn, by_gang, gang_key
from moorage.simulation.member import Member
from moorage.simulation.nodes import terminating
from moorage.simulation.placement import Progress, look_up_all
from moorage.simulation.search.assignment import Assignment
from moorage.simulation.volumes import claim_waiting_for_consumer


class Scheduler:
    """Works through the API server's queue, which starts with the pods that were pending."""

    def __init__(
        self, api: ApiServer, controllers: ControllerManager, assignment: Assignment | None
    ) -> None:
        self._assignment = assignment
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
        self._gangs: dict[str, dict[Member, None]] = {}
        """The members of each gang that have been queued."""
        self._gangs_tried: dict[str, int] = {}
        """The cluster's version when each gang was last planned."""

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
        for key, members in by_gang(queue.arrived).items():
            self._gangs.setdefault(key, {}).update(dict.fromkeys(members))
            self._gangs_tried.pop(key, None)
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
        sandbox, has_preempted = self._api.sandbox, False
        if key := gang_key(member):
            has_preempted = not member.node and await self._schedule_gang(key, member)
        elif problem := node_name_problem(member.pod, sandbox.cluster):
            member.message = problem
        elif member in self._nominees:
            with self._without(self._nominees.pop(member)):
                sandbox.place(member)
        elif self._assignment and self._assignment.offer(member, sandbox):
            if not member.node:
                self._queue.arrived.append(member)
                return False
        else:
            filtered = sandbox.place(member, self._queue.replicas_due(member)).filtered
            while not member.node and (freed := idle_claim(member.pod, sandbox.cluster)):
                sandbox.writable().put(freed)
                filtered = sandbox.place(member).filtered
            if not member.node and (victims := await self._victims(member, filtered)):
                # It queues again, since a pod that outranks it does not respect its nomination.
                self._nominees[member] = [self._evict(each, member) for each in victims]
                self._queue.arrived.append(member)
                return True
        if member.node:
            self._note_placed(member)
        else:
            if not self._queue.has_parked:
                self._version = sandbox.cluster.version
            self._queue.park(member)
        return has_preempted

    def _note_placed(self, member: Member) -> None:
        self._queue.remove(member)
        if member.pod.claims and member.node:
            self._api.attachments.note(member.pod, member.node, self._api.sandbox.objects)
        self._api.stirred.add(member.pod.namespace)
        self._controllers.wake(member)

    async def _schedule_gang(self, key: str, first: Member) -> bool:
        """Place a gang's pending members together, and return whether others had to go."""
        api = self._api
        if self._gangs_tried.get(key) == api.sandbox.cluster.version:
            return False
        pending = await self._pending_members(key, first)
        turn = GangTurn(key, first.profile, pending, api.sandbox, api.warnings)
        if not (plan := await turn.plan()) and turn.could_preempt:
            await refresh_statuses(api, self._controllers)
            evicting = await turn.plan_preempting()
            plan = evicting if evicting and not self._any_stays(evicting.victims) else plan
        with self._without([self._evict(each, first) for each in plan.victims]):
            for member in await turn.place(plan):
                assert isinstance(member, Member)
                self._note_placed(member)
        self._gangs_tried[key] = api.sandbox.cluster.version
        return bool(plan.victims)

    async def _pending_members(self, key: str, first: Member) -> list[Member]:
        """Those that were parked before count too, though nothing has yet woken them."""
        cluster, queued = self._api.sandbox.writable(), self._gangs.setdefault(key, {})
        assert first.profile.grouping
        await first.profile.grouping.catch_up(cluster)
        parked = [pod for pod in first.profile.grouping.members(cluster, key) if not pod.node_name]
        await look_up_all(woken := self._api.claim_for_queue(parked))
        self._queue.arrived += woken
        queued |= dict.fromkeys(woken)
        return [each for each in queued if not (each.node or each.is_gone)]

    def _any_stays(self, victims: Iterable[Pod]) -> bool:
        """A pod that was terminating before the request is not seen to leave."""
        return any(each.terminating and each.key not in self._leaving for each in victims)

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
        rows = rows[nodes.column(lowest_priority, lowest_priority, pods=True)[rows] < pod.priority]
        if not len(rows):
            return []
        names, cluster = sorted(nodes.names_at(rows)), api.sandbox.writable()
        await refresh_statuses(api, self._controllers)
        trial = Preemption(profile, cluster, pod, names)
        nomination = await nominate_sparing_gangs(trial, profile, filtered.state)
        if trial.cut_short:
            api.warnings.append("preemption ran out of time before it had tried every node")
        if not nomination:
            return []
        if self._any_stays(nomination.victims):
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
                if member.profile.lookups or gang_key(member):
                    self._queue.arrived.append(member)
                else:
                    self._queue.park(member)

    def _pending(self, is_wanted: Callable[[Pod], bool]) -> list[Member]:
        pods = filter(is_wanted, self._api.sandbox.objects.pending.values())
        return self._api.claim_for_queue(pods)


def node_name_problem(pod: Pod, cluster: Cluster) -> str | None:
    """Say which claim of a pod with a nodeName gets its volume or devices only from a scheduler."""
    if not pod.node_name:
        return None
    if key := claim_waiting_for_consumer(pod, cluster):
        claim = f"its PersistentVolumeClaim {key}"
    elif entry := unallocated_claim(pod, cluster):
        claim = f'its resource claim "{entry}"'
    else:
        return None
    return f"it has a nodeName, so kube-scheduler never sees it, and {claim} stays pending"
