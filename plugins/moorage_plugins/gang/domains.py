"""The order in which a gang tries topology domains: the tightest that seems to fit comes first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from moorage.sdk import Ints, Node, Nodes, Pod, Selector
from moorage.sdk.kube import Requirement
from moorage_plugins.gang.topology import Topology

_Values: TypeAlias = tuple[str, ...]


class _Domain(NamedTuple):
    room: float
    """An estimate of the members that it could take."""
    values: _Values


def domains_for(
    topology: Topology, pods: Sequence[Pod], nodes: Nodes, placed: Sequence[Pod]
) -> Iterator[Selector]:
    """Yield the domains that meet a preference, then those that meet only the requirements."""
    required = sorted(topology.required)
    homes = list(filter(None, (nodes.cluster.node(pod.node_name) for pod in placed)))
    if required and (home := _commonest(homes, required)):
        wide = [home]
    else:
        wide = [each.values for each in _ranked(required, pods, nodes)]
    if preferred := sorted(topology.preferred - topology.required):
        keys, wanted = [*required, *preferred], len(pods)
        narrow = _ranked(keys, pods, nodes)
        used = {values for node in homes if (values := _values(node, keys))}
        for each in narrow:
            is_allowed = each.values in used if used else each.room >= wanted
            if is_allowed and each.values[: len(required)] in wide:
                yield _selector(keys, [each.values])
        for values in wide:
            within = [each for each in narrow if each.values[: len(required)] == values]
            if len(few := _fewest(within, used, wanted)) > 1:
                yield _selector(keys, few)
    for values in wide:
        yield _selector(required, [values])


def _ranked(keys: list[str], pods: Sequence[Pod], nodes: Nodes) -> list[_Domain]:
    """Return those that seem to fit from the tightest up, and then the rest from the roomiest."""
    if not keys:
        return [_Domain(len(pods), ())]
    codes = nodes.codes(("gang domain", *keys), lambda node: _values(node, keys))

    def by_domain(amounts: Ints) -> NDArray[np.float64]:
        return np.bincount(codes.codes, amounts, len(codes.values)).astype(float)

    places, room = nodes.free("pods"), np.full(len(codes.values), np.inf)
    for resource in {name for pod in pods for name in pod.requests}:
        requests = [pod.requests.get(resource, 0) for pod in pods]
        if any(requests) and nodes.allocatable(resource).any():
            free = nodes.free(resource)
            places = np.minimum(places, free // min(requests)) if min(requests) else places
            room = np.minimum(room, by_domain(free) * len(pods) / float(sum(requests)))
    room = np.minimum(room, by_domain(places))
    present = np.unique(codes.codes).tolist()
    domains = [_Domain(room[code], values) for code in present if (values := codes.values[code])]
    return sorted(domains, key=lambda d: (d.room < len(pods), abs(d.room - len(pods)), d.values))


def _fewest(domains: list[_Domain], used: set[_Values], wanted: int) -> list[_Values]:
    """Return as few domains as seem to have the room between them, or none."""
    chosen, room = [], 0.0
    for each in sorted(domains, key=lambda each: (each.values not in used, -each.room)):
        chosen.append(each.values)
        if (room := room + each.room) >= wanted:
            return chosen
    return []


def _values(node: Node, keys: list[str]) -> _Values | None:
    values = tuple(node.labels[key] for key in keys if key in node.labels)
    return values if len(values) == len(keys) else None


def _commonest(nodes: list[Node], keys: list[str]) -> _Values | None:
    counted = Counter(filter(None, (_values(node, keys) for node in nodes)))
    return max(sorted(counted), key=counted.__getitem__, default=None)


def _selector(keys: list[str], domains: list[_Values]) -> Selector:
    columns = zip(keys, zip(*domains, strict=True), strict=True)
    return Selector().also(Requirement(key, "In", tuple(sorted(set(v)))) for key, v in columns)
