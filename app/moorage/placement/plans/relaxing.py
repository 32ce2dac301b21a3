"""What other plans than the one in hand could do, which a lower bound must allow for."""

from dataclasses import replace

import numpy as np

from moorage.cluster.state import Cluster
from moorage.kube.pod import Pod
from moorage.packing.problem import Problem
from moorage.placement.plans.emptying import successors_of
from moorage.simulation.nodes import must_move
from moorage.simulation.search.model import Model, requests_of
from moorage.simulation.simulation import Simulation


async def with_room_to_move(model: Model, simulation: Simulation, cluster: Cluster) -> Problem:
    """Return a model's relaxed problem, with the pods that preemption could move as well.

    Other pending pods might get no node, so they take no room. `cluster` is the model's.
    """
    problem, pending = model.relaxed, (start := simulation.api.sandbox.start).pending
    highest = max((each.pod.priority for each in model.wanted), default=0)
    capacities, movable, homes = problem.capacities.copy(), list[Pod](), list[int]()
    for at, node in enumerate(filter(None, map(cluster.node, model.names))):
        if loose := [p for p in node.pods if p.priority < highest or p.key in pending]:
            capacities[at] += requests_of(loose, model.resources).sum(axis=0)
            movable += (pod for pod in loose if must_move(pod) and pod.key not in pending)
            homes += [at] * (len(movable) - len(homes))
    lesser = (
        await Model.of(await successors_of(movable, simulation), cluster, model.names)
    ).relaxed
    # A pod may stay where no new one could go. So may a victim, whose replacement has its name.
    lesser.allowed[lesser.groups, homes] = True
    allowed = problem.allowed.copy()
    for each, group in zip(model.wanted, problem.groups, strict=True):
        if each.pod.key in simulation.preempted and (victim := start.pod(each.pod.key)):
            allowed[group, cluster.table.row_of.get(victim.node_name, 0)] = True
    groups = problem.groups, lesser.groups + len(allowed)
    return replace(
        problem,
        requests=np.vstack([problem.requests, requests_of(movable, model.resources)]),
        groups=np.concatenate(groups).astype(np.intp),
        allowed=np.vstack([allowed, lesser.allowed]),
        capacities=capacities,
    )
