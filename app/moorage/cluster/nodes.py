"""Some nodes of a cluster, as columns."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from moorage.cluster.columns import Array, Codes, Ints, Mask, Rows, every
from moorage.cluster.pod_index import TermEffect, Use
from moorage.cluster.pod_query import PodQuery
from moorage.cluster.state import ClusterView
from moorage.kube.names import label_integer
from moorage.kube.node import Node
from moorage.kube.pod import Pod
from moorage.kube.quantity import MAX_AMOUNT
from moorage.kube.selectors import NodeSelector, PodSelector, Requirement, Selector
from moorage.kube.taints import Taint

H = TypeVar("H", bound=Hashable)
T = TypeVar("T")


class Nodes:
    """Some or all of a cluster's nodes, read as arrays with one entry per node.

    Entries are in the order of iteration. It is valid until the cluster next changes, so keep it
    no longer than the call that got it.
    """

    __slots__ = ("_once", "_table", "cluster", "rows")

    def __init__(self, cluster: ClusterView, rows: Rows | None = None) -> None:
        self.cluster = cluster
        self.rows = rows
        """Where these nodes are among `everywhere`; None if they are all of them, in order."""
        self._table = cluster._table
        self._once: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self._table.nodes if self.rows is None else self.rows)

    def __iter__(self) -> Iterator[Node]:
        nodes = self._table.nodes
        return iter(nodes) if self.rows is None else map(nodes.__getitem__, self.rows.tolist())

    def __getitem__(self, index: int) -> Node:
        return self._table.nodes[index if self.rows is None else int(self.rows[index])]

    @property
    def everywhere(self) -> "Nodes":
        """All the nodes of the cluster, for rules that look beyond the candidates."""
        return self if self.rows is None else Nodes(self.cluster)

    def take(self, everywhere: Array) -> Array:
        """Pick these nodes' entries from an array over `everywhere`."""
        # Rows are always in range, and "clip" spares the check.
        return everywhere if self.rows is None else everywhere.take(self.rows, 0, mode="clip")

    def remembered(self, work: Callable[..., T], *arguments: Hashable) -> T:
        """Return `work(everywhere, *arguments)`, kept until a node changes or a plugin refreshes.

        `work` must read neither pods nor other objects, and nobody may change what it returns.
        """
        key = (work, arguments)
        try:
            result: T = self._table.results[key]
        except KeyError:
            result = self._table.keep_result(key, work(self.everywhere, *arguments))
        return result

    def once(self, work: Callable[..., T], *arguments: Hashable) -> T:
        """Return `work(self, *arguments)`, kept with just these nodes, under `remembered`'s rules.

        The replicas of a workload are scored on the same `Nodes` for as long as the same ones pass.
        """
        key = (work, arguments)
        try:
            result: T = self._once[key]
        except KeyError:
            result = self._once[key] = work(self, *arguments)
        return result

    def where(self, mask: Mask) -> "Nodes":
        """Return those of these nodes that a mask flags."""
        picked = mask.nonzero()[0]
        if len(picked) == len(mask):
            return self
        return Nodes(self.cluster, picked if self.rows is None else self.rows.take(picked))

    def column(
        self,
        key: Hashable,
        of: Callable[[Node], Any],
        dtype: DTypeLike = np.int64,
        *,
        pods: bool = False,
    ) -> Array:
        """Return `of(node)` for each node, worked out again only for nodes that changed.

        `key` stands for `of` and all that it closes over; a plugin should include `self`.
        Set `pods` if `of` reads the node's pods. Reads of `cluster.get` are noticed.
        """
        column = self._table.column(key, of, dtype, pods)
        return column if self.rows is None else column.T.take(self.rows, -1, mode="clip").T

    def codes(
        self, key: Hashable, of: Callable[[Node], H | None], *, pods: bool = False
    ) -> Codes[H]:
        """Return `of(node)` like `column`, for hashable values that many nodes have in common."""
        codes = self._table.codes(key, of, pods)
        if self.rows is None:
            return codes
        return Codes(self.take(codes.codes), codes.values, codes.code_of)

    def label(self, key: str) -> Codes[str]:
        """Return each node's value for a label, with None for a node that lacks it."""
        return self.codes(("label", key), lambda node: node.labels.get(key))

    def has_label(self, key: str) -> Mask:
        """Return whether each node has a label, with any value."""
        return self.column(("has label", key), lambda node: key in node.labels, bool)

    def taints(self) -> Codes[tuple[Taint, ...]]:
        """Return each node's taints, with None for a node that has none."""
        return self.codes("taints", lambda node: node.taints or None)

    def allocatable(self, resource: str) -> Ints:
        """Return each node's allocatable amount of a resource, or 0 if it has none."""
        return self.column(("allocatable", resource), lambda n: n.allocatable.get(resource, 0))

    def free(self, resource: str) -> Ints:
        """Return allocatable less requested, never below 0. For `pods`, the places left."""

        def left(node: Node) -> int:
            taken = len(node.pods) if resource == "pods" else node.requested.get(resource, 0)
            return max(node.allocatable.get(resource, 0) - taken, 0)

        return self.column(("free", resource), left, pods=True)

    def named(self, *names: str) -> Mask:
        """Return whether each node has one of these names."""
        mask = np.zeros(len(self._table.nodes), bool)
        mask[[self._table.row_of[name] for name in names if name in self._table.row_of]] = True
        return self.take(mask)

    def names_at(self, positions: Rows) -> list[str]:
        """Return the names of the nodes at these positions."""
        rows = positions if self.rows is None else self.rows.take(positions)
        return list(map(self._table.names.__getitem__, rows.tolist()))

    def name_ranks(self) -> Rows:
        """Return each node's place in alphabetical order."""
        return self.take(self._table.name_order.ranks(self._table.names))

    def matching(self, selector: Selector) -> Mask:
        """Return whether each node's labels match a selector."""
        mask = every(len(self))
        for requirement in selector.requirements:
            mask &= self._meeting(requirement)
        return mask

    def matching_any(self, terms: NodeSelector) -> Mask:
        """Return whether each node meets at least one of the terms of a node selector."""
        mask = np.zeros(len(self), bool)
        for term in terms:
            met = self.matching(term.labels)
            for key, operator, values in term.fields.requirements:
                # A node has no other field, and a missing one reads as empty.
                equal = self.named(*values) if key == "metadata.name" else np.bool_("" in values)
                met &= equal if operator == "In" else ~equal
            mask |= met
        return mask

    def count(self, *selectors: PodSelector, terminating: bool = True) -> Array:
        """Return how many pods on each node match all of the selectors."""
        return self.take(self.cluster._count(PodQuery(selectors, terminating)))

    def count_using(self, use: Use) -> Array:
        """Return how many pods on each node have this port, claim, disk or affinity term."""
        return self.take(self.cluster._count(use))

    def count_terms_selecting(self, pod: Pod) -> dict[TermEffect, Array]:
        """Return how many affinity terms of each node's pods select this pod.

        Terms are added up by their `(topology_key, anti, weight)`, so the cost does not grow
        with their number, as that of `cluster.terms_selecting` does.
        """
        totals = self.cluster._index.count_terms_selecting(pod, len(self._table.nodes))
        return {effect: self.take(counts) for effect, counts in totals.items()}

    def _meeting(self, requirement: Requirement) -> Mask:
        key, operator, values = requirement
        if operator in ("In", "NotIn"):
            among = self.label(key).among(values)
            return among if operator == "In" else ~among
        if operator in ("Exists", "DoesNotExist"):
            return self.has_label(key) if operator == "Exists" else ~self.has_label(key)
        # What is no number gets the one value that cannot pass.
        never = -MAX_AMOUNT if operator == "Gt" else MAX_AMOUNT

        def number(node: Node) -> int:
            value = label_integer(node.labels.get(key, ""))
            return never if value is None else value

        numbers = self.column((operator, key), number)
        met: Mask = numbers > int(values[0]) if operator == "Gt" else numbers < int(values[0])
        return met
