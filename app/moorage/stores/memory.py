"""The `Database` of a service without a state file."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Parsed, Resource
from moorage.stores.interfaces import Change, Leases, Position, Snapshot
from moorage.stores.leases import LocalLeases
from moorage.stores.rows import first_revision

Seed: TypeAlias = Callable[[list[Kind]], Iterable[Parsed]]
"""Yields the objects of some kinds that the state begins with."""


class Memory:
    """The seed, and what has been written over it.

    It keeps no pods or nodes: they are loaded once, and the `Cluster` has them from then on.
    """

    def __init__(self, seed: Seed = lambda _: ()) -> None:
        self._seed = seed
        self._written: dict[tuple[str, str], Json | None] = {}
        self._leases = LocalLeases({})
        self.leases: Leases = self._leases

    async def load(self, kinds: list[Kind]) -> Snapshot:
        """Return the objects of these kinds."""
        return Snapshot(Position(first_revision()), self.objects(kinds))

    def objects(self, kinds: list[Kind]) -> Iterator[Parsed]:
        """Yield the objects of these kinds. The seed is read again, to spare memory."""
        for each in self._seed(kinds):
            if not (isinstance(each, Resource) and (each.kind.resource, each.key) in self._written):
                yield each
        by_resource = {kind.resource: kind for kind in kinds}
        for (resource, _), manifest in self._written.items():
            if manifest and (kind := by_resource.get(resource)):
                yield Resource(kind, kind.parse(manifest))

    async def write(self, change: Change, before: Position, after: Position) -> None:
        """Remember a change to objects other than pods and nodes."""
        self._leases.follow(change)
        for each in change.put:
            if isinstance(each, Resource):
                self._written[each.kind.resource, each.key] = each.manifest
        for kind, key in change.delete:
            if kind not in (kinds.POD, kinds.NODE):
                self._written[kind.resource, key] = None

    async def close(self) -> None:
        """Do nothing: what was written ends with the process."""
