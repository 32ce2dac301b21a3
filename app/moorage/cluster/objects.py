"""Objects other than pods and nodes, and what is derived from them."""

import copy
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Self, TypeAlias, TypeVar

from moorage.cluster.forkable import ForkMap, Postings
from moorage.documents.faults import Json
from moorage.kube.kinds import Kind

T = TypeVar("T")

Indexer: TypeAlias = Callable[[Json], object]

_MOST_DERIVED = _MOST_INDEXES = 1024


class Objects:
    """The objects by kind and key, with the indexes and results that plugins derive from them."""

    def __init__(self) -> None:
        self._by_kind: dict[str, ForkMap[str, Json]] = {}
        self._derived: dict[str, dict[Hashable, Any]] = {}
        self._indexes: dict[tuple[str, Indexer], Postings[object, str, Json]] = {}

    def fork(self) -> Self:
        """Return an independent copy, which shares storage until either side writes."""
        twin = copy.copy(self)
        twin._by_kind = {resource: each.fork() for resource, each in self._by_kind.items()}
        # Shared on purpose: until one side changes a kind, what either derives suits both.
        twin._derived = self._derived.copy()
        twin._indexes = {key: index.fork() for key, index in self._indexes.items()}
        return twin

    def get(self, kind: Kind, key: str) -> Json | None:
        """Return the object with this key."""
        objects = self._by_kind.get(kind.resource)
        return objects.get(key) if objects else None

    def all(self, kind: Kind) -> Iterable[Json]:
        """Return every object of a kind, in no order."""
        objects = self._by_kind.get(kind.resource)
        return objects.values() if objects else ()

    def find(self, kind: Kind, by: Indexer, value: object) -> Iterable[Json]:
        """Return the objects for which `by` gives `value`. The first call builds an index."""
        if (index := self._indexes.get((kind.resource, by))) is None:
            index = Postings()
            for manifest in self.all(kind):
                for each in _indexed(by, manifest):
                    index.add(each, kind.key(manifest), manifest)
            if len(self._indexes) >= _MOST_INDEXES:
                raise ValueError("too many indexes; `by` must be the same function on every call")
            self._indexes[kind.resource, by] = index
        return index.get(value).values()

    def set(self, kind: Kind, key: str, manifest: Json | None) -> list[Hashable]:
        """Store an object, or remove it with None. Return the reads whose answer changed."""
        resource, old = kind.resource, self.get(kind, key)
        if old == manifest:
            return []
        if resource not in self._by_kind:
            self._by_kind[resource] = ForkMap()
        if manifest is None:
            self._by_kind[resource].pop(key)
        else:
            self._by_kind[resource].put(key, manifest)
        self._derived[resource] = {}
        changed: list[Hashable] = [resource, (resource, key)]
        for (indexed, by), index in self._indexes.items():
            if indexed == resource and old:
                for value in _indexed(by, old):
                    index.discard(value, key)
                    changed.append((resource, by, value))
            if indexed == resource and manifest:
                for value in _indexed(by, manifest):
                    index.add(value, key, manifest)
                    changed.append((resource, by, value))
        return changed

    def forget_derived(self) -> None:
        """Drop all indexes and derived results."""
        self._derived, self._indexes = {}, {}

    def derived(self, kind: Kind, build: Callable[..., T], arguments: tuple[Hashable, ...]) -> T:
        """Return `build(objects, *arguments)`, kept until an object of that kind changes."""
        kept = self._derived.setdefault(kind.resource, {})
        key = (build, arguments)
        if key not in kept:
            if len(kept) >= _MOST_DERIVED:
                kept.clear()
            kept[key] = build(self.all(kind), *arguments)
        result: T = kept[key]
        return result


def _indexed(by: Indexer, manifest: Json) -> set[object]:
    """A plugin's function runs here during a watch, which one odd object must not stop."""
    try:
        return set(value) if isinstance(value := by(manifest), list) else {value}
    except Exception:
        return {None}
