"""Small forms for objects that stay in memory by the hundred thousand."""

import sys
from collections.abc import Hashable, Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Any, TypeVar

import orjson

from moorage.documents.faults import Json, invalid

_V = TypeVar("_V")
_H = TypeVar("_H", bound=Hashable)

# kubectl keeps a copy of the whole manifest here, environment included.
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def shared_mapping(mapping: Mapping[str, _V] | None) -> Mapping[str, _V]:
    """Return a read-only copy that replicas of one workload have in common."""
    return _mapping(tuple(mapping.items()) if mapping else ())


def shared(value: _H) -> _H:
    return _first(value)  # type: ignore[return-value]


@lru_cache(maxsize=16384)
def _first(value: Hashable) -> Hashable:
    return value


@lru_cache(maxsize=16384)
def _mapping(items: tuple[tuple[str, Any], ...]) -> Mapping[str, Any]:
    return MappingProxyType({sys.intern(key): value for key, value in items})


def without(fields: Json, unwanted: frozenset[str]) -> Json:
    kept = fields.copy()
    for name in unwanted.intersection(fields):
        del kept[name]
    return kept


def trimmed_metadata(metadata: Json) -> Json:
    """Drop what changes with every write, and what repeats the object."""
    kept = dict(metadata)
    kept.pop("managedFields", None)
    kept.pop("resourceVersion", None)
    if _LAST_APPLIED in (annotations := kept.get("annotations") or {}):
        kept["annotations"] = without(annotations, frozenset([_LAST_APPLIED]))
    return kept


def as_json(value: object, option: int = 0) -> bytes:
    """Write JSON. orjson reads deeper nesting than it writes, so this is where that is refused."""
    try:
        return orjson.dumps(value, option=option)
    except orjson.JSONEncodeError as error:
        if "Recursion" not in str(error):
            raise
        raise invalid("something in it is nested more than 250 levels deep") from None


def packed(manifest: Json) -> bytes:
    # orjson's result keeps its whole working buffer; a copy is as small as the text.
    return bytes(memoryview(as_json(manifest)))
