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
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
PRIVATE = frozenset(("env", "envFrom", "command", "args", "lifecycle", *_PROBES))
"""A container's fields that may hold secrets. No decision about another pod depends on them."""


def shared_mapping(mapping: Mapping[str, _V] | None) -> Mapping[str, _V]:
    """Return a read-only copy that replicas of one workload have in common."""
    return _mapping(tuple(mapping.items()) if mapping else ())


def shared(value: _H) -> _H:
    """Return an equal value that was seen lately, or else this one, so that pods share it."""
    return _first(value)  # type: ignore[return-value]


@lru_cache(maxsize=16384)
def _first(value: Hashable) -> Hashable:
    return value


@lru_cache(maxsize=16384)
def _mapping(items: tuple[tuple[str, Any], ...]) -> Mapping[str, Any]:
    return MappingProxyType({sys.intern(key): value for key, value in items})


def without(fields: Json, unwanted: frozenset[str]) -> Json:
    """Return a shallow copy of an object, less some of its fields."""
    kept = fields.copy()
    for name in unwanted.intersection(fields):
        del kept[name]
    return kept


def trimmed_metadata(metadata: Json) -> Json:
    """Return metadata without managedFields, resourceVersion and kubectl's last-applied copy."""
    kept = dict(metadata)
    kept.pop("managedFields", None)
    kept.pop("resourceVersion", None)
    if LAST_APPLIED in (annotations := kept.get("annotations") or {}):
        kept["annotations"] = without(annotations, frozenset([LAST_APPLIED]))
    return kept


def as_json(value: object, option: int = 0) -> bytes:
    """Return a value as JSON. Raise InvalidInput if it is nested too deeply to be written."""
    try:
        return orjson.dumps(value, option=option)
    except orjson.JSONEncodeError as error:
        if "Recursion" not in str(error):
            raise
        raise invalid("something in it is nested more than 250 levels deep") from None


def packed(manifest: Json) -> bytes:
    """Return a manifest as JSON that takes no more memory than its length, for keeping."""
    # orjson's result keeps its whole working buffer; a copy is as small as the text.
    return bytes(memoryview(as_json(manifest)))
