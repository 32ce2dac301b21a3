"""How full nodes are, as answers show it."""

from moorage.documents.faults import Json
from moorage.kube.node import Node
from moorage.kube.quantity import MAX_AMOUNT
from moorage.simulation.simulation import Simulation


def requested_on(node: Node) -> dict[str, int]:
    """Return what a node's pods have asked for, and how many they are."""
    requested = {name: min(amount, MAX_AMOUNT) for name, amount in node.requested.items()}
    return requested | {"pods": len(node.pods)}


def usage_change(simulation: Simulation) -> list[Json]:
    """Return a row for each node, with its usage before a simulation and after it."""
    before, leaving = simulation.api.sandbox.start, simulation.leaving
    return [
        {
            "node": node.name,
            "allocatable": dict(node.allocatable),
            "before": requested_on(old) if (old := before.node(node.name)) else None,
            "after": None if node.name in leaving else requested_on(node),
        }
        for node in sorted(simulation.cluster.table.nodes, key=lambda node: node.name)
    ]
