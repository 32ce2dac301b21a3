"""Nodes as rows, and the columns derived from them.

A column is built on first use. After that only the rows that changed are worked out again, so
an event costs no array work and a decision costs no Python work per node.
"""

import copy
from collections.abc import Callable, Hashable
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from moorage.cluster.columns import Array, Codes, encoded, frozen, patched, recoded
from moorage.cluster.forkable import Postings
from moorage.cluster.name_order import NameOrder
from moorage.kube.node import Node

T = TypeVar("T")

# Requests name label keys and resources freely, so the columns that they cause are bounded.
_MOST_COLUMNS = 512
_RESULT_BYTES = 16 * 2**20
_UNBUILT: tuple[int, Any] = (-1, ())


class ChangeLog:
    """The rows that changed lately, from which a column catches up."""

    def __init__(self) -> None:
        self.position = 0
        self._rows: list[int] = []

    def fork(self) -> Self:
        """Return an independent copy."""
        twin = copy.copy(self)
        twin._rows = self._rows.copy()
        return twin

    def note(self, row: int, size: int) -> None:
        """Record a change to one row of a table that has `size` of them."""
        self.position += 1
        self._rows.append(row)
        if len(self._rows) > 2 * size + 64:  # Further back, building afresh is as quick.
            del self._rows[: len(self._rows) // 2]

    def since(self, position: int, size: int) -> list[int] | None:
        """Return the rows changed since `position`, or None if that is forgotten."""
        start = len(self._rows) - (self.position - position)
        if start < 0:
            return None
        rows = self._rows[start:]
        return rows if len(rows) == 1 and rows[0] < size else [r for r in set(rows) if r < size]


class NodeTable:
    """The nodes in dense rows, with the columns and results that were derived from them."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.names: list[str] = []
        self.row_of: dict[str, int] = {}
        self.name_order = NameOrder()
        self.numbering = object()
        """Replaced whenever a node leaves, which moves another to its row."""
        self.node_changes = ChangeLog()
        self.all_changes = ChangeLog()
        """Those to a node's pods too."""
        self._columns: dict[Hashable, tuple[int, Any]] = {}
        self._unshared: set[Hashable] = set()
        """The columns that no fork has, which can be changed in place."""
        self._by_membership: dict[Hashable, Any] = {}
        self.results: dict[Hashable, Any] = {}
        """What was worked out from the nodes, without their pods, since one last changed."""
        self._readers: Postings[Hashable, str, None] = Postings()
        self._deriving: Node | None = None

    def fork(self) -> Self:
        """Return an independent copy, which shares each column until one side updates it."""
        twin = copy.copy(self)
        twin.nodes, twin.names = self.nodes.copy(), self.names.copy()
        twin.row_of, twin.name_order = self.row_of.copy(), copy.copy(self.name_order)
        twin.node_changes, twin.all_changes = self.node_changes.fork(), self.all_changes.fork()
        twin._columns, twin._by_membership = self._columns.copy(), self._by_membership.copy()
        self._unshared, twin._unshared = set(), set()
        twin._readers, twin.results = self._readers.fork(), self.results.copy()
        return twin

    def put(self, node: Node) -> None:
        """Replace the node of this name, or add it as the last row."""
        row = self.row_of.setdefault(node.name, len(self.nodes))
        if row == len(self.nodes):
            self.nodes.append(node)
            self.names.append(node.name)
            self.name_order.add_last(self.names)
            self._by_membership.clear()
        self.nodes[row] = node
        self._touch(row)

    def put_pods(self, row: int, node: Node) -> None:
        """Replace a node with one that differs only in its pods."""
        self.nodes[row] = node
        self.all_changes.note(row, len(self.nodes))

    def remove(self, name: str) -> None:
        """Remove a node. Rows stay dense: the last node moves into the gap."""
        row, last = self.row_of.pop(name), self.nodes.pop()
        if self.names.pop() != name:
            self.nodes[row], self.names[row], self.row_of[last.name] = last, last.name, row
        self.name_order.remove(row)
        self.numbering = object()
        self._by_membership.clear()
        self._touch(row)

    def forget_columns(self) -> None:
        """Drop every column and kept result."""
        self._columns, self._unshared, self._readers = {}, set(), Postings()
        self.results = {}

    def forget_columns_of(self, owner: object) -> None:
        """Drop the columns whose key is `owner`, a method of it, or a tuple with one of those."""
        self.results.clear()
        for key in list(self._columns):
            parts = key if isinstance(key, tuple) else (key,)
            if any(getattr(part, "__self__", part) is owner for part in parts):
                del self._columns[key]

    def note_read(self, what: Hashable) -> None:
        """Record that the column entry being worked out, if any, depends on `what`."""
        if self._deriving:
            self._readers.add(what, self._deriving.name, None)

    def note_write(self, what: Hashable) -> None:
        """Mark as changed the nodes whose column entries depend on `what`."""
        for name in self._readers.pop(what):
            if name in self.row_of:
                self._touch(self.row_of[name])

    def by_membership(self, build: Callable[[list[str]], T]) -> T:
        """Return `build(names)`, which is kept until a node is added or removed."""
        if build not in self._by_membership:
            self._by_membership[build] = build(self.names.copy())
        result: T = self._by_membership[build]
        return result

    def keep_result(self, key: Hashable, result: T) -> T:
        """Keep a result until a node changes, and return it. The oldest makes way if need be."""
        if len(self.results) * (8 * len(self.nodes) + 4096) > _RESULT_BYTES:  # Most are one column.
            del self.results[next(iter(self.results))]
        if isinstance(result, np.ndarray):
            result.flags.writeable = False
        self.results[key] = result
        return result

    def column(
        self, key: Hashable, of: Callable[[Node], Any], dtype: DTypeLike, pods: bool
    ) -> Array:
        """Return `of(node)` for each node, worked out again only for the rows that changed.

        With `pods`, a change to a node's pods counts too. If `of` gives several values, all the
        nodes' first ones lie together in memory, and so on.
        """
        log = self.all_changes if pods else self.node_changes
        kept: tuple[int, Array] = self._columns.get(key, _UNBUILT)
        position, column = kept
        if position == log.position:
            return column
        size = len(self.nodes)
        if not len(column) or (rows := log.since(position, size)) is None:
            column = frozen(np.array(self._derive(of), dtype, order="F"))
        elif len(column) == size and key in self._unshared:
            writable: Any = column.base
            for row, value in zip(rows, self._derive(of, rows), strict=True):
                writable[row] = value
        else:
            column = patched(column, size, rows, self._derive(of, rows))
        self._keep(key, log, column)
        return column

    def codes(self, key: Hashable, of: Callable[[Node], Any], pods: bool) -> Codes[Any]:
        """Return `of(node)` like `column`, but as codes for the distinct values."""
        log = self.all_changes if pods else self.node_changes
        kept = self._columns.get(key)
        codes: Codes[Any]
        if kept and kept[0] == log.position:
            codes = kept[1]
        elif kept and (rows := log.since(kept[0], len(self.nodes))) is not None:
            codes = recoded(kept[1], len(self.nodes), rows, self._derive(of, rows))
            self._keep(key, log, codes)
        else:
            codes = encoded(self._derive(of))
            self._keep(key, log, codes)
        return codes

    def _derive(self, of: Callable[[Node], T], rows: list[int] | None = None) -> list[T]:
        outer, nodes, values = self._deriving, self.nodes, []
        try:
            for row in range(len(nodes)) if rows is None else rows:
                self._deriving = node = nodes[row]
                values.append(of(node))
        finally:
            self._deriving = outer
        return values

    def _keep(self, key: Hashable, log: ChangeLog, column: object) -> None:
        self._columns.pop(key, None)
        self._columns[key] = (log.position, column)
        self._unshared.add(key)
        if len(self._columns) > _MOST_COLUMNS:
            self._unshared.discard(oldest := next(iter(self._columns)))
            del self._columns[oldest]

    def _touch(self, row: int) -> None:
        self.all_changes.note(row, len(self.nodes))
        self.node_changes.note(row, len(self.nodes))
        self.results.clear()
