"""What the state counts before it is certain: held pods, and the objects that they assume."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from enum import Enum, auto
from types import MappingProxyType
from typing import NamedTuple, Self, TypeAlias

from moorage.cluster.objects import Objects
from moorage.documents.faults import Json
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Resource
from moorage.kube.pod import Pod

Visible: TypeAlias = tuple[Kind, str, Json | None]
"""A kind, a key, and what readers must now see there."""

_Key: TypeAlias = tuple[str, str]


class Hold(NamedTuple):
    """A pod on its node before its binding is certain, and all that goes with it."""

    pod: Pod
    """As it will be once bound."""
    objects: tuple[Resource, ...] = ()
    """What it assumes, such as its new claims. They are stored with it, or go with it."""
    annotations: Mapping[str, str] = MappingProxyType({})
    """Those that plugins added to the pod."""
    lease_seconds: float = 0


class Ending(Enum):
    """What became of a holder's objects."""

    RELEASED = auto()
    """They were never made."""
    STORED = auto()
    """They are now the stored ones."""
    WATCHED = auto()
    """They were made elsewhere, and a watch reports them."""


class AssumedObjects:
    """Objects that lie over the stored ones for as long as anyone holds them.

    Each holder has its own version of an object. Readers see the newest.
    """

    def __init__(self) -> None:
        self._versions: dict[_Key, dict[Hashable, Resource]] = {}
        self._beneath: dict[_Key, Json | None] = {}
        self._keys_of: dict[Hashable, tuple[_Key, ...]] = {}

    def fork(self) -> Self:
        """Return an independent copy."""
        twin = type(self)()
        twin._versions = {key: versions.copy() for key, versions in self._versions.items()}
        twin._beneath, twin._keys_of = self._beneath.copy(), self._keys_of.copy()
        return twin

    def __contains__(self, holder: Hashable) -> bool:
        return holder in self._keys_of

    def newest(self, kind: Kind, key: str) -> Resource | None:
        """Return the version of an object that readers see, if it is only assumed."""
        versions = self._versions.get((kind.resource, key))
        return next(reversed(versions.values())) if versions else None

    def of(self, holder: Hashable) -> list[Resource]:
        """Return a holder's versions, without those that a stored one has superseded."""
        held = (self._versions.get(key, {}).get(holder) for key in self._keys_of.get(holder, ()))
        return list(filter(None, held))

    def stored(self, kind: Kind, key: str, visible: Objects) -> Json | None:
        """Return the object that is left when all holders have gone."""
        return self._beneath.get((kind.resource, key), visible.get(kind, key))

    def store_beneath(self, kind: Kind, key: str, manifest: Json | None) -> bool:
        """Change the stored object under an assumed one, and return whether there is one."""
        if is_assumed := (kind.resource, key) in self._beneath:
            self._beneath[kind.resource, key] = manifest
        return is_assumed

    def add(
        self, holder: Hashable, objects: Iterable[Resource], visible: Objects
    ) -> Iterator[Visible]:
        """Lay a holder's objects on top, and yield what readers must now see."""
        by_key = {(each.kind.resource, each.key): each for each in objects}
        self._keys_of[holder] = tuple(by_key)
        for key, each in by_key.items():
            self._beneath.setdefault(key, visible.get(each.kind, key[1]))
            self._versions.setdefault(key, {})[holder] = each
            yield each.kind, key[1], each.manifest

    def end(self, holder: Hashable, ending: Ending) -> Iterator[Visible]:
        """Drop a holder's objects, and yield what readers must now see."""
        for key in self._keys_of.pop(holder, ()):
            versions = self._versions.get(key, {})
            if not (own := versions.get(holder)):
                continue
            if ending is Ending.STORED:
                self._beneath[key] = own.manifest
            if ending is not Ending.RELEASED:
                # Older versions went into this one, and must not hide or overwrite it later.
                while (older := next(iter(versions))) != holder:
                    del versions[older]
            del versions[holder]
            if versions:
                yield own.kind, key[1], next(reversed(versions.values())).manifest
            else:
                del self._versions[key]
                yield own.kind, key[1], self._beneath.pop(key)
