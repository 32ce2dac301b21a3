"""A pod's siblings: the pods that share its Services and its controller."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from moorage.sdk import ClusterView, Json, Kind, Pod, Selector
from moorage.sdk.kube import kinds

CONTROLLERS = (kinds.REPLICATION_CONTROLLER, kinds.REPLICA_SET, kinds.STATEFUL_SET)
OWNER_KINDS = (kinds.SERVICE, *CONTROLLERS)

_BY_REFERENCE: dict[object, Kind] = {(kind.api_version, kind.name): kind for kind in CONTROLLERS}
_EMPTY = Selector()

_Strings: TypeAlias = tuple[str, ...]
_ServiceIndex: TypeAlias = dict[tuple[str, str], dict[_Strings, dict[object, list[str]]]]
"""Names of Services: by namespace and first key, then by all their keys, then by the values."""


def services_of(pod: Pod, cluster: ClusterView) -> list[tuple[str, Selector]]:
    """Return the name and selector of each Service that selects the pod, by name."""
    index, labels, found = cluster.derived(kinds.SERVICE, _indexed), pod.labels, []
    for first_key in labels if index else ():
        for keys, by_values in index.get((pod.namespace, first_key), {}).items():
            for name in by_values.get(tuple(map(labels.get, keys)), ()):
                found.append((name, Selector.of({key: labels[key] for key in keys})))
    return sorted(found)


def sibling_selector(pod: Pod, cluster: ClusterView) -> Selector:
    """Return what the pod's Services and controller all select; empty if it has none."""
    parts = [pod.owner_selector] if pod.owner_selector else []
    parts += [selector for _, selector in services_of(pod, cluster)]
    if (owner := pod.owner) and (kind := _BY_REFERENCE.get((owner.api_version, owner.kind))):
        controller = cluster.get(kind, f"{pod.namespace}/{owner.name}") or {}
        selector = (controller.get("spec") or {}).get("selector")
        if selector and kind is kinds.REPLICATION_CONTROLLER:
            others = (each for part in parts for each in part.requirements)
            return Selector.of(selector).also(each for each in others if each.key not in selector)
        if selector:
            parts.append(Selector.parse(selector))
    return _joined(*parts) if parts else _EMPTY


@lru_cache(maxsize=1024)
def _joined(*parts: Selector) -> Selector:
    return _EMPTY.also(each for part in parts for each in part.requirements)


def _indexed(services: Iterable[Json]) -> _ServiceIndex:
    """File Services by selector.

    Any change to a Service builds this again. Their selectors are plain labels, so dicts serve,
    and are several times quicker to fill than a `SelectorIndex`.
    """
    index: _ServiceIndex = {}
    for service in services:
        if selector := (service.get("spec") or {}).get("selector"):
            metadata, keys = service["metadata"], tuple(selector)
            by_values = index.setdefault((metadata["namespace"], keys[0]), {}).setdefault(keys, {})
            by_values.setdefault(tuple(selector.values()), []).append(metadata["name"])
    return index
