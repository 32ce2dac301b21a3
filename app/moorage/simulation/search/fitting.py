"""Fitting more pods on the nodes that there are."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from moorage.cluster.state import Cluster
from moorage.packing.problem import NOWHERE
from moorage.simulation.batch import Batch
from moorage.simulation.placement import in_queue_order
from moorage.simulation.search.assignment import Assignment, leaves_out_less
from moorage.simulation.search.demand import Wanted
from moorage.simulation.search.model import Model
from moorage.simulation.search.worker import best_packing


async def proposals_to_fit_more(
    wanted: Sequence[Wanted], cluster: Cluster, seconds: float
) -> list[tuple[Hashable, str | None]]:
    """Return an assignment that seems to leave out fewer pods, or nothing. `cluster` lacks them."""
    if not (left_out := len(unplaced(wanted))) or not cluster.table.nodes:
        return []
    model = await Model.of(wanted, cluster, [node.name for node in cluster.table.nodes])
    packing = await best_packing(model.problem, seconds, model.as_scheduled())
    is_better = np.count_nonzero(packing.nodes == NOWHERE) < left_out
    return model.proposals(packing) if is_better else []


async def assignment_for(batch: Batch, cluster: Cluster, seconds: float) -> Assignment | None:
    """Return an assignment under which a commit places more pods, if the search finds one."""

    async def rehearsed(assignment: Assignment | None) -> list[Wanted]:
        twins = [replace(each, is_recorded=False) for each in queue]
        await replace(batch, warnings=[]).rehearse(twins, moment, None, assignment)
        return list(map(Wanted.of, twins))

    moment = cluster.fork()
    new = (each for each in batch.placements if not (each.message or moment.pod(each.pod.key)))
    queue = in_queue_order(list(new))
    wanted = await rehearsed(None)
    sandbox = await batch.sandbox_of(moment)
    if not (proposals := await proposals_to_fit_more(wanted, sandbox.cluster, seconds)):
        return None
    is_better = leaves_out_less(unplaced(await rehearsed(Assignment(proposals))), unplaced(wanted))
    return Assignment(proposals) if is_better else None


def unplaced(wanted: Sequence[Wanted]) -> list[int]:
    """Return the priority of each pod that has no node."""
    return [each.pod.priority for each in wanted if not each.node]
