"""What a waiting commit must have kept for it, so that smaller ones cannot starve it."""

from dataclasses import replace

import numpy as np

from moorage.cluster.nodes import Nodes
from moorage.cluster.state import Cluster
from moorage.framework.cycle import filter_nodes
from moorage.framework.profile import Profiles
from moorage.placement.release import release_on_fork
from moorage.placement.waiting.line import Sample, Waiter, samples_of, unguarded
from moorage.simulation.batch import Batch
from moorage.simulation.nodes import belongs_to_its_node
from moorage.simulation.placement import Placement

_MOST_EMPTIED = 256
"""Or four nodes for each pod. If that many would not do, waiting is taken to be of no use."""


async def reserving(
    waiter: Waiter, batch: Batch, cluster: Cluster, profiles: Profiles, doublings: int
) -> Waiter:
    """Return a waiter with the nodes that its pods would get if the pods there ended.

    Those may never end, so with each of `doublings` it asks for twice as many.
    """
    moment, waiter = cluster.fork(), Waiter(waiter.name, waiter.rank)
    waiting = [each for each in batch.placements if not each.node]

    def anew() -> list[Placement]:
        return [unguarded(each, profiles) for each in waiting]

    if (namespaces := batch.namespaces_with_quotas(moment)) and not await _has_quota(
        batch, anew(), moment
    ):
        await release_on_fork(
            [p for p in moment.pods.values() if p.namespace in namespaces], moment
        )
        helps = await _has_quota(batch, anew(), moment)
        return replace(waiter, namespaces=frozenset(namespaces if helps else ()))
    samples, base = samples_of(waiting), (await batch.sandbox_of(moment)).cluster
    nearest = _nearest(samples, base, profiles)[: max(_MOST_EMPTIED, 4 * len(waiting))]
    emptied, count = 0, len(waiting) << min(doublings, 16)
    while emptied < len(nearest):
        nodes = filter(None, map(base.node, nearest[emptied:count]))
        await release_on_fork(
            [p for n in nodes for p in n.pods if not belongs_to_its_node(p)], base
        )
        emptied, count = count, count * 4
        placed = await replace(batch, warnings=[]).rehearse(anew(), base, None)
        if len(placed) == len(waiting):
            names = {each.node for each in placed if each.node}
            if doublings:
                names |= _passing(samples, base, profiles).intersection(nearest[:emptied])
            return replace(waiter, samples=samples, nodes=frozenset(names))
    return waiter


async def _has_quota(batch: Batch, pods: list[Placement], cluster: Cluster) -> bool:
    return len(await batch.within_quotas(pods, cluster)) == len(pods)


def _nearest(samples: tuple[Sample, ...], cluster: Cluster, profiles: Profiles) -> list[str]:
    """Return the nodes that emptying might open to the pods, those with the most room first."""
    nodes = Nodes(cluster)
    nearness = np.full(len(nodes), -np.inf)
    for pod, profile in samples:
        filtered = filter_nodes(profiles.select(profile), cluster, pod)
        shares = [nodes.free(name) / amount for name, amount in pod.requests.items() if amount]
        share = np.min([*shares, nodes.free("pods")], axis=0)
        is_hopeful = filtered.passing | filtered.resolvable()
        nearness = np.where(is_hopeful, np.maximum(nearness, share), nearness)
    order = np.lexsort((nodes.name_ranks(), -nearness))
    return nodes.names_at(order[np.isfinite(nearness[order])])


def _passing(samples: tuple[Sample, ...], cluster: Cluster, profiles: Profiles) -> set[str]:
    masks = [filter_nodes(profiles.select(name), cluster, pod).passing for pod, name in samples]
    return set(Nodes(cluster).names_at(np.logical_or.reduce(masks).nonzero()[0]))
