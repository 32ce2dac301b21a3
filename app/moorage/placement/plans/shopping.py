"""What a scale-up plan asks of the quick model: what to buy, and the least that it can cost."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from moorage.framework.cycle import filter_nodes
from moorage.framework.detail import detail_of
from moorage.packing.problem import Packing, Problem
from moorage.placement.plans.catalogue import Catalogue, Mix
from moorage.placement.plans.relaxing import with_room_to_move
from moorage.placement.plans.trials import Trial
from moorage.simulation.controllers.daemon_set import node_of
from moorage.simulation.search.demand import demand_of, emptied_of
from moorage.simulation.search.model import Model
from moorage.simulation.search.worker import quick_packing

_MOST_TYPES_NAMED = 5
_NEXT_TO_NOTHING = 1e-6


class Shopping:
    """Models in which the last types are the catalogue's."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._count = catalogue, len(catalogue.types)

    async def model_of(self, trial: Trial) -> Model:
        """Return the model of all the pods that a what-if without new nodes has to place."""
        involved, cluster = trial.simulation.involved, trial.simulation.cluster
        fork = self._catalogue.with_samples(emptied_of(involved, cluster))
        names = [*(node.name for node in cluster.table.nodes), *self._catalogue.samples]
        model = await Model.of(list(demand_of(involved)), fork, names)
        relaxed = self._for_sale(await with_room_to_move(model, trial.simulation, fork))
        return replace(model, problem=self._to_pack(model.problem), relaxed=_placeable(relaxed))

    def mix_of(self, packing: Packing, problem: Problem) -> Mix:
        """Return the nodes that a packing buys."""
        counts = np.bincount(packing.types, minlength=len(problem.prices))
        return tuple(counts[-self._count :].tolist())

    async def more_for(self, trial: Trial, mix: Mix) -> Mix:
        """Return the further nodes that the pods which are left over seem to need."""
        simulation, catalogue = trial.simulation, self._catalogue
        demand = list(demand_of(simulation.involved))
        if not (wanted := [each for each in demand if not each.node]):
            # With more room, fewer pods would have been preempted, and perhaps lost.
            wanted = sorted(demand, key=lambda each: -each.pod.priority)[
                : len(simulation.preempted)
            ]
        model = await Model.of(
            wanted, catalogue.with_samples(simulation.cluster), catalogue.samples
        )
        problem = self._to_pack(model.problem, mix)
        more = list(self.mix_of(await quick_packing(problem), problem))
        # Pods that were pending can take the room of a new node's DaemonSets.
        daemons = (m for c in simulation.involved if c.follows_nodes for m in c.up_to_date())
        crowded = {node_of(each) for each in daemons if not each.node}
        for at in {each.type for each in catalogue.nodes(mix) if each.node.name in crowded}:
            more[at] = more[at] or 1
        return tuple(more)

    def explain(self, trial: Trial, mix: Mix) -> None:
        """Add to each workload that still waits why no further node would help it."""
        fork = self._catalogue.with_samples(trial.simulation.cluster)
        waiting = {w.workload: w for w in demand_of(trial.simulation.involved) if not w.node}
        for workload, wanted in waiting.items():
            causes = []
            for at, name in enumerate(self._catalogue.samples[:_MOST_TYPES_NAMED]):
                filtered = filter_nodes(
                    wanted.profile, fork, wanted.pod, np.array([fork.table.row_of[name]])
                )
                cause = ", ".join(filtered.reasons())
                if detail := cause and detail_of(wanted.profile, wanted.pod, filtered):
                    cause = f"{cause}, {detail.removesuffix(f' on {name}')}"
                causes.append(
                    f"{self._catalogue.types[at].node.name}: {cause or self._why(at, mix)}"
                )
            more = f"; and {rest} more" if (rest := self._count - len(causes)) else ""
            trial.outcome.row(workload).add_reason("no node type helps", "; ".join(causes) + more)

    def _why(self, at: int, mix: Mix) -> str:
        if mix[at] >= (most := self._catalogue.types[at].most):
            return f"its max of {most} is reached"
        return self._catalogue.unusable.get(at, "adding some did not get the pod a node")

    def _to_pack(self, problem: Problem, bought: Sequence[int] = ()) -> Problem:
        """A packing takes a node that costs nothing for one that exists, and spreads over those."""
        problem = self._for_sale(problem, bought)
        problem.prices[-self._count :].clip(_NEXT_TO_NOTHING, out=problem.prices[-self._count :])
        return problem

    def _for_sale(self, problem: Problem, bought: Sequence[int] = ()) -> Problem:
        types, prices, limits = self._catalogue.types, problem.prices.copy(), problem.limits.copy()
        prices[-self._count :] = [each.price for each in types]
        limits[-self._count :] = np.array([each.most for each in types]) - (bought or 0)
        limits[[at - self._count for at in self._catalogue.unusable]] = 0
        return replace(problem, prices=prices, limits=limits)


def _placeable(problem: Problem) -> Problem:
    """Leave out the pods that no node can take, so that the bound tells of the rest."""
    rows = np.column_stack([problem.groups, problem.requests])
    kinds, kind_of = np.unique(rows, axis=0, return_inverse=True)
    usable = problem.allowed & (problem.limits > 0)
    fits = [(usable[int(k[0])] & (problem.capacities >= k[1:]).all(axis=1)).any() for k in kinds]
    kept = np.array(fits, bool)[kind_of.ravel()]
    return replace(problem, requests=problem.requests[kept], groups=problem.groups[kept])
