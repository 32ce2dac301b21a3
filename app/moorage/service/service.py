"""The parts of a running Moorage, joined, and their lifetimes."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Self

from moorage.binding.binder import Binder
from moorage.cluster.state import Cluster
from moorage.documents.faults import Json
from moorage.errors import Conflict, NotReady
from moorage.extender.extender import Extender
from moorage.extender.gangs.coordinator import Coordinator
from moorage.extender.gangs.shepherd import Shepherd
from moorage.extender.waker import Waker
from moorage.framework.history import History
from moorage.framework.lifecycle import running_plugins
from moorage.framework.pacing import WAIT_SECONDS
from moorage.framework.profile import Profile, Profiles
from moorage.framework.watchdog import watchdog
from moorage.kube.pod import Pod
from moorage.placement.placer import explain_first, simulation_for, what_if
from moorage.placement.plans.plans import PLANS
from moorage.placement.plans.trials import Trials
from moorage.placement.spec import PlacementSpec
from moorage.placement.waiting.waiting import Waiting
from moorage.placement.writer import Writer
from moorage.service.flow_control import FlowControl, QuestionLimits
from moorage.simulation.placement import Progress
from moorage.simulation.simulation import Simulation
from moorage.stores.interfaces import BindTarget, Health, Informer
from moorage.stores.kubernetes.server_version import ServerVersion
from moorage.stores.standalone import Standalone


class Service:
    """What every route and command works with. Its background work runs inside `async with`."""

    def __init__(
        self,
        profiles: Profiles,
        cluster: Cluster,
        informer: Informer,
        target: BindTarget,
        wake: Callable[[Pod], Awaitable[None]] | None = None,
    ) -> None:
        """`wake` makes kube-scheduler try a parked pod again, where there is one to tell."""
        self.profiles, self.cluster, self.informer = profiles, cluster, informer
        cluster.count_by(profiles.features)
        self.server_version: ServerVersion | None = None
        """Set if the profiles are to follow the API server's version of Kubernetes."""
        self.history, self.binder = History(), Binder(cluster, target)
        self.waker = Waker(cluster, informer, wake, self._enforcing) if wake else None
        self.gangs = Coordinator(cluster, informer, self.binder, lambda: self.profiles)
        self._shepherd = Shepherd(self.gangs, informer, wake) if wake else None
        self.extender = Extender(
            cluster, informer, self.binder, self.history, self.waker, self.gangs
        )
        self.store: Standalone | None = None
        self.writer: Writer | None = None
        self._waiting: Waiting | None = None
        self.flow_control = FlowControl(QuestionLimits())
        self.last_called: dict[str, float] = {}
        self.reload_error: str | None = None
        self.reloads: Counter[str] = Counter()
        self._running: dict[Profiles, AsyncExitStack] = {}
        self._retiring: set[asyncio.Task[None]] = set()
        self._opened, self._is_open = AsyncExitStack(), True

    @classmethod
    def standalone(cls, profiles: Profiles, cluster: Cluster, store: Standalone) -> Self:
        """Return a service that owns its state, and so takes writes."""
        service = cls(profiles, cluster, store, store)
        service.store = store
        service.writer = Writer(cluster, store, service.binder, service.history)
        service._waiting = Waiting(cluster, store, service.writer, lambda: service.profiles)
        return service

    async def __aenter__(self) -> Self:
        """Start the plugins and the background work. Raise InvalidInput if a plugin fails."""
        async with AsyncExitStack() as opened:
            opened.push_async_callback(self.informer.close)
            opened.enter_context(watchdog())
            opened.push_async_callback(self._stop_plugins)
            await self._start(self.profiles)
            background = await opened.enter_async_context(asyncio.TaskGroup())
            loops = [self.informer.run, self.gangs.run]
            if self.waker is not None:  # Standalone, there is no watch for these to follow.
                loops += [self.binder.run, self.extender.shadow.run, self.waker.run]
            if self._shepherd:
                loops.append(self._shepherd.run)
            if self.writer and self._waiting:
                loops += [self.writer.expiry.run, self._waiting.run]
            for run in loops:
                opened.callback(background.create_task(run()).cancel)
            self._opened = opened.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        """Stop the background work, then the plugins, and close the store."""
        await self._opened.aclose()

    def health(self) -> Health:
        """Return whether the verbs can be answered."""
        return self.gangs.health()

    async def require_current(self) -> None:
        """Take in what other replicas have written, or raise NotReady."""
        await self.informer.catch_up()
        self.informer.health().require_ready()

    def end_long_requests(self) -> None:
        """End the watches and the waiting commits, which would hold up a shutdown."""
        if self.store and self._waiting:
            self.store.events.end_watches()
            self._waiting.stop()

    def require_writer(self, action: str) -> Writer:
        """Return the writer, or raise Conflict if Kubernetes owns the state."""
        if not self.writer:
            raise Conflict(
                f"cannot {action} while attached to a cluster: Kubernetes owns this state, and its "
                "scheduler would not see the change; make it through the Kubernetes API"
            )
        return self.writer

    async def simulation(self, spec: PlacementSpec) -> Simulation:
        """Return a simulation of the cluster that a request is about."""
        if spec.cluster is None:
            await self.informer.wait_for_first_lists()
            await self.informer.catch_up()
        simulation = await simulation_for(spec, self.profiles, self.cluster, self.informer)
        if spec.cluster is None and self.writer and len(self.writer.line):
            simulation.api.warnings.append("commits are waiting, and may get the room first")
        return simulation

    async def place(self, spec: PlacementSpec, progress: Progress | None = None) -> Json:
        """Answer a request to `/v1/placements`, and carry it out if it is a commit."""
        if spec.wait_seconds and self._waiting:
            return await self._waiting.commit(spec)
        with self.profiles.in_use:
            if spec.commit:
                return await self.require_writer("commit").commit(spec, self.profiles, progress)
            return await what_if(await self.simulation(spec), spec, progress)

    async def plan(self, name: str, spec: PlacementSpec, progress: Progress | None = None) -> Json:
        """Answer a request to `/v1/plans/{name}`."""
        with self.profiles.in_use:
            return await PLANS[name](Trials(await self.simulation(spec), spec, progress))

    async def explain(self, spec: PlacementSpec) -> Json:
        """Answer a request to `/v1/explain`."""
        with self.profiles.in_use:
            return await explain_first(await self.simulation(spec), spec)

    async def adopt(self, profiles: Profiles) -> None:
        """Swap the profiles in one step, once their plugins are ready. A failure keeps the old."""
        retired = profiles
        try:
            await self.informer.follow([*self.profiles.watches, *profiles.watches])
            await self._start(profiles)
            if waiting := next((r for r in profiles.refreshers if r.blocks_decisions), None):
                raise NotReady(f'plugin "{type(waiting.plugin).__name__}" has no data yet')
            retired, self.profiles = self.profiles, profiles
            self.cluster.count_by(profiles.features)
            self.cluster.forget_derived()
        finally:
            self._retiring.add(task := asyncio.create_task(self._retire(retired)))
            task.add_done_callback(self._retiring.discard)
            await self.informer.follow(self.profiles.watches)

    def inherit_parked_pods(self) -> None:
        """Watch over the pods that kube-scheduler keeps parked from before a restart."""
        if self.waker is not None:
            for pod in self.cluster.pods.values():
                if pod.is_parked and self._enforcing(name := self.profiles.select(None, pod).name):
                    self.waker.inherit(pod, name)

    def _enforcing(self, name: str) -> Profile | None:
        profile = self.profiles.select(name if name in self.profiles else None)
        return profile if self.extender.mode(profile).enforces else None

    async def _start(self, profiles: Profiles) -> None:
        running = self._running[profiles] = AsyncExitStack()
        await running.enter_async_context(running_plugins(profiles, self.cluster))

    async def _retire(self, profiles: Profiles) -> None:
        """Close plugins that were replaced, once their last request and hold have ended."""
        await asyncio.sleep(0)
        while self._is_open and (profiles.in_use.count or self.binder.has_holds_of(profiles)):
            await asyncio.sleep(0.1)
        if running := self._running.pop(profiles, None):
            await running.aclose()

    async def _stop_plugins(self) -> None:
        await self.binder.finish_cleaning_up(WAIT_SECONDS)
        self._is_open = False
        await asyncio.gather(*self._retiring, self._retire(self.profiles))
