"""How full each resource of each node would be with the pod on it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import AfterValidator, Field

from moorage.sdk import Ints, Mask, Nodes, PluginArgs, Pod
from moorage.sdk.kube import Features, is_counted_resource, is_scalar_resource
from moorage_plugins.dynamic_resources.extended import backed_requests, devices_of_class
from moorage_plugins.node_resources.room import Amounts, Room

_OLDEST = Features()


class Resource(PluginArgs):
    """A resource that counts in a score, and its weight."""

    name: str = ""
    weight: Annotated[int, Field(ge=0, le=100), AfterValidator(lambda weight: weight or 1)] = 1


CPU_AND_MEMORY = [Resource(name="cpu"), Resource(name="memory")]
Resources = Annotated[list[Resource], AfterValidator(lambda listed: listed or CPU_AND_MEMORY)]


class Usage(NamedTuple):
    """A scorer's input: each node's capacity, and what would be spare with the pod on it."""

    weights: tuple[int, ...]
    spare: Amounts
    """The scorer's own, to change in place."""
    capacity: Amounts
    present: Mask | None


Scorer = Callable[[Usage], Ints]


class Scoring:
    """A scorer with the resources that it weighs. `Room.free` explains `assuming`."""

    def __init__(
        self,
        scorer: Scorer,
        resources: Iterable[Resource],
        features: Features = _OLDEST,
        *,
        assuming: bool,
    ) -> None:
        self._scorer, self._assuming, self._features = scorer, assuming, features
        self._counted = [each for each in resources if is_counted_resource(each.name)]
        self._scalars = {each.name for each in self._counted if is_scalar_resource(each.name)}
        self._usual = self._weighed({})

    def scores(self, pod: Pod, nodes: Nodes, *, placed: bool = True) -> Ints:
        """Return each node's score with the pod on it, or if not `placed`, as the node is now."""
        requests = pod.scoring_requests if self._assuming else pod.requests
        names, weights = self._weighed(requests) if self._scalars else self._usual
        if not names:
            return np.zeros(len(nodes), np.int64)
        room = nodes.remembered(Room, names)
        free = room.free(nodes.everywhere, assuming=self._assuming)
        capacity, present, rows = room.capacity, room.present, nodes.rows
        if self.counts_devices(pod):
            free, capacity, present = self._with_devices(pod, nodes.everywhere, room, free)
        # Of most nodes, it is quicker to score all and pick from the result.
        if rows is not None and 2 * len(rows) < free.shape[1]:
            free, capacity = free.take(rows, 1), capacity.take(rows, 1)
            present, rows = None if present is None else present.take(rows, 1), None
        spare = free.copy()
        for row, name in enumerate(names if placed else ()):  # Quicker than broadcasting.
            spare[row] -= requests.get(name, 0)
        spare[spare < 0] = 0
        scores = self._scorer(Usage(weights, spare, capacity, present))
        return scores if rows is None else nodes.take(scores)

    def counts_devices(self, pod: Pod) -> bool:
        """Whether the pod's score may depend on the devices behind an extended resource."""
        is_able = self._scalars and self._features.dra_implicit_extended_resources
        return bool(is_able) and not self._scalars.isdisjoint(pod.requests)

    def _with_devices(
        self, pod: Pod, everywhere: Nodes, room: Room, free: Amounts
    ) -> tuple[Amounts, Amounts, Mask]:
        """Where a node has none of a resource that a class backs, its devices stand for it."""
        free, capacity = free.copy(), room.capacity.copy()
        present = np.ones(free.shape, bool) if room.present is None else room.present.copy()
        backed = backed_requests(pod, everywhere.cluster, self._features)
        for row, name in enumerate(room.names):
            if name in backed:
                total, unused = devices_of_class(backed[name], everywhere, self._features)
                at = ~present[row] & (total > 0)
                capacity[row, at], free[row, at], present[row, at] = total[at], unused[at], True
        return free, capacity, present

    def _weighed(self, requests: Mapping[str, int]) -> tuple[tuple[str, ...], tuple[int, ...]]:
        # Free GPUs should neither draw nor repel a pod that wants none.
        used = [r for r in self._counted if r.name not in self._scalars or requests.get(r.name)]
        return tuple(r.name for r in used), tuple(r.weight for r in used)
