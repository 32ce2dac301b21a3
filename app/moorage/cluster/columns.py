"""Arrays with one entry per node. Those handed out are read-only."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Mask: TypeAlias = NDArray[np.bool_]
Ints: TypeAlias = NDArray[np.int64]
Rows: TypeAlias = NDArray[np.intp]
Array: TypeAlias = NDArray[Any]
H = TypeVar("H", bound=Hashable)
A = TypeVar("A", bound=Array)


class Codes(NamedTuple, Generic[H]):
    """A column of few distinct values: node `i` has `values[codes[i]]`. Code 0 is None."""

    codes: Rows
    values: Sequence[H | None]
    code_of: dict[H | None, int]

    def map(self, judge: Callable[[Any], object], dtype: DTypeLike = bool) -> Array:
        """Call `judge` once for each distinct value, and return its result for each node."""
        return np.array([judge(value) for value in self.values], dtype).take(
            self.codes, mode="clip"
        )

    def among(self, wanted: Iterable[H]) -> Mask:
        """Return the nodes whose value is one of these."""
        table = np.zeros(len(self.values), bool)
        for value in wanted:
            if (code := self.code_of.get(value)) is not None:
                table[code] = True
        return table.take(self.codes, mode="clip")

    def occupied(self, where: Mask) -> Mask:
        """Return, per code, whether one of the flagged nodes has it."""
        occupied = np.zeros(len(self.values), bool)
        occupied[self.codes[where]] = True
        return occupied

    def beside(self, where: Mask) -> Mask:
        """Return the nodes that have the value, other than None, of one of the flagged nodes."""
        occupied = self.occupied(where)
        occupied[0] = False
        return occupied.take(self.codes, mode="clip")

    def totals(self, amounts: Array) -> Ints:
        """Add up an amount per node into an amount per code."""
        codes, totals = self.codes, np.zeros(len(self.values), np.int64)
        if 4 * np.count_nonzero(amounts) < len(amounts):
            rows = (amounts != 0).nonzero()[0]
            codes, amounts = codes.take(rows), amounts.take(rows)
        np.add.at(totals, codes, amounts.astype(np.int64, copy=False))
        return totals


def frozen(array: A) -> A:
    """Return a read-only view. Its `base` is for the owner to change."""
    view = array.view()
    view.flags.writeable = False
    return view


def every(size: int) -> Mask:
    """Return a mask with all nodes flagged, without the Python code in `np.ones`."""
    return np.frombuffer(bytearray(b"\1") * size, bool)


def patched(old: Array, size: int, rows: Iterable[int], values: Iterable[Any]) -> Array:
    """Return a read-only copy of a column with a new size, and new values at some rows."""
    new = np.zeros((size, *old.shape[1:]), old.dtype, order="F")
    new[: len(old)] = old[:size]
    for row, value in zip(rows, values, strict=True):
        new[row] = value
    return frozen(new)


def encoded(values: list[Any]) -> Codes[Any]:
    """Return a list of values as codes."""
    code_of: dict[Any, int] = {None: 0}
    codes = [code_of.setdefault(value, len(code_of)) for value in values]
    return Codes(frozen(np.array(codes, np.intp)), list(code_of), code_of)


def recoded(old: Codes[Any], size: int, rows: list[int], values: list[Any]) -> Codes[Any]:
    """Return a copy of some codes with a new size, and new values at some rows."""
    code_of, known = old.code_of, old.values
    if any(value not in code_of for value in values):
        code_of = code_of.copy()
        for value in values:
            code_of.setdefault(value, len(code_of))
        known = list(code_of)
    codes = patched(old.codes, size, rows, [code_of[value] for value in values])
    # Values that no node has any more would otherwise pile up as nodes come and go.
    if len(known).bit_length() > len(old.values).bit_length():
        return encoded([known[code] for code in codes.tolist()])
    return Codes(codes, known, code_of)
