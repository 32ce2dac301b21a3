"""Which nodes hold each container image."""

import copy
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from moorage.cluster.columns import Rows, frozen
from moorage.cluster.forkable import ForkMap, Postings
from moorage.cluster.table import NodeTable


class Image(NamedTuple):
    """A container image: the rows of the nodes that hold it, and its size in bytes."""

    rows: Rows
    size: int


class ImageIndex:
    """Container images by name.

    It catches up with the table only when asked, since most node changes never meet a score.
    """

    def __init__(self) -> None:
        self._holders: Postings[str, int, int] = Postings()
        self._images: ForkMap[str, Image] = ForkMap()
        self._indexed: list[tuple[str, Mapping[str, int]]] = []
        self._position = 0

    def fork(self, table: NodeTable) -> Self:
        """Return an independent copy that is up to date with the table."""
        self._catch_up(table)  # Or every fork would do it again.
        twin = copy.copy(self)
        twin._holders, twin._images = self._holders.fork(), self._images.fork()
        twin._indexed = self._indexed.copy()
        return twin

    def find(self, table: NodeTable, name: str) -> Image | None:
        """Return the image of this name, or None if no node holds it."""
        self._catch_up(table)
        if (image := self._images.get(name)) is None and (sizes := self._holders.get(name)):
            # Where nodes disagree, kube-scheduler believes the first that it lists.
            first = min(sizes, key=table.names.__getitem__)
            image = Image(frozen(np.fromiter(sizes, np.intp, len(sizes))), sizes[first])
            self._images.put(name, image)
        return image

    def _catch_up(self, table: NodeTable) -> None:
        if self._position == table.node_changes.position:
            return
        size = len(table.nodes)
        changed = table.node_changes.since(self._position, size)
        for row in range(size, len(self._indexed)):
            self._index(row, "", {})
        self._indexed[size:] = []
        self._indexed += [("", {})] * (size - len(self._indexed))
        for row in range(size) if changed is None else changed:
            self._index(row, table.nodes[row].name, table.nodes[row].images)
        self._position = table.node_changes.position

    def _index(self, row: int, node_name: str, images: Mapping[str, int]) -> None:
        if self._indexed[row] != (node_name, images):
            for name in self._indexed[row][1]:
                self._holders.discard(name, row)
                self._images.pop(name)
            for name, size in images.items():
                self._holders.add(name, row, size)
                self._images.pop(name)
        self._indexed[row] = (node_name, images)
