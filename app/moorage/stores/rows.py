"""Objects as every database stores them."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Self, TypeAlias

import orjson

from moorage.documents.faults import Fault, InvalidInput
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Parsed, Resource
from moorage.kube.node import Node
from moorage.kube.pod import Pod
from moorage.stores.interfaces import Change, ObjectKey

_DAMAGE = (InvalidInput, ValueError, LookupError, TypeError, AttributeError)


class Row(NamedTuple):
    """One object."""

    resource: str
    key: str
    manifest: str
    spec_hash: str = ""
    lease_seconds: float = 0

    @classmethod
    def of(cls, parsed: Parsed) -> Self:
        """Return an object's row, without a lease."""
        if isinstance(parsed, Pod):
            return cls(*key_of(parsed), parsed.as_json().decode(), parsed.spec_hash)
        text = parsed.json if isinstance(parsed, Node) else orjson.dumps(parsed.manifest)
        return cls(*key_of(parsed), text.decode())

    def parsed(self, kind: Kind) -> Parsed:
        """Return the object."""
        manifest = orjson.loads(self.manifest)
        if kind is kinds.NODE:
            return Node.parse(manifest)
        if kind is not kinds.POD:
            return Resource(kind, kind.parse(manifest))
        # It is not judged as input again: a pod that was acknowledged keeps its room.
        pod = Pod(manifest).compacted()
        pod.spec_hash = self.spec_hash
        return pod


RowSeed: TypeAlias = Callable[[], Iterable[Row]]
"""Yields what a new store begins with."""


def key_of(parsed: Parsed) -> ObjectKey:
    """Return an object's resource and key."""
    if isinstance(parsed, Pod):
        return kinds.POD.resource, parsed.key
    if isinstance(parsed, Node):
        return kinds.NODE.resource, parsed.name
    return parsed.kind.resource, parsed.key


def keys_of(change: Change) -> Iterator[ObjectKey]:
    """Yield the resource and key of each object that a change puts or deletes."""
    yield from map(key_of, change.put)
    yield from ((kind.resource, key) for kind, key in change.delete)


def rows_of(change: Change) -> Iterator[Row]:
    """Yield a row for each object that a change puts."""
    for row in map(Row.of, change.put):
        lease = change.leases.get((row.resource, row.key))
        yield row._replace(lease_seconds=lease.seconds) if lease else row


def objects_of(rows: Iterable[Row], wanted: list[Kind], place: str) -> Iterator[Parsed]:
    """Yield the objects of some kinds. Raise InvalidInput, naming the store, for a damaged one."""
    by_resource = {kind.resource: kind for kind in wanted}
    for row in rows:
        if kind := by_resource.get(row.resource):
            try:
                yield row.parsed(kind)
            except _DAMAGE as error:
                message = f"{row.resource} {row.key} is damaged: {error}"
                raise InvalidInput([Fault((), message, place)]) from None


def first_revision() -> int:
    """Return a new store's revision. It is above any of an earlier one, which a watch may quote."""
    return time.time_ns() // 1000
