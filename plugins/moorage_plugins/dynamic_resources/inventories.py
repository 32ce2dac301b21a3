"""The inventory of every node, kept so that alike nodes share one.

A pool whose slices each name a node goes into a column, which follows those slices and the pool's
claims. Any other pool is surveyed once for each group of nodes that reach the same parts of it.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from moorage.sdk import ClusterView, Codes, Json, Node, Nodes
from moorage.sdk.kube import Features, NodeSelector, kinds, node_selector
from moorage_plugins.dynamic_resources.demand import View
from moorage_plugins.dynamic_resources.pools import (
    Inventory,
    Origin,
    PoolId,
    Survey,
    devices_in,
    pool_of,
)

Reach = str | NodeSelector | bool
"""A node's name, a selector, or whether it is all nodes."""


class _Network(NamedTuple):
    """The pools that are not tied to nodes by name alone."""

    pools: list[list[Json]]
    reaches: frozenset[Reach]


class Inventories:
    """What the nodes of a cluster have to offer, as one demand sees it."""

    def __init__(self, cluster: ClusterView, view: View, features: Features) -> None:
        self._cluster, self._view, self._features = cluster, view, features
        self._network = cluster.derived(kinds.RESOURCE_SLICE, _network)

    def local(self, nodes: Nodes) -> Codes[Inventory]:
        """Return each node's own devices."""
        key = (Inventories, self._view, self._features)
        return nodes.codes(key, lambda node: self._survey_local(node).inventory)

    def reached(self, nodes: Nodes) -> Codes[frozenset[Reach]] | None:
        """Return the parts of the other pools that each node reaches, if there are such pools."""
        if not self._network.pools:
            return None
        return nodes.codes((Inventories, self._network.reaches), self._reached_by)

    def shared(self, reached: frozenset[Reach]) -> Survey:
        """Return the devices of the other pools, for the nodes that reach these parts of them."""
        survey = Survey(self._cluster, self._view, self._features, "shared")
        return survey.add(self._network.pools, lambda holder: _reach_of(holder) in reached)

    def of_node(self, node: Node) -> tuple[Inventory, list[Origin]]:
        """Return one node's inventory, and the origin of each offer."""
        own, shared = self._survey_local(node), self.shared(self._reached_by(node))
        return own.inventory.joined(shared.inventory), own.origins + shared.origins

    def _survey_local(self, node: Node) -> Survey:
        cluster = self._cluster
        named = {_pool(each) for each in cluster.find(kinds.RESOURCE_SLICE, _node_name, node.name)}
        pools = (_specs(cluster.find(kinds.RESOURCE_SLICE, _pool, pool)) for pool in named)
        survey = Survey(cluster, self._view, self._features, "local")
        local = (specs for specs in pools if _is_local(specs))
        return survey.add(local, lambda spec: spec.get("nodeName") == node.name)

    def _reached_by(self, node: Node) -> frozenset[Reach]:
        return frozenset(each for each in self._network.reaches if _includes(each, node))


def _network(slices: Iterable[Json]) -> _Network:
    by_pool: dict[PoolId, list[Json]] = {}
    for each in slices:
        by_pool.setdefault(_pool(each), []).append(each)
    pools = [specs for specs in map(_specs, by_pool.values()) if not _is_local(specs)]
    return _Network(pools, frozenset(r for specs in pools for s in specs for r in _reaches_in(s)))


def _reaches_in(spec: Json) -> Iterator[Reach]:
    return map(_reach_of, devices_in(spec) if spec.get("perDeviceNodeSelection") else [spec])


def _reach_of(holder: Json) -> Reach:
    if selector := holder.get("nodeSelector"):
        return node_selector(selector)
    return holder.get("nodeName") or bool(holder.get("allNodes"))


def _includes(reach: Reach, node: Node) -> bool:
    if isinstance(reach, tuple):
        fields = {"metadata.name": node.name}
        return any(t.labels.matches(node.labels) and t.fields.matches(fields) for t in reach)
    return reach is True or reach == node.name


def _is_local(specs: list[Json]) -> bool:
    return all(each.get("nodeName") for each in specs)


def _specs(slices: Iterable[Json]) -> list[Json]:
    return [each["spec"] for each in sorted(slices, key=kinds.RESOURCE_SLICE.key)]


def _node_name(resource_slice: Json) -> object:
    return resource_slice["spec"].get("nodeName")


def _pool(resource_slice: Json) -> PoolId:
    return pool_of(resource_slice["spec"])
