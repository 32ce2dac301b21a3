"""Each node's place in alphabetical order, which settles ties."""

from bisect import bisect_left

import numpy as np

from moorage.cluster.columns import Rows, frozen

_MOST_EDITS = 50  # Beyond this many between two decisions, sorting again is quicker.


class NameOrder:
    """The alphabetical order of a table's nodes, kept current as they come and go.

    It replaces its arrays and never changes them, so a shallow copy is a fork.
    """

    def __init__(self) -> None:
        self._ranks: Rows = np.zeros(0, np.intp)
        self._rows: Rows = np.zeros(0, np.intp)
        """In order of name."""
        self._edits = _MOST_EDITS

    def ranks(self, names: list[str]) -> Rows:
        """Return each row's place in the order, given the names by row."""
        if self._edits:
            if self._edits >= _MOST_EDITS:
                self._rows = np.array(sorted(range(len(names)), key=names.__getitem__), np.intp)
            ranks = np.empty(len(names), np.intp)
            ranks[self._rows] = np.arange(len(names))
            self._ranks, self._edits = frozen(ranks), 0
        return self._ranks

    def add_last(self, names: list[str]) -> None:
        """Take note that the last of these names is new."""
        self._edits += 1
        if self._edits < _MOST_EDITS:
            at = bisect_left(self._rows, names[-1], key=names.__getitem__)
            self._rows = np.concatenate((self._rows[:at], [len(names) - 1], self._rows[at:]))

    def remove(self, row: int) -> None:
        """Take note that a row is gone, and that the last row has taken its place."""
        self._edits += 1
        if self._edits < _MOST_EDITS:
            self._rows = self._rows[self._rows != row]
            self._rows[self._rows == len(self._rows)] = row
