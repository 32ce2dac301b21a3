"""Between node names in JSON and rows."""

from collections.abc import Mapping

import numpy as np
import orjson

from moorage.api.wire.name_arrays import HIGHEST_SCORE, NameArrays
from moorage.cluster.columns import Rows
from moorage.sdk import Ints

# Building the arrays costs about as much as they save on this many lists of every name.
_PAYS_AFTER = 8
_FEW_BYTES = 1024


class NameCodec:
    """Valid for one set of nodes in one order: get it with `table.by_membership(NameCodec)`.

    It starts out plain, so that nodes which come and go cause no work that is soon thrown away.
    """

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._arrays: NameArrays | None = None
        self._read_plainly = 0
        self._last: tuple[bytes, Rows] | None = None

    def speed_up(self) -> None:
        self._arrays = self._arrays or NameArrays(self.names)

    def rows_of(self, listed: bytes, row_of: Mapping[str, int]) -> Rows | None:
        """Read `["a","b"]`. Return None if that is anything but JSON of known names."""
        if self._last and self._last[0] == listed:
            return self._last[1]  # Prioritize brings back what filter passed.
        if self._read_plainly > _PAYS_AFTER * len(self.names):
            self.speed_up()
        try:
            if self._arrays and len(listed) > _FEW_BYTES:
                rows = self._arrays.rows_of(listed, row_of)
            else:
                rows = np.fromiter(map(row_of.__getitem__, orjson.loads(listed)), np.intp)
                self._read_plainly += len(rows)
        except (KeyError, TypeError, ValueError):
            return None
        self._last = listed, rows
        return rows

    def name_list(self, rows: Rows) -> bytes:
        if not (self._last and self._last[1] is rows):  # Usually every node passes.
            arrays = self._arrays
            listed = arrays.name_list(rows) if arrays else orjson.dumps(self.names_of(rows))
            self._last = listed, rows
        return self._last[0]

    def names_of(self, rows: Rows) -> list[str]:
        return list(map(self.names.__getitem__, rows.tolist()))

    def host_priorities(self, rows: Rows, scores: Ints, unknown: list[str]) -> bytes:
        if self._arrays and len(rows) and not unknown and scores[scores.argmax()] <= HIGHEST_SCORE:
            return self._arrays.host_priorities(rows, scores)
        names, numbers = self.names_of(rows) + unknown, scores.tolist() + [0] * len(unknown)
        hosts = zip(names, numbers, strict=True)
        return orjson.dumps([{"Host": name, "Score": score} for name, score in hosts])
