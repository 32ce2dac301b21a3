"""Pods and nodes as a packing problem. What it knows of rules, it learns from the filters."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from moorage.cluster.columns import Rows
from moorage.cluster.nodes import Nodes
from moorage.cluster.state import Cluster
from moorage.framework.cycle import Filtered, filter_nodes
from moorage.framework.pacing import TimeSlice
from moorage.framework.profile import Profile
from moorage.packing.problem import NOWHERE, Floats, Packing, Problem
from moorage.sdk import Mask, Pod, ReplicaScope
from moorage.simulation.search.crowding import Crowding
from moorage.simulation.search.demand import Wanted

_FIT = "NodeResourcesFit"
_MOST_CELLS = 2**25
"""Of a table of what is allowed. Further kinds of pod are taken to be allowed anywhere."""


@dataclass(frozen=True)
class Model:
    """A problem whose types are some nodes of a cluster, each free of charge and there once."""

    wanted: Sequence[Wanted]
    names: Sequence[str]
    """For each type, its node."""
    resources: Sequence[str]
    problem: Problem
    """A guess at what the filters accept, which may err either way."""
    relaxed: Problem
    """It has only the rules that always hold, so it accepts all that the filters do."""

    @classmethod
    async def of(cls, wanted: Sequence[Wanted], cluster: Cluster, names: Sequence[str]) -> Self:
        """Ask each kind of pod's filters about these nodes."""
        nodes = Nodes(cluster, np.array([cluster.table.row_of[n] for n in names], np.intp))
        resources = sorted({name for each in wanted for name in each.pod.requests} | {"pods"})
        requests = requests_of([each.pod for each in wanted], resources)
        room = _room(nodes, cluster, resources, {each.profile for each in wanted})
        likely, certain, time_slice = _Masks(len(names)), _Masks(len(names)), TimeSlice()
        crowding = Crowding(wanted, cluster, names, room)
        kinds: dict[Hashable, tuple[int, int]] = {}
        groups = np.zeros((len(wanted), 2), np.intp)
        for at, each in enumerate(wanted):
            await time_slice.yield_if_spent()
            if (kind := (each.family, each.profile, each.pod.claims)) not in kinds:
                filtered = filter_nodes(each.profile, cluster, each.pod, nodes.rows)
                is_too_small = (room < requests[at]).any(axis=1)
                # With these set, pods that differ only in size share a row.
                row = likely.row_of(filtered.passing | is_too_small)
                kinds[kind] = row, certain.row_of(_never_refused(each, filtered))
                await crowding.measure(each, requests[at], filtered.passing)
            groups[at] = kinds[kind]
        once = np.zeros(len(names)), np.ones(len(names), np.intp)
        relaxed = Problem(requests, groups[:, 1], certain.table(), room, *once)
        problem = replace(relaxed, groups=groups[:, 0], allowed=likely.table())
        return cls(wanted, names, resources, crowding.added_to(problem), relaxed)

    def as_scheduled(self) -> Packing:
        """Return the packing that ordinary scheduling made, less what the model would refuse."""
        problem, type_of = self.problem, {name: at for at, name in enumerate(self.names)}
        types = np.array([type_of.get(w.node or "", NOWHERE) for w in self.wanted], np.intp)
        pods = np.flatnonzero(types != NOWHERE)
        load = np.zeros_like(problem.capacities)
        np.add.at(load, types[pods], problem.requests[pods])
        is_overfull = np.logical_or.reduce(load > problem.capacities, axis=1)
        is_refused = ~problem.allowed[problem.groups[pods], types[pods]] | is_overfull[types[pods]]
        types[pods[is_refused]] = NOWHERE
        return Packing.without_empty_nodes(np.arange(len(load)), types)

    def proposals(
        self, packing: Packing, names: Sequence[str] | None = None
    ) -> list[tuple[Hashable, str | None]]:
        """Return a packing as an Assignment takes it. `names` are its nodes', if some are new."""
        names = [self.names[each] for each in packing.types] if names is None else names
        pairs = zip(self.wanted, packing.nodes.tolist(), strict=True)
        return [(each.slot, None if node == NOWHERE else names[node]) for each, node in pairs]


def requests_of(pods: Sequence[Pod], resources: Sequence[str]) -> Floats:
    """Return a row of amounts for each pod."""
    rows = [[1 if r == "pods" else pod.requests.get(r, 0) for r in resources] for pod in pods]
    return np.array(rows, float).reshape(len(pods), len(resources))


class _Masks:
    """The distinct masks over some nodes. The first allows all."""

    def __init__(self, width: int) -> None:
        self._width, self._rows = width, {np.ones(width, bool).tobytes(): 0}

    def row_of(self, mask: Mask) -> int:
        if len(self._rows) * self._width > _MOST_CELLS:
            return self._rows.get(mask.tobytes(), 0)
        return self._rows.setdefault(mask.tobytes(), len(self._rows))

    def table(self) -> Mask:
        cells = np.frombuffer(b"".join(self._rows), bool)
        return cells.reshape(len(self._rows), self._width).copy()


def _never_refused(wanted: Wanted, filtered: Filtered) -> Mask:
    """Return the nodes that no plugin refuses which looks at nothing but the node itself."""
    refusing = {each.plugin for each in filtered.rejections}
    hooks = (hook for hook in wanted.profile.replica_scope if hook.plugin in refusing)
    lasting = {hook.plugin for hook in hooks if hook.run(wanted.pod) is ReplicaScope.NODES}
    mask = np.ones(len(filtered.passing), bool)
    for each in filtered.rejections:
        mask[each.at] = each.plugin not in lasting
    return mask


def _room(nodes: Nodes, cluster: Cluster, resources: list[str], profiles: set[Profile]) -> Floats:
    """A resource has no bound where it is ignored, or where a DeviceClass backs it."""
    room = np.array([nodes.free(name) for name in resources], float).T.clip(0)
    for profile in profiles:
        room[~_counted(profile, cluster, nodes.rows, resources)] = np.inf
    return room


def _counted(profile: Profile, cluster: Cluster, rows: Rows | None, resources: list[str]) -> Mask:
    """Return, by node and resource, whether a pod that wants too much is refused for that."""
    amounts = {name: str(2**52) for name in resources if name != "pods"}
    container = {"name": "probe", "resources": {"requests": amounts}}
    glutton = Pod({"metadata": {"name": "%", "namespace": ""}, "spec": {"containers": [container]}})
    pre_filter = [hook for hook in profile.pre_filter if hook.plugin == _FIT]
    fit = [hook for hook in profile.filter if hook.plugin == _FIT]
    alone = profile.with_hooks(pre_enqueue=[], pre_filter=pre_filter, filter=fit)
    filtered = filter_nodes(alone, cluster, glutton, rows)
    counted = np.zeros((len(filtered.passing), len(resources)), bool)
    for each in filtered.rejections:
        counted[each.at] = [f"Insufficient {name}" in each.reasons for name in resources]
    counted[:, resources.index("pods")] = bool(fit)
    return counted
