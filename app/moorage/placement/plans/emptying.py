"""What a scale-down plan asks of the quick model: which nodes can be emptied, and into which."""

import time
from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import anyio
import numpy as np

from moorage.framework.pacing import TimeSlice
from moorage.kube.pod import Pod
from moorage.packing.evacuation import Evacuation, evacuate
from moorage.packing.problem import NOWHERE, Indexes, Packing
from moorage.placement.plans.keeping import likeness
from moorage.simulation.nodes import must_move
from moorage.simulation.placement import Placement, look_up_all
from moorage.simulation.search.demand import Wanted
from moorage.simulation.search.model import Model
from moorage.simulation.search.worker import best_packing
from moorage.simulation.simulation import Simulation
from moorage.simulation.template import Template

_FIRST_SECONDS = 0.1


class Removal(NamedTuple):
    """Some nodes that seem able to go together, and where their pods would."""

    names: list[str]
    proposals: list[tuple[Hashable, str | None]]


@dataclass(frozen=True)
class Emptying:
    """A model of the pods on the nodes that may go, with the room that is free everywhere."""

    model: Model
    homes: Indexes
    first: Evacuation

    @classmethod
    async def of(cls, simulation: Simulation, candidates: Sequence[str]) -> Self:
        """Try to empty the candidates, in this order."""
        table = (cluster := simulation.cluster).table
        rows = [table.row_of[name] for name in candidates]
        pods = [pod for row in rows for pod in table.nodes[row].pods if must_move(pod)]
        wanted, homes = (
            await successors_of(pods, simulation),
            [table.row_of[p.node_name] for p in pods],
        )
        model = await Model.of(wanted, cluster, [node.name for node in cluster.table.nodes])
        arguments = model.problem, np.array(homes, np.intp), rows
        first = await anyio.to_thread.run_sync(evacuate, *arguments, abandon_on_cancel=True)
        return cls(model, arguments[1], first)

    def stuck(self) -> dict[str, str]:
        """Return the key of a pod that found no room, for each node that was not emptied."""
        names, wanted = self.model.names, self.model.wanted
        return {names[row]: str(wanted[pod].slot) for row, pod in self.first.stuck.items()}

    def removal(self, rows: list[int] | None = None, nodes: Indexes | None = None) -> Removal:
        """Return an evacuation by name. The default is the first one."""
        rows, names = self.first.emptied if rows is None else rows, self.model.names
        nodes = self.first.nodes if nodes is None else nodes
        moved = np.flatnonzero(np.isin(self.homes, rows)).tolist()
        proposals = [(self.model.wanted[pod].slot, names[nodes[pod]]) for pod in moved]
        return Removal([names[row] for row in rows], list(proposals))

    async def search(self, seconds: float) -> list[Removal]:
        """Return ever larger removals. Each further node gets a short search, and later longer."""
        deadline = time.monotonic() + seconds
        rows, nodes, found = list(self.first.emptied), self.first.nodes, [self.removal()]
        hopeful, time_slice = deque((row, _FIRST_SECONDS) for row in self.first.stuck), TimeSlice()
        while hopeful and (left := deadline - time.monotonic()) > 0:
            await time_slice.yield_if_spent()
            row, patience = hopeful.popleft()
            if not self._adds_up(more := [*rows, row]):
                continue
            if (moved := await self._repacked(more, nodes, min(patience, left))) is None:
                hopeful.append((row, patience * 3))
            else:
                rows, nodes = more, moved
                found.append(self.removal(rows, nodes))
        return found

    def _adds_up(self, rows: list[int]) -> bool:
        problem = self.model.problem
        asked = problem.requests[np.isin(self.homes, rows)].sum(axis=0)
        room = np.delete(problem.capacities, rows, axis=0).sum(axis=0)
        return bool((asked <= room).all())

    async def _repacked(self, rows: list[int], nodes: Indexes, seconds: float) -> Indexes | None:
        whole, pods = self.model.problem, np.flatnonzero(np.isin(self.homes, rows))
        limits = whole.limits.copy()
        limits[rows] = 0
        problem = replace(
            whole, requests=whole.requests[pods], groups=whole.groups[pods], limits=limits
        )
        types = np.where(limits[nodes[pods]], nodes[pods], NOWHERE)
        start = Packing.without_empty_nodes(np.arange(len(limits)), types)
        packing = await best_packing(problem, seconds, start)
        if (packing.nodes == NOWHERE).any():
            return None
        moved = nodes.copy()
        moved[pods] = packing.types[packing.nodes]
        return moved


async def successors_of(pods: Sequence[Pod], simulation: Simulation) -> list[Wanted]:
    """Return what would replace each of some running pods, were it evicted."""
    successors, wanted, time_slice = dict[Hashable, Placement](), [], TimeSlice()
    for pod in pods:
        await time_slice.yield_if_spent()
        if not (new := successors.get(kind := likeness(pod))):
            twin = Pod(Template.like(pod).manifest)  # By its name, the filters leave out the old.
            twin.owner_selector = pod.owner_selector
            new = successors[kind] = Placement(twin, simulation.api.profile_of(twin))
        wanted.append(Wanted(new.pod, new.profile, pod.key, kind))
    await look_up_all(successors.values())
    return wanted
