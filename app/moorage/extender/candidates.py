"""The nodes that an extender call offers, and finding them in the state."""

from typing import NamedTuple, TypeAlias

import numpy as np

from moorage.cluster.columns import Rows
from moorage.cluster.state import Cluster
from moorage.sdk import Node


class Found(NamedTuple):
    cluster: Cluster
    rows: Rows
    unknown: list[str]


class WholeNodes(NamedTuple):
    nodes: list[Node]


Offer: TypeAlias = list[str] | WholeNodes | Found
"""Names, whole nodes, or nodes that were found with no `await` since."""


def find(offer: Offer, cluster: Cluster) -> Found:
    if isinstance(offer, Found):
        return offer
    if isinstance(offer, WholeNodes):
        cluster, offer = _as_sent(offer.nodes, cluster), [node.name for node in offer.nodes]
    row_of = cluster.table.row_of
    rows = [row_of[name] for name in offer if name in row_of]
    unknown = [name for name in offer if name not in row_of] if len(rows) < len(offer) else []
    return Found(cluster, np.array(rows, np.intp), unknown)


def _as_sent(nodes: list[Node], cluster: Cluster) -> Cluster:
    """Judge nodes as sent, on a fork, where each carries the pods of its name."""
    changed = [n for n in nodes if not ((known := cluster.node(n.name)) and known.json == n.json)]
    if changed:
        cluster = cluster.fork()
        for node in nodes:  # All of them, so that of two with one name the last counts.
            cluster.put_node(node)
    return cluster
