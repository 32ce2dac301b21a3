"""For every node at once, the smallest free volume that each claim could take there."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from moorage.sdk import ClusterView, Ints, Json, Mask, Nodes, Selector, units
from moorage.sdk.kube import (
    HeldVolume,
    NodeSelector,
    NodeSelectorTerm,
    kinds,
    node_selector,
    storage_class_name,
)

NONE = np.iinfo(np.int64).max
ANYWHERE: NodeSelector = (NodeSelectorTerm(Selector()),)


class Volume(NamedTuple):
    """A PersistentVolume, with its size in bytes and the nodes that can reach it."""

    size: int
    name: str
    reach: NodeSelector
    manifest: Json


class Match(NamedTuple):
    """The volume that one claim would take on each node."""

    volumes: list[Volume]
    chosen: Ints
    """For each node, a position in `volumes`, or NONE."""


def size_of(claim: Json) -> int:
    """Return the bytes that a claim requests."""
    requests = (claim["spec"].get("resources") or {}).get("requests") or {}
    return units(requests.get("storage", 0))


def reach_of(volume: Json) -> NodeSelector:
    """Return the selector of the nodes that can reach a volume."""
    required = (volume["spec"].get("nodeAffinity") or {}).get("required")
    if required is None:
        return ANYWHERE
    # kube-scheduler tries these against labels alone.
    return tuple(NodeSelectorTerm(term.labels) for term in node_selector(required))


def selected(selectors: Iterable[Selector], nodes: Nodes) -> Mask:
    """Return the nodes that any selector matches. There may be one for each node."""
    values: defaultdict[str, set[str]] = defaultdict(set)
    mask = np.zeros(len(nodes), bool)
    for selector in set(selectors):
        if listed := _listed(selector):
            values[listed[0]].update(listed[1])
        else:
            mask |= nodes.matching(selector)
    for key, wanted in values.items():
        mask |= nodes.label(key).among(wanted)
    return mask


def match(claims: list[Json], nodes: Nodes) -> Iterator[tuple[Json, Match]]:
    """Yield each claim with its match. Smaller claims choose first, and no two take one volume."""
    taken: defaultdict[str, list[Ints]] = defaultdict(list)
    first_choices: dict[str, Ints] = {}
    for claim in sorted(claims, key=size_of):
        volumes = nodes.cluster.derived(kinds.VOLUME, _by_class).get(storage_class_name(claim), [])
        earlier = taken[storage_class_name(claim)]
        chosen = np.full(len(nodes), NONE)
        first = first_choices.setdefault(claim["metadata"]["name"], chosen)
        suitable = _suitable(claim, volumes, nodes.cluster, again=first is not chosen)
        for offer in _offers(suitable, volumes, len(earlier) + 1, nodes):
            for other in earlier:
                offer[offer == other] = NONE
            np.minimum(chosen, offer, out=chosen)
        chosen[first == NONE] = NONE
        earlier.append(chosen)
        yield claim, Match(volumes, chosen)


def first_within_reach(volumes: list[Volume], nodes: Nodes) -> Match:
    """Choose for each node the first of these volumes that it can reach."""
    chosen = np.full(len(nodes), NONE)
    for offer in _offers(list(range(len(volumes))), volumes, 1, nodes):
        np.minimum(chosen, offer, out=chosen)
    return Match(volumes, chosen)


def _by_class(volumes: Iterable[Json]) -> dict[str, list[Volume]]:
    """Return each class's volumes, smallest first. Those promised to a claim are among them."""
    by_class: defaultdict[str, list[Volume]] = defaultdict(list)
    for each in volumes:
        if not each["metadata"].get("deletionTimestamp"):
            size = units((each["spec"].get("capacity") or {}).get("storage", 0))
            volume = Volume(size, each["metadata"]["name"], reach_of(each), each)
            by_class[storage_class_name(each)].append(volume)
    return {name: sorted(found, key=lambda v: v[:2]) for name, found in by_class.items()}


def _suitable(
    claim: Json, volumes: list[Volume], cluster: ClusterView, *, again: bool
) -> list[int]:
    """Return the positions of the volumes that a claim could take.

    If the pod names the claim `again`, a volume promised to it is already spoken for.
    """
    spec, size, positions = claim["spec"], size_of(claim), []
    selector = Selector() if spec.get("selector") is None else Selector.parse(spec["selector"])
    form, modes = _form(spec), set(spec.get("accessModes") or ())
    for position, (capacity, name, _, volume) in enumerate(volumes):
        if capacity < size:
            continue
        if reference := volume["spec"].get("claimRef"):
            promised = not again and _refers_to(reference, claim["metadata"])
            if promised and _form(volume["spec"]) == form:
                return [position]
        elif (
            # A volume typed by hand has no status yet.
            ((volume.get("status") or {}).get("phase") or "Available") == "Available"
            and _form(volume["spec"]) == form
            and modes.issubset(volume["spec"].get("accessModes") or ())
            and selector.matches(volume["metadata"].get("labels") or {})
            and not cluster.pods_using(HeldVolume(name))
        ):
            positions.append(position)
    return positions


def _form(spec: Json) -> tuple[str, str]:
    return spec.get("volumeMode") or "Filesystem", spec.get("volumeAttributesClassName") or ""


def _refers_to(reference: Json, claim: Json) -> bool:
    same_name = all(reference.get(field) == claim[field] for field in ("namespace", "name"))
    return same_name and reference.get("uid") in (None, "", claim.get("uid"))


def _offers(
    positions: list[int], volumes: list[Volume], depth: int, nodes: Nodes
) -> Iterator[Ints]:
    """Yield arrays of one volume per node that, together, hold each node's `depth` smallest."""
    by_label: defaultdict[str, defaultdict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    by_selector: defaultdict[Selector, list[int]] = defaultdict(list)
    for position in positions:
        for term in volumes[position].reach:
            listed = _listed(term.labels)
            queues = (
                [by_label[listed[0]][v] for v in listed[1]]
                if listed
                else [by_selector[term.labels]]
            )
            for queue in queues:
                if position not in queue[-1:]:
                    queue.append(position)
    for selector, queue in by_selector.items():
        reached = nodes.matching(selector)
        yield from (np.where(reached, position, NONE) for position in queue[:depth])
    # Local volumes each name their node, so a mask for each would be quadratic.
    for key, by_value in by_label.items():
        for rank in range(depth):
            ranked = {value: queue[rank] for value, queue in by_value.items() if rank < len(queue)}
            yield nodes.label(key).map(lambda value, r=ranked: r.get(value, NONE), np.int64)  # type: ignore[misc]


def _listed(selector: Selector) -> tuple[str, tuple[str, ...]] | None:
    """Return the key and values of a selector that is just `key in (values)`."""
    match selector.requirements:
        case [(key, "In", values)]:
            return key, values
    return None
