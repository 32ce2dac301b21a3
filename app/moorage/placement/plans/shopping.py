"""What a scale-up plan asks of the quick model: what to buy, and the least that it can cost."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from moorage.framework.cycle import filter_nodes
from moorage.framework.detail import detail_of
from moorage.kube.pod import Pod
from moorage.packing.problem import Packing, Problem
from moorage.placement.plans.catalogue import Catalogue, Mix
from moorage.placement.plans.trials import Trial
from moorage.simulation.controllers.daemon_set import node_of
from moorage.simulation.nodes import belongs_to_its_node
from moorage.simulation.search.demand import Wanted, demand_of, emptied_of
from moorage.simulation.search.model import Model, requests_of
from moorage.simulation.search.worker import quick_packing

_MOST_TYPES_NAMED = 5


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
        relaxed = _placeable(self._for_sale(_with_room_to_move(model, trial)))
        return replace(model, problem=self._for_sale(model.problem), relaxed=relaxed)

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
        problem = self._for_sale(model.problem, mix)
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
        return self._catalogue.unusable.get(at, "more of it were tried, and the pod still waited")

    def _for_sale(self, problem: Problem, bought: Sequence[int] = ()) -> Problem:
        types, prices, limits = self._catalogue.types, problem.prices.copy(), problem.limits.copy()
        prices[-self._count :] = [each.price for each in types]
        limits[-self._count :] = np.array([each.most for each in types]) - (bought or 0)
        limits[[at - self._count for at in self._catalogue.unusable]] = 0
        return replace(problem, prices=prices, limits=limits)


def _with_room_to_move(model: Model, trial: Trial) -> Problem:
    """In another plan, other pending pods may get no node, and preemption may move lesser ones."""
    problem, simulation = model.relaxed, trial.simulation
    highest = max((each.pod.priority for each in model.wanted), default=0)
    own = {member.pod.key for controller in simulation.involved for member in controller.members}
    own -= {m.pod.key for c in simulation.involved for m in c.up_to_date() if m.was_running}
    capacities, movable = problem.capacities.copy(), list[Pod]()
    for at, node in enumerate(simulation.cluster.table.nodes):
        others = [pod for pod in node.pods if pod.key not in own]
        optional = [pod for pod in others if pod.key in simulation.api.sandbox.start.pending]
        lesser = [pod for pod in others if pod.priority < highest and pod not in optional]
        if optional or lesser:
            capacities[at] += requests_of(optional + lesser, model.resources).sum(axis=0)
            movable += (p for p in lesser if not (p.terminating or belongs_to_its_node(p)))
    groups = np.where([_outranked(each, highest) for each in model.wanted], 0, problem.groups)
    return replace(
        problem,
        requests=np.vstack([problem.requests, requests_of(movable, model.resources)]),
        groups=np.append(groups, np.zeros(len(movable))).astype(np.intp),
        capacities=capacities,
    )


def _outranked(wanted: Wanted, highest: int) -> bool:
    """It may be a victim's replacement, and the victim may stay where no new pod could go."""
    return wanted.pod.priority < highest


def _placeable(problem: Problem) -> Problem:
    """Leave out the pods that no node can take, so that the bound tells of the rest."""
    rows = np.column_stack([problem.groups, problem.requests])
    kinds, kind_of = np.unique(rows, axis=0, return_inverse=True)
    usable = problem.allowed & (problem.limits > 0)
    fits = [(usable[int(k[0])] & (problem.capacities >= k[1:]).all(axis=1)).any() for k in kinds]
    kept = np.array(fits, bool)[kind_of.ravel()]
    return replace(problem, requests=problem.requests[kept], groups=problem.groups[kept])
