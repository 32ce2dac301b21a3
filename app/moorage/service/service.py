"""The profiles, the state and its store, joined: what every route and command works with."""

import asyncio
from collections import Counter

from moorage.binding.binder import Binder
from moorage.cluster.state import Cluster
from moorage.errors import Conflict, NotReady
from moorage.extender.shadow import Shadow
from moorage.extender.waker import Waker
from moorage.framework.external_data import refresh_due
from moorage.framework.history import History
from moorage.framework.profile import Profile, Profiles
from moorage.stores.interfaces import Store


class Scheduler:
    def __init__(self, profiles: Profiles, cluster: Cluster, store: Store) -> None:
        self.profiles, self.cluster, self.store = profiles, cluster, store
        self.history = History()
        self.last_called: dict[str, float] = {}
        self.reload_error: str | None = None
        self.reloads: Counter[str] = Counter()
        self.shadow = Shadow(cluster)
        self.binder = Binder(cluster, store)
        self.waker = Waker(cluster, store, self.profile_or_first)

    def profile_or_first(self, name: str) -> Profile:
        return self.profiles.select(name if name in self.profiles else None)

    def require_ready(self) -> None:
        if reason := self.store.unready():
            raise NotReady(f"Moorage is not ready: {reason}")

    def require_standalone(self, action: str) -> None:
        if self.store.attached:
            raise Conflict(
                f"cannot {action} while attached to a cluster: Kubernetes owns this state, and its "
                "scheduler would not see the change; make it through the Kubernetes API"
            )

    async def adopt(self, profiles: Profiles) -> None:
        """Swap the profiles in one step, once the state has all that they read. Holds stay."""
        try:
            await self.store.follow([*self.profiles.watches, *profiles.watches])
            await self.refresh(profiles)
            if waiting := next((f for f in profiles.feeds if f.blocks_decisions), None):
                raise NotReady(f'plugin "{type(waiting.plugin).__name__}" has no data yet')
            self.profiles = profiles
            self.cluster.forget_derived()
        finally:
            await self.store.follow(self.profiles.watches)

    def inherit_parked_pods(self) -> None:
        """kube-scheduler keeps a pod parked through a restart of Moorage, which forgets it."""
        for pod in self.cluster.pods.values() if self.store.attached else ():
            if (
                pod.is_parked
                and (profile := self.profiles.select(None, pod)).settings.mode != "shadow"
            ):
                self.waker.inherit(pod, profile.name)

    async def refresh(self, profiles: Profiles) -> None:
        """Give new plugins their first data, before they meet a pod."""
        await asyncio.gather(*refresh_due(profiles.feeds, self.cluster))

    async def _keep_refreshing(self) -> None:
        running: list[asyncio.Task[None]] = []
        try:
            while True:
                running = [task for task in running if not task.done()]
                running += refresh_due(self.profiles.feeds, self.cluster)
                await asyncio.sleep(0.1)
        finally:
            for task in running:
                task.cancel()

    async def run(self) -> None:
        """Do the background work until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.store.run())
            tasks.create_task(self._keep_refreshing())
            if self.store.attached:
                tasks.create_task(self.shadow.run())
                tasks.create_task(self.binder.run())
                tasks.create_task(self.waker.run())
