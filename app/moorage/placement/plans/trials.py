"""The what-ifs that one plan runs."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from moorage.documents.faults import Json
from moorage.kube.manifests import Resource
from moorage.kube.node import Node
from moorage.placement.placer import answer_for, carry_out
from moorage.placement.spec import PlacementSpec
from moorage.placement.usage import usage_change
from moorage.simulation.outcome import Outcome
from moorage.simulation.placement import Progress
from moorage.simulation.search.assignment import NEEDS_THE_ASSIGNMENT, Assignment
from moorage.simulation.simulation import Simulation

_LEAST_WORK = 5
_OBJECTS_A_POD = 200
"""Looking over so many of the state's nodes and pods costs as much as placing a pod."""


@dataclass(frozen=True)
class Trial:
    """One what-if that has settled."""

    spec: PlacementSpec
    simulation: Simulation
    outcome: Outcome
    is_steered: bool

    @cached_property
    def shortfall(self) -> int:
        """The outcome's, worked out once."""
        return self.outcome.shortfall

    def answer(self) -> Json:
        """Return the what-if's answer, with each node's usage before and after."""
        answer = answer_for(self.spec, self.outcome)
        answer["warnings"] += [NEEDS_THE_ASSIGNMENT] * self.is_steered
        return answer | {"usage": usage_change(self.simulation)}


class Trials:
    """Runs variants of one request from the same moment, and counts the work that they take.

    Work is in pods handled. A plan limits that and not its time, so its answer repeats.
    """

    def __init__(self, start: Simulation, spec: PlacementSpec, progress: Progress | None) -> None:
        self.spec, self._start, self._progress = spec, start, progress
        start.api.sandbox.writable()
        self.state = start.api.sandbox.start
        """The cluster before any change."""
        self.work = self.last_work = 0

    def simulation(self, assignment: Assignment | None = None) -> Simulation:
        """Return a simulation in which nothing has happened yet."""
        return self._start.again(self._start.api.profiles, self.spec.profile, assignment)

    async def run(
        self,
        *,
        add: Sequence[Node] = (),
        objects: Sequence[Resource] = (),
        remove: Sequence[str] = (),
        proposals: Iterable[tuple[Hashable, str | None]] | None = None,
        with_pending: bool = False,
    ) -> Trial:
        """Run the request with more nodes added or removed, and perhaps an assignment."""
        spec = self.spec
        spec = replace(
            spec,
            add_nodes=[*spec.add_nodes, *add],
            objects=[*spec.objects, *objects],
            remove_nodes=[*spec.remove_nodes, *remove],
        )
        simulation = self.simulation(Assignment(proposals) if proposals else None)
        if with_pending:
            simulation.report_pending()
        return await self.settle(spec, simulation, is_steered=bool(proposals))

    async def settle(
        self, spec: PlacementSpec, simulation: Simulation, *, is_steered: bool = False
    ) -> Trial:
        """Carry out any variant of the request."""
        await carry_out(simulation, spec, self._progress)
        if not is_steered:  # A search must not leave the unaided plan less work to spend.
            looked_over = (len(self.state.table.nodes) + len(self.state.pods)) // _OBJECTS_A_POD
            handled = len(simulation.api.members) + len(spec.add_nodes)
            self.last_work = handled + looked_over + _LEAST_WORK
            self.work += self.last_work
        return Trial(spec, simulation, await simulation.outcome(), is_steered)
