"""The extender verbs. Outside `decide` mode, only bind holds anything."""

import asyncio
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from moorage.api.request_info import Call
from moorage.errors import BindRefused, SchedulingError
from moorage.extender.candidates import Found, Offer, find
from moorage.extender.recent_pods import RecentPods
from moorage.framework.cycle import Filtered, annotations_for, choose, filter_nodes
from moorage.framework.external_data import look_up
from moorage.framework.history import BEST, Leaders, Record
from moorage.framework.preemption import Preemption
from moorage.framework.priorities import Prioritizer
from moorage.framework.profile import Profile
from moorage.sdk import Ints, Nodes, Pod
from moorage.service.service import Scheduler

NODE_WAIT = 1.0
"""Seconds for the watch to catch up with kube-scheduler's, when it offers a node that is new."""

_MOST_MISSING, _NODES_RECHECKED = 100_000, 50


class Victims(NamedTuple):
    uids: list[str]
    budget_violations: int


class Extender:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self.prioritizer = Prioritizer(scheduler.cluster, attached=scheduler.store.attached)
        self._recent = RecentPods()
        self._missing: set[str] = set()

    async def filter(self, call: Call, pod: Pod, offer: Offer) -> tuple[Found, Filtered]:
        scheduler = self._scheduler
        profile = call.select(scheduler.profiles, pod)
        mode = profile.settings.mode
        self._recent.remember(pod, profile.name)
        try:
            found = await self._prepare(profile, pod, offer)
            scheduler.binder.withdraw(pod.key)
            filtered = filter_nodes(profile, found.cluster, pod, found.rows)
            record = Record.of("extender", pod, profile, filtered)
            if mode != "advise":
                self._choose(profile, pod, filtered, record)
        except SchedulingError as error:
            record = replace(Record.of("extender", pod, profile), error=str(error))
            scheduler.history.add(record)
            if mode == "shadow":
                scheduler.shadow.note(record, "error")
            raise
        scheduler.history.add(record)
        profile.count_refusals(filtered.rejections)
        if record.feasible or mode == "shadow":
            scheduler.waker.forget(pod)
        elif scheduler.store.attached:
            scheduler.waker.park(pod, profile.name, filtered.nodes)
        return found, filtered

    async def prioritize(self, call: Call, pod: Pod, offer: Offer) -> tuple[Found, Ints]:
        """Return a score for each known node, from 0 for the worst to `maxScore` for the best."""
        profile = call.select(self._scheduler.profiles, pod)
        found = await self._prepare(profile, pod, offer)
        if not len(found.rows):
            return found, np.zeros(0, np.int64)
        record = self._scheduler.history.attempt(pod, profile, len(found.rows))
        try:
            scores, record.best = self.prioritizer.priorities(
                profile, found.cluster, pod, found.rows
            )
        except SchedulingError as error:
            record.error = str(error)
            raise
        return found, scores

    async def bind(self, call: Call, key: str, uid: str, node_name: str) -> None:
        scheduler = self._scheduler
        pod, judged_by = self._recent.recall(key) or (None, None)
        if not _has_uid(pod, uid):
            pod, judged_by = scheduler.cluster.pod(key), None
        if call.profile_asked is None and judged_by in scheduler.profiles:
            call.profile_asked = judged_by
        modes = {each.settings.mode == "shadow" for each in scheduler.profiles}
        if call.profile_asked is None and len(modes) > 1 and not _has_uid(pod, uid):
            pod = await self._fetch_pod(key, uid)  # Only the pod can say whether it is checked.
        if call.select(scheduler.profiles, pod).settings.mode == "shadow":
            await self._bind_in_shadow(pod, key, uid, node_name)
            return
        await self._find([node_name])
        if not (judged_by and pod):
            pod = await self._fetch_pod(key, uid)
        profile = call.select(scheduler.profiles, pod)
        record = scheduler.history.attempt(pod, profile, 1)
        try:
            await look_up(profile.lookups, pod)
            await scheduler.binder.bind(profile, pod, node_name)
        except SchedulingError as error:
            record.bind = (node_name[:253], str(error))
            raise
        record.bind = (node_name, None)

    async def preempt(
        self, call: Call, pod: Pod, proposed: dict[str, Victims]
    ) -> dict[str, Victims]:
        """Keep the nodes where the pod would pass, with any further victims that this takes."""
        profile = call.select(self._scheduler.profiles, pod)
        found = await self._prepare(profile, pod, list(proposed))
        preemption, kept = Preemption(profile, found.cluster, pod, proposed), {}
        for node in preemption.nodes:
            uids, reported = proposed[node.name]
            resident = {each.uid: each for each in node.pods}
            uids = [u for u in uids if u not in resident or resident[u].priority < pod.priority]
            chosen = [resident[uid] for uid in uids if uid in resident]
            added = await preemption.complete(node, chosen)
            # A node without victims would make kube-scheduler give up on all of them.
            if added is not None and (uids or added):
                # kube-scheduler may know of budgets or victims that Moorage does not.
                unseen = max(reported - len(preemption.violating(chosen)), 0)
                violations = unseen + len(preemption.violating(chosen + added))
                kept[node.name] = Victims(uids + [each.uid for each in added], violations)
        if (
            proposed
            and not kept
            and self._scheduler.store.attached
            and profile.settings.mode != "shadow"
        ):
            # Filter was not called, so nothing else would wake the pod.
            some = preemption.nodes[:_NODES_RECHECKED]
            victims = [p.key for n in some for p in n.pods if p.uid in proposed[n.name].uids]
            found = find([node.name for node in some], self._scheduler.cluster)
            self._scheduler.waker.park(pod, profile.name, Nodes(found.cluster, found.rows), victims)
        if profile.settings.mode == "shadow" and kept != proposed:
            record = self._scheduler.history.add(Record.of("extender", pod, profile))
            record.message = "kube-scheduler asked about a preemption."
            self._scheduler.shadow.note(record, "preemption")
        return kept

    def _choose(self, profile: Profile, pod: Pod, filtered: Filtered, record: Record) -> None:
        """Score as well: to pass only the best node, or in shadow to compare with later."""
        scheduler = self._scheduler
        _, scored, node, _, top = choose(profile, pod, filtered, BEST)
        if scored:
            record.best = Leaders.of(scored, top)
        if profile.settings.mode == "shadow":
            scheduler.shadow.expect(pod, record, filtered, scored)
        elif node:
            at = filtered.passing.nonzero()[0][top[0]]
            filtered.passing = np.arange(len(filtered.passing)) == at
            if scheduler.cluster.node(node.name):
                annotations = annotations_for(profile, filtered.state, pod, node)
                scheduler.binder.promise(pod.on(node.name, annotations))

    async def _bind_in_shadow(self, pod: Pod | None, key: str, uid: str, node_name: str) -> None:
        if not (pod and _has_uid(pod, uid)):  # A Binding needs only the name.
            namespace, name = key.split("/", 1)
            metadata = {"namespace": namespace, "name": name, "uid": uid}
            pod = Pod.parse({"metadata": metadata, "spec": {"containers": []}})
        await self._scheduler.binder.bind_unchecked(pod, node_name)
        self._scheduler.shadow.landed(key, node_name)

    async def _prepare(self, profile: Profile, pod: Pod, offer: Offer) -> Found:
        if profile.lookups:
            if isinstance(offer, Found):  # Rows may be renumbered while this waits.
                offer = [node.name for node in Nodes(offer.cluster, offer.rows)]
            await look_up(profile.lookups, pod)
        return await self._find(offer, patient=profile.settings.mode != "shadow")

    async def _fetch_pod(self, key: str, uid: str) -> Pod:
        pod = self._scheduler.cluster.pod(key)
        if not _has_uid(pod, uid):
            pod = await self._scheduler.store.fetch_pod(key)
        if not pod or not _has_uid(pod, uid):
            raise BindRefused("no pod of that name and UID is known; send it to filter first")
        return pod

    async def _find(self, offer: Offer, *, patient: bool = True) -> Found:
        self._scheduler.require_ready()
        cluster = self._scheduler.cluster
        found = find(offer, cluster)
        if (
            patient
            and self._scheduler.store.attached
            and not self._missing.issuperset(found.unknown)
        ):
            awaited, until = set(found.unknown) - self._missing, time.monotonic() + NODE_WAIT
            while awaited and time.monotonic() < until:
                await asyncio.sleep(0.01)
                awaited = {name for name in awaited if not cluster.node(name)}
            # Every pod queues behind this call, so wait only once for a node that never comes.
            self._missing = awaited | (
                self._missing if len(self._missing) < _MOST_MISSING else set()
            )
            found = find(offer, cluster)
        return found


def _has_uid(pod: Pod | None, uid: str) -> bool:
    return pod is not None and (not uid or pod.uid in (uid, ""))
