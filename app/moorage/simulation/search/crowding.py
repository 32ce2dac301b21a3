"""How many alike pods one node takes, where something other than resources limits that."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from moorage.cluster.columns import every
from moorage.cluster.nodes import Nodes
from moorage.cluster.state import Cluster
from moorage.framework.cycle import Filtered, filter_one, hold_for, run_pre_filters
from moorage.framework.pacing import TimeSlice
from moorage.packing.problem import Floats, Problem
from moorage.sdk import CycleState, Mask, Pod, ReplicaScope
from moorage.simulation.nodes import new_like
from moorage.simulation.search.demand import Wanted
from moorage.simulation.template import Template

_MOST_COPIES, _MOST_COLUMNS = 2000, 64
_EACH_MEASURED = 16
"""Of more nodes than this, the last ones are measured, and the roomiest stands for the rest."""
_TWIN = "twin.moorage.invalid"


class Crowding:
    """Fills nodes with copies of a pod, to learn of anti-affinity, ports, devices and the like."""

    def __init__(
        self, wanted: Sequence[Wanted], cluster: Cluster, names: Sequence[str], room: Floats
    ) -> None:
        self._wanted, self._cluster, self._names, self._room = wanted, cluster, names, room
        self._unmeasured = Counter(each.family for each in wanted)
        self._limits: dict[Hashable, Floats] = {}
        self._copies, self._time_slice = 0, TimeSlice()

    async def measure(self, wanted: Wanted, request: Floats, passing: Mask) -> None:
        """Find the limit of a pod's family on the nodes that pass it, if there is one."""
        size = self._unmeasured.pop(wanted.family, 0)
        is_spent = self._copies > _MOST_COPIES or len(self._limits) >= _MOST_COLUMNS
        if size < 2 or is_spent or not passing.any() or not self._may_crowd(wanted):
            return
        asked = request > 0
        most = (self._room[:, asked] / request[asked]).min(axis=1).clip(max=size) * passing
        if (usual := await self._limit(wanted, int(most.argmax()), most)) is None:
            return
        limits = np.full(len(most), float(usual))
        for at in np.flatnonzero(passing)[-_EACH_MEASURED:].tolist():
            if self._copies <= _MOST_COPIES:
                limits[at] = await self._limit(wanted, at, most) or size
        self._limits[wanted.family] = limits

    def added_to(self, problem: Problem) -> Problem:
        """Return a problem with a resource for each limit."""
        shares = [[each.family == family for each in self._wanted] for family in self._limits]
        return replace(
            problem,
            requests=np.column_stack([problem.requests, *shares]),
            capacities=np.column_stack([problem.capacities, *self._limits.values()]),
        )

    def _may_crowd(self, wanted: Wanted) -> bool:
        """Whether any of the pod's filters looks at more of other pods than their requests."""
        pod, profile, nodes = wanted.pod, wanted.profile, Nodes(self._cluster)
        filtered = Filtered(CycleState(self._cluster, pod), nodes, every(len(nodes)), [])
        plain = run_pre_filters(profile, pod, filtered)
        scopes = ReplicaScope.NODES, ReplicaScope.REQUESTS
        plain |= {hook.plugin for hook in profile.replica_scope if hook.run(pod) in scopes}
        return any(hook.plugin not in plain for hook in profile.filter)

    async def _limit(self, wanted: Wanted, at: int, most: Floats) -> int | None:
        """A refusal that spreads to an empty twin of the node is its zone's, and so is no limit."""
        profile, fork, name = wanted.profile, self._cluster.fork(), self._names[at]
        node = fork.node(name)
        assert node
        fork.put_node(new_like(node, _TWIN))
        model = Pod(Template.like(wanted.pod).manifest)
        twin_passed = filter_one(profile, fork, model, _TWIN).passing[0]
        for count in range(int(most[at])):
            await self._time_slice.yield_if_spent()
            self._copies += 1
            pod = model.replica(f"copy-{count}.{_TWIN}")
            filtered = filter_one(profile, fork, pod, name)
            if not filtered.passing[0]:
                is_wider = twin_passed and not filter_one(profile, fork, pod, _TWIN).passing[0]
                return None if is_wider else max(count, 1)
            fork.hold(hold_for(profile, fork, filtered.state, pod, filtered.nodes[0]))
        return None
