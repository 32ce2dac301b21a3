"""Maps whose forks share storage until either side writes."""

from collections.abc import Iterator, Mapping, ValuesView
from itertools import chain
from types import MappingProxyType
from typing import Any, Generic, Self, TypeAlias, TypeVar

K = TypeVar("K")
M = TypeVar("M")
V = TypeVar("V")

_SHARDS = 256
_MOST_UNSHARDED = 1024
_EMPTY: Mapping[Any, Any] = MappingProxyType({})


class _Owned(dict[K, V]):
    """A dict that only the holder of `owner` may change in place."""

    __slots__ = ("owner",)
    owner: object

    def copy_for(self, owner: object) -> "_Owned[K, V]":
        copy = _Owned(self)
        copy.owner = owner
        return copy


_UNOWNED: _Owned[Any, Any] = _Owned()
_UNOWNED.owner = None


class ForkMap(Mapping[K, V]):
    """A dict in shards, so that the first write after a fork copies little. It has no order."""

    def __init__(self) -> None:
        self.owner = object()
        """Marks the shards that this map may change in place."""
        self._shards: list[_Owned[K, V]] = [_UNOWNED] * _SHARDS
        self._length = 0

    def fork(self) -> Self:
        """Return an independent copy. Each side copies a shard when it first writes to it."""
        self.owner = object()
        return self.copy_for(object())

    def copy_for(self, owner: object) -> Self:
        """Return a copy for a new owner. The old owner must write no more."""
        twin = object.__new__(type(self))
        twin.owner, twin._shards, twin._length = owner, self._shards.copy(), self._length
        return twin

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[K]:
        return chain.from_iterable(self._shards)

    def __contains__(self, key: object) -> bool:
        return key in self._shards[hash(key) % _SHARDS]

    def __getitem__(self, key: K) -> V:
        return self._shards[hash(key) % _SHARDS][key]

    def __setitem__(self, key: K, value: V) -> None:
        shard = self._writable(key)
        self._length += key not in shard
        shard[key] = value

    def __delitem__(self, key: K) -> None:
        del self._writable(key)[key]
        self._length -= 1

    put = __setitem__

    def values(self) -> ValuesView[V]:
        """Return a view of the values, which reads them without looking up each key."""
        return _Values(self)

    def get(self, key: K) -> V | None:  # type: ignore[override]
        """Return a key's value, or None if it has none."""
        return self._shards[hash(key) % _SHARDS].get(key)

    def pop(self, key: K) -> V | None:
        """Remove a key and return its value, or None if it had none."""
        if key not in self:
            return None
        self._length -= 1
        return self._writable(key).pop(key)

    def _writable(self, key: K) -> _Owned[K, V]:
        at = hash(key) % _SHARDS
        if self._shards[at].owner is not self.owner:
            self._shards[at] = self._shards[at].copy_for(self.owner)
        return self._shards[at]


class _Values(ValuesView[V]):
    def __init__(self, of: ForkMap[Any, V]) -> None:
        super().__init__(of)
        self._of = of

    def __iter__(self) -> Iterator[V]:
        return chain.from_iterable(map(dict.values, self._of._shards))


_Members: TypeAlias = _Owned[M, V] | ForkMap[M, V]


class Postings(Generic[K, M, V]):
    """An inverted index: for each key, its members and a value for each.

    A key's many members are sharded in turn, so that a fork adds one without copying them all.
    """

    def __init__(self) -> None:
        self._lists: ForkMap[K, _Members[M, V]] = ForkMap()

    def fork(self) -> Self:
        """Return an independent copy, at a cost that does not depend on the size."""
        twin = object.__new__(type(self))
        twin._lists = self._lists.fork()
        return twin

    def __bool__(self) -> bool:
        return len(self._lists) > 0

    def __iter__(self) -> Iterator[K]:
        return iter(self._lists)

    def get(self, key: K) -> Mapping[M, V]:
        """Return a key's members with their values, in no order."""
        return self._lists.get(key) or _EMPTY

    def add(self, key: K, member: M, value: V) -> bool:
        """Add a member or replace its value, and return whether the key is new."""
        known = self._lists.get(key)
        members = self._writable(key, _UNOWNED if known is None else known)
        members[member] = value
        if isinstance(members, dict) and len(members) > _MOST_UNSHARDED:
            self._lists[key] = sharded = ForkMap[M, V]().copy_for(members.owner)
            for each in members:
                sharded[each] = members[each]
        return known is None

    def discard(self, key: K, member: M) -> bool:
        """Remove a member if it is there, and return whether that was the key's last."""
        members = self._lists.get(key)
        if members is None or member not in members:
            return False
        if len(members) == 1:
            del self._lists[key]
            return True
        del self._writable(key, members)[member]
        return False

    def pop(self, key: K) -> Mapping[M, V]:
        """Remove a key, and return the members that it had."""
        return self._lists.pop(key) or _EMPTY

    def _writable(self, key: K, members: _Members[M, V]) -> _Members[M, V]:
        if members.owner is not self._lists.owner:
            self._lists[key] = members = members.copy_for(self._lists.owner)
        return members
