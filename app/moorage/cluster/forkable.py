"""Maps whose forks share storage until either side writes."""

from collections.abc import Iterator, Mapping
from itertools import chain
from types import MappingProxyType
from typing import Any, Generic, Self, TypeVar

K = TypeVar("K")
M = TypeVar("M")
V = TypeVar("V")

_SHARDS = 256
_EMPTY: Mapping[Any, Any] = MappingProxyType({})


class _Owned(dict[K, V]):
    """A dict that only the holder of `owner` may change in place."""

    __slots__ = ("owner",)
    owner: object


def _owned(entries: Mapping[K, V], owner: object) -> _Owned[K, V]:
    copy = _Owned(entries)
    copy.owner = owner
    return copy


class ForkMap(Generic[K, V]):
    """A dict in shards, so that the first write after a fork copies little. It has no order."""

    def __init__(self) -> None:
        self.owner = object()
        self._shards: list[_Owned[K, V]] = [_owned({}, None)] * _SHARDS
        self.length = 0

    def fork(self) -> Self:
        twin = object.__new__(type(self))
        twin._shards, twin.length = self._shards.copy(), self.length
        self.owner, twin.owner = object(), object()
        return twin

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[K]:
        return chain.from_iterable(self._shards)

    def values(self) -> Iterator[V]:
        return chain.from_iterable(map(dict.values, self._shards))

    def get(self, key: K) -> V | None:
        return self._shards[hash(key) % _SHARDS].get(key)

    def put(self, key: K, value: V) -> None:
        shard = self._writable(key)
        self.length += key not in shard
        shard[key] = value

    def pop(self, key: K) -> V | None:
        if self.get(key) is None:
            return None
        self.length -= 1
        return self._writable(key).pop(key)

    def _writable(self, key: K) -> _Owned[K, V]:
        at = hash(key) % _SHARDS
        if self._shards[at].owner is not self.owner:
            self._shards[at] = _owned(self._shards[at], self.owner)
        return self._shards[at]


class Postings(Generic[K, M, V]):
    """An inverted index: for each key, its members and a value for each."""

    def __init__(self) -> None:
        self._lists: ForkMap[K, _Owned[M, V]] = ForkMap()

    def fork(self) -> Self:
        twin = object.__new__(type(self))
        twin._lists = self._lists.fork()
        return twin

    def __bool__(self) -> bool:
        return self._lists.length > 0

    def get(self, key: K) -> Mapping[M, V]:
        return self._lists.get(key) or _EMPTY

    def add(self, key: K, member: M, value: V) -> bool:
        """Return whether the key is new."""
        members = self._writable(key)
        new = not members
        members[member] = value
        return new

    def discard(self, key: K, member: M) -> bool:
        """Return whether that was the key's last member."""
        members = self.get(key)
        if member not in members:
            return False
        if len(members) == 1:
            self._lists.pop(key)
            return True
        del self._writable(key)[member]
        return False

    def pop(self, key: K) -> Mapping[M, V]:
        return self._lists.pop(key) or _EMPTY

    def _writable(self, key: K) -> _Owned[M, V]:
        members = self._lists.get(key)
        if members is None or members.owner is not self._lists.owner:
            members = _owned(members or {}, self._lists.owner)
            self._lists.put(key, members)
        return members
