"""State that Moorage itself owns, kept in memory and in a `Database`."""

import asyncio
from collections.abc import Mapping, Sequence

from moorage.cluster.holds import Hold
from moorage.cluster.state import Cluster
from moorage.framework.pacing import TimeSlice
from moorage.kube.kinds import Kind, with_built_in
from moorage.kube.manifests import Parsed, Resource
from moorage.kube.pod import Pod
from moorage.stores.interfaces import HEALTHY, Change, Database, Health


class Standalone:
    """The `Informer` and `BindTarget` of a service without Kubernetes."""

    lag = 0.0
    binds_on_send = False

    def __init__(self, cluster: Cluster, database: Database) -> None:
        self._cluster, self._database = cluster, database
        self._loaded: dict[str, Kind] = {}
        self._writing = asyncio.Lock()  # Memory changes in the order in which the database does.

    def health(self) -> Health:
        """Return that the state is fit: it is loaded before the first request."""
        return HEALTHY

    def lacking(self) -> Mapping[Kind, str]:
        """Return no kind: every built-in one is loaded."""
        return {}

    async def wait_for_first_lists(self) -> None:
        """Return at once, since nothing is listed."""

    async def succeeded_pods(self, namespace: str) -> list[Pod]:
        """Return none: a pod that has finished is deleted."""
        return []

    async def run(self) -> None:
        """Return at once, since nothing changes here but through requests."""

    async def close(self) -> None:
        """Close the database."""
        await self._database.close()

    async def follow(self, kinds: Sequence[Kind]) -> None:
        """Load the kinds that are new, and those of which other fields are now wanted."""
        if new := [kind for kind in with_built_in(kinds) if not self._has(kind)]:
            async with self._writing:
                for parsed in self._database.objects(new):
                    self._cluster.put(parsed)
                self._loaded |= {kind.resource: kind for kind in new}

    async def fetch_pod(self, key: str) -> Pod | None:
        """Return the pod from memory, which is the source."""
        return self._cluster.pod(key)

    async def send(self, hold: Hold) -> None:
        """Do nothing: the hold is the binding, once `commit` has stored it."""

    async def commit(self, holds: Sequence[Hold], objects: Sequence[Resource]) -> None:
        """Store the held pods, what they assume, and those of `objects` that are new."""
        cluster, time_slice = self._cluster, TimeSlice()
        async with self._writing:
            new = [each for each in objects if not cluster.stored(each.kind, each.key)]
            put: list[Parsed] = [*new]
            for hold in holds:
                if hold.objects:
                    put += cluster.assumed.of(hold.pod.key)
                put.append(hold.pod)
                if hold is not holds[-1]:
                    await time_slice.yield_if_spent()
            await self._database.write(Change(put))
            for each in new:
                cluster.put(each)
            for hold in holds:
                cluster.settle(hold)
                if hold is not holds[-1]:  # A held pod takes the same room as a settled one.
                    await time_slice.yield_if_spent()

    async def write(self, change: Change) -> None:
        """Store a change and then make it in memory, or raise NotStored and make none of it."""
        async with self._writing:
            await self._database.write(change)
            for parsed in change.put:
                self._cluster.put(parsed)
            for kind, key in change.delete:
                self._cluster.remove(kind, key)

    def _has(self, kind: Kind) -> bool:
        loaded = self._loaded.get(kind.resource)
        return loaded is not None and (loaded.whole or loaded == kind)
