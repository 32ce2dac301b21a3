"""State that Moorage itself owns: in memory, and in a file if it is given one."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence

from moorage.cluster.state import Cluster
from moorage.errors import NotStored
from moorage.kube.kinds import Kind, with_built_in
from moorage.kube.manifests import Parsed, Resource
from moorage.kube.pod import Pod
from moorage.stores.database import Database

log = logging.getLogger("moorage.state")

Loader = Callable[[list[Kind]], Iterable[Parsed]]


class Standalone:
    attached = False

    def __init__(
        self, cluster: Cluster, database: Database | None = None, load: Loader = lambda _: ()
    ) -> None:
        """`load` gives the objects of some kinds, from the file or from what seeded the state."""
        self._load, self._loaded = load, set[str]()
        self._cluster, self._database = cluster, database
        self._writing = asyncio.Lock()  # Memory changes in the order in which the file does.

    def unready(self) -> None:
        return None

    def is_failing(self) -> bool:
        return False

    async def run(self) -> None:
        """Nothing changes here but through requests."""

    def close(self) -> None:
        if self._database:
            self._database.close()

    async def follow(self, watches: Sequence[Kind]) -> None:
        if new := [kind for kind in with_built_in(watches) if kind.resource not in self._loaded]:
            async with self._writing:
                for parsed in self._load(new):
                    self._cluster.put(parsed)
                self._loaded.update(kind.resource for kind in new)

    async def fetch_pod(self, key: str) -> Pod | None:
        return self._cluster.pod(key)

    async def create_binding(self, pod: Pod, node: str, annotations: Mapping[str, str]) -> None:
        """The hold is the binding, once `confirm` has it."""

    async def confirm(self, placed: Sequence[Pod], objects: Sequence[Resource] = ()) -> None:
        async with self._writing:
            await self._write([*objects, *placed])
            for pod in placed:
                self._cluster.settle(pod)

    async def wake(self, pod: Pod) -> None:
        """No scheduler parks pods here."""

    async def put(self, parsed: Parsed) -> None:
        async with self._writing:
            await self._write([parsed])
            self._cluster.put(parsed)

    async def remove(self, kind: Kind, key: str) -> None:
        async with self._writing:
            await self._write([], [(kind, key)])
            self._cluster.remove(kind, key)

    async def _write(self, put: list[Parsed], delete: Sequence[tuple[Kind, str]] = ()) -> None:
        if self._database:
            try:
                await asyncio.to_thread(self._database.write, put, delete)
            except sqlite3.Error as error:
                log.error("cannot write %s: %s", self._database.path, error)
                raise NotStored(
                    f"the state file cannot be written ({error}); nothing changed"
                ) from None
